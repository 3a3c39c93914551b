//! Making worktrees.

pub(crate) mod checkout;
mod hook;
mod included_files;
pub(crate) mod plan;
mod restore;
