//! The sandbox, which bubblewrap makes.
//!
//! ```text
//! ao --ao-sandbox SPEC …      the launcher: outside, it is the proxy, and holds the agent's ports open
//! └─ bwrap
//!    └─ ao --ao-inside …      makes HOME, and passes connections to and from the launcher
//!       └─ the program        an agent, a command, or the bridge
//! ```
//!
//! Each program gets a sandbox of its own over the same files.

mod files;
mod folder;
mod inside;
mod launcher;
mod login;
mod mounts;
mod proxy;
mod spec;

pub(crate) use folder::{Sandbox, check};
pub use launcher::serve_as_launcher;
