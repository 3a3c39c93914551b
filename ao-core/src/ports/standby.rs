//! What a [`Workspace`](super::Workspace) says of the worktrees that are prepared ahead.

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode};

/// Names for the files that a set-up may read. A name changes whenever one of its files does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SetupFiles {
    /// For those of the commit.
    pub tracked: String,
    /// For those that a worktree gets from the project's checkout.
    pub included: String,
}

/// Where a standby's worktree was made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StandbyPlace {
    /// Its branch.
    pub branch: String,
    /// That branch's commit.
    pub commit: String,
}

pub(super) fn no_standbys() -> Error {
    Error::new(ErrorCode::WorkspaceFailed, "this workspace has no standbys")
        .hint("set `standby = 0`")
}
