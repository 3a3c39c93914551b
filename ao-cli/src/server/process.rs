//! The state that the daemon's process inherits: its umask, signals and resource limits.

use ao_core::{Error, ErrorCode};
use rustix::fs::Mode;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit, umask};

/// The resources that the daemon should have no limit on.
const UNLIMITED: [(Resource, &str); 4] = [
    (Resource::Fsize, "file size"),
    (Resource::Cpu, "processor time"),
    (Resource::As, "memory"),
    (Resource::Data, "data size"),
];
const MAX_OPEN_FILES: u64 = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };
const USUAL_STACK: u64 = 8 * 1024 * 1024;

/// Undoes what the daemon has inherited from the command that started it. It must run before any
/// thread starts, since each thread has its own signal mask.
pub(crate) fn reset() {
    umask(Mode::WGRP | Mode::WOTH);
    reset_signals();
    for (resource, _) in UNLIMITED {
        // Only a privileged process may raise a hard limit.
        setrlimit(resource, Rlimit { current: None, maximum: None }).ok();
        raise_soft_limit(resource, None);
    }
    raise_soft_limit(Resource::Nproc, None);
    raise_soft_limit(Resource::Stack, Some(USUAL_STACK));
}

/// Each running agent and each connection takes a file descriptor.
pub(crate) fn raise_open_file_limit() {
    raise_soft_limit(Resource::Nofile, Some(MAX_OPEN_FILES));
}

/// The hard limits that the daemon has inherited and cannot raise.
pub(crate) fn limit_problems() -> impl Iterator<Item = Error> {
    UNLIMITED.into_iter().filter_map(|(resource, what)| {
        let limit = getrlimit(resource).maximum?;
        let message = format!("the daemon was started with a hard limit of {limit} on {what}");
        Some(Error::new(ErrorCode::Io, message).hint("run `ao restart` from a shell without it"))
    })
}

/// Raises the soft limit to `wanted`, or as far as the hard limit allows. `None` is no limit.
fn raise_soft_limit(resource: Resource, wanted: Option<u64>) {
    let Rlimit { current, maximum } = getrlimit(resource);
    let wanted = wanted.into_iter().chain(maximum).min();
    if current.is_some_and(|current| wanted.is_none_or(|wanted| current < wanted)) {
        // If the system refuses, the present limit stays.
        setrlimit(resource, Rlimit { current: wanted, maximum }).ok();
    }
}

#[allow(unsafe_code)]
fn reset_signals() {
    // Rust's runtime has set these three itself.
    let rusts = [libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS];
    // SAFETY: no handler is installed, and the set is initialised before it is used.
    unsafe {
        for signal in (1..32).filter(|signal| !rusts.contains(signal)) {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
    }
}
