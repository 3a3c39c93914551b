//! Starts a process that belongs to no session, even if its starter does.
//!
//! No process can leave a live subreaper's tree. So a detached process is flagged by a variable,
//! and the search for a session's processes skips it and its descendants.

use std::{
    ffi::OsStr,
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use ao_core::{Environment, Error, Result, ports::Marker};

use super::inherited::{Limits, reset_signals};

/// The flag. Agents do not inherit it.
pub(crate) const DETACHED: &str = "AO_SESSION_OUTSIDE";

/// Starts a daemon that outlives its caller, the caller's terminal, and any session that the caller
/// is part of: ending that session spares the daemon and all that the daemon starts.
///
/// It runs in `/` with the variables of `env` except a session marker, and inherits no open file
/// but `stderr`. The [`Child`] shows whether it failed at once; dropping it does not end it.
///
/// # Errors
///
/// If the program cannot be started.
pub fn start_outside(
    program: impl AsRef<Path>,
    args: impl IntoIterator<Item = impl AsRef<OsStr>>,
    env: &Environment,
    stderr: impl Into<Stdio>,
) -> Result<Child> {
    let program = program.as_ref();
    let mut command = Command::new(program);
    command.args(args).env_clear().envs(env.iter()).env_remove(Marker::VARIABLE).env(DETACHED, "1");
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);
    detach(&mut command, Limits::default())
        .spawn()
        .map_err(|error| Error::io("start", program, &error))
}

/// Makes the command start with no terminal, with default signal handling, and with no open files
/// but its standard three.
#[allow(unsafe_code)]
pub(crate) fn detach(command: &mut Command, limits: Limits) -> &mut Command {
    // SAFETY: between fork and exec this only makes system calls, and allocates nothing.
    unsafe {
        command.pre_exec(move || -> io::Result<()> {
            rustix::process::setsid()?;
            reset_signals();
            limits.apply();
            #[cfg(target_os = "linux")]
            if libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) == 0 {
                return Ok(());
            }
            for descriptor in 3..libc::sysconf(libc::_SC_OPEN_MAX).clamp(256, 16_384) as i32 {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            Ok(())
        })
    }
}
