//! Saving work, and removing worktrees.

pub(crate) mod capture;
pub(crate) mod diff;
pub(crate) mod discarded;
pub(crate) mod kept_files;
pub(crate) mod modes;
pub(crate) mod remove;
pub(crate) mod repair;
pub(crate) mod save;
pub(crate) mod scan;
pub(crate) mod snapshot;
