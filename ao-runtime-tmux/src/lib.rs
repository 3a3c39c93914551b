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
//! To start an agent, the runtime writes its directory, environment and arguments to a private
//! *command file*. The subreaper claims that file by deleting it, and starts the agent. It then
//! writes small state files that identify itself and the agent, and later the agent's exit.
//!
//! Whether an agent is alive is decided from these files and the kernel, never from tmux, so a hung
//! server cannot make an agent look dead. A tmux command that timed out may still run later. Its
//! command file has been deleted by then, so it starts nothing.
//!
//! A session's processes are its subreapers, every process that has the session's
//! [marker](ao_core::ports::Marker) in its environment, and all their descendants. An orphan counts
//! as a child of the process that leads its POSIX session. A process is signalled only after its
//! start time has been checked. The `ao` daemon belongs to no session, whoever started it.
//!
//! # Limits
//!
//! Only Linux lets a subreaper adopt orphans. Elsewhere, an orphan whose POSIX session has no
//! leader in the tree is found by its marker alone. It is missed if it has cleared its environment,
//! or if it is one of macOS's own programs, whose environment the kernel hides. The macOS code has
//! not been run.
//!
//! Without a [`Subreaper`], a small `sh` script is the agent's parent, and that limit applies on
//! Linux too. The script also cannot tell an exit status of 128 + *n* from death by signal *n*, and
//! what an agent leaves running lives until the session is ended.

// From the top layer to the bottom: each module uses only those that are listed after it.
mod attach;

mod runtime;

mod end;
mod job;
mod launch;
mod owner;

mod tmux;

mod process_tree;

mod probe;

mod shell_wrapper;
mod subreaper;

mod state;

mod backoff;
#[doc(hidden)]
pub mod process;

#[doc(hidden)]
pub use process::detach::start_outside;
pub use runtime::Tmux;
pub use subreaper::{Subreaper, subreaper};
