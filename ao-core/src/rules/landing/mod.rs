//! The rules of the landing queue.

pub mod admit;
pub mod batches;
pub mod failures;
pub mod listing;
pub mod new_pull;
pub mod pull_gate;
pub mod state;
