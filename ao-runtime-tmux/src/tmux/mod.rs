//! Everything that runs the tmux program.

pub(crate) mod attachment;
pub(crate) mod client;
mod config;
pub(crate) mod server;
pub(crate) mod terminal;
