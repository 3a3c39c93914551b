//! What the landing queue asks of a [`Workspace`](super::Workspace), and what it gets back.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

use crate::Environment;

/// How to land a branch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum MergeMethod {
    /// Keep its commits, with a merge commit where one is needed.
    #[default]
    Merge,
    /// As one commit.
    Squash,
    /// Replay its commits on the base.
    Rebase,
}

/// Where a project's landing queue works, and on which base.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct QueueSite {
    /// The folder of the queue's own worktree. Nothing in it is anyone's work.
    pub path: PathBuf,
    /// The branch to land on.
    pub base: String,
    /// Variables to add for the programs that the workspace runs.
    pub env: Environment,
    /// How long the moving of the base may take, and then the repo's hook that follows it.
    pub time_limit: Duration,
    /// Whether the work is a sandbox's. Then no hook, filter or merge driver may run, since any of
    /// them could run a file of that work.
    pub is_untrusted: bool,
}

/// Where a base stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BaseTip {
    /// The local branch's commit.
    pub local: String,
    /// The commit to build on: that one, or the remote's if it is ahead.
    pub start: String,
}

/// One session's work, to merge into a candidate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Head {
    /// Its last commit.
    pub commit: String,
    /// Its branch, for the message of a commit.
    pub branch: String,
    /// Commits that are not its own work. Where the base lacks their history, only the rest is merged.
    pub inherited: Vec<String>,
    /// How to merge it.
    pub method: MergeMethod,
}

/// A base with some heads merged into it, which the queue's worktree now holds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Candidate {
    /// Its commit.
    pub commit: String,
    /// For each head that was given, why it was left out, if it was.
    pub left_out: Vec<Option<LeftOut>>,
    /// A value that changes when the files that name the project's dependencies do.
    pub dependencies: String,
    /// What [`Workspace::note_setup`](super::Workspace::note_setup) was last given in this worktree.
    pub setup: Option<String>,
    /// What of the commit could not be checked out, such as a submodule. A check would then prove nothing.
    pub lacks: Vec<String>,
}

/// Why a head is not in a [`Candidate`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum LeftOut {
    /// These files conflict.
    Conflict(Vec<String>),
    /// git, or one of the repo's hooks, refused the merge, and printed this.
    Refused(String),
}

/// A branch that has been pushed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pushed {
    /// The URL of the remote that it went to.
    pub url: String,
    /// The URL of the remote that its base comes from.
    pub base_url: String,
    /// The messages of its own commits, oldest first.
    pub messages: Vec<String>,
}
