//! Runs `ao`'s agents in tmux, and ends their process trees.
//!
//! ```no_run
//! // First in `main`: the program is started again in each pane, and stays here when it is.
//! let subreaper = ao_runtime_tmux::subreaper();
//! let runtime = ao_runtime_tmux::Tmux::new("/var/lib/release-bot").subreaper(subreaper);
//! ```
//!
//! # How it works
//!
//! Each data folder has a private tmux server (3.3 or later), and each session a terminal there:
//!
//! ```text
//! tmux server ── subreaper ── agent ── whatever the agent starts
//! ```
//!
//! The directory, environment and arguments go into a private file, an *order*, which works once.
//! The subreaper claims it, starts the agent, and writes *notes* beside it: who it is, who the
//! agent is, and how the agent exited. Whether an agent lives is judged from these notes and the
//! kernel, never from tmux, so a hung server makes no agent dead. A tmux command that timed out may
//! still run later; it then finds its order revoked, and starts nothing.
//!
//! A session's processes are the descendants of its subreapers, plus any process that carries its
//! [marker](ao_core::ports::Marker) and the descendants of those. None is signalled before its
//! start time has been checked. The `ao` daemon belongs to no session, whoever started it.
//!
//! # Limits
//!
//! macOS has no subreaper: a process that has both lost its parent and cleared its environment
//! (`env -i` and a double fork) is not found there. The macOS code has not been run.
//!
//! Without a [`Subreaper`], a small `sh` script stands in for it, with the same gap on every
//! system. That script also cannot tell an exit status of 128 + *n* from death by signal *n*, and
//! what an agent leaves running lives until the session is ended.

mod attach;
mod census;
mod client;
mod config;
mod ending;
mod folder;
mod job;
mod launch;
mod notes;
mod order;
mod outside;
mod probe;
#[doc(hidden)]
pub mod process;
mod runtime;
mod server;
mod stand_in;
mod subreaper;
mod terminal;

#[doc(hidden)]
pub use outside::start_outside;
pub use runtime::Tmux;
pub use subreaper::{Subreaper, subreaper};
