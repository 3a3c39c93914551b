//! The landing queue's own worktree, in which candidates are built and checked.
//!
//! It holds nobody's work, so whatever is wrong with it is put right by making it again.

use std::path::{Path, PathBuf};

use ao_core::Result;

use crate::{disk, git::*, included_files, trash::Trash};

/// The files in the worktree's entry that name the last set-up, and list the untracked files that it made.
const SETUP_NAME: &str = "ao-setup";
const SETUP_FILES: &str = "ao-setup-files";
/// What a git that was ended midway leaves in the entry.
const LEFTOVERS: [&str; 6] =
    ["index.lock", "HEAD.lock", "ORIG_HEAD.lock", "rebase-merge", "rebase-apply", "sequencer"];

/// The files that name a project's dependencies, in any folder.
#[rustfmt::skip]
const MANIFESTS: &[&str] = &[
    "*.lock", "*.lockb", "*-lock.*", "package.json", "requirements*.txt", "pyproject.toml", "setup.py",
    "setup.cfg", "Cargo.toml", "go.mod", "go.sum", "Gemfile", "composer.json", "pom.xml", "*.gradle",
    "*.gradle.kts", "mix.exs", ".tool-versions", ".gitmodules",
];

pub(crate) struct QueueWorktree<'a> {
    pub(super) repo: &'a Repository,
    pub(super) path: PathBuf,
    pub(super) entry: PathBuf,
}

impl<'a> QueueWorktree<'a> {
    fn find(repo: &'a Repository, path: &Path) -> Result<Option<Self>> {
        let entry = worktree_entry::of_folder(&repo.common_dir, path)?;
        let entry = entry.filter(|entry| worktree_entry::is_linked(path, entry));
        Ok(entry.map(|entry| Self { repo, path: disk::resolved(path), entry }))
    }

    fn require(repo: &'a Repository, path: &Path) -> Result<Self> {
        let message = format!("the landing queue's worktree at {} has gone", path.display());
        Self::find(repo, path)?.ok_or_else(|| failed(message))
    }

    /// The worktree, with `commit` checked out and nothing left of an earlier candidate.
    pub(super) fn at(
        repo: &'a Repository,
        path: &Path,
        commit: &CommitId,
        trash: &Trash,
    ) -> Result<Self> {
        if let Some(worktree) = Self::find(repo, path)? {
            if worktree.reset(commit).is_ok() {
                return Ok(worktree);
            }
            repo.operation.check_cancelled()?;
        }
        remove(repo, path, trash)?;
        {
            let _lock = repo.lock()?;
            let add = repo.git(&["-c", NO_HOOKS, "worktree", "add", "--detach", "--no-checkout"]);
            add.args([disk::resolved(path)]).args([&**commit]).run()?;
        }
        let worktree = Self::require(repo, path)?;
        worktree.reset(commit).and(Ok(worktree))
    }

    /// git, with no hooks.
    pub(super) fn git(&self, args: &[&str]) -> Command {
        self.repo.operation.git_in(&self.entry, &self.path, &["-c", NO_HOOKS]).args(args)
    }

    pub(super) fn head(&self) -> Result<CommitId> {
        let head = Refs::open(&self.repo.operation, &self.entry).target("HEAD")?;
        head.ok_or_else(|| failed("the landing queue's worktree has no HEAD"))
    }

    pub(super) fn reset(&self, commit: &CommitId) -> Result<()> {
        LEFTOVERS.iter().try_for_each(|name| disk::delete_all(&self.entry.join(name)))?;
        worktree_entry::copy_keys(self.repo, &self.entry)?;
        // A check may have switched to a branch, which `git reset` would move.
        self.git(&[
            "checkout",
            "--quiet",
            "--force",
            "--detach",
            "--no-recurse-submodules",
            commit,
        ])
        .run()?;
        let kept = self.setup_files()?;
        let mut stale = self.untracked()?.into_iter().filter(|path| !kept.contains(path));
        stale.try_for_each(|path| disk::delete_all(&path.under(&self.path)))
    }

    /// Deletes the files of the set-up that `head` adds, which git would not merge over.
    pub(super) fn make_way(&self, onto: &CommitId, head: &CommitId) -> Result<()> {
        let kept = self.setup_files()?;
        if !kept.is_empty() {
            let added =
                self.git(&["diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", onto, head]);
            for path in split_paths(&added.bytes()?).filter(|path| kept.contains(path)) {
                disk::delete_all(&path.under(&self.path))?;
                disk::delete_file(&self.entry.join(SETUP_NAME))?;
            }
        }
        Ok(())
    }

    pub(super) fn setup_name(&self) -> Result<Option<String>> {
        Ok(disk::read(&self.entry.join(SETUP_NAME))?.as_deref().map(text))
    }

    /// The blobs and paths of the [`MANIFESTS`].
    pub(super) fn dependencies(&self) -> Result<String> {
        let patterns = MANIFESTS.iter().map(|name| format!(":(glob)**/{name}"));
        self.git(&["ls-files", "--stage", "--"]).args(patterns).text()
    }

    fn untracked(&self) -> Result<Vec<RepoPath>> {
        let list = self.git(&["ls-files", "-z", "--others", "--exclude-standard"]).bytes()?;
        Ok(split_paths(&list).collect())
    }

    fn setup_files(&self) -> Result<std::collections::HashSet<RepoPath>> {
        Ok(split_paths(&disk::read(&self.entry.join(SETUP_FILES))?.unwrap_or_default()).collect())
    }
}

/// See [`Workspace::note_setup`](ao_core::ports::Workspace::note_setup).
pub(crate) fn note_setup(repo: &Repository, path: &Path, name: Option<&str>) -> Result<()> {
    let worktree = QueueWorktree::require(repo, path)?;
    let Some(name) = name else {
        disk::delete_file(&worktree.entry.join(SETUP_NAME))?;
        let hooks_path = repo.ask_for_hooks_path().optional()?;
        return included_files::copy(repo, &worktree.path, &[], hooks_path.as_deref());
    };
    disk::write(&worktree.entry.join(SETUP_FILES), join_paths(&worktree.untracked()?))?;
    disk::write(&worktree.entry.join(SETUP_NAME), name)
}

pub(crate) fn remove(repo: &Repository, path: &Path, trash: &Trash) -> Result<()> {
    let entry = worktree_entry::of_folder(&repo.common_dir, path)?;
    trash.discard(path)?;
    let Some(entry) = entry else { return Ok(()) };
    let _lock = repo.lock()?;
    disk::delete_all(&entry)
}
