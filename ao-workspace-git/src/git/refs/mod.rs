//! Reading a repo's refs and commit graph: through git2, or through the git program where git2
//! cannot open the repo (reftable, SHA-256). Nothing outside this module knows which.

mod library;
mod program;

use std::{collections::BTreeMap, path::Path};

use ao_core::Result;

use crate::{git::command::Operation, git::path::RepoPath};

/// An object's full id, in hex.
pub(crate) type Id = String;

/// The files of a tree, however deep.
pub(crate) type Files = BTreeMap<RepoPath, Object>;

/// What a tree or an index has under a name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Object {
    pub(crate) mode: u32,
    pub(crate) id: Id,
}

impl Object {
    /// As `git ls-tree -z` prints it, and `git mktree` and `git update-index --index-info` read it.
    pub(crate) fn record(&self, name: &RepoPath) -> Vec<u8> {
        let kind = match self.mode {
            TREE => "tree",
            SUBMODULE => "commit",
            _ => "blob",
        };
        [format!("{:o} {kind} {}\t", self.mode, self.id).as_bytes(), &name.0, b"\0"].concat()
    }
}

pub(crate) const FILE: u32 = 0o100_644;
pub(crate) const PROGRAM: u32 = 0o100_755;
pub(crate) const LINK: u32 = 0o120_000;
pub(crate) const SUBMODULE: u32 = 0o160_000;
pub(crate) const TREE: u32 = 0o040_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Blob,
    Tree,
    Commit,
}

pub(crate) trait Store {
    /// The object that `spec` names, with tags peeled.
    fn find(&self, spec: &str) -> Result<Option<(Id, Kind)>>;
    /// The full names of the refs in `folder`, which ends with `/`.
    fn refs(&self, folder: &str) -> Result<Vec<String>>;
    /// What the ref of exactly this name leads to.
    fn target(&self, name: &str) -> Result<Option<Id>>;
    /// The ref that a symbolic ref names.
    fn follow(&self, name: &str) -> Result<Option<String>>;
    /// Where a ref has been, each with the reason, newest first.
    fn reflog(&self, name: &str) -> Result<Vec<(Id, String)>>;
    fn merge_base(&self, one: &str, other: &str) -> Result<Option<Id>>;
    /// The commits that `tips` reach and `hidden` do not, parents first.
    fn range(&self, tips: &[&str], hidden: &[&str]) -> Result<Vec<Id>>;

    fn commit(&self, spec: &str) -> Result<Option<Id>> {
        Ok(self.find(spec)?.filter(|(_, kind)| *kind == Kind::Commit).map(|(id, _)| id))
    }

    fn tree(&self, commit: &str) -> Result<Option<Id>> {
        Ok(self.find(&format!("{commit}^{{tree}}"))?.map(|(id, _)| id))
    }

    fn contains(&self, tip: &str, commit: &str) -> Result<bool> {
        Ok(tip == commit || self.merge_base(tip, commit)?.is_some_and(|base| base == commit))
    }
}

/// The store as `git_dir` sees it: the common directory, or one worktree's own.
pub(crate) fn open<'a>(job: &'a Operation, git_dir: &Path) -> Box<dyn Store + 'a> {
    match library::Library::open(git_dir) {
        Some(library) => Box::new(library),
        None => Box::new(program::Program { job, git_dir: git_dir.to_owned() }),
    }
}

/// The common directory and the main checkout of the repo that `path` is in.
pub(crate) fn discover(job: &Operation, path: &Path) -> Result<[std::path::PathBuf; 2]> {
    library::discover(path).map_or_else(|| program::discover(job, path), Ok)
}
