//! Running git, and ending it when its caller gives up.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, ErrorKind, Read, Write},
    os::{fd::OwnedFd, unix::process::CommandExt},
    path::Path,
    process::{self, Child, Output, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use ao_core::{Environment, Error, ErrorCode, Result};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid},
};
use tokio_util::sync::CancellationToken;

use super::{config::ConfigCache, ids::CommitId, single_flight::SingleFlight};

/// The oldest git that has every option used here. The newest is `git merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];
/// The setting with which git runs no hook.
pub(crate) const NO_HOOKS: &str = "core.hooksPath=/dev/null";
/// How often a silent program is checked for cancellation.
const POLL_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// How long git gets to remove its lock files after TERM.
const GRACE: Duration = Duration::from_millis(500);
/// Variables that would point git at another repo than the one that it is given.
#[rustfmt::skip]
const REDIRECTS: &[&str] = &[
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH",
    "GIT_REFLOG_ACTION", "GIT_CONFIG", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_LITERAL_PATHSPECS",
];

/// One call to the workspace, running on a blocking thread.
#[derive(Clone)]
pub(crate) struct Operation {
    /// The data folder.
    pub(crate) home: Arc<Path>,
    /// What its programs get on top of this process's environment.
    pub(crate) env: Arc<Environment>,
    pub(crate) configs: Arc<ConfigCache>,
    /// What remotes have said of their branches.
    pub(crate) fetches: Arc<SingleFlight<Result<Option<CommitId>>>>,
    /// Cancelled when the call's future is dropped, which ends its programs.
    pub(crate) cancellation: CancellationToken,
}

impl Operation {
    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.cancellation.is_cancelled() {
            Err(failed("the work was called off"))
        } else {
            Ok(())
        }
    }

    pub(crate) fn program(&self, program: &str, folder: &Path) -> Command {
        // Given a bare name and a new `PATH`, the standard library forks this whole process.
        let found =
            self.env.get("PATH").and_then(|it| which::which_in(program, Some(it), folder).ok());
        let mut command = process::Command::new(found.unwrap_or_else(|| program.into()));
        command.current_dir(folder).envs(self.env.iter()).process_group(0).stdin(Stdio::piped());
        // A `TMPDIR` may go with the shell that set it, and hooks and filters would then fail.
        let temporary = self.env.get("TMPDIR").map(Into::into).or(std::env::var_os("TMPDIR"));
        let stale = temporary.filter(|it| !folder.join(it).is_dir()).map(|_| &"TMPDIR");
        for name in REDIRECTS.iter().chain(stale) {
            command.env_remove(name);
        }
        command.stdout(Stdio::piped());
        Command { command, operation: self.clone(), input: Vec::new(), limit: Duration::MAX }
    }

    /// git, searching for its repo from `folder`. Never use this in a session's worktree: if that
    /// has lost its `.git` file, the search may find the project's own checkout.
    pub(crate) fn git_from(&self, folder: &Path, args: &[&str]) -> Command {
        let git = self.program("git", folder).args(args);
        git.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0")
    }

    /// git, for refs and objects only.
    pub(crate) fn git(&self, git_dir: &Path, args: &[&str]) -> Command {
        self.git_from(git_dir, args).env("GIT_DIR", git_dir)
    }

    /// git, for the files in `work_tree`.
    pub(crate) fn git_in(&self, git_dir: &Path, work_tree: &Path, args: &[&str]) -> Command {
        // A file-system monitor would leave a daemon running, and may miss a change.
        let git = self.git_from(work_tree, &["-c", "core.fsmonitor=false"]).args(args);
        git.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", work_tree)
    }
}

/// A program about to be run.
pub(crate) struct Command {
    command: process::Command,
    operation: Operation,
    input: Vec<u8>,
    limit: Duration,
}

impl Command {
    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    /// For a command that lists all refs only to skip what they hold. A ref that is being deleted
    /// looks broken to git, which by default then fails. Never use this where git may prune objects.
    pub(crate) fn skipping_broken_refs(self) -> Self {
        self.env("GIT_REF_PARANOIA", "0")
    }

    /// Overrides git's settings. This must come before the subcommand.
    pub(crate) fn settings(self, settings: &[&str]) -> Self {
        self.args(settings.iter().flat_map(|setting| ["-c", setting]))
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub(crate) fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Makes a file its standard input. If that is locked, the program holds the lock even if this process dies.
    pub(crate) fn reading(mut self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    pub(crate) fn writing(mut self, file: File) -> Self {
        self.command.stdout(file);
        self
    }

    /// Keeps git from asking for a password.
    pub(crate) fn without_prompts(self) -> Self {
        let git = self.env("GIT_ASKPASS", "").env("GCM_INTERACTIVE", "never");
        git.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force")
    }

    pub(crate) fn time_limit(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    /// Runs a program that must succeed.
    pub(crate) fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    /// Like [`Self::run`], and returns what it printed.
    pub(crate) fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.accept(&[0])?.stdout)
    }

    /// Like [`Self::bytes`], without the last line break.
    pub(crate) fn text(self) -> Result<String> {
        Ok(text(&self.bytes()?).trim_end_matches('\n').to_owned())
    }

    /// Like [`Self::text`], for a program that exits with 1 if it finds nothing.
    pub(crate) fn optional(self) -> Result<Option<String>> {
        let output = self.accept(&[0, 1])?;
        Ok(output.status.success().then(|| text(&output.stdout).trim_end().to_owned()))
    }

    /// Runs a program that must exit with one of `codes`.
    pub(crate) fn accept(self, codes: &[i32]) -> Result<Output> {
        let (name, output) = (self.name(), self.output()?);
        if output.status.code().is_some_and(|code| codes.contains(&code)) {
            return Ok(output);
        }
        let (stderr, status) = (text(&output.stderr), output.status.to_string());
        let why =
            stderr.lines().find_map(|it| it.strip_prefix("fatal: ").or(it.strip_prefix("error: ")));
        Err(failed(format!("{name} failed: {}", why.unwrap_or(&status))).detail(stderr.trim_end()))
    }

    pub(crate) fn output(mut self) -> Result<Output> {
        self.operation.check_cancelled()?;
        let output = self.command.stderr(Stdio::piped()).spawn().and_then(|mut child| {
            let printed = self.communicate(&mut child).inspect_err(|_| end_group(&child));
            let (status, [stdout, stderr]) = (child.wait()?, printed?);
            Ok(Output { status, stdout, stderr })
        });
        self.operation.check_cancelled()?;
        output.map_err(|error| self.explain(&error))
    }

    /// Reads until the child exits. Its pipes may stay open longer, if a hook started a server.
    fn communicate(&mut self, child: &mut Child) -> io::Result<[Vec<u8>; 2]> {
        let (began, input) = (Instant::now(), std::mem::take(&mut self.input));
        if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
            // If the write fails, the child has exited, and its status says why.
            thread::Builder::new().spawn(move || stdin.write_all(&input))?;
        }
        let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(Into::into)];
        let (mut pipes, mut printed) = (pipes.map(|it| it.map(File::from)), [vec![], vec![]]);
        pipes.iter().flatten().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        while !self.operation.cancellation.is_cancelled() && began.elapsed() < self.limit {
            let exited = has_exited(child);
            for (pipe, bytes) in pipes.iter_mut().zip(&mut printed) {
                match pipe.as_mut().map(|pipe| pipe.read_to_end(bytes)) {
                    Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
                    Some(Err(error)) => return Err(error),
                    Some(Ok(_)) | None => *pipe = None,
                }
            }
            let mut open: Vec<_> =
                pipes.iter().flatten().map(|it| PollFd::new(it, PollFlags::IN)).collect();
            if exited {
                return Ok(printed);
            } else if open.is_empty() {
                // Pipes close a moment before their process can be waited for.
                thread::sleep((began.elapsed() / 100).min(Duration::from_millis(50)));
            } else {
                // If a signal interrupts the wait, the loop only runs again sooner.
                let _ = poll(&mut open, Some(&POLL_INTERVAL));
            }
        }
        Err(ErrorKind::TimedOut.into())
    }

    /// The program and its subcommand, for messages.
    fn name(&self) -> String {
        let program = Path::new(self.command.get_program()).file_name().unwrap_or_default();
        let mut args = self.command.get_args().filter_map(OsStr::to_str);
        let subcommand = args.find(|arg| !arg.starts_with('-') && !arg.contains('='));
        format!("{} {}", program.display(), subcommand.unwrap_or_default())
    }

    fn explain(&self, error: &io::Error) -> Error {
        let (name, program) = (self.name(), self.command.get_program().display());
        match (self.command.get_current_dir(), error.kind()) {
            (Some(folder), _) if !folder.is_dir() => Error::io("enter", folder, error),
            (_, ErrorKind::TimedOut) => {
                let message = format!("{name} took over {} seconds", self.limit.as_secs());
                Error::new(ErrorCode::TimedOut, message)
                    .hint("check the network, and any hook or filter that may hang")
            }
            (_, ErrorKind::NotFound) => {
                Error::new(ErrorCode::ProgramNotFound, format!("{program} is not installed"))
                    .hint(format!("install {program}, or add its folder to PATH"))
            }
            _ => failed(format!("cannot run {name}: {error}")),
        }
    }
}

/// Does not reap the child, so that its id cannot pass to another process before [`end_group`].
fn has_exited(child: &Child) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None))
}

/// Ends the child with its hooks and filters. A signal fails only if they have all gone.
fn end_group(child: &Child) {
    let (group, began) = (Pid::from_child(child), Instant::now());
    let _ = kill_process_group(group, Signal::TERM);
    while !has_exited(child) && began.elapsed() < GRACE {
        thread::sleep(Duration::from_millis(2));
    }
    let _ = kill_process_group(group, Signal::KILL);
}

pub(crate) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(crate) fn failed(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::WorkspaceFailed, message).hint("mend that, then try again")
}

/// Accepts what `git version` printed, if that git is new enough.
pub(crate) fn accept_version(printed: &str) -> Result<String> {
    let (version, [major, minor]) = (printed.split(' ').nth(2).unwrap_or(printed), OLDEST_GIT);
    if version.split('.').map_while(|part| part.parse::<u32>().ok()).lt(OLDEST_GIT) {
        return Err(Error::new(ErrorCode::ToolTooOld, format!("git {version} is too old"))
            .hint(format!("install git {major}.{minor} or later")));
    }
    Ok(format!("git {version}"))
}

#[test]
fn versions_compare_by_number() {
    assert_eq!(accept_version("git version 2.39.5 (Apple Git-154)").unwrap(), "git 2.39.5");
    assert_eq!(accept_version("git version 3.0.0-rc1").unwrap(), "git 3.0.0-rc1");
    assert_eq!(accept_version("git version 2.9.5").unwrap_err().code, ErrorCode::ToolTooOld);
    assert_eq!(accept_version("git version 2.37.7").unwrap_err().code, ErrorCode::ToolTooOld);
}
