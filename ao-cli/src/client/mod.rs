//! The daemon's client, which the commands, `ao top` and `ao mcp` share. Every call blocks.

pub(crate) mod attach;
mod calls;
mod events;
mod handle;
mod http;
mod launch;

pub(crate) use handle::Client;
pub(crate) use launch::Backoff;
