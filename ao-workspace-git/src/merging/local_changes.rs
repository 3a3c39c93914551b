//! Protecting a person's uncommitted work in the checkout whose branch is about to move.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use ao_core::{Error, ErrorCode, Result};

use crate::{disk, git::*};

/// The files of a worktree's git directory that mark an unfinished operation.
const UNFINISHED: [(&str, &str); 4] = [
    ("MERGE_HEAD", "a merge"),
    ("CHERRY_PICK_HEAD", "a cherry-pick"),
    ("REVERT_HEAD", "a revert"),
    ("rebase-apply", "a `git am`"),
];

pub(super) struct Checkout<'a> {
    repo: &'a Repository,
    pub(super) git_dir: PathBuf,
    pub(super) folder: PathBuf,
}

impl<'a> Checkout<'a> {
    /// The worktree that has `branch` checked out, if one has.
    pub(super) fn on(repo: &'a Repository, branch: &BranchName) -> Result<Option<Self>> {
        let mut users = worktree_entry::users(repo, branch)?.into_iter();
        let Some((git_dir, folder)) = users.find(|(_, folder)| folder.exists()) else {
            return Ok(None);
        };
        let checkout = Self { repo, git_dir, folder };
        let refs = Refs::open(&repo.operation, &checkout.git_dir);
        if refs.current_branch()?.as_ref() != Some(branch) {
            return Err(checkout.in_the_way("a rebase"));
        }
        for (name, what) in UNFINISHED {
            // With a reftable, some of these are refs and no files.
            if disk::exists(&checkout.git_dir.join(name))?
                || (repo.has_reftable() && refs.target(name)?.is_some())
            {
                return Err(checkout.in_the_way(what));
            }
        }
        Ok(Some(checkout))
    }

    pub(super) fn git(&self, args: &[&str]) -> Command {
        self.repo.operation.git_in(&self.git_dir, &self.folder, args)
    }

    /// Fails if going from one commit to the other would change a file that is in neither.
    pub(super) fn check_free(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        // Files that were only touched would count as changed. Status 1 says that some really are.
        self.git(&["-c", NO_HOOKS, "update-index", "--refresh"]).accept(&[0, 1])?;
        if let Err(error) =
            self.git(&["read-tree", "-n", "-m", "-u", "--no-recurse-submodules", from, to]).run()
        {
            let is_locked = error.detail.as_ref().is_some_and(|it| it.contains("index.lock"));
            return Err(if is_locked {
                error
            } else {
                self.in_the_way("uncommitted work").detail(error.detail.unwrap_or(error.message))
            });
        }
        // git takes ignored files for expendable, but a `.env` is not.
        let mut added = self.changed("A", from, to)?;
        added.retain(|path| !matches!(self.obstacle(path.path(), &BTreeSet::new()), Ok(None)));
        if added.is_empty() {
            return Ok(());
        }
        let (deleted, staged) = (self.changed("D", from, to)?, self.staged(from)?);
        for path in added.difference(&staged) {
            if let Some(file) = self.obstacle(path.path(), &deleted)? {
                return Err(self
                    .in_the_way("uncommitted work")
                    .detail(format!("{} would be overwritten", file.display())));
            }
        }
        Ok(())
    }

    /// Puts back the files that an update from `from` to `to` wrote before it failed.
    pub(super) fn undo(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        let (new, staged) = (list_tree(self.repo, &["-r", to])?, self.staged(from)?);
        let mut scratch = Scratch::new(self.repo)?;
        (scratch.git_dir, scratch.work_tree) = (self.git_dir.clone(), self.folder.clone());
        let (added, mut put_back) = (self.changed("A", from, to)?, Vec::new());
        for path in self.changed("ADMT", from, to)?.difference(&staged) {
            let file = path.under(&self.folder);
            let was_written = match (disk::metadata(&file)?, new.get(path)) {
                (None, _) => true,
                (Some(found), Some(item)) if found.is_file() => {
                    scratch.hash(&[], &[path])?.first() == Some(&item.id)
                }
                (Some(found), item) => found.is_symlink() && item.is_some_and(|it| it.mode == LINK),
            };
            if was_written && added.contains(path) {
                disk::delete_file(&file)?;
            } else if was_written {
                put_back.push(path.clone());
            }
        }
        let check_out = self.git(&["checkout-index", "--force", "--index", "-z", "--stdin"]);
        check_out.input(join_paths(&put_back)).run()
    }

    /// A file that is at `path`, above it or below it, and that the update does not delete.
    fn obstacle(&self, path: &Path, deleted: &BTreeSet<RepoPath>) -> Result<Option<PathBuf>> {
        let is_file =
            |it: &&Path| self.folder.join(it).symlink_metadata().is_ok_and(|it| !it.is_dir());
        if let Some(file) = path.ancestors().filter(is_file).last() {
            return Ok((!deleted.contains(&RepoPath::new(file))).then(|| file.to_owned()));
        }
        for item in disk::list(&self.folder.join(path))? {
            if let Some(file) = self.obstacle(&path.join(item.file_name()), deleted)? {
                return Ok(Some(file));
            }
        }
        Ok(None)
    }

    /// The paths that differ between two commits in one of the `ways` of `--diff-filter`.
    fn changed(&self, ways: &str, from: &CommitId, to: &CommitId) -> Result<BTreeSet<RepoPath>> {
        let diff = self.git(&[
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--ignore-submodules",
            &format!("--diff-filter={ways}"),
            from,
            to,
        ]);
        Ok(split_paths(&diff.bytes()?).collect())
    }

    fn staged(&self, head: &CommitId) -> Result<BTreeSet<RepoPath>> {
        Ok(split_paths(&self.git(&["diff-index", "--cached", "-z", "--name-only", head]).bytes()?)
            .collect())
    }

    fn in_the_way(&self, what: &str) -> Error {
        let message = format!("{what} in {} is in the way", self.folder.display());
        Error::new(ErrorCode::UncommittedWork, message)
            .hint("commit, stash or finish it, then try again")
    }
}
