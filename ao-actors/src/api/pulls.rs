//! Finding the pull request or issue that a person names, and claiming or opening one.

use ao_core::{
    Cause, Error, ErrorCode, OpenPr, Result, SessionId, SessionInfo,
    ports::{ForgeRepo, Issue, Observation, PullRequest, Repo},
    rules::{
        landing::admit,
        pulls::{self, Occasion},
    },
};

use super::{Session, handle::run_detached};
use crate::{
    context::Context,
    mailbox::SessionRequest,
    merging::pull_request::{self, OpenedPr},
    watchers,
};

impl Session {
    /// Makes a pull request of the project's, named by its number or URL, one of this session's.
    pub async fn claim_pr(&self, reference: &str, cause: Cause) -> Result<SessionInfo> {
        let (this, reference) = (self.clone(), reference.to_owned());
        run_detached(async move { this.claim(&reference, cause).await }).await
    }

    /// Pushes the session's branch, and opens a pull request into its base, unless one is open. A
    /// new one closes the session's issue when it is merged.
    pub async fn open_pr(&self, terms: OpenPr, cause: Cause) -> Result<OpenedPr> {
        let this = self.clone();
        run_detached(async move {
            let record = this.context.records().record(&this.id)?;
            this.require(admit::allow_own(&record, "push", &cause), "push", &cause).await?;
            pull_request::push_and_open(&this.context, &this.id, &terms, cause).await
        })
        .await
    }

    async fn claim(&self, reference: &str, cause: Cause) -> Result<SessionInfo> {
        let record = self.context.records().record(&self.id)?;
        if record.phase.report().is_some() {
            return Err(Error::new(ErrorCode::WrongState, format!("{} is terminated", self.id))
                .hint(format!("run `ao restore {}` first", self.id)));
        }
        let (pull, _) =
            find_pull(&self.context, &record.site.repo, reference, Some(&self.id)).await?;
        let mut seen = Observation::default();
        seen.pulls.push((pull, Vec::new()));
        self.change(cause, SessionRequest::Observation(Box::new(seen), Occasion::Claim)).await
    }
}

/// Tells a new session about the issue and the pull request that it was spawned for, if any.
pub(super) async fn report_origin(
    context: &Context,
    id: &SessionId,
    issue: Option<Issue>,
    pull: Option<PullRequest>,
    cause: Cause,
) -> Result<()> {
    if issue.is_none() && pull.is_none() {
        return Ok(());
    }
    let mut seen = Observation::default();
    seen.pulls.extend(pull.map(|pull| (pull, Vec::new())));
    seen.issues.extend(issue);
    context
        .ask(id, cause, SessionRequest::Observation(Box::new(seen), Occasion::Spawn))
        .await
        .map(drop)
}

/// The project's pull request that a person names, and whether one of the remotes has its branch.
pub(super) async fn find_pull(
    context: &Context,
    repo: &Repo,
    reference: &str,
    claimant: Option<&SessionId>,
) -> Result<(PullRequest, bool)> {
    let (number, url) = pulls::parse_reference(reference)?;
    let (forge, project_repos) = (context.forge()?, watchers::locate(context, repo).await?);
    let mut repos = project_repos.all.clone();
    if let Some(url) = url {
        let names = repos.iter().map(|repo| repo.name.as_str()).collect::<Vec<_>>().join(" or ");
        // The repo may have been renamed since the URL was copied, so the forge resolves it.
        let named = forge.locate(&url).await.ok().flatten();
        let path = url.to_lowercase();
        let by_name = |repo: &ForgeRepo| {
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
    let pull =
        first_found(&repos, ErrorCode::PrNotFound, |repo| forge.pull_request(repo, number)).await?;
    if let Some(holder) = context
        .records()
        .active_where(|record| Some(record.id()) != claimant && record.pulls.find(&pull).is_some())
        .first()
    {
        return Err(Error::new(
            ErrorCode::BranchInUse,
            format!("pull request #{number} belongs to {}", holder.id()),
        )
        .hint(format!("run `ao kill {}` first", holder.id())));
    }
    let is_from_remote = project_repos.has_branch_of(&pull);
    Ok((pull, is_from_remote))
}

pub(super) async fn find_issue(context: &Context, repo: &Repo, number: u64) -> Result<Issue> {
    let (forge, repos) = (context.forge()?, watchers::locate(context, repo).await?);
    first_found(&repos.all, ErrorCode::IssueNotFound, |repo| forge.issue(repo, number)).await
}

/// The open issues with the label, in the first of the project's repos that has any.
pub(super) async fn find_labelled(context: &Context, repo: &Repo, label: &str) -> Result<Vec<u64>> {
    let (forge, repos) = (context.forge()?, watchers::locate(context, repo).await?);
    for repo in &repos.all {
        let numbers = forge.labelled(repo, label).await?;
        if !numbers.is_empty() {
            return Ok(numbers);
        }
    }
    Err(Error::new(ErrorCode::IssueNotFound, format!("no open issue has the label {label:?}"))
        .hint("check its spelling at the forge"))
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
