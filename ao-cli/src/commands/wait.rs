//! `wait`.

use std::time::Instant;

use ao_core::{Result, Span};
use clap::Args;

use super::context::Context;
use super::for_each_session::ForEachSession;
use super::{completion, value_parsers};
use crate::api::{Goal, OneSession, WaitForAny, WaitQuery};
use crate::format::session::title;
use crate::format::{Outcome, Text};

/// Each wait holds a connection, and a process may have as few as 256 files open.
const AT_ONCE: usize = 128;

#[derive(Debug, Args)]
pub(crate) struct Wait {
    /// The sessions; it waits for them all
    #[arg(value_name = "SESSION", default_value = ".", add = completion::unterminated_sessions())]
    sessions: Vec<String>,
    /// Wait only for the first of them, and print that one
    #[arg(long)]
    any: bool,
    /// A state or status, or several with commas, such as idle,exited [default: until the agent is
    /// idle, needs input or has ended]. A wait for an idle agent exits with 1 if its turn failed
    #[arg(long = "for", value_name = "STATE_OR_STATUS", value_parser = value_parsers::parsed::<Goal>)]
    #[arg(add = completion::statuses())]
    goal: Option<Goal>,
    /// Give up after this long, such as 5m, with exit status 124
    #[arg(long, value_name = "DURATION", value_parser = value_parsers::parsed::<Span>)]
    timeout: Option<Span>,
}

impl Wait {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let client = &context.client;
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout.0));
        let query = || WaitQuery {
            goal: self.goal.clone().unwrap_or_default(),
            timeout: deadline.map(|at| Span(at.saturating_duration_since(Instant::now()))),
        };
        if self.any {
            let sessions: Vec<_> =
                self.sessions.iter().map(|name| context.session(name)).collect::<Result<_>>()?;
            let first = client.across_restarts(deadline, || {
                let WaitQuery { goal, timeout } = query();
                client.wait_for_any(&WaitForAny { sessions: sessions.clone(), goal, timeout })
            });
            return context.finish(&first?, words);
        }
        ForEachSession { names: &self.sessions, doing: "waiting for", at_once: AT_ONCE }.run(
            context,
            |name| client.across_restarts(deadline, || client.wait(name, &query())),
            |reply| &reply.session,
            words,
        )
    }
}

fn words(OneSession { session }: &OneSession) -> Text {
    let (title, status) = (title(session), session.status.label());
    match &session.note {
        Some(note) if note.starts_with(status) => format!("{title}: {note}").into(),
        Some(note) => format!("{title}: {status} ({note})").into(),
        None => format!("{title}: {status}").into(),
    }
}
