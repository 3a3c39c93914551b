//! Checks, signals and waits for a process, without ever mistaking another one for it.

use std::{io, os::fd::OwnedFd, time::Duration};

use rustix::process::{Pid, Signal};
use tokio::io::{Interest, unix::AsyncFd};

use super::{
    kernel,
    status::{Identity, State, Status},
};

/// How often a process is checked when the kernel cannot be asked to report its exit.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

impl Identity {
    /// The process that has this pid now.
    pub(crate) fn of(pid: u32) -> io::Result<Self> {
        Ok(kernel::status(pid)?.ok_or(io::ErrorKind::NotFound)?.identity)
    }

    /// Its status, unless it has exited. An error says nothing about whether it is alive.
    pub(crate) fn status(self) -> io::Result<Option<Status>> {
        Ok(kernel::status(self.pid)?
            .filter(|status| status.identity == self && status.state != State::Zombie))
    }

    pub(crate) fn is_alive(self) -> io::Result<bool> {
        Ok(self.status()?.is_some())
    }

    /// Whether it is known to have exited.
    pub(crate) fn is_gone(self) -> bool {
        matches!(self.is_alive(), Ok(false))
    }

    /// Signals it, if it is alive. Failures are ignored, because callers check whether it exits.
    pub(crate) fn signal(self, signal: Signal) {
        let Some(pid) = self.kernel_pid() else { return };
        // The handle is opened before the check, so it cannot refer to a later user of the pid.
        let handle = kernel::exit_handle(pid);
        if self.pid != std::process::id()
            && matches!(self.is_alive(), Ok(true))
            && let Err(error) = kernel::signal(pid, handle.ok(), signal)
        {
            tracing::debug!(pid = self.pid, ?signal, %error, "cannot signal a process");
        }
    }

    /// Sends TERM, and then CONT so that a stopped process acts on it.
    pub(crate) fn terminate(self) {
        self.signal(Signal::TERM);
        self.signal(Signal::CONT);
    }

    /// Waits until it has exited, holding one file descriptor.
    pub(crate) async fn exited(self) {
        while let Some(pid) = self.kernel_pid() {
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
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    fn kernel_pid(self) -> Option<Pid> {
        Pid::from_raw(self.pid.try_into().ok()?)
    }
}

#[allow(unsafe_code)]
fn register(handle: OwnedFd) -> io::Result<AsyncFd<OwnedFd>> {
    // SAFETY: an `OwnedFd` stays open, and the same, for as long as the `AsyncFd` owns it.
    Ok(unsafe { AsyncFd::register_with_interest(handle, Interest::READABLE) }?)
}
