//! The private tmux server: starting it, finding it again, and noticing its death.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use ao_core::{Error, ErrorCode, Result};
use rustix::process::Signal;
use tmux_interface::{DisplayMessage, IfShell, SetOption, StartServer};
use tokio::sync::{Mutex, OnceCell};

use super::{
    client::{self, Client, Commands, LONG_TIMEOUT, SHORT_TIMEOUT, with_deadline},
    config,
};
use crate::{
    backoff::Backoff,
    process::{
        detach::detach,
        inherited::Limits,
        status::{Identity, State, Status},
    },
    process_tree,
    state::{
        json_link,
        paths::{self, Paths},
        run_files::StoredProcess,
    },
};

const OLDEST: (u32, u32) = (3, 3);

/// The server holds a file for each pane. This is also the most that macOS allows.
const OPEN_FILES: u64 = 10_240;

#[derive(Debug)]
pub(crate) struct Server {
    pub paths: Paths,
    pub(super) client: Client,
    config: Option<PathBuf>,
    version: OnceCell<String>,
    /// Held while a server is being started, stopped or cleaned up after.
    changing: Mutex<()>,
}

impl Server {
    pub(crate) fn new(home: &Path, program: &Path, config: Option<PathBuf>) -> Self {
        let paths = Paths::new(home);
        let client = Client::new(program, &paths.socket);
        Self { paths, client, config, version: OnceCell::new(), changing: Mutex::new(()) }
    }

    /// What tmux calls itself, such as `tmux 3.3a`, if it is new enough.
    pub(crate) async fn version(&self) -> Result<&str> {
        let ask = || async {
            let mut command = self.client.without_socket()?;
            command.arg("-V");
            let version = self.client.run(command, &[], LONG_TIMEOUT).await?.trim().to_owned();
            if parse_version(&version).is_some_and(|found| found < OLDEST) {
                return Err(Error::new(ErrorCode::ToolTooOld, format!("{version} is too old"))
                    .hint(format!("install tmux {}.{} or later", OLDEST.0, OLDEST.1)));
            }
            Ok(version)
        };
        with_deadline(self.version.get_or_try_init(ask)).await.map(String::as_str)
    }

    /// Runs commands on the server; `None` if there is no server, and so no terminal.
    pub(crate) async fn call(
        &self,
        commands: &Commands,
        input: &[u8],
        limit: Duration,
    ) -> Result<Option<String>> {
        let Some(server) = self.find().await? else { return Ok(None) };
        match self.client.call(commands, input, limit).await {
            Err(_) if server.is_gone() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Starts a server, unless the stored one is alive.
    pub(crate) async fn start(&self) -> Result<()> {
        if self.status()?.is_some() { Ok(()) } else { with_deadline(self.start_once()).await }
    }

    async fn start_once(&self) -> Result<()> {
        let _changing = self.changing.lock().await;
        if self.status()?.is_some() {
            return Ok(());
        }
        self.clean_up().await?;
        self.version().await?;
        self.paths.prepare()?;

        // If a supervisor died before it could store its server's pid, this finds that server.
        let commands = Commands::of(StartServer::new().build())
            .then(SetOption::new().server().option("exit-empty").value("off").build())
            .then(DisplayMessage::new().print().message("#{pid}").build());
        let mut command = self.client.with_socket()?;
        let limits = Limits { open_files: Some(OPEN_FILES), umask: None };
        detach(command.args(["-f", "/dev/null"]).args(commands.args()), limits);
        let pid = self.client.run(command, &[], LONG_TIMEOUT).await?;
        let server = pid.trim().parse().ok().and_then(|pid| Identity::of(pid).ok());
        let server = server.ok_or_else(|| client::failure("the tmux server exited at once"))?;
        config::apply(&self.client, self.config.as_deref()).await?;
        StoredProcess::new(server)
            .and_then(|server| json_link::write(&self.pid_file(), &server))
            .map_err(|error| Error::io("write", &self.pid_file(), &error))
    }

    /// Checks on the server. It runs no tmux unless the last call went unanswered.
    pub(crate) async fn health_check(&self) -> Result<()> {
        let server = self.find().await?;
        // tmux can miss the exit of a pane's process, and then keeps a pane that should close.
        server.iter().for_each(|server| server.signal(Signal::CHILD));
        if server.is_none() {
            // Whoever holds the lock is starting a server, and has cleaned up.
            if let Ok(_changing) = self.changing.try_lock()
                && self.status()?.is_none()
            {
                self.clean_up().await?;
            }
        } else if self.client.has_timed_out() {
            self.call(&Commands::of(StartServer::new().build()), &[], SHORT_TIMEOUT).await?;
        }
        Ok(())
    }

    /// Stops the server if it has no terminal.
    pub(crate) async fn stop_if_empty(&self) -> Result<()> {
        let _changing = self.changing.lock().await;
        if let Some(server) = self.status()? {
            let unless_used = Commands::of(IfShell::new().not_execute().build());
            let commands = unless_used.words(["#{S:x}", "display-message -p used", "kill-server"]);
            let answer = self.call(&commands, &[], SHORT_TIMEOUT).await;
            if matches!(&answer, Ok(Some(used)) if !used.is_empty()) {
                return Ok(());
            }
            if tokio::time::timeout(SHORT_TIMEOUT, server.identity.exited()).await.is_err() {
                return Err(answer.err().unwrap_or_else(client::no_answer));
            }
            paths::remove(&self.paths.socket)?;
        }
        self.clean_up().await
    }

    fn pid_file(&self) -> PathBuf {
        self.paths.file("server")
    }

    /// The stored server, if it is alive.
    fn status(&self) -> Result<Option<Status>> {
        let status = || match json_link::read::<StoredProcess>(&self.pid_file())? {
            Some(stored) => stored.identity()?.map_or(Ok(None), Identity::status),
            None => Ok(None),
        };
        status().map_err(|error| Error::io("check", &self.pid_file(), &error))
    }

    /// The server, if it is alive. If its socket was deleted, the server is made to create it
    /// again.
    async fn find(&self) -> Result<Option<Identity>> {
        let Some(server) = self.status()? else { return Ok(None) };
        if server.state == State::Stopped {
            let pid = server.identity.pid;
            return Err(client::failure(format!("the tmux server (pid {pid}) is suspended"))
                .hint(format!("run `kill -CONT {pid}`")));
        }
        if !self.paths.socket.exists() {
            tracing::warn!(socket = %self.paths.socket.display(), "making tmux's socket again");
            self.paths.prepare()?;
            server.identity.signal(Signal::USR1);
            let mut backoff = Backoff::default();
            while tokio::net::UnixStream::connect(&self.paths.socket).await.is_err() {
                if !backoff.pause_within(SHORT_TIMEOUT).await {
                    return Err(client::no_answer());
                }
            }
        }
        Ok(Some(server.identity))
    }

    /// Cleans up after a server that has died.
    async fn clean_up(&self) -> Result<()> {
        if self.pid_file().is_symlink() {
            process_tree::end_agents_without_terminal(&self.paths).await?;
        }
        paths::remove(&self.pid_file())
    }
}

/// The numbers in `tmux 3.3a` or `tmux next-3.6`; `None` for a build such as `tmux master`.
pub(crate) fn parse_version(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
