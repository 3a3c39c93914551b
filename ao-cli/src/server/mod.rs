//! The daemon, which serves the HTTP API on a Unix socket and, once asked, on a loopback port.

mod app;
mod caller;
mod confined;
mod connections;
mod daemon;
mod extract;
mod failure;
mod limits;
mod openapi;
mod port;
mod process;
mod router;
mod routes;

pub(crate) use daemon::{run_detached, run_in_foreground};
pub(crate) use process::raise_open_file_limit;
