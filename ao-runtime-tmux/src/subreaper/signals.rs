//! The subreaper's signals. It blocks them all, and waits for them one at a time.
#![allow(unsafe_code)]

use std::{ffi::c_int, mem, ptr};

use rustix::process::Signal;

/// Tells a subreaper that the supervisor is ending its processes, with its own grace period.
pub(crate) const SUPERVISOR_ENDING: Signal = Signal::USR1;

const AWAITED: [Signal; 5] =
    [Signal::CHILD, Signal::HUP, Signal::TERM, Signal::ALARM, SUPERVISOR_ENDING];

/// A terminal sends these, and they are meant for the agent.
const IGNORED: [Signal; 5] = [Signal::INT, Signal::QUIT, Signal::TSTP, Signal::TTIN, Signal::TTOU];

fn set_of(signals: impl IntoIterator<Item = Signal>) -> libc::sigset_t {
    // SAFETY: a set is plain bits, and both calls only change the one that they are given.
    unsafe {
        let mut set = mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal.as_raw());
        }
        set
    }
}

pub(super) fn block() {
    extern "C" fn nothing(_: c_int) {}
    let blocked = set_of(AWAITED.into_iter().chain(IGNORED));
    // SAFETY: the set is valid, and the handler does nothing. Without one, macOS drops SIGCHLD.
    unsafe {
        libc::sigprocmask(libc::SIG_SETMASK, &blocked, ptr::null_mut());
        libc::signal(libc::SIGCHLD, nothing as extern "C" fn(c_int) as libc::sighandler_t);
    }
}

pub(super) fn next() -> Option<Signal> {
    let mut signal = 0;
    // SAFETY: both pointers are to live values.
    unsafe { libc::sigwait(&set_of(AWAITED), &mut signal) };
    Signal::from_named_raw(signal)
}

pub(super) fn alarm_in(seconds: u32) {
    // SAFETY: the call takes no pointer.
    unsafe { libc::alarm(seconds) };
}

/// Whether [`next`] would return at once.
pub(super) fn is_pending() -> bool {
    let mut pending = set_of([]);
    // SAFETY: the pointers are to a live set.
    unsafe {
        libc::sigpending(&mut pending);
        AWAITED.iter().any(|signal| libc::sigismember(&pending, signal.as_raw()) == 1)
    }
}
