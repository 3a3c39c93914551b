//! `pr` and `claim-pr`.

use ao_core::Result;
use clap::Args;

use super::completion;
use super::context::Context;
use crate::api::OpenPr;
use crate::format::session::title;
use crate::format::{Outcome, Text, landing};

#[derive(Debug, Args)]
pub(crate) struct Pr {
    /// The session
    #[arg(default_value = ".", add = completion::unterminated_sessions())]
    session: String,
    /// Open it as a draft
    #[arg(long)]
    draft: bool,
    /// Its title; the default is the issue's, or else the first commit's subject
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
}

impl Pr {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let session = context.session(&self.session)?;
        let terms = OpenPr { title: self.title, draft: self.draft, reason: None };
        let open = || context.client.open_pr(&session, &terms);
        let reply = context.console.with_progress(|| format!("pushing {session}"), open)?;
        context.finish(&reply, landing::pushed)
    }
}

#[derive(Debug, Args)]
#[command(allow_missing_positional = true)]
pub(crate) struct ClaimPr {
    /// The session
    #[arg(default_value = ".", add = completion::unterminated_sessions())]
    session: String,
    /// The pull request's number or URL
    pr: String,
}

impl ClaimPr {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let session = context.session(&self.session)?;
        let claim = || context.client.claim_pr(&session, &self.pr);
        let reply = context.console.with_progress(|| "asking the forge".into(), claim)?;
        context.finish(&reply, |reply| {
            let mut text = Text::from(format!("{} follows:", title(&reply.session)));
            for pull in &reply.session.prs {
                text.line(format!("  #{} {} ({})", pull.number, pull.title, pull.url));
            }
            text
        })
    }
}
