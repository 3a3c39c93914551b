//! The process that starts an agent or job, adopts its orphans, and records how it exited.

mod reaper;
mod signals;
mod tty;

use std::{
    ffi::OsString,
    fs,
    io::{self, Write},
    os::{fd::AsFd, unix::process::CommandExt},
    path::PathBuf,
    process::Stdio,
};

use ao_core::ports::Exit;
use rustix::process::{Pid, Resource, getrlimit};

use self::reaper::Reaper;
pub(crate) use self::signals::SUPERVISOR_ENDING;
use crate::{
    process::{inherited::reset_signals, status::Identity},
    state::{
        command_file::{CommandFile, TERMINAL},
        json_link,
        run_files::{Claim, RunFiles, StoredProcess},
    },
};

/// The first argument of a program that is started as the subreaper.
const FLAG: &str = "--ao-subreaper";

/// The exit status when the launch was cancelled. With status 0, tmux closes the empty pane.
const CANCELLED: i32 = 0;
/// The exit status after a program has run. With any status but 0, tmux keeps the pane's text.
const FINISHED: i32 = 1;

/// Proof that this program can serve as the subreaper. See [`subreaper`].
#[derive(Clone, Debug)]
pub struct Subreaper {
    executable: Option<PathBuf>,
    /// The soft limit at the program's start, before it could raise the limit for its own use.
    open_files: Option<u64>,
}

impl Subreaper {
    /// The command line that starts a subreaper for these files, if the program still exists.
    pub(crate) fn argv(&self, files: &RunFiles) -> Option<Vec<OsString>> {
        let executable = self.executable.clone().filter(|executable| executable.exists())?;
        Some(vec![executable.into(), FLAG.into(), files.stem.clone().into()])
    }
}

/// The limit on open files for an agent whose spawner named none.
pub(crate) fn default_open_files(subreaper: Option<&Subreaper>) -> Option<u64> {
    subreaper.map_or(getrlimit(Resource::Nofile).current, |subreaper| subreaper.open_files)
}

/// Lets this program be the parent of each agent, so that all of a session's processes can be
/// found.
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
        std::process::exit(run(RunFiles { stem: stem.into() }));
    }
    let executable = if cfg!(target_os = "linux") {
        // This names the file that is running, even after it is replaced or deleted.
        Some(format!("/proc/{}/exe", std::process::id()).into())
    } else {
        std::env::current_exe().ok()
    };
    Subreaper { executable, open_files: getrlimit(Resource::Nofile).current }
}

fn run(files: RunFiles) -> i32 {
    signals::block();
    #[cfg(target_os = "linux")]
    {
        rustix::thread::set_name(c"ao-subreaper").ok();
        rustix::process::set_child_subreaper(Some(rustix::process::getpid())).ok();
    }
    let Ok(command) = claim(&files) else { return CANCELLED };
    let started = start(command, &files);
    let mut reaper = Reaper::new(files);
    let exit = started.map_or_else(|exit| exit, |child| reaper.wait_for_exit(child));
    reaper.report(&exit);
    reaper.wait_for_descendants();
    FINISHED
}

/// The claim is written before the command file is deleted. So a supervisor that is too late to
/// cancel the launch can always find this process.
fn claim(files: &RunFiles) -> io::Result<CommandFile> {
    let command = serde_json::from_slice(&fs::read(files.command())?)?;
    let pane = std::env::var("TMUX_PANE").ok().and_then(|id| id.strip_prefix('%')?.parse().ok());
    let by = StoredProcess::new(Identity::of(std::process::id())?)?;
    json_link::write(&files.claim(), &Claim { by, subreaper: true, pane })?;
    if let Err(cancelled) = fs::remove_file(files.command()) {
        fs::remove_file(files.claim())?;
        return Err(cancelled);
    }
    Ok(command)
}

/// Starts the program. If that fails, it prints why and returns the status that a shell would.
fn start(file: CommandFile, files: &RunFiles) -> Result<Pid, Exit> {
    spawn(&file, files).map_err(|error| {
        writeln!(io::stderr(), "cannot start {}: {error}", file.program).ok();
        Exit::Code(if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 })
    })
}

#[allow(unsafe_code)]
fn spawn(file: &CommandFile, files: &RunFiles) -> io::Result<Pid> {
    let (mut command, limits) = (file.to_command(), file.limits);
    let in_terminal = files.launch_number().is_some();
    if in_terminal {
        command.envs(TERMINAL.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    } else {
        // This process's standard output is the pipe on which it reports the job's exit.
        command.stdout(Stdio::from(io::stderr().as_fd().try_clone_to_owned()?));
    }
    // SAFETY: between fork and exec this only makes system calls, and allocates nothing.
    unsafe {
        command.process_group(0).pre_exec(move || {
            if in_terminal {
                tty::take_foreground()?;
            }
            reset_signals();
            limits.apply();
            Ok(())
        });
    }
    let mut child = command.spawn()?;
    // If its pid cannot be stored, no supervisor could find it again, so it must not run.
    let identity = Identity::of(child.id()).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound => Ok(Identity::NOBODY),
        _ => Err(error),
    });
    if let Err(error) = identity.and_then(|program| json_link::write(&files.program(), &program)) {
        child.kill()?;
        return Err(error);
    }
    Ok(Pid::from_child(&child))
}
