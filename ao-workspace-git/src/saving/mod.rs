//! Saving work, and removing worktrees.

mod capture;
pub(crate) mod diff;
pub(crate) mod discarded;
pub(crate) mod extract;
pub(crate) mod kept_files;
pub(crate) mod remove;
pub(crate) mod repair;
pub(crate) mod save;
mod scan;
pub(crate) mod snapshot;
