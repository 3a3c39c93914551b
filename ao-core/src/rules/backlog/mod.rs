//! The rules that take a task from waiting to landed.

pub mod dependencies;
pub mod finishing;
pub mod state;
