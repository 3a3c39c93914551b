//! What the kernel reports about a process, in the same form on every system.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

use ao_core::ports::Exit;
use serde::{Deserialize, Serialize};

/// A pid and a start time, which tell a process from any later one that gets its pid. It is valid
/// only until the machine restarts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub pid: u32,
    pub start: u64,
}

impl Identity {
    /// Matches no process.
    pub(crate) const NOBODY: Self = Self { pid: 0, start: u64::MAX };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Running,
    Stopped,
    /// It has exited, and its parent has not yet waited for it.
    Zombie,
}

#[derive(Clone, Debug)]
pub(crate) struct Status {
    pub identity: Identity,
    pub parent: u32,
    /// The pid of the ancestor that began its POSIX session. That process may have exited.
    pub session_leader: u32,
    pub program: String,
    pub state: State,
    /// Signal *n* is bit *n* - 1.
    pub ignored_signals: u64,
}

impl Status {
    /// Judged by the signals that it ignores. Such a shell ignores TERM too, but ends on HUP.
    pub(crate) fn is_interactive_shell(&self) -> bool {
        let ignores = |signal: i32| self.ignored_signals >> (signal - 1) & 1 == 1;
        [libc::SIGQUIT, libc::SIGTSTP, libc::SIGTTOU].into_iter().all(ignores)
    }
}

pub(crate) fn exit_of(status: ExitStatus) -> Exit {
    status.signal().map_or_else(|| Exit::Code(status.code().unwrap_or(-1)), Exit::Signal)
}
