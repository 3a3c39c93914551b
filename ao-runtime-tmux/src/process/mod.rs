//! What the kernel knows of a process, for saying who made a request.
//!
//! ```
//! let me = ao_runtime_tmux::process::describe(std::process::id()).expect("this process exists");
//! assert_eq!(me.parent, Some(std::os::unix::process::parent_id()));
//! ```

mod identity;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
pub(crate) mod kernel;

pub(crate) use identity::Identity;

/// A running process. Its arguments are left out, because they hold secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Process {
    /// The program's name, with no folder. The kernel cuts it to 15 bytes (macOS: 31).
    pub program: String,
    /// The parent's pid, if it has a parent that can be seen from here.
    pub parent: Option<u32>,
    /// Whether its standard input is a terminal. On macOS: whether it has a controlling terminal.
    pub terminal: bool,
}

/// Describes the process with this pid; `None` if there is none, or the kernel will not say.
pub fn describe(pid: u32) -> Option<Process> {
    let status = kernel::status(pid).ok()??;
    Some(Process {
        program: status.program,
        parent: Some(status.parent).filter(|parent| *parent != 0),
        terminal: kernel::reads_a_terminal(pid),
    })
}

/// One reading of the kernel's process table.
#[derive(Clone, Debug)]
pub(crate) struct Status {
    pub identity: Identity,
    pub parent: u32,
    pub program: String,
    /// It has exited, and its parent has yet to collect it.
    pub zombie: bool,
    pub stopped: bool,
    /// It ignores what an interactive shell does. Such a shell ignores TERM too, and ends at a hangup.
    pub controls_jobs: bool,
}

/// The process with this pid, then its parent, and so on.
pub(crate) fn lineage(pid: u32) -> impl Iterator<Item = Status> {
    std::iter::successors(kernel::status(pid).ok().flatten(), |child| {
        // A parent that is younger than its child is a stranger with a reused pid.
        let parent = kernel::status(child.parent).ok()??;
        (parent.identity.pid != child.identity.pid && parent.identity.start <= child.identity.start)
            .then_some(parent)
    })
}

/// The environment that a process was started with; empty where the kernel will not say.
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
