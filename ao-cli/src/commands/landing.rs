//! `merge`, `check` and `queue`.

use std::time::{Duration, Instant};

use ao_core::ports::MergeMethod;
use ao_core::{ErrorCode, Result, SessionId};
use clap::Args;

use super::completion;
use super::context::Context;
use super::for_each_session::{ForEachSession, ORDERS_AT_ONCE, report};
use crate::api::{self, Enqueue, Landed, MergeTerms, QueueAnswer, TakenOrder};
use crate::client::Backoff;
use crate::format::session::title;
use crate::format::{Outcome, Text, landing};

/// How long a merge waits for a daemon that has gone to be replaced.
const TIME_TO_RESTART: Duration = Duration::from_secs(15);

#[derive(Debug, Args)]
pub(crate) struct Merge {
    /// The sessions, in the order in which they are to land
    #[arg(required = true, value_name = "SESSION", add = completion::sessions())]
    sessions: Vec<String>,
    /// As one commit
    #[arg(long, conflicts_with = "rebase")]
    squash: bool,
    /// Replay its commits on the base
    #[arg(long)]
    rebase: bool,
    /// Refuse unless its work is at this commit
    #[arg(long, value_name = "COMMIT")]
    head: Option<String>,
    /// Skip the checks; this is stored
    #[arg(long)]
    no_check: bool,
    /// Land on the local base without asking the forge for a pull request
    #[arg(long)]
    local: bool,
    /// Return once it is in the queue
    #[arg(long)]
    no_wait: bool,
    /// Take it out of the queue instead
    #[arg(long, conflicts_with_all = ["squash", "rebase", "head", "no_check", "local", "no_wait"])]
    cancel: bool,
}

impl Merge {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let (client, names) = (&context.client, &self.sessions);
        if self.cancel {
            let each = ForEachSession { names, doing: "cancelling", at_once: ORDERS_AT_ONCE };
            return each.run(
                context,
                |name| client.cancel_landing(name),
                |it| &it.session,
                landing::cancelled,
            );
        }
        let sessions = names.iter().map(|name| context.session(name)).collect::<Result<_>>()?;
        let enqueue = || client.enqueue(&Enqueue { sessions, terms: self.terms() });
        let enqueued =
            context.console.with_progress(|| format!("queueing {}", names.join(", ")), enqueue)?;
        let orders = enqueued.orders.into_iter().map(|answer| match answer {
            QueueAnswer::Taken(order) => Ok(*order),
            QueueAnswer::Refused { error } => Err(error),
        });
        Ok(match self.no_wait {
            true => report(context, names, orders, |it| &it.session, landing::enqueued),
            false => report(
                context,
                names,
                orders.map(|order| wait(context, &order?)),
                |it| &it.session,
                landing::landed,
            ),
        })
    }

    fn terms(&self) -> MergeTerms {
        let method = match (self.squash, self.rebase) {
            (true, _) => MergeMethod::Squash,
            (_, true) => MergeMethod::Rebase,
            _ => MergeMethod::Merge,
        };
        MergeTerms {
            method,
            head: self.head.clone(),
            no_check: self.no_check,
            local: self.local,
            reason: None,
        }
    }
}

/// The order is stored, so the wait can go on with the next daemon.
fn wait(context: &Context, TakenOrder { ticket, session }: &TakenOrder) -> Result<Landed> {
    let (client, id) = (&context.client, &session.id);
    let is_back = || {
        let (began, mut backoff) = (Instant::now(), Backoff::up_to(Duration::from_millis(250)));
        while began.elapsed() < TIME_TO_RESTART {
            backoff.pause();
            if client.identity().is_ok() {
                return true;
            }
        }
        false
    };
    with_queue_progress(context, id, || {
        loop {
            match client.wait_for_merge(id, ticket) {
                Err(error) if error.code == ErrorCode::Unavailable && is_back() => {}
                Err(error) if error.code == ErrorCode::Unavailable => {
                    return Err(error.hint(format!(
                        "{id} stays in the queue; after `ao start`, `ao queue` shows its result"
                    )));
                }
                result => return result,
            }
        }
    })
}

fn with_queue_progress<T>(context: &Context, id: &SessionId, work: impl FnOnce() -> T) -> T {
    let client = context.client.with_timeout(Some(Duration::from_secs(1)));
    let progress = move || {
        let queue = client.queue(Some(id.project().to_string())).unwrap_or_default();
        landing::progress(id, &queue)
    };
    context.console.with_progress(progress, work)
}

#[derive(Debug, Args)]
pub(crate) struct Check {
    /// The session
    #[arg(default_value = ".", add = completion::sessions())]
    session: String,
    /// Print the output of its last check, and run nothing
    #[arg(long)]
    log: bool,
}

impl Check {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let session = context.client.session(&context.session(&self.session)?)?.session;
        let (client, id) = (&context.client, &session.id);
        if self.log {
            let log = client.check_log(id.as_str())?;
            if log.output.is_empty() {
                context.console.note(format!("{} has no log of a check.", title(&session)));
            }
            return context.finish(&log, |log| Text::from(log.output.clone()));
        }
        let passed =
            with_queue_progress(context, id, || client.check(id.as_str(), &api::Check::default()))?;
        context.finish(&passed, landing::passed)
    }
}

#[derive(Debug, Args)]
pub(crate) struct Queue {
    /// Only this project's
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
}

impl Queue {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let queue = context.daemon()?.queue(context.only_project(self.project.as_deref())?)?;
        context.finish(&queue, |queue| landing::queue(queue, context.console.width()))
    }
}
