//! Repos in memory: their commits and branches, and what the forge holds for them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use ao_core::{
    Error, ErrorCode, SessionId,
    ports::{Feedback, ForgeRepo, Issue, Mergeability, PullRequest},
};

use crate::clock::now;

pub(crate) const HOST: &str = "forge.invalid";
pub(crate) const MAIN: &str = "main";

/// The text of each file, by its path in a worktree.
pub type Files = BTreeMap<String, String>;

/// The commits of all repos. Nothing is ever collected.
#[derive(Debug, Default)]
pub(crate) struct History(BTreeMap<String, Commit>);

#[derive(Debug)]
struct Commit {
    files: Files,
    /// Itself too.
    ancestors: BTreeSet<String>,
}

impl History {
    pub(crate) fn commit(&mut self, parents: &[&str], files: Files) -> String {
        let id = format!("{:07x}{:033}", self.0.len() + 1, 0);
        let inherited = parents.iter().flat_map(|parent| self.ancestors(parent));
        let ancestors = inherited.chain([id.clone()]).collect();
        self.0.insert(id.clone(), Commit { files, ancestors });
        id
    }

    pub(crate) fn has(&self, commit: &str) -> bool {
        self.0.contains_key(commit)
    }

    pub(crate) fn files(&self, commit: &str) -> Files {
        self.0.get(commit).map(|commit| commit.files.clone()).unwrap_or_default()
    }

    pub(crate) fn ancestors(&self, commit: &str) -> BTreeSet<String> {
        self.0.get(commit).map(|commit| commit.ancestors.clone()).unwrap_or_default()
    }
}

#[derive(Debug, Default)]
pub(crate) struct Repository {
    pub(crate) branches: BTreeMap<String, String>,
    /// How often a branch has moved.
    pub(crate) moves: u64,
    pub(crate) claimed: BTreeSet<SessionId>,
    pub(crate) hosted: ForgeRepo,
    pub(crate) pulls: BTreeMap<u64, (PullRequest, Vec<Feedback>)>,
    pub(crate) issues: BTreeMap<u64, Issue>,
}

impl Repository {
    pub(crate) fn set_branch(&mut self, branch: &str, commit: Option<String>) {
        self.moves += 1;
        self.branches.remove(branch);
        self.branches.extend(commit.map(|commit| (branch.to_owned(), commit)));
    }

    pub(crate) fn url(&self) -> String {
        format!("https://{HOST}/{}", self.hosted.name)
    }

    /// Opens a pull request from the branch as it is now into `main`.
    pub(crate) fn open_pull(&mut self, branch: &str) -> &mut PullRequest {
        let (mut pull, number) = (PullRequest::default(), self.next_number());
        (pull.repo, pull.number) = (self.hosted.clone(), number);
        (pull.url, pull.created_at) = (format!("{}/pull/{number}", self.url()), now());
        pull.head = self.branches.get(branch).unwrap_or(&self.branches[MAIN]).clone();
        (pull.head_branch, pull.base_branch) = (branch.to_owned(), MAIN.to_owned());
        pull.head_repo_id = Some(self.hosted.id.clone());
        pull.mergeability = Mergeability::Clean;
        &mut self.pulls.entry(number).or_insert((pull, Vec::new())).0
    }

    pub(crate) fn next_number(&self) -> u64 {
        (self.pulls.len() + self.issues.len()) as u64 + 1
    }
}

pub(crate) fn no_repo(path: &Path) -> Error {
    Error::new(ErrorCode::NotARepo, format!("{} is not in a repo", path.display()))
        .hint("make one with `Fakes::repo`")
}
