//! The one way to run git, and to give up on it.

use std::{
    ffi::OsStr,
    fs::File,
    io::{self, Read, Write},
    os::{fd::OwnedFd, unix::process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use ao_core::{Environment, Error, ErrorCode, Result};
use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid},
};

/// Variables that would aim git at another repo than the one that it is given.
#[rustfmt::skip]
const REDIRECTS: &[&str] = &[
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH",
    "GIT_REFLOG_ACTION", "GIT_CONFIG", "GIT_SHALLOW_FILE", "GIT_GRAFT_FILE", "GIT_LITERAL_PATHSPECS",
];

/// The setting with which git runs no hook.
pub(crate) const NO_HOOKS: &str = "core.hooksPath=/dev/null";

/// How soon a silent program is found to be unwanted.
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
/// How long git gets to remove its lock files after TERM.
const GRACE: Duration = Duration::from_millis(500);

/// One call's work on a blocking thread. Its programs are ended when the call is dropped.
#[derive(Clone, Debug)]
pub(crate) struct Operation {
    /// The data folder.
    pub(crate) home: PathBuf,
    env: Environment,
    dropped: Arc<AtomicBool>,
}

struct RaiseOnDrop(Arc<AtomicBool>);

impl Drop for RaiseOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Operation {
    /// Does `work`, whose programs get `env` on top of the inherited environment.
    pub(crate) async fn start<T: Send + 'static>(
        home: &Path,
        env: Environment,
        work: impl FnOnce(&Self) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let job = Self { home: home.to_owned(), env, dropped: Arc::default() };
        let _raise = RaiseOnDrop(job.dropped.clone());
        tokio::task::spawn_blocking(move || job.check_cancelled().and_then(|()| work(&job)))
            .await
            .map_err(|error| Error::new(ErrorCode::Internal, format!("git work broke: {error}")))?
    }

    /// A copy whose programs run to their end, for a short step that must not be left half done.
    pub(crate) fn uninterrupted(&self) -> Self {
        Self { dropped: Arc::default(), ..self.clone() }
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        if self.dropped.load(Ordering::Relaxed) {
            return Err(Error::new(ErrorCode::WorkspaceFailed, "the work was called off"));
        }
        Ok(())
    }

    /// A program other than git: a hook, say.
    pub(crate) fn program(&self, program: &str, folder: &Path) -> Run<'_> {
        // Given a bare name and a new `PATH`, the standard library forks this whole process.
        let path = self.env.get("PATH");
        let found = path.and_then(|path| which::which_in(program, Some(path), folder).ok());
        let mut command = Command::new(found.as_deref().unwrap_or(Path::new(program)));
        command.current_dir(folder).envs(self.env.iter()).process_group(0);
        for name in REDIRECTS {
            command.env_remove(name);
        }
        // A `TMPDIR` may go with the shell that set it, and hooks and filters would then fail.
        let temporary =
            self.env.get("TMPDIR").map(Into::into).or_else(|| std::env::var_os("TMPDIR"));
        if temporary.is_some_and(|temporary| !folder.join(temporary).is_dir()) {
            command.env_remove("TMPDIR");
        }
        Run { job: self, command, input: None, limit: None }
    }

    /// git, left to find its repo from `folder`. Never for a session's worktree, from which the
    /// search may end at the project's own checkout.
    pub(crate) fn git_from(&self, folder: &Path, args: &[&str]) -> Run<'_> {
        let run = self.program("git", folder).args(args);
        run.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0")
    }

    /// git, for refs and objects alone.
    pub(crate) fn git(&self, git_dir: &Path, args: &[&str]) -> Run<'_> {
        self.git_from(git_dir, args).env("GIT_DIR", git_dir)
    }

    /// git, for the files in `folder`.
    pub(crate) fn git_on(&self, git_dir: &Path, folder: &Path, args: &[&str]) -> Run<'_> {
        // A file-system monitor would leave a daemon behind, and its word is not proof.
        let args = [&["-c", "core.fsmonitor=false"], args].concat();
        self.git_from(folder, &args).env("GIT_DIR", git_dir).env("GIT_WORK_TREE", folder)
    }
}

/// A program about to be run.
pub(crate) struct Run<'a> {
    job: &'a Operation,
    command: Command,
    input: Option<Vec<u8>>,
    limit: Option<Duration>,
}

/// What a program left.
pub(crate) struct Output {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: String,
}

impl Run<'_> {
    pub(crate) fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub(crate) fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// The program and its subcommand, for messages.
    fn name(&self) -> String {
        let program = Path::new(self.command.get_program()).file_name().unwrap_or_default();
        let mut args = self.command.get_args().filter_map(OsStr::to_str);
        let verb = args.find(|arg| !arg.starts_with('-') && !arg.contains('='));
        format!("{} {}", program.display(), verb.unwrap_or_default())
    }

    pub(crate) fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = Some(input.into());
        self
    }

    pub(crate) fn within(mut self, limit: Duration) -> Self {
        self.limit = Some(limit);
        self
    }

    /// The output of a program that must succeed.
    pub(crate) fn bytes(self) -> Result<Vec<u8>> {
        let name = self.name();
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(output.failure(&name)) }
    }

    /// As [`Self::bytes`], without the last line's end.
    pub(crate) fn text(self) -> Result<String> {
        Ok(text(&self.bytes()?).trim_end_matches('\n').to_owned())
    }

    /// The output of a program that says "no" by exiting with 1.
    pub(crate) fn answer(self) -> Result<Option<String>> {
        let name = self.name();
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(text(&output.stdout).trim_end().to_owned())),
            Some(1) => Ok(None),
            _ => Err(output.failure(&name)),
        }
    }

    pub(crate) fn output(mut self) -> Result<Output> {
        self.job.check_cancelled()?;
        let mut child = self.spawn().map_err(|error| self.cannot_run(&error))?;
        let read = self.read(&mut child);
        if read.is_err() {
            end(&child);
        }
        let status = child.wait().map_err(|error| self.cannot_run(&error))?;
        let [stdout, stderr] = read?;
        Ok(Output { status, stdout, stderr: text(&stderr) })
    }

    fn spawn(&mut self) -> io::Result<Child> {
        let stdin = if self.input.is_some() { Stdio::piped() } else { Stdio::null() };
        self.command.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()
    }

    /// Reads until the child exits, not until the pipes close: a hook may leave a server behind.
    fn read(&mut self, child: &mut Child) -> Result<[Vec<u8>; 2]> {
        if let Some((mut stdin, input)) = child.stdin.take().zip(self.input.take()) {
            // If the write fails, the child has exited, and its status says why.
            let writer = thread::Builder::new().spawn(move || stdin.write_all(&input));
            writer.map_err(|error| self.cannot_run(&error))?;
        }
        let began = Instant::now();
        let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(Into::into)];
        let mut pipes = pipes.map(|pipe| pipe.map(File::from));
        for pipe in pipes.iter().flatten() {
            rustix::io::ioctl_fionbio(pipe, true).map_err(|e| self.cannot_run(&e.into()))?;
        }
        let mut read = [Vec::new(), Vec::new()];
        loop {
            let exited = has_exited(child);
            for (pipe, bytes) in pipes.iter_mut().zip(&mut read) {
                match pipe.as_mut().map(|pipe| pipe.read_to_end(bytes)) {
                    Some(Err(error)) if error.kind() == io::ErrorKind::WouldBlock => {}
                    Some(Err(error)) => return Err(self.cannot_run(&error)),
                    Some(Ok(_)) | None => *pipe = None,
                }
            }
            if exited {
                return Ok(read);
            }
            self.job.check_cancelled()?;
            if let Some(limit) = self.limit.filter(|limit| began.elapsed() > *limit) {
                let message = format!("{} took over {} seconds", self.name(), limit.as_secs());
                return Err(Error::new(ErrorCode::TimedOut, message).hint("check the network"));
            }
            let mut open: Vec<_> =
                pipes.iter().flatten().map(|pipe| PollFd::new(pipe, PollFlags::IN)).collect();
            if open.is_empty() {
                // Pipes close a moment before their process can be waited for.
                thread::sleep((began.elapsed() / 100).min(Duration::from_millis(50)));
            } else {
                // An interrupted wait is only a short one.
                let _ = poll(&mut open, Some(&PATIENCE));
            }
        }
    }

    fn cannot_run(&self, error: &io::Error) -> Error {
        match self.command.get_current_dir() {
            Some(folder) if !folder.is_dir() => Error::io("enter", folder, error),
            _ if error.kind() == io::ErrorKind::NotFound => {
                let program = self.command.get_program().display();
                Error::new(ErrorCode::ProgramNotFound, format!("{program} is not installed"))
                    .hint(format!("install {program}, or add its folder to PATH"))
            }
            _ => failed(format!("cannot run {}: {error}", self.name())),
        }
    }
}

impl Output {
    pub(crate) fn failure(&self, name: &str) -> Error {
        let mut lines = self.stderr.lines();
        let verdict = lines.find_map(|l| l.strip_prefix("fatal: ").or(l.strip_prefix("error: ")));
        let why = verdict.map_or_else(|| self.status.to_string(), str::to_owned);
        failed(format!("{name} failed: {why}")).detail(self.stderr.trim_end())
    }
}

/// Leaves the child unreaped, so that its id cannot pass to another process before [`end`].
fn has_exited(child: &Child) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None))
}

fn end(child: &Child) {
    let (group, began) = (Pid::from_child(child), Instant::now());
    // Signals fail only when the group has gone.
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
