//! Runs the tmux program: on the private socket, in a clean environment, and with a time limit.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use ao_core::{Error, ErrorCode, Result};
use parking_lot::Mutex;
use tmux_interface::TmuxCommand;
use tokio::{io::AsyncWriteExt, sync::Semaphore};

use crate::process::detach::DETACHED;

/// For a call whose failure is an error for the user.
pub(crate) const LONG_TIMEOUT: Duration = Duration::from_secs(6);
/// For a call that can be repeated later, and must not hold up a teardown.
pub(crate) const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

/// Each call holds four open files, and the server answers one at a time anyway.
const CONCURRENT_CALLS: usize = 12;

/// The only variables that tmux gets from this process, beside `PATH`. None holds a secret.
const PASSED_ON: [&str; 5] = ["HOME", "LANG", "LC_ALL", "LC_CTYPE", "TERMINFO_DIRS"];
/// Added to tmux's `PATH`, because the server outlives whoever chose this process's.
const SYSTEM_PATH: &str = "/usr/bin:/bin";

/// Commands for one call. If one fails, tmux skips the rest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Commands(Vec<OsString>);

impl Commands {
    pub(crate) fn of(command: TmuxCommand<'_>) -> Self {
        Self::default().then(command)
    }

    pub(crate) fn then(mut self, command: TmuxCommand<'_>) -> Self {
        if !self.0.is_empty() {
            self.0.push(";".into());
        }
        self.words(command.to_vec().iter().map(|word| &**word))
    }

    /// Adds arguments to the last command. tmux reads a final `;` as the end of the command.
    pub(crate) fn words(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.0.extend(words.into_iter().map(
            |word| match word.as_ref().as_bytes().strip_suffix(b";") {
                Some(start) => OsString::from_vec([start, b"\\;"].concat()),
                None => word.as_ref().to_owned(),
            },
        ));
        self
    }

    pub(crate) fn args(&self) -> &[OsString] {
        &self.0
    }
}

#[derive(Debug)]
pub(crate) struct Client {
    program: PathBuf,
    socket: PathBuf,
    permits: Semaphore,
    /// When a call last ran out of time, and its limit, unless one has been answered since.
    last_timeout: Mutex<Option<(Instant, Duration)>>,
}

impl Client {
    pub(crate) fn new(program: &Path, socket: &Path) -> Self {
        // Calls run in `/`, where a relative path would mean something else.
        let located = std::path::absolute(program).ok().filter(|_| program.iter().count() > 1);
        Self {
            program: located.unwrap_or(program.to_owned()),
            socket: socket.to_owned(),
            permits: Semaphore::new(CONCURRENT_CALLS),
            last_timeout: Mutex::default(),
        }
    }

    /// tmux with no arguments yet. A server that it starts belongs to no session.
    pub(crate) fn without_socket(&self) -> Result<Command> {
        // Given a bare name and a new environment, the standard library forks this whole process.
        let mut command = Command::new(which::which(&self.program).map_err(|_| self.not_found())?);
        let passed = PASSED_ON.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        let path: Vec<_> =
            std::env::var_os("PATH").into_iter().chain([SYSTEM_PATH.into()]).collect();
        command.env_clear().envs(passed).env("PATH", path.join(":".as_ref())).env(DETACHED, "1");
        command.current_dir("/");
        Ok(command)
    }

    /// tmux on the private socket. Without `-u`, it would print `_` for all but ASCII.
    pub(crate) fn with_socket(&self) -> Result<Command> {
        let mut command = self.without_socket()?;
        command.arg("-u").arg("-S").arg(&self.socket);
        Ok(command)
    }

    /// Runs commands on the server, and never starts one.
    pub(crate) async fn call(
        &self,
        commands: &Commands,
        input: &[u8],
        limit: Duration,
    ) -> Result<String> {
        let mut command = self.with_socket()?;
        command.arg("-N").args(commands.args());
        self.run(command, input, limit).await
    }

    /// Returns the standard output. After a time-out the command may still run later.
    pub(crate) async fn run(
        &self,
        command: Command,
        input: &[u8],
        limit: Duration,
    ) -> Result<String> {
        let asked = Instant::now();
        let _permit = self.permits.acquire().await;
        // A call that timed out while this one was queued counts for this one too. Otherwise a long
        // queue for a hung server would wait out one timeout after another.
        if self.last_timeout.lock().is_some_and(|(at, waited)| at > asked && waited >= limit) {
            return Err(no_answer());
        }
        let cannot_run = |error: io::Error| Error::io("run", &self.program, &error);
        let mut command = tokio::process::Command::from(command);
        command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().map_err(cannot_run)?;
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A tmux that stops reading says why in its own output.
                stdin.write_all(input).await.ok();
            }
        };
        let answer = async { tokio::join!(feed, child.wait_with_output()).1 };
        let answer = tokio::time::timeout(limit, answer).await;
        *self.last_timeout.lock() = answer.is_err().then(|| (Instant::now(), limit));
        let output = answer.map_err(|_| no_answer())?.map_err(cannot_run)?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        // Some failures, such as a socket that cannot be made, exit with 0.
        if output.status.success() && (stderr.is_empty() || !output.stdout.is_empty()) {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let status = output.status.to_string();
        Err(failure(format!("tmux failed: {}", stderr.lines().next().unwrap_or(&status))))
    }

    /// Whether the last call ran out of time.
    pub(crate) fn has_timed_out(&self) -> bool {
        self.last_timeout.lock().is_some()
    }

    fn not_found(&self) -> Error {
        Error::new(
            ErrorCode::ProgramNotFound,
            format!("{} is not installed", self.program.display()),
        )
        .hint("install tmux 3.3 or later: `apt install tmux` or `brew install tmux`")
    }
}

pub(crate) fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::RuntimeFailed, message)
        .hint("try again; if it goes on failing, run `ao doctor`")
}

/// Limits a step that may queue behind other callers, each of which can take a whole timeout.
pub(crate) async fn with_deadline<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(2 * LONG_TIMEOUT, step).await.map_err(|_| no_answer())?
}

pub(crate) fn no_answer() -> Error {
    failure("tmux does not answer")
}
