//! Repos in memory: their commits and branches, and what the forge holds for them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use ao_core::{
    Error, ErrorCode, Result, SessionId,
    ports::{Feedback, ForgeRepo, Issue, Mergeability, PullRequest, PullState},
};

use super::world::{State, World};
use crate::clock::now;

pub(super) const HOST: &str = "forge.invalid";
pub(super) const MAIN: &str = "main";

/// The text of each file, by its path in a worktree.
pub type Files = BTreeMap<String, String>;

/// The commits of all repos. Nothing is ever collected.
#[derive(Debug, Default)]
pub(super) struct History(BTreeMap<String, Commit>);

#[derive(Debug)]
struct Commit {
    files: Files,
    /// Itself too.
    ancestors: BTreeSet<String>,
}

impl History {
    pub(super) fn commit(&mut self, parents: &[&str], files: Files) -> String {
        let id = format!("{:07x}{:033}", self.0.len() + 1, 0);
        let inherited = parents.iter().flat_map(|parent| self.ancestors(parent));
        let ancestors = inherited.chain([id.clone()]).collect();
        self.0.insert(id.clone(), Commit { files, ancestors });
        id
    }

    pub(super) fn has(&self, commit: &str) -> bool {
        self.0.contains_key(commit)
    }

    pub(super) fn files(&self, commit: &str) -> Files {
        self.0.get(commit).map(|commit| commit.files.clone()).unwrap_or_default()
    }

    pub(super) fn ancestors(&self, commit: &str) -> BTreeSet<String> {
        self.0.get(commit).map(|commit| commit.ancestors.clone()).unwrap_or_default()
    }
}

#[derive(Debug, Default)]
pub(super) struct Repository {
    pub(super) branches: BTreeMap<String, String>,
    /// How often a branch has moved.
    pub(super) moves: u64,
    pub(super) claimed: BTreeSet<SessionId>,
    pub(super) hosted: ForgeRepo,
    pub(super) pulls: BTreeMap<u64, (PullRequest, Vec<Feedback>)>,
    pub(super) issues: BTreeMap<u64, Issue>,
}

impl Repository {
    pub(super) fn set_branch(&mut self, branch: &str, commit: Option<String>) {
        self.moves += 1;
        self.branches.remove(branch);
        self.branches.extend(commit.map(|commit| (branch.to_owned(), commit)));
    }

    pub(super) fn url(&self) -> String {
        format!("https://{HOST}/{}", self.hosted.name)
    }

    fn next_number(&self) -> u64 {
        (self.pulls.len() + self.issues.len()) as u64 + 1
    }
}

impl State {
    pub(super) fn repo(&mut self, path: &Path) -> Result<&mut Repository> {
        self.repos.get_mut(path).ok_or_else(|| no_repo(path))
    }
}

pub(super) fn no_repo(path: &Path) -> Error {
    Error::new(ErrorCode::NotARepo, format!("{} is not in a repo", path.display()))
        .hint("make one with `Fakes::repo`")
}

/// A repo, and its page at the forge. It ignores `.env` and `node_modules/`.
#[derive(Clone, Debug)]
pub struct FakeRepo {
    world: World,
    path: PathBuf,
}

impl FakeRepo {
    pub(super) fn new(world: World, path: PathBuf) -> Self {
        world.change(|State { repos, history, .. }| {
            let id = (repos.len() + 1).to_string();
            repos.entry(path.clone()).or_insert_with(|| {
                let mut repo = Repository::default();
                repo.set_branch(MAIN, Some(history.commit(&[], Files::new())));
                repo.hosted.name = path.to_string_lossy().trim_start_matches('/').to_owned();
                (repo.hosted.host, repo.hosted.id) = (HOST.to_owned(), id);
                repo
            });
        });
        Self { world, path }
    }

    /// Its checkout, for [`Supervisor::add_project`](crate::Supervisor::add_project).
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its remote's URL.
    pub fn url(&self) -> String {
        self.change(|repo, _| repo.url())
    }

    /// The commit of a branch, if it exists.
    pub fn tip(&self, branch: &str) -> Option<String> {
        self.change(|repo, _| repo.branches.get(branch).cloned())
    }

    /// Commits one file to a branch, which starts from `main` if it is new. Returns the commit.
    pub fn commit(&self, branch: &str, name: &str, text: &str) -> String {
        self.change(|repo, history| {
            let parent = repo.branches.get(branch).unwrap_or(&repo.branches[MAIN]);
            let mut files = history.files(parent);
            files.insert(name.to_owned(), text.to_owned());
            let commit = history.commit(&[parent], files);
            repo.set_branch(branch, Some(commit.clone()));
            commit
        })
    }

    /// Opens a pull request from the branch as it is now into `main`. Returns its number.
    pub fn open_pull(&self, branch: &str) -> u64 {
        self.change(|repo, _| {
            let (mut pull, number) = (PullRequest::default(), repo.next_number());
            (pull.repo, pull.number) = (repo.hosted.clone(), number);
            (pull.url, pull.created_at) = (format!("{}/pull/{number}", repo.url()), now());
            pull.head = repo.branches.get(branch).unwrap_or(&repo.branches[MAIN]).clone();
            (pull.head_branch, pull.base_branch) = (branch.to_owned(), MAIN.to_owned());
            pull.head_repo_id = Some(repo.hosted.id.clone());
            pull.mergeability = Mergeability::Clean;
            repo.pulls.insert(number, (pull, Vec::new()));
            number
        })
    }

    /// Merges a pull request at the forge. No local branch moves.
    pub fn merge_pull(&self, number: u64) {
        self.edit_pull(number, |pull, _| pull.state = PullState::Merged);
    }

    /// Closes a pull request without a merge.
    pub fn close_pull(&self, number: u64) {
        self.edit_pull(number, |pull, _| pull.state = PullState::Closed);
    }

    /// Changes anything about a pull request, or its feedback.
    ///
    /// # Panics
    ///
    /// If there is no such pull request.
    pub fn edit_pull(&self, number: u64, edit: impl FnOnce(&mut PullRequest, &mut Vec<Feedback>)) {
        self.change(|repo, _| {
            let (pull, feedback) = repo.pulls.get_mut(&number).expect("a pull request's number");
            edit(pull, feedback);
        });
    }

    /// Opens an issue. Returns its number.
    pub fn open_issue(&self, title: &str, body: &str) -> u64 {
        self.change(|repo, _| {
            let (mut issue, number) = (Issue::default(), repo.next_number());
            (issue.repo, issue.number) = (repo.hosted.clone(), number);
            issue.url = format!("{}/issues/{number}", repo.url());
            (issue.title, issue.body) = (title.to_owned(), body.to_owned());
            repo.issues.insert(number, issue);
            number
        })
    }

    /// Closes an issue.
    ///
    /// # Panics
    ///
    /// If there is no such issue.
    pub fn close_issue(&self, number: u64) {
        self.change(|repo, _| {
            repo.issues.get_mut(&number).expect("an issue's number").closed_at = Some(now());
        });
    }

    fn change<T>(&self, change: impl FnOnce(&mut Repository, &mut History) -> T) -> T {
        self.world.change(|State { repos, history, .. }| {
            change(repos.get_mut(&self.path).expect("repos are never removed"), history)
        })
    }
}
