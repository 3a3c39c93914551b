//! `diff`, `merge` and `claim-pr`.

use std::io::{self, IsTerminal};

use ao_core::Result;
use ao_core::ports::MergeMethod;
use ao_core::text::short_commit;
use clap::Args;

use super::completion;
use super::context::Context;
use crate::api::{self, Landed};
use crate::format::session::title;
use crate::format::{Outcome, Text, replies};

pub(crate) fn diff(context: &Context, name: &str) -> Result<Outcome> {
    let reply = context.client.diff(&context.session(name)?)?;
    context.console.warn(reply.problem.clone().filter(|_| !context.console.is_json()));
    if context.console.is_json() || io::stdout().is_terminal() {
        context.console.print(&reply, |reply| replies::diff(&reply.diff));
    } else {
        // It may be on its way to `git apply`, which needs every byte as it is.
        context.console.write(reply.diff.as_bytes());
    }
    Ok(Outcome::Done)
}

#[derive(Debug, Args)]
pub(crate) struct Merge {
    /// The session
    #[arg(add = completion::sessions())]
    session: String,
    /// As one commit
    #[arg(long, conflicts_with = "rebase")]
    squash: bool,
    /// Replay its commits on the base
    #[arg(long)]
    rebase: bool,
}

impl Merge {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let method = match (self.squash, self.rebase) {
            (true, _) => MergeMethod::Squash,
            (_, true) => MergeMethod::Rebase,
            _ => MergeMethod::Merge,
        };
        let session = context.session(&self.session)?;
        let merge = || context.client.merge(&session, &api::Merge { method, reason: None });
        let landed = context.console.with_progress(|| format!("merging {session}"), merge)?;
        context.finish(&landed, |landed| {
            let Landed { target, commit, pull_request, was_merged, session } = landed;
            let (title, commit) = (title(session), short_commit(commit));
            let what = match pull_request {
                Some(number) => format!("pull request #{number} of {title}, at {commit},"),
                None => title,
            };
            match pull_request {
                _ if *was_merged => format!("Nothing to do: {what} is in {target} already"),
                Some(_) => format!("Merged {what} into {target}"),
                None => format!("Merged {what} into {target}, which is now at {commit}"),
            }
        })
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
