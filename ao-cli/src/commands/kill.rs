//! `kill`, `cleanup` and `purge`.

use ao_core::{Result, Timestamp};
use clap::{ArgGroup, Args};

use super::bulk::Consent;
use super::context::Context;
use super::for_each_session::{ForEachSession, ORDERS_AT_ONCE};
use super::{bulk, completion, value_parsers};
use crate::api::{Bulk, BulkAction, KillTerms, Ordered};
use crate::format::{Outcome, Text, replies, session};

/// The flags that override the guard, and the reason to record.
#[derive(Clone, Debug, Args)]
pub(super) struct Overrides {
    /// Pinned sessions too
    #[arg(long)]
    force: bool,
    /// Orchestrators too
    #[arg(long)]
    include_orchestrator: bool,
    /// Your own words, for `ao why`
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

impl Overrides {
    pub(super) fn bulk(&self, action: BulkAction, project_id: Option<String>) -> Bulk {
        let Self { force, include_orchestrator, reason } = self.clone();
        Bulk { action, project_id, force, include_orchestrator, reason, ..Bulk::default() }
    }

    fn terms(&self, consent: Consent) -> KillTerms {
        let Self { force, include_orchestrator, reason } = self.clone();
        KillTerms { force, include_orchestrator, confirmed: consent.yes, reason }
    }
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("which").args(["sessions", "all"]).required(true))]
pub(crate) struct Kill {
    /// The sessions
    #[arg(value_name = "SESSION", add = completion::unterminated_sessions())]
    sessions: Vec<String>,
    /// Every session
    #[arg(long)]
    all: bool,
    /// With --all: only this project's
    #[arg(long, short, conflicts_with = "sessions", add = completion::projects())]
    project: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    consent: Consent,
}

impl Kill {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let bulk =
            self.overrides.bulk(BulkAction::Kill, context.only_project(self.project.as_deref())?);
        if self.all {
            return bulk::run(context, &bulk, self.consent);
        }
        if self.consent.dry_run {
            return bulk::preview_of_some(context, &bulk, &self.sessions);
        }
        let terms = self.overrides.terms(self.consent);
        ForEachSession { names: &self.sessions, doing: "ending", at_once: ORDERS_AT_ONCE }.run(
            context,
            |name| context.client.kill(name, &terms),
            |reply| &reply.session,
            replies::killed,
        )
    }
}

#[derive(Debug, Args)]
pub(crate) struct Cleanup {
    /// Only this project's
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    consent: Consent,
}

impl Cleanup {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let project = context.only_project(self.project.as_deref())?;
        bulk::run(context, &self.overrides.bulk(BulkAction::Cleanup, project), self.consent)
    }
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("which").args(["sessions", "older_than", "merged"]).required(true).multiple(true))]
pub(crate) struct Purge {
    /// The sessions
    #[arg(value_name = "SESSION", add = completion::sessions())]
    sessions: Vec<String>,
    /// All that were terminated longer ago than this, such as 30d
    #[arg(long, value_name = "AGE", value_parser = value_parsers::past, conflicts_with = "sessions")]
    older_than: Option<Timestamp>,
    /// Only those whose work was merged
    #[arg(long, conflicts_with = "sessions")]
    merged: bool,
    /// Only this project's
    #[arg(long, short, conflicts_with = "sessions", add = completion::projects())]
    project: Option<String>,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    consent: Consent,
}

impl Purge {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let bulk = Bulk {
            before: Some(self.older_than.unwrap_or_else(crate::format::units::now)),
            merged: self.merged,
            ..self.overrides.bulk(BulkAction::Purge, context.only_project(self.project.as_deref())?)
        };
        if self.sessions.is_empty() {
            return bulk::run(context, &bulk, self.consent);
        }
        if self.consent.dry_run {
            return bulk::preview_of_some(context, &bulk, &self.sessions);
        }
        if !self.consent.yes && context.console.can_ask() {
            let question =
                format!("Delete the saved work of {} for good?", self.sessions.join(", "));
            if !context.console.confirm(Text::default(), &question, false) {
                return Ok(bulk::declined(context));
            }
        }
        let terms = self.overrides.terms(self.consent);
        ForEachSession { names: &self.sessions, doing: "purging", at_once: ORDERS_AT_ONCE }.run(
            context,
            |name| context.client.purge(name, &terms),
            |reply| &reply.session,
            |Ordered { session, changed }| match session::title(session) {
                title if *changed => format!("Purged {title}").into(),
                title => format!("{title} was already purged").into(),
            },
        )
    }
}
