//! Sets what a child process would otherwise inherit: signals, limits and the umask.
//!
//! These functions only make system calls, so they may be called between fork and exec.

use rustix::{
    fs::Mode,
    process::{Resource, Rlimit, getrlimit, setrlimit, umask},
};
use serde::{Deserialize, Serialize};

/// A value that is `None` stays as it is inherited.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Limits {
    /// The soft limit on open files. It is lowered to the hard limit if need be.
    pub open_files: Option<u64>,
    pub umask: Option<u16>,
}

impl Limits {
    pub(crate) fn apply(self) {
        if let Some(soft) = self.open_files {
            let maximum = getrlimit(Resource::Nofile).maximum;
            let current = Some(soft.min(maximum.unwrap_or(soft)));
            // If the system refuses, the present limit will do.
            setrlimit(Resource::Nofile, Rlimit { current, maximum }).ok();
        }
        if let Some(mask) = self.umask {
            umask(Mode::from_bits_truncate(mask as _));
        }
    }
}

/// Stops blocking or ignoring any signal.
#[allow(unsafe_code)]
pub(crate) fn reset_signals() {
    // SAFETY: a signal set is plain bits, and restoring a default action touches no memory.
    unsafe {
        for signal in 1..32 {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}
