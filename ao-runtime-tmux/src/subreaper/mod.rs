//! The process that starts an agent or job, adopts its orphans, and notes how it exited.

#[cfg(target_os = "linux")]
mod doze;
mod signals;
mod tty;
mod watch;

use std::{
    ffi::OsString,
    fs,
    io::{self, Write},
    os::{fd::AsFd, unix::process::CommandExt},
    path::PathBuf,
    process::Stdio,
};

use ao_core::ports::Exit;
use rustix::process::{Pid, Resource, Signal, getrlimit};

use self::watch::Watch;
use crate::{
    notes::{self, Claim, Noted, Notes},
    order::{self, Order},
    process::Identity,
};

/// The first argument of a program that is started as the subreaper.
const FLAG: &str = "--ao-subreaper";

/// Tells a subreaper that `end` is ending its processes, with a grace period of its own.
pub(crate) const HOLD: Signal = Signal::USR1;

/// With this status tmux closes the pane: there was no order, so there is nothing to read.
const REVOKED: i32 = 0;
/// With any other, tmux keeps the pane and its text.
const SERVED: i32 = 1;

/// Proof that this program can serve as the subreaper. See [`subreaper`].
#[derive(Clone, Debug)]
pub struct Subreaper {
    executable: Option<PathBuf>,
    /// The soft limit that the program began with, and that agents get.
    pub(crate) open_files: Option<u64>,
}

impl Subreaper {
    /// The command that carries out an order, if the program can still be started.
    pub(crate) fn argv(&self, notes: &Notes) -> Option<Vec<OsString>> {
        let executable = self.executable.clone().filter(|executable| executable.exists())?;
        Some(vec![executable.into(), FLAG.into(), notes.0.clone().into()])
    }
}

/// Lets this program be the parent of each agent, so that no process of a session can slip away.
///
/// Call it first in `main`, before any thread or async runtime starts, and give the result to
/// [`Tmux::subreaper`](crate::Tmux::subreaper). The runtime then starts this same program in each
/// pane. In such a process the call does the subreaper's job, and never returns.
///
/// Launches go on working after the program's file has been replaced or deleted. On macOS they then
/// use the new file, or go without a subreaper if there is none.
#[must_use = "give it to `Tmux::subreaper`"]
pub fn subreaper() -> Subreaper {
    let mut args = std::env::args_os().skip(1);
    if args.next().is_some_and(|flag| flag == FLAG)
        && let Some(stem) = args.next()
    {
        let woken = args.next().and_then(|child| Pid::from_raw(child.to_str()?.parse().ok()?));
        std::process::exit(serve(Notes(stem.into()), woken));
    }
    let executable = if cfg!(target_os = "linux") {
        // This names the file that is running, whatever becomes of its path.
        Some(format!("/proc/{}/exe", std::process::id()).into())
    } else {
        std::env::current_exe().ok()
    };
    Subreaper { executable, open_files: getrlimit(Resource::Nofile).current }
}

/// `woken` is the child of a subreaper that has dozed, and starts again with its work half done.
fn serve(notes: Notes, woken: Option<Pid>) -> i32 {
    signals::block();
    #[cfg(target_os = "linux")]
    {
        rustix::thread::set_name(c"ao-subreaper").ok();
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok();
    }
    let mut watch = Watch::new(notes.clone());
    let started = match woken {
        Some(child) => Ok(child),
        None => match claim(&notes) {
            Ok(order) => start(order, &notes),
            Err(_) => return REVOKED,
        },
    };
    let exit = started.map_or_else(|exit| exit, |child| watch.until_exit(child));
    watch.report(&exit);
    watch.until_empty();
    SERVED
}

/// The claim comes before the removal, so whoever fails to revoke an order finds who took it.
fn claim(notes: &Notes) -> io::Result<Order> {
    let order = serde_json::from_slice(&fs::read(notes.order())?)?;
    let pane = std::env::var("TMUX_PANE").ok().and_then(|id| id.strip_prefix('%')?.parse().ok());
    let by = Noted::new(Identity::of(std::process::id())?)?;
    notes::write(&notes.claim(), &Claim { by, subreaper: true, pane })?;
    if let Err(revoked) = fs::remove_file(notes.order()) {
        fs::remove_file(notes.claim())?;
        return Err(revoked);
    }
    Ok(order)
}

/// Starts the program. One that cannot start gets the status and the message that a shell gives.
fn start(order: Order, notes: &Notes) -> Result<Pid, Exit> {
    spawn(&order, notes).map_err(|error| {
        writeln!(io::stderr(), "cannot start {}: {error}", order.program).ok();
        Exit::Code(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    })
}

#[allow(unsafe_code)]
fn spawn(order: &Order, notes: &Notes) -> io::Result<Pid> {
    order::limit_open_files(order.open_files);
    let mut command = order.command();
    let in_terminal = notes.launch().is_some();
    if in_terminal {
        command.envs(std::env::var_os("TERM").map(|term| ("TERM", term)));
    } else {
        // Our own standard output is the line to the supervisor.
        command.stdout(Stdio::from(io::stderr().as_fd().try_clone_to_owned()?));
    }
    // SAFETY: between fork and exec this only makes system calls, and allocates nothing.
    unsafe {
        command.process_group(0).pre_exec(move || {
            if in_terminal {
                tty::take_foreground()?;
            }
            signals::reset();
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    // A program that nobody could find again must not run.
    let noted = Identity::of(child.id()).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(Identity::NOBODY),
        _ => Err(error),
    });
    if let Err(error) = noted.and_then(|program| notes::write(&notes.program(), &program)) {
        child.kill()?;
        return Err(error);
    }
    Ok(Pid::from_child(&child))
}
