//! Pushing a session's branch, and opening its pull request.

use std::time::{Duration, Instant};

use ao_core::{
    Cause, Change, Error, ErrorCode, OpenPr, Result, SessionId,
    ports::{Forge, ForgeRepo, Observation, PullRequest, PullState, Repo},
    rules::{
        landing::{admit, new_pull},
        pulls::Occasion,
    },
};
use serde::{Deserialize, Serialize};

use super::source;
use crate::{context::Context, mailbox::SessionRequest, watchers};

/// How long a forge gets to show a push in its pull request, and how often it is asked.
const TIME_TO_SHOW_PUSH: Duration = Duration::from_secs(10);
const ASK_AGAIN: Duration = Duration::from_millis(250);

/// A pull request whose branch has just been pushed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct OpenedPr {
    /// The pull request, as the forge shows it.
    pub pull_request: PullRequest,
    /// Whether this call opened it.
    pub is_new: bool,
    /// Whether the worktree has changes that are in no commit, and so were not pushed.
    pub has_uncommitted_work: bool,
}

/// Whether the repo has a remote at a forge. It fails if a forge that it could be at does not answer.
pub(crate) async fn has_forge(context: &Context, repo: &Repo) -> Result<bool> {
    Ok(watchers::locate_known(context, repo).await?.is_ok())
}

/// The caller has asked the guard.
pub(crate) async fn push_and_open(
    context: &Context,
    id: &SessionId,
    terms: &OpenPr,
    cause: Cause,
) -> Result<OpenedPr> {
    let record = context.records().record(id)?;
    new_pull::check(&record, terms)?;
    let (forge, repos) = (context.forge()?, watchers::locate(context, &record.site.repo).await?);
    let open_pull = async || {
        let pulls = watchers::pulls_now(context, &record).await?;
        Ok::<_, Error>(
            admit::pull_to_use(id, &pulls)?.filter(|it| it.state == PullState::Open).cloned(),
        )
    };
    let existing = open_pull().await?;
    if let Some(pull) = existing.as_ref().filter(|pull| !repos.has_branch_of(pull)) {
        let message = format!(
            "pull request #{} comes from a fork that is not one of the remotes",
            pull.number
        );
        return Err(
            Error::new(ErrorCode::PrProjectMismatch, message).hint("push to that fork by hand")
        );
    }
    let worktree = context.worktree(&record);
    let has_uncommitted_work = context.is_dirty(&record).await?;
    let tip = context.workspace.branch(&record.site).await?.tip.unwrap_or_default();
    source::require_on_branch(context, &record, &tip).await?;

    context.ask(id, cause.clone(), SessionRequest::Store(Change::PushOrdered)).await?;
    let branch = existing.as_ref().map_or(&record.site.branch, |pull| &pull.head_branch);
    let pushed = context.workspace.push(&worktree, branch).await?;
    let (pull, is_new) = match existing {
        Some(pull) => (with_head(&*forge, pull, &tip).await?, false),
        None => {
            let mut new = new_pull::describe(
                &record,
                terms,
                &pushed.messages,
                repo_at(&*forge, &pushed.base_url).await?,
            );
            new.head_repo = repo_at(&*forge, &pushed.url).await?;
            match forge.open_pull_request(&new).await {
                Ok(pull) => (pull, true),
                // Another call may have opened it, or only the answer may have been lost.
                Err(error) => (open_pull().await.ok().flatten().ok_or(error)?, false),
            }
        }
    };
    let mut seen = Observation::default();
    seen.pulls.push((pull.clone(), Vec::new()));
    context.ask(id, cause, SessionRequest::Observation(Box::new(seen), Occasion::Claim)).await?;
    context.poll_soon.notify_one();
    Ok(OpenedPr { pull_request: pull, is_new, has_uncommitted_work })
}

async fn repo_at(forge: &dyn Forge, url: &str) -> Result<ForgeRepo> {
    forge.locate(url).await?.map(|located| located.repo).ok_or_else(|| {
        Error::new(ErrorCode::ForgeFailed, "the branch was pushed, but not to a forge")
            .hint("set `remote.pushDefault` to a remote that is at one")
    })
}

/// The pull request once it shows `head`, or as it is when the time is up.
async fn with_head(forge: &dyn Forge, mut pull: PullRequest, head: &str) -> Result<PullRequest> {
    let began = Instant::now();
    while pull.head != head && began.elapsed() < TIME_TO_SHOW_PUSH {
        tokio::time::sleep(ASK_AGAIN).await;
        pull = forge.pull_request(&pull.repo, pull.number).await?;
    }
    Ok(pull)
}
