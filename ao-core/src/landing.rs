//! Orders to land a session's work, and what the landing queue shows of them.

use serde::{Deserialize, Serialize};

use crate::{
    Cause, Error, Goal, SessionId, Timestamp,
    ports::{MergeMethod, PullRequest},
};

/// How much of a check's output is kept, in bytes. Of a longer one, the end is kept.
pub const LONGEST_CHECK_LOG: usize = 4 << 20;

/// The terms of a merge.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Merge {
    /// Merge, squash or rebase.
    pub method: MergeMethod,
    /// Refuse unless the work is at this commit, which may be abbreviated.
    pub head: Option<String>,
    /// Skip the `check` commands, or accept a pull request's checks that are pending or have failed.
    /// A forge's own rules still hold. Agents may not ask for this.
    pub no_check: bool,
    /// Land on the local base without asking a forge whether there is a pull request. One that is
    /// known to be open still refuses it. Agents may not ask for this.
    pub local: bool,
}

impl From<MergeMethod> for Merge {
    fn from(method: MergeMethod) -> Self {
        Self { method, ..Self::default() }
    }
}

/// The terms for opening a session's pull request.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct OpenPr {
    /// The default is the title of the session's issue, or else the subject of its first commit.
    pub title: Option<String>,
    /// Open it as a draft.
    pub draft: bool,
}

/// A stored order to land or check one commit of a session's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct LandingOrder {
    /// The commit. Later ones do not land with it.
    pub head: String,
    /// Whether to check it, land it, or both.
    pub goal: Goal,
    /// Merge, squash or rebase.
    pub method: MergeMethod,
    /// The pull request that it goes through, if it does.
    pub pull: Option<PullRequest>,
    /// Whether it follows from finished work. Taking that back calls it off, and it waits for a
    /// forge's checks and rules.
    pub is_automatic: bool,
}

/// What is in the landing queues, and what has left them lately.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Queue {
    /// The orders that are being worked on.
    pub checking: Vec<QueueEntry>,
    /// The orders that wait, oldest first.
    pub waiting: Vec<QueueEntry>,
    /// The latest results of up to ten sessions in each project, newest first.
    pub results: Vec<QueueEntry>,
}

/// One order in a [`Queue`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct QueueEntry {
    /// The session.
    pub session_id: SessionId,
    /// Its name.
    pub display_name: Option<String>,
    /// The branch to land on.
    pub base: String,
    /// The session's commit.
    pub head: String,
    /// Whether to check it, land it, or both.
    pub goal: Goal,
    /// Who ordered it.
    pub cause: Cause,
    /// When it was ordered, or when it got its result.
    pub at: Timestamp,
    /// What is being done, what it waits for, or how it went.
    pub message: String,
    /// Why it failed, if it has.
    pub error: Option<Error>,
}
