//! Making worktrees.

pub(crate) mod checkout;
mod hook;
pub(crate) mod plan;
mod restore;
