//! Making worktrees.

pub(crate) mod checkout;
pub(crate) mod included_files;
pub(crate) mod plan;
pub(crate) mod restore;
