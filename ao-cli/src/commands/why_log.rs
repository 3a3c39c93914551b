//! `why` and `log`. With no daemon they read the journal themselves, so they work after a crash and
//! on a data folder that an embedder owns.

use std::time::Duration;

use ao_core::{Error, ErrorCode, Event, Result, Timestamp};
use clap::Args;

use super::context::{Context, session_named};
use super::{completion, value_parsers};
use crate::api::{self, LogQuery, history};
use crate::client::Backoff;
use crate::format::{Outcome, events, lists, session};

fn resolve_session(context: &Context, name: &str) -> Result<String> {
    session_named(name, |path| {
        let found = context.client.ask_or_read_disk(
            |client| Ok(client.locate(path)?.session_id),
            |records| Ok(records.session_at(path).map(|session| session.id)),
        );
        found.map(Option::flatten)
    })
}

pub(crate) fn why(context: &Context, name: &str) -> Result<Outcome> {
    let name = resolve_session(context, name)?;
    let client = &context.client;
    let why = client.ask_or_read_disk(|it| it.why(&name), |it| history::why(it, &name))?;
    let why = why.ok_or_else(|| {
        let message = format!("{} holds no sessions", client.paths.home.display());
        Error::new(ErrorCode::SessionNotFound, message)
            .hint("check AO_HOME, or start a session with `ao spawn`")
    })?;
    context.console.print(&why, |why| session::why(&why.session, &why.events));
    warn_of_damage(context, &why.damaged_lines);
    Ok(Outcome::Done)
}

#[derive(Debug, Args)]
pub(crate) struct Log {
    /// Only this session's events
    #[arg(long, short, add = completion::sessions())]
    session: Option<String>,
    /// Only this project's events
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
    /// Only from this time on: how long ago, such as 10m, or a date and time
    #[arg(long, value_name = "TIME", value_parser = value_parsers::past)]
    since: Option<Timestamp>,
    /// Only the last N events
    #[arg(long, short = 'n', value_name = "N")]
    lines: Option<usize>,
    /// Go on printing new events, across restarts of the daemon
    #[arg(long, short)]
    follow: bool,
}

impl Log {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let mut query = LogQuery {
            session: self.session.map(|name| resolve_session(context, &name)).transpose()?,
            project: match self.project {
                Some(dot) if dot == "." => Some(context.project(&dot)?),
                id => id,
            },
            since: self.since,
            after: None,
            last: self.lines,
        };
        warn_of_damage(context, &catch_up(context, &mut query)?);
        if self.follow {
            follow(context, query)?;
        }
        Ok(Outcome::Done)
    }
}

/// Prints what `query` finds, and makes it ask for what comes after that. Returns the damaged lines.
fn catch_up(context: &Context, query: &mut LogQuery) -> Result<Vec<u64>> {
    let api::Log { events, last_seq, damaged_lines } = context
        .client
        .ask_or_read_disk(|client| client.log(query), |records| history::log(records, query))?
        .unwrap_or_default();
    events.iter().take_while(|_| context.console.is_open()).for_each(|event| print(context, event));
    (query.after, query.last) = (Some(last_seq), None);
    Ok(damaged_lines)
}

fn warn_of_damage(context: &Context, lines: &[u64]) {
    context.console.warn(lists::damage(lines, "events may be missing here"));
}

/// It starts no daemon, or a forgotten `log --follow` would undo every `ao stop`.
fn follow(context: &Context, mut query: LogQuery) -> Result<()> {
    let journal = context.client.paths.journal();
    let mut length_read = None;
    let mut backoff = Backoff::up_to(Duration::from_millis(250));
    while context.console.is_open() {
        if let Ok(mut stream) = context.client.events(&query) {
            while context.console.is_open()
                && let Ok(item) = stream.next()
            {
                if let Some(event) = item {
                    print(context, &event);
                    query.after = Some(event.seq);
                }
            }
        } else {
            let length = std::fs::metadata(&journal).ok().map(|file| file.len());
            if length != length_read {
                length_read = length;
                catch_up(context, &mut query)?;
            }
        }
        backoff.pause();
    }
    Ok(())
}

fn print(context: &Context, event: &Event) {
    context.console.print(event, events::line);
}
