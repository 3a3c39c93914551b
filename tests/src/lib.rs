//! The harness for tests that use the real `ao`, git and tmux, as a person or a script would.
//!
//! ```no_run
//! use ao_tests::Lab;
//!
//! let lab = Lab::new("target/debug/ao"); // It has a repo, `app`, and commands run there.
//! let id = lab.spawn("echo ready; cat");
//! lab.await_output(&id, "ready");
//! assert_eq!(lab.session(&id)["state"], "running");
//! lab.ao(["kill", &id]).ok();
//! lab.assert_holds_nothing(&id);
//! ```
//!
//! Anything that goes wrong panics, with what the command printed. Nothing here depends on speed:
//! waits end when their condition holds, and fail only after [`PATIENCE`]. Processes are found
//! through `/proc`, so this needs Linux.

// A harness reports by panicking.
#![allow(clippy::unwrap_used)]

mod audit;
mod call;
mod cluster;
mod far_folder;
mod fleet;
mod http;
mod lab;
pub mod model;
mod needs;
mod page_socket;
mod processes;
mod repo;
mod ssh_host;
mod terminal;

pub use ao_core::testkit::{PATIENCE, eventually};
pub use audit::{WITNESS, WORK};
pub use call::{Call, Ran, Running};
pub use cluster::Namespace;
pub use lab::Lab;
pub use needs::{is_isolated, isolated, needs, needs_root, run_isolated, succeeds, tell};
pub use page_socket::PageSocket;
pub use processes::Process;
pub use repo::Repo;
pub use rustix::process::Signal;
pub use serde_json::{Value, json};
pub use ssh_host::SshHost;
pub use terminal::Terminal;

/// `text` as the result of a condition that it holds `wanted`.
fn holding(text: String, wanted: &str) -> Result<String, String> {
    if text.contains(wanted) { Ok(text) } else { Err(text) }
}
