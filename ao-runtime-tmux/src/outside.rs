//! Starting a process that belongs to no session, even from inside one.
//!
//! Nothing can leave a subreaper's tree while the subreaper lives. So such a process is flagged,
//! and whoever walks a session's tree stops at the flag.

use std::{
    ffi::OsStr,
    io,
    os::unix::process::CommandExt,
    path::Path,
    process::{Child, Command, Stdio},
};

use ao_core::{Environment, Error, Result, ports::Marker};

/// The flag. Agents do not inherit it, as they inherit no `AO_SESSION_*` from their spawner.
pub(crate) const OUTSIDE: &str = "AO_SESSION_OUTSIDE";

/// Starts a daemon that outlives its caller, the caller's terminal, and any session that the caller
/// is part of: ending that session spares the daemon and all that the daemon starts.
///
/// It runs in `/` with the variables of `env`, less any session marker, and inherits no open file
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
    command.args(args).env_clear().envs(env.iter()).env_remove(Marker::VARIABLE).env(OUTSIDE, "1");
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr);
    detach(&mut command).spawn().map_err(|error| Error::io("start", program, &error))
}

/// Makes the command start with no terminal, and with none of our files but its standard three.
#[allow(unsafe_code)]
pub(crate) fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: between fork and exec this only makes system calls, and allocates nothing.
    unsafe {
        command.pre_exec(|| -> io::Result<()> {
            rustix::process::setsid()?;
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
