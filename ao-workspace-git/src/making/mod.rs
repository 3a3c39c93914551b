//! Making worktrees.

pub(crate) mod checkout;
pub(crate) mod follow;
mod hook;
pub(crate) mod plan;
pub(crate) mod restore;
mod start;
