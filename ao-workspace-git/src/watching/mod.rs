//! Following branches.

pub(crate) mod branch_status;
pub(crate) mod ref_watcher;
