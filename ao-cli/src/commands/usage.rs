//! `usage`.

use ao_core::{Result, SessionId, Timestamp, UsageBy};
use clap::Args;
use jiff::tz::TimeZone;

use super::context::Context;
use super::{completion, value_parsers};
use crate::api::UsageQuery;
use crate::format::{Outcome, usage};

#[derive(Debug, Args)]
pub(crate) struct Usage {
    /// Only this project's
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
    /// Only since then, such as 7d or 2026-03-01
    #[arg(long, value_name = "TIME", value_parser = value_parsers::past)]
    since: Option<Timestamp>,
    /// A row for each session, project, day or model
    #[arg(long, value_name = "WHAT", default_value = "session", value_parser = value_parsers::parsed::<UsageBy>)]
    by: UsageBy,
    /// Only the sessions whose ids come before this one; a report has rows for the last 200
    #[arg(long, value_name = "ID", value_parser = value_parsers::parsed::<SessionId>)]
    before: Option<SessionId>,
}

impl Usage {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let client = context.daemon()?;
        let project = context.only_project(self.project.as_deref())?;
        let time_zone = TimeZone::system().iana_name().map(str::to_owned);
        let report = client.usage(&UsageQuery {
            project,
            since: self.since,
            by: self.by,
            time_zone,
            latest: Some(200),
            before: self.before,
        })?;
        context.finish(&report, |report| usage::report(report, context.console.width()))
    }
}
