//! `restore`.

use ao_core::{Result, Timestamp};
use clap::{ArgGroup, Args};

use super::bulk::Consent;
use super::context::Context;
use super::for_each_session::{ForEachSession, ORDERS_AT_ONCE};
use super::{bulk, completion, value_parsers};
use crate::api::{Bulk, BulkAction, RestoreTerms};
use crate::format::{Outcome, replies};

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("which").args(["sessions", "all", "since"]).required(true))]
pub(crate) struct Restore {
    /// The sessions
    #[arg(value_name = "SESSION", conflicts_with = "dry_run", add = completion::sessions())]
    sessions: Vec<String>,
    /// Every stopped session
    #[arg(long)]
    all: bool,
    /// Every session that has ended since then, such as 10m; this undoes a sweep
    #[arg(long, value_name = "TIME", value_parser = value_parsers::past)]
    since: Option<Timestamp>,
    /// With --all or --since: only this project's
    #[arg(long, short, conflicts_with = "sessions", add = completion::projects())]
    project: Option<String>,
    /// Begin a new conversation, with the first prompt
    #[arg(long)]
    fresh: bool,
    /// Give the agent this shell's environment in place of its old one
    #[arg(long)]
    refresh_env: bool,
    /// Bring a terminated session of a host back on this machine, with a new conversation
    #[arg(long, conflicts_with_all = ["all", "since"])]
    here: bool,
    /// Tell an agent that was stopped in mid-turn to go on
    #[arg(long = "continue")]
    go_on: bool,
    /// Your own words, for `ao why`
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

impl Restore {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let terms = RestoreTerms {
            fresh: self.fresh,
            go_on: self.go_on,
            environment: Some(context.environment()),
            refresh_env: self.refresh_env,
            here: self.here,
            reason: self.reason.clone(),
        };
        if self.sessions.is_empty() {
            context.daemon_without_warning()?;
            let bulk = Bulk {
                project_id: context.only_project(self.project.as_deref())?,
                since: self.since,
                restore: terms,
                reason: self.reason,
                action: BulkAction::Restore,
                ..Bulk::default()
            };
            return bulk::run(context, &bulk, self.consent);
        }
        ForEachSession { names: &self.sessions, doing: "restoring", at_once: ORDERS_AT_ONCE }.run(
            context,
            |name| context.client.restore(name, &terms),
            |reply| &reply.session,
            replies::restored,
        )
    }
}
