//! A git repo or worktree in a lab.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
};

use crate::Lab;

/// A checkout, worked on with the real git.
#[derive(Clone, Debug)]
pub struct Repo<'a> {
    lab: &'a Lab,
    /// Its folder.
    pub path: PathBuf,
}

impl<'a> Repo<'a> {
    pub(crate) fn new(lab: &'a Lab, path: PathBuf) -> Self {
        Self { lab, path }
    }

    /// Runs git there, expects success, and gives what it printed.
    #[track_caller]
    pub fn git(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        self.lab.command("git", args).dir(&self.path).ok()
    }

    /// The same for a shell script, which stops at its first failure.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.lab.sh(&format!("set -e\n{script}")).dir(&self.path).ok()
    }

    /// Writes a file there.
    pub fn write(&self, file: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        self.lab.write(self.path.join(file), content)
    }

    /// A file's text; empty if there is no such file.
    pub fn read(&self, file: impl AsRef<Path>) -> String {
        self.lab.read(self.path.join(file))
    }

    /// Commits all changes.
    #[track_caller]
    pub fn commit(&self, subject: &str) {
        self.git(["add", "-A"]);
        self.git(["commit", "-q", "-m", subject]);
    }

    /// The worktrees that git lists, beside the repo's own.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        let list = self.git(["worktree", "list", "--porcelain", "-z"]);
        let paths = list.split('\0').filter_map(|line| line.strip_prefix("worktree "));
        paths.skip(1).map(PathBuf::from).collect()
    }

    /// HEAD, the index, the status, and every file's mode and content, ignored files included.
    /// Two checkouts hold the same work if these are equal.
    pub fn fingerprint(&self) -> String {
        self.sh(r"
            git rev-parse HEAD; git rev-parse --symbolic-full-name HEAD
            git ls-files --stage; git --no-optional-locks status --porcelain --ignored
            find . -name .git -prune -o -type f -printf '%p %m ' -exec cksum {} \; \
                -o -type l -printf '%p -> %l\n' | sort")
    }
}
