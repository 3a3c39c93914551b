//! The port for reading pull requests and issues from a forge, such as GitHub.

use std::fmt;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::MergeMethod;
use crate::{Error, ErrorCode, Result, Timestamp};

/// Reads pull requests and issues on any number of hosts, and opens and merges pull requests.
///
/// The supervisor ends sessions based on these answers, so a call that could not read the state of
/// every pull request must fail. While a host limits the rate, calls fail without a request.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Forge: fmt::Debug + Send + Sync + 'static {
    /// The repo that a git remote's URL, or a repo's web address, names today. `None` if that is no
    /// forge at all (a local path). An unknown host or a missing token is an error that says so.
    async fn locate(&self, url: &str) -> Result<Option<Located>>;

    /// Reads everything on the list, in as few requests as it can.
    async fn observe(&self, repo: &ForgeRepo, list: &Watchlist) -> Result<Observation>;

    /// One pull request.
    ///
    /// # Errors
    ///
    /// [`PrNotFound`](ErrorCode::PrNotFound) if the repo has none of that number.
    async fn pull_request(&self, repo: &ForgeRepo, number: u64) -> Result<PullRequest>;

    /// One issue. A pull request's number is not an issue's.
    ///
    /// # Errors
    ///
    /// [`IssueNotFound`](ErrorCode::IssueNotFound) if the repo has none of that number.
    async fn issue(&self, repo: &ForgeRepo, number: u64) -> Result<Issue>;

    /// The numbers of the repo's open issues that have this label, lowest first.
    async fn labelled(&self, _repo: &ForgeRepo, _label: &str) -> Result<Vec<u64>> {
        Err(Error::new(ErrorCode::ForgeFailed, "this forge cannot list issues")
            .hint("name the issues by their numbers"))
    }

    /// Whether the URL is on a host that this forge is set up for. It makes no request.
    fn knows(&self, _url: &str) -> bool {
        true
    }

    /// Opens a pull request.
    async fn open_pull_request(&self, _new: &NewPullRequest) -> Result<PullRequest> {
        Err(Error::new(ErrorCode::ForgeFailed, "this forge cannot open pull requests")
            .hint("open it by hand; the branch has been pushed"))
    }

    /// Merges the pull request, only if its head is still [`PullRequest::head`]. It never uses the
    /// right of the token's owner to bypass the repo's rules.
    ///
    /// # Errors
    ///
    /// [`HeadMoved`](ErrorCode::HeadMoved) if the head has moved, and
    /// [`MergeRefused`](ErrorCode::MergeRefused) if the forge will not merge it.
    async fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<()>;

    /// Has the forge merge the pull request later, if the repo has a merge queue, or if a rule holds
    /// it back and the repo allows auto-merge. Otherwise it does nothing, and returns `false`.
    async fn schedule_merge(&self, _pull: &PullRequest, _method: MergeMethod) -> Result<bool> {
        Ok(false)
    }

    /// Whether the forge still means to merge the pull request by itself.
    async fn is_merge_scheduled(&self, _pull: &PullRequest) -> Result<bool> {
        Ok(false)
    }

    /// Takes the pull request out of the merge queue, and turns its auto-merge off.
    async fn cancel_scheduled_merge(&self, _pull: &PullRequest) -> Result<()> {
        Ok(())
    }
}

/// A pull request to open.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NewPullRequest {
    /// The repo that it would be merged into.
    pub repo: ForgeRepo,
    /// The branch that it would be merged into.
    pub base_branch: String,
    /// The repo that it comes from: the same one, or a fork.
    pub head_repo: ForgeRepo,
    /// The branch that it comes from.
    pub head_branch: String,
    /// Its title.
    pub title: String,
    /// Its text.
    pub body: String,
    /// Whether it is a draft.
    pub is_draft: bool,
}

/// A repo at a forge. Its host and id are its identity; its name can change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ForgeRepo {
    /// The host, with its port if that is not the usual one.
    pub host: String,
    /// The forge's own id for it.
    pub id: String,
    /// `owner/name`, when last seen.
    pub name: String,
}

impl ForgeRepo {
    /// Whether both are the same repo, whatever they are called.
    pub fn is(&self, other: &Self) -> bool {
        self.host == other.host && self.id == other.id
    }
}

/// What a URL names.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Located {
    /// The repo.
    pub repo: ForgeRepo,
    /// The repo that it is a fork of.
    pub parent: Option<ForgeRepo>,
}

/// What to look at in one repo.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Watchlist {
    /// Find the pull requests, in any state and from any fork, whose head branch has one of these
    /// names.
    pub branches: Vec<String>,
    /// Pull requests that were closed before this instant may be left out of that search.
    pub since: Timestamp,
    /// Pull requests by number.
    pub pulls: Vec<u64>,
    /// Issues by number.
    pub issues: Vec<u64>,
}

/// What a forge showed. A number that it does not know is left out, and nothing follows from that.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Observation {
    /// Each pull request once, with all its present feedback if it is open.
    pub pulls: Vec<(PullRequest, Vec<Feedback>)>,
    /// The issues, with their comments.
    pub issues: Vec<Issue>,
    /// Why issues or comments are missing, if the token may not read them. The user is told.
    pub unreadable: Option<Error>,
}

/// A pull request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct PullRequest {
    /// The repo that it would be merged into.
    pub repo: ForgeRepo,
    /// Its number there.
    pub number: u64,
    /// Its web page.
    pub url: String,
    /// Its title.
    pub title: String,
    /// Open, merged or closed.
    pub state: PullState,
    /// Whether it is a draft.
    pub is_draft: bool,
    /// Its head commit.
    pub head: String,
    /// The branch that it comes from.
    pub head_branch: String,
    /// The id of the repo that it comes from; `None` if that was deleted.
    pub head_repo_id: Option<String>,
    /// The branch that it would be merged into.
    pub base_branch: String,
    /// When it was opened.
    pub created_at: Timestamp,
    /// The checks of its head commit.
    pub checks: Checks,
    /// The verdict of those who can push.
    pub review: Review,
    /// Whether it can be merged.
    pub mergeability: Mergeability,
}

impl PullRequest {
    /// Whether both are the same pull request, at whatever time they were seen.
    pub fn is(&self, other: &Self) -> bool {
        self.number == other.number && self.repo.is(&other.repo)
    }
}

/// The state of a pull request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PullState {
    /// Open, or in a state that the adapter does not know.
    #[default]
    Open,
    /// Merged.
    Merged,
    /// Closed without a merge.
    Closed,
}

/// The checks of one commit, taken together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Checks {
    /// There are none.
    #[default]
    None,
    /// None has failed, and some have no known result.
    Pending,
    /// All have passed.
    Passed,
    /// At least one has failed, was cancelled, or waits for someone to act.
    Failed,
    /// The token may not read them.
    Unknown,
}

/// The reviews of a pull request, taken together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Review {
    /// None was given or asked for.
    #[default]
    None,
    /// One was asked for, or is required.
    Pending,
    /// Changes were requested.
    ChangesRequested,
    /// It is approved.
    Approved,
}

/// Whether a pull request can be merged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Mergeability {
    /// The forge has not worked it out. This neither raises a conflict nor clears one.
    #[default]
    Unknown,
    /// It can.
    Clean,
    /// It has no conflict, but a rule of the repo holds it back.
    Blocked,
    /// It conflicts with its base.
    Conflict,
}

/// Something on a pull request or an issue that the agent should know of.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Feedback {
    /// Unique within the pull request or issue, and the same at every observation.
    /// A check that fails on a new commit has a new id.
    pub id: String,
    /// What sort it is.
    pub kind: FeedbackKind,
    /// The check's name, or the author's login.
    pub source: String,
    /// Whether the author can push to the repo. It is ignored for checks.
    pub can_push: bool,
    /// Whether the author is a bot.
    pub is_bot: bool,
    /// Whether the author is the token's own user, whose account the agent may use too. It is
    /// ignored unless the kind [is part of a discussion](FeedbackKind::is_discussion).
    pub is_own: bool,
    /// When it was written. It is ignored for the same kinds.
    pub written_at: Timestamp,
    /// The comment, or the end of the check's log. Anyone may have written it, so it is untrusted.
    pub text: String,
    /// The file that a comment is about.
    pub path: Option<String>,
    /// The line in that file.
    pub line: Option<u64>,
    /// Where to read more.
    pub url: Option<String>,
}

/// The sorts of [`Feedback`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FeedbackKind {
    /// A comment in an unresolved review thread, other than a reply by the token's own user.
    #[default]
    Comment,
    /// A review that requests changes.
    ChangesRequested,
    /// A failed check of the head commit.
    CheckFailed,
    /// A check of the head commit that was cancelled, or that the forge gave up waiting for.
    CheckCancelled,
    /// A check of the head commit that will not pass until someone acts.
    CheckNeedsAction,
    /// The text of a review that approves or only comments.
    Review,
    /// A comment on an issue, or on a pull request outside its review threads.
    Conversation,
}

impl FeedbackKind {
    /// Whether it is the result of a check.
    pub fn is_check(self) -> bool {
        matches!(self, Self::CheckFailed | Self::CheckCancelled | Self::CheckNeedsAction)
    }

    /// Whether it is a comment that cannot be resolved, and so is reported for ever.
    pub fn is_discussion(self) -> bool {
        matches!(self, Self::Review | Self::Conversation)
    }
}

/// An issue.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Issue {
    /// Its repo.
    pub repo: ForgeRepo,
    /// Its number there.
    pub number: u64,
    /// Its web page.
    pub url: String,
    /// Its title.
    pub title: String,
    /// Its text, from [`Forge::issue`] only. It is not stored.
    #[serde(skip)]
    pub body: String,
    /// Its comments, oldest first. They are not stored.
    #[serde(skip)]
    pub comments: Vec<Feedback>,
    /// When it was closed, if it is closed now.
    pub closed_at: Option<Timestamp>,
}

impl Issue {
    /// The issue as it is stored: without its text and its comments.
    #[must_use]
    pub fn without_text(&self) -> Self {
        Self { body: String::new(), comments: Vec::new(), ..self.clone() }
    }
}
