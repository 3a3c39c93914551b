//! Orders that reach a forge or the user's branches: claiming a pull request, and merging.

use ao_core::{
    Cause, Change, Error, ErrorCode, Result, SessionId, SessionInfo,
    ports::{Issue, MergeMethod, PullRequest, PullState, Repo},
    rules::{
        Draft, guard, pulls,
        record::{Checkout, Record},
    },
    text::counted,
};
use serde::{Deserialize, Serialize};

use super::{Session, to_the_end};
use crate::{
    session::{Request, Sighting},
    shared::Shared,
    watch,
};

/// Where a session's work has landed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Merged {
    /// The branch that it was merged into.
    pub target: String,
    /// The head of the pull request, or the local branch's new commit.
    pub commit: String,
    /// The pull request that it went through, if it did.
    pub pull_request: Option<u64>,
}

impl Session {
    /// Makes a pull request of the project's, named by its number or URL, one of this session's.
    pub async fn claim_pr(&self, reference: &str, cause: Cause) -> Result<SessionInfo> {
        let record = self.hold.records().record(&self.id)?;
        if record.phase.report().is_some() {
            return Err(Error::new(ErrorCode::WrongState, format!("{} is terminated", self.id))
                .hint(format!("run `ao restore {}` first", self.id)));
        }
        let (pull, _) = find_pull(&self.hold, &record.site.repo, reference, Some(&self.id)).await?;
        let info = self
            .change(
                cause,
                Request::Sighting(Box::new(Sighting {
                    pulls: vec![(pull, Vec::new())],
                    ..Sighting::default()
                })),
            )
            .await;
        self.hold.wiring.poll_soon.notify_one();
        info
    }

    /// Lands the session's work: through its open pull request, at the head that was last seen, or
    /// else on the local base branch. The session then ends as after any merge.
    ///
    /// # Errors
    ///
    /// Uncommitted or unpushed work and conflicts refuse it, with everything as it was.
    pub async fn merge(&self, method: MergeMethod, cause: Cause) -> Result<Merged> {
        let this = self.clone();
        to_the_end(async move {
            let record = this.hold.records().record(&this.id)?;
            this.allow_merge(&record, &cause).await?;
            this.require_committed(&record).await?;
            let (merged, target) = match this.open_pull(&record).await? {
                Some(pull) => {
                    watch::locate(&this.hold, &record.site.repo)
                        .await?
                        .forge
                        .merge(&pull, method)
                        .await?;
                    (
                        Merged {
                            target: pull.base_branch,
                            commit: pull.head,
                            pull_request: Some(pull.number),
                        },
                        pull.url,
                    )
                }
                None => {
                    let commit =
                        this.hold.workspace.merge(&this.hold.worktree(&record), method).await?;
                    (
                        Merged { target: record.site.base.clone(), commit, pull_request: None },
                        record.site.base.clone(),
                    )
                }
            };
            this.request(
                cause,
                Request::Store(Change::MergeMade { target, commit: merged.commit.clone() }),
            )
            .await?;
            this.hold.wiring.poll_soon.notify_one();
            Ok(merged)
        })
        .await
    }

    async fn allow_merge(&self, record: &Record, cause: &Cause) -> Result<()> {
        let allowed = if self.hold.settings_or_default(self.id.project()).orchestrator_merges {
            guard::allow_leader(record, cause, "merge")
        } else {
            guard::not_an_agent(cause, "merge a session")
        };
        match allowed {
            Ok(()) => Ok(()),
            Err(refusal) => Err(self
                .hold
                .refuse(refusal, "merge", |change| Draft::session(&self.id, change, cause))
                .await),
        }
    }

    async fn require_committed(&self, record: &Record) -> Result<()> {
        let id = &self.id;
        let (is_dirty, hint) = match &record.saved {
            Some(saved) => (
                saved.changed_files > 0,
                format!("run `ao restore {id}`, and have it committed or discarded"),
            ),
            None if record.checkout == Checkout::Unmade => return Ok(()),
            None => (
                self.hold.workspace.is_dirty(&self.hold.worktree(record)).await?,
                format!("ask its agent to commit, or do it with `ao exec {id}`"),
            ),
        };
        if is_dirty {
            Err(Error::new(ErrorCode::UncommittedWork, format!("{id} has uncommitted work"))
                .hint(hint))
        } else {
            Ok(())
        }
    }

    async fn open_pull(&self, record: &Record) -> Result<Option<PullRequest>> {
        let id = &self.id;
        let refused = |message: String, hint: &str| {
            Err(Error::new(ErrorCode::MergeRefused, message).hint(hint))
        };
        let open: Vec<_> =
            record.pulls.in_state(PullState::Open).map(|tracked| &tracked.pull).collect();
        match open[..] {
            [] => Ok(None),
            [pull] => match self.hold.workspace.compare(&record.site, &pull.head).await?.later {
                Some(later @ 1..) => refused(
                    format!(
                        "{id} has {} that pull request #{} did not have when it was last seen",
                        counted(later, "commit"),
                        pull.number
                    ),
                    "push the branch, and merge once `ao ls` shows the checks of the new head",
                ),
                _ => Ok(Some(pull.clone())),
            },
            _ => refused(
                format!("{id} has {} open pull requests", open.len()),
                "merge them at the forge, in the order that they need",
            ),
        }
    }
}

/// The project's pull request that a person names, and whether its branch is at one of the remotes.
pub(super) async fn find_pull(
    shared: &Shared,
    repo: &Repo,
    reference: &str,
    claimant: Option<&SessionId>,
) -> Result<(PullRequest, bool)> {
    let (number, url) = pulls::parse_reference(reference)?;
    let whereabouts = watch::locate(shared, repo).await?;
    let mut repos = whereabouts.repos;
    if let Some(url) = url {
        let names = repos.iter().map(|repo| repo.name.as_str()).collect::<Vec<_>>().join(" or ");
        // The URL may have a name that the repo has since given up, so the forge is asked.
        let named = whereabouts.forge.locate(&url).await.ok().flatten();
        let path = url.to_lowercase();
        let by_name = |repo: &ao_core::ports::ForgeRepo| {
            path.ends_with(&format!("{}/{}", repo.host, repo.name).to_lowercase())
        };
        repos.retain(|repo| {
            named.as_ref().map_or_else(|| by_name(repo), |named| named.repo.is(repo))
        });
        if repos.is_empty() {
            return Err(Error::new(
                ErrorCode::PrProjectMismatch,
                format!("that pull request is not one of {names}"),
            )
            .hint("claim it for a session of its own project, or add its repo as a remote"));
        }
    }
    let pull = first_found(&repos, ErrorCode::PrNotFound, |repo| {
        whereabouts.forge.pull_request(repo, number)
    })
    .await?;
    if let Some(holder) = shared
        .records()
        .live_where(|record| Some(record.id()) != claimant && record.pulls.find(&pull).is_some())
        .first()
    {
        return Err(Error::new(
            ErrorCode::BranchInUse,
            format!("pull request #{number} belongs to {}", holder.id()),
        )
        .hint(format!("run `ao kill {}` first", holder.id())));
    }
    let is_from_remote =
        whereabouts.remotes.iter().any(|remote| pull.head_repo_id.as_ref() == Some(&remote.id));
    Ok((pull, is_from_remote))
}

pub(super) async fn find_issue(shared: &Shared, repo: &Repo, number: u64) -> Result<Issue> {
    let whereabouts = watch::locate(shared, repo).await?;
    first_found(&whereabouts.repos, ErrorCode::IssueNotFound, |repo| {
        whereabouts.forge.issue(repo, number)
    })
    .await
}

/// Asks each repo in turn, for as long as the answer is `not_found`.
async fn first_found<'a, R, T, F: Future<Output = Result<T>>>(
    repos: &'a [R],
    not_found: ErrorCode,
    ask: impl Fn(&'a R) -> F,
) -> Result<T> {
    let mut answer = Err(Error::new(not_found, "the project has no repo at a forge"));
    for repo in repos {
        answer = ask(repo).await;
        if !answer.as_ref().is_err_and(|error| error.code == not_found) {
            break;
        }
    }
    answer
}
