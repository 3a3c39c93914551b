//! A process, told apart from any later one that has its pid.

use std::{io, os::fd::OwnedFd, time::Duration};

use rustix::process::{Pid, Signal};
use serde::{Deserialize, Serialize};
use tokio::io::{Interest, unix::AsyncFd};

use super::{Status, kernel};

/// How often a process is looked at when the kernel cannot be asked to report its exit.
const UNWATCHED: Duration = Duration::from_millis(50);

/// A pid and a start time. It means something only within one boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub pid: u32,
    pub start: u64,
}

impl Identity {
    /// Matches no process.
    pub(crate) const NOBODY: Self = Self { pid: 0, start: u64::MAX };

    /// Whoever has this pid now.
    pub(crate) fn of(pid: u32) -> io::Result<Self> {
        Ok(kernel::status(pid)?.ok_or(io::ErrorKind::NotFound)?.identity)
    }

    /// Its status, unless it has exited. An error is no evidence either way.
    pub(crate) fn status(self) -> io::Result<Option<Status>> {
        Ok(kernel::status(self.pid)?.filter(|status| status.identity == self && !status.zombie))
    }

    pub(crate) fn is_alive(self) -> io::Result<bool> {
        Ok(self.status()?.is_some())
    }

    /// Whether there is evidence that it has exited.
    pub(crate) fn is_gone(self) -> bool {
        matches!(self.is_alive(), Ok(false))
    }

    /// Signals it, if it is still this process. Callers judge by whether it then goes.
    pub(crate) fn signal(self, signal: Signal) {
        let Some(pid) = self.raw() else { return };
        // The handle is taken before the check, so the pid cannot change hands after it.
        let handle = kernel::exit_handle(pid);
        if self.pid != std::process::id()
            && matches!(self.is_alive(), Ok(true))
            && let Err(error) = kernel::signal(pid, handle.ok(), signal)
        {
            tracing::debug!(pid = self.pid, ?signal, %error, "cannot signal a process");
        }
    }

    /// Asks it to end. A stopped process would not act on that until it was continued.
    pub(crate) fn terminate(self) {
        self.signal(Signal::TERM);
        self.signal(Signal::CONT);
    }

    /// Waits until it has exited, holding one file descriptor.
    pub(crate) async fn exited(self) {
        while let Some(pid) = self.raw() {
            let watch = kernel::exit_handle(pid).and_then(register);
            if self.is_gone() {
                return;
            }
            if let Ok(watch) = watch
                && watch.readable().await.is_ok()
                && self.is_gone()
            {
                return;
            }
            tokio::time::sleep(UNWATCHED).await;
        }
    }

    fn raw(self) -> Option<Pid> {
        Pid::from_raw(self.pid.try_into().ok()?)
    }
}

#[allow(unsafe_code)]
fn register(handle: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
    Ok(unsafe { AsyncFd::register_with_interest(handle, Interest::READABLE) }?)
}
