//! What passes between a repo and its mirror.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use serde::{Deserialize, Serialize};

/// Files and folders to send: each one's name in the folder that arrives, and its path here.
pub type Parcel = Vec<(PathBuf, PathBuf)>;

/// The folder of a template's parcel that goes into the mirror's git directory.
pub(super) const GIT: &str = "git";
/// The folder that stands in for the project's checkout, with only what a worktree takes from that.
pub(super) const CHECKOUT: &str = "checkout";

/// What a mirror takes over from the project's repo, beside the files of its parcel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Template {
    pub(super) settings: Vec<(String, String)>,
    pub(super) object_format: Option<String>,
    /// If it has none, no tags follow.
    pub(super) has_tags: bool,
}

/// The refs that a mirror needs to make a session's worktree.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Loan {
    pub(super) tip: String,
    pub(super) start: Option<String>,
    /// The ref and its commit.
    pub(super) snapshot: Option<(String, String)>,
    pub(super) side_refs: SideRefs,
}

/// The project's tags, by their full names.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Tags {
    /// Those that a mirror gets, each with its object.
    pub(super) lent: BTreeMap<String, String>,
    pub(super) others: BTreeSet<String>,
}

/// What an agent has put by in its mirror: `heads/NAME`, `tags/NAME`, `notes/NAME` and `stash/NUMBER`,
/// each with its commit or its annotated tag.
pub type SideRefs = Vec<(String, String)>;
pub(super) const MOST_SIDE_REFS: usize = 1000;
pub(super) const NAMED_SIDE_REFS: [&str; 3] = ["heads/", "tags/", "notes/"];

/// Where a session's branch and HEAD are in its mirror.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tips {
    pub(super) branch: Option<String>,
    pub(super) head: Option<String>,
}

impl Loan {
    /// The commit whose submodules the worktree will have.
    pub fn commit_to_check_out(&self) -> &str {
        self.snapshot.as_ref().map_or(&self.tip, |(_, commit)| commit)
    }

    /// The commits that the mirror must have.
    pub fn commits(&self) -> Vec<String> {
        let named = self.snapshot.iter().chain(&self.side_refs).map(|(_, commit)| commit);
        named.chain(&self.start).chain([&self.tip]).cloned().collect()
    }
}

impl Tips {
    /// The commits that the project's repo must have.
    pub fn commits(&self) -> Vec<String> {
        self.branch.iter().chain(&self.head).cloned().collect()
    }
}
