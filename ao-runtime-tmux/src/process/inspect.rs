//! Looks at one process: its description, its ancestors, its environment and its arguments.

use std::{ffi::OsString, os::unix::ffi::OsStringExt, path::PathBuf};

use super::{kernel, status::Status};

/// A running process. Its arguments are left out, because they may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// The program's name, with no folder. The kernel cuts it to 15 bytes, or 16 on macOS.
    pub program: String,
    /// The parent's pid, if it has a parent that can be seen from here.
    pub parent: Option<u32>,
    /// Whether its standard input is a terminal. It is false if the kernel will not say.
    pub terminal: bool,
}

/// Describes the process with this pid; `None` if there is none, or the kernel will not say.
pub fn describe(pid: u32) -> Option<Process> {
    let status = kernel::status(pid).ok()??;
    Some(Process {
        terminal: kernel::reads_a_terminal(pid),
        parent: Some(status.parent).filter(|parent| *parent != 0),
        program: status.program,
    })
}

/// The process with this pid, then its parent, and so on. After an orphan comes the leader of its
/// POSIX session, if that is alive, because the orphan's new parent is no real ancestor.
pub(crate) fn ancestry(pid: u32) -> impl Iterator<Item = Status> {
    std::iter::successors(kernel::status(pid).ok().flatten(), |child| {
        // An ancestor that is younger than its descendant is another process with a reused pid.
        let ancestor = |pid| {
            let found = kernel::status(pid).ok()??;
            (pid != child.identity.pid && found.identity.start <= child.identity.start)
                .then_some(found)
        };
        match ancestor(child.parent) {
            Some(parent) if parent.session_leader == child.session_leader => Some(parent),
            parent => ancestor(child.session_leader).or(parent),
        }
    })
}

/// The environment that a process was started with. It is empty if the kernel hides it, as macOS
/// does for its own programs, such as `/bin/sh`.
pub(crate) struct Variables(Vec<u8>);

impl Variables {
    pub(crate) fn of(pid: u32) -> Self {
        Self(kernel::environment(pid).unwrap_or_default())
    }

    pub(crate) fn get(&self, name: &str) -> Option<&[u8]> {
        self.0
            .split(|byte| *byte == 0)
            .find_map(|entry| entry.strip_prefix(name.as_bytes())?.strip_prefix(b"="))
    }
}

/// Unlike its environment, the arguments of a process of the same user are never hidden.
pub(crate) fn last_argument(pid: u32) -> Option<PathBuf> {
    let all = kernel::arguments(pid).ok()?;
    let last = all.strip_suffix(&[0])?.rsplit(|byte| *byte == 0).next()?;
    Some(OsString::from_vec(last.to_vec()).into())
}
