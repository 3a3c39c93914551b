//! Merging branches, and noticing merges and conflicts.

pub(crate) mod base;
pub(crate) mod candidate;
pub(crate) mod conflicts;
pub(crate) mod detect;
mod local_changes;
pub(crate) mod push;
pub(crate) mod queue_worktree;
mod untrusted;
