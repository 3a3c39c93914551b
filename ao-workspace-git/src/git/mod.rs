//! Running git, and reading repos.

pub(crate) mod command;
pub(crate) mod index;
pub(crate) mod pack;
pub(crate) mod path;
pub(crate) mod refs;
pub(crate) mod remotes;
pub(crate) mod repository;
pub(crate) mod scratch;
pub(crate) mod worktree_entry;
