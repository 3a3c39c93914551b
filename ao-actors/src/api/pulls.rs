//! Finding the pull request or issue that a person names, and claiming it.

use ao_core::{
    Cause, Error, ErrorCode, Result, SessionId, SessionInfo,
    ports::{Issue, PullRequest, Repo},
    rules::pulls,
};

use super::{Session, to_the_end};
use crate::{
    session::{Request, Sighting},
    shared::Shared,
    watch,
};

impl Session {
    /// Makes a pull request of the project's, named by its number or URL, one of this session's.
    pub async fn claim_pr(&self, reference: &str, cause: Cause) -> Result<SessionInfo> {
        let (this, reference) = (self.clone(), reference.to_owned());
        to_the_end(async move { this.claim(&reference, cause).await }).await
    }

    async fn claim(&self, reference: &str, cause: Cause) -> Result<SessionInfo> {
        let record = self.hold.records().record(&self.id)?;
        if record.phase.report().is_some() {
            return Err(Error::new(ErrorCode::WrongState, format!("{} is terminated", self.id))
                .hint(format!("run `ao restore {}` first", self.id)));
        }
        let (pull, _) = find_pull(&self.hold, &record.site.repo, reference, Some(&self.id)).await?;
        let sighting = Sighting { pulls: vec![(pull, Vec::new())], ..Sighting::default() };
        self.change(cause, Request::Sighting(Box::new(sighting))).await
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
