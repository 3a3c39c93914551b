//! The one way to run tmux: on our socket, in a clean environment, with a time limit.

use std::{
    ffi::{OsStr, OsString},
    io,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use ao_core::{Error, ErrorCode, Result};
use tmux_interface::TmuxCommand;
use tokio::{io::AsyncWriteExt, sync::Semaphore};

use crate::outside::OUTSIDE;

/// For what a caller cannot do without.
pub(crate) const PATIENT: Duration = Duration::from_secs(6);
/// For what a teardown can do without.
pub(crate) const BRIEF: Duration = Duration::from_secs(2);

/// Each call holds four files, and the server answers one at a time anyway.
const AT_ONCE: usize = 12;

/// What tmux itself needs in order to run, and to run the commands in a user's key bindings.
const KEPT: [&str; 6] = ["PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TERMINFO_DIRS"];

/// Commands for one call. If one fails, tmux skips the rest.
#[derive(Clone, Debug, Default)]
pub(crate) struct Script(Vec<OsString>);

impl Script {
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
    turns: Semaphore,
    /// When a call last ran out of time, and its limit, unless one has been answered since.
    stall: Mutex<Option<(Instant, Duration)>>,
}

impl Client {
    pub(crate) fn new(program: &Path, socket: &Path) -> Self {
        // Calls run in `/`, where a relative path would mean something else.
        let located = std::path::absolute(program).ok().filter(|_| program.iter().count() > 1);
        Self {
            program: located.unwrap_or(program.to_owned()),
            socket: socket.to_owned(),
            turns: Semaphore::new(AT_ONCE),
            stall: Mutex::default(),
        }
    }

    /// tmux with no arguments yet. A server that it starts belongs to no session.
    pub(crate) fn bare(&self) -> Command {
        // Given a bare name and a new environment, the standard library forks this whole process.
        let found = which::which(&self.program);
        let mut command = Command::new(found.as_deref().unwrap_or(&self.program));
        let kept = KEPT.into_iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        command.env_clear().envs(kept).env(OUTSIDE, "1").current_dir("/");
        command
    }

    /// tmux on our socket. Without `-u`, it would print `_` for all but ASCII.
    pub(crate) fn command(&self) -> Command {
        let mut command = self.bare();
        command.arg("-u").arg("-S").arg(&self.socket);
        command
    }

    /// Runs commands on the server, and never starts one.
    pub(crate) async fn call(
        &self,
        script: &Script,
        input: &[u8],
        limit: Duration,
    ) -> Result<String> {
        let mut command = self.command();
        command.arg("-N").args(script.args());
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
        let _turn = self.turns.acquire().await;
        // Otherwise a long queue for a hung server would time out one turn after another.
        if self.stall().is_some_and(|(at, waited)| at > asked && waited >= limit) {
            return Err(hung());
        }
        let mut command = tokio::process::Command::from(command);
        command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().map_err(|error| self.cannot_run(&error))?;
        let stdin = child.stdin.take();
        let feed = async {
            if let Some(mut stdin) = stdin {
                // A tmux that stops reading says why in its own output.
                stdin.write_all(input).await.ok();
            }
        };
        let answer = async { tokio::join!(feed, child.wait_with_output()).1 };
        let answer = tokio::time::timeout(limit, answer).await;
        *self.stall() = answer.is_err().then(|| (Instant::now(), limit));
        let output = answer.map_err(|_| hung())?.map_err(|error| self.cannot_run(&error))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        // Some failures, such as a socket that cannot be made, exit with 0.
        if output.status.success() && (complaint.is_empty() || !output.stdout.is_empty()) {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let status = output.status.to_string();
        Err(failure(format!("tmux failed: {}", complaint.lines().next().unwrap_or(&status))))
    }

    /// Whether the last call ran out of time.
    pub(crate) fn has_stalled(&self) -> bool {
        self.stall().is_some()
    }

    fn stall(&self) -> std::sync::MutexGuard<'_, Option<(Instant, Duration)>> {
        self.stall.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn cannot_run(&self, error: &io::Error) -> Error {
        if error.kind() != io::ErrorKind::NotFound {
            return Error::io("run", &self.program, error);
        }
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

pub(crate) fn hung() -> Error {
    failure("tmux does not answer")
}
