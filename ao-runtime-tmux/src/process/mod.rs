//! Reads, starts and signals processes, on Linux and macOS.
//!
//! ```
//! let me = ao_runtime_tmux::process::describe(std::process::id()).expect("this process exists");
//! assert_eq!(me.parent, Some(std::os::unix::process::parent_id()));
//! ```

mod control;
pub(crate) mod detach;
pub(crate) mod inherited;
pub(crate) mod inspect;
#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
pub(crate) mod kernel;
#[cfg(any(target_os = "macos", test))]
mod macos_arguments;
pub(crate) mod status;
pub(crate) mod table;

pub use inspect::{Process, describe};

/// The TCP ports on which anything listens in the network namespace of this process. Only Linux has those.
pub fn ports_beside(pid: u32) -> Vec<u16> {
    #[cfg(target_os = "linux")]
    return kernel::listening_sockets(pid).values().map(|address| address.port()).collect();
    #[cfg(not(target_os = "linux"))]
    (pid, Vec::new()).1
}
