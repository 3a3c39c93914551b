//! Acting on a repo, and on its page at the forge, in a test.

use std::path::{Path, PathBuf};

use ao_core::ports::{Feedback, Issue, PullRequest, PullState};

use super::{
    state::{Files, HOST, History, MAIN, Repository, State},
    world::World,
};
use crate::clock::now;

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

    /// The files on a branch.
    pub fn files(&self, branch: &str) -> Files {
        self.change(|repo, history| {
            repo.branches.get(branch).map(|tip| history.files(tip)).unwrap_or_default()
        })
    }

    /// Whether a branch contains the commit.
    pub fn contains(&self, branch: &str, commit: &str) -> bool {
        self.change(|repo, history| {
            repo.branches.get(branch).is_some_and(|tip| history.ancestors(tip).contains(commit))
        })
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
        self.change(|repo, _| repo.open_pull(branch).number)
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
