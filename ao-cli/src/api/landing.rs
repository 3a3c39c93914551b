//! The requests and replies for merges, checks, the landing queue and new pull requests.

use ao_actors::MergeTicket;
use ao_core::ports::{MergeMethod, PullRequest};
use ao_core::{Error, SessionInfo, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// How to land a session's work.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct MergeTerms {
    /// Merge, squash or rebase.
    pub method: MergeMethod,
    /// Refuse unless the work is at this commit.
    pub head: Option<String>,
    /// Skip the checks. Not for agents.
    pub no_check: bool,
    /// Land on the local base without asking a forge for a pull request. Not for agents.
    pub local: bool,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}

/// Lands one session's work, and waits for the result.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Merge {
    #[serde(flatten)]
    pub terms: MergeTerms,
    /// How long to wait, such as "10m". The order stays in the queue after that.
    pub timeout: Option<Span>,
}

/// Puts sessions into their landing queues together.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Enqueue {
    /// Their ids or names.
    pub sessions: Vec<String>,
    #[serde(flatten)]
    pub terms: MergeTerms,
}

/// What has become of each order, in turn.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Enqueued {
    /// One for each name that was given.
    pub orders: Vec<QueueAnswer>,
}

/// An order to merge that was taken, or why it was not.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum QueueAnswer {
    Taken(Box<TakenOrder>),
    Refused { error: Error },
}

/// An order to merge that was taken.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct TakenOrder {
    /// What to wait with.
    pub ticket: MergeTicket,
    /// The session afterwards.
    pub session: SessionInfo,
}

/// Work that has landed. The teardown follows by itself.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Landed {
    /// The branch that it was merged into.
    pub target: String,
    /// The head that was merged, or the local branch's new commit.
    pub commit: String,
    /// The pull request's number, if it went through one.
    pub pull_request: Option<u64>,
    /// Whether it had landed before, so that nothing was done.
    pub was_merged: bool,
    /// The session afterwards.
    pub session: SessionInfo,
}

/// Runs the checks on one session's work.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Check {
    /// How long to wait, such as "10m". The order stays in the queue after that.
    pub timeout: Option<Span>,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}

/// Work that has passed the checks.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Passed {
    /// The session's commit.
    pub head: String,
    /// The commit that passed: the base with that one merged in.
    pub commit: String,
    /// The session afterwards.
    pub session: SessionInfo,
}

/// Which landing queues to show.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct QueueQuery {
    /// Only this project's.
    pub project: Option<String>,
}

/// Pushes a session's branch, and opens its pull request.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct OpenPr {
    /// The default is its issue's title, or else its first commit's subject.
    pub title: Option<String>,
    /// Open it as a draft.
    pub draft: bool,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}

/// A pull request whose branch has been pushed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct PrPushed {
    /// The pull request, as the forge shows it.
    pub pull_request: PullRequest,
    /// Whether this call opened it.
    pub is_new: bool,
    /// Whether the worktree has changes that are in no commit, and so were not pushed.
    pub has_uncommitted_work: bool,
    /// The session afterwards.
    pub session: SessionInfo,
}

impl From<&MergeTerms> for ao_core::Merge {
    fn from(given: &MergeTerms) -> Self {
        let mut terms = Self::from(given.method);
        (terms.head, terms.no_check, terms.local) =
            (given.head.clone(), given.no_check, given.local);
        terms
    }
}
