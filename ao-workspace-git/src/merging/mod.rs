//! Merging branches, and noticing merges.

pub(crate) mod detect;
pub(crate) mod land;
