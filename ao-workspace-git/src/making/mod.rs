//! Making worktrees.

pub(crate) mod checkout;
pub(crate) mod follow_base;
mod hook;
pub(crate) mod plan;
pub(crate) mod restore;
pub(crate) mod standby;
mod start;
