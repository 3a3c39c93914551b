//! The private tmux server: starting it, finding it again, and noticing its death.

use std::{
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    time::Duration,
};

use ao_core::{Error, ErrorCode, Result};
use rustix::process::Signal;
use tmux_interface::{DisplayMessage, IfShell, SetOption, StartServer};
use tokio::sync::{Mutex, OnceCell};

use crate::{
    client::{self, BRIEF, Client, PATIENT, Script},
    config, ending,
    folder::{self, Folder},
    notes::{self, Noted},
    order, outside,
    probe::Backoff,
    process::{Identity, Status},
};

const OLDEST: (u32, u32) = (3, 3);

/// The server holds a file for each pane. This is also the most that macOS allows.
const OPEN_FILES: u64 = 10_240;

#[derive(Debug)]
pub(crate) struct Server {
    pub folder: Folder,
    client: Client,
    config: Option<PathBuf>,
    version: OnceCell<String>,
    /// Held while a server is being started, stopped or forgotten.
    changing: Mutex<()>,
}

impl Server {
    pub(crate) fn new(home: &Path, program: &Path, config: Option<PathBuf>) -> Self {
        let folder = Folder::new(home);
        let client = Client::new(program, &folder.socket);
        Self { folder, client, config, version: OnceCell::new(), changing: Mutex::new(()) }
    }

    /// What tmux calls itself, such as `tmux 3.3a`, if it is new enough.
    pub(crate) async fn version(&self) -> Result<&str> {
        let ask = || async {
            let mut command = self.client.bare();
            command.arg("-V");
            let version = self.client.run(command, &[], PATIENT).await?.trim().to_owned();
            if release(&version).is_some_and(|release| release < OLDEST) {
                return Err(Error::new(ErrorCode::ToolTooOld, format!("{version} is too old"))
                    .hint(format!("install tmux {}.{} or later", OLDEST.0, OLDEST.1)));
            }
            Ok(version)
        };
        self.version.get_or_try_init(ask).await.map(String::as_str)
    }

    /// Runs commands on the server; `None` if there is no server, and so no terminal.
    pub(crate) async fn call(
        &self,
        script: &Script,
        input: &[u8],
        limit: Duration,
    ) -> Result<Option<String>> {
        let Some(server) = self.reach().await? else { return Ok(None) };
        match self.client.call(script, input, limit).await {
            Err(_) if server.is_gone() => Ok(None),
            answer => answer.map(Some),
        }
    }

    /// Starts a server, unless the noted one lives.
    pub(crate) async fn start(&self) -> Result<()> {
        if self.status()?.is_some() {
            return Ok(());
        }
        let _changing = self.changing.lock().await;
        if self.status()?.is_some() {
            return Ok(());
        }
        self.forget().await?;
        self.version().await?;
        self.folder.prepare()?;

        // If a supervisor died before it could note its server, this finds that one.
        let script = Script::of(StartServer::new().build())
            .then(SetOption::new().server().option("exit-empty").value("off").build())
            .then(DisplayMessage::new().print().message("#{pid}").build());
        let mut command = self.client.command();
        outside::detach(command.args(["-f", "/dev/null"]).args(script.args()));
        // SAFETY: between fork and exec this only makes system calls, and allocates nothing.
        #[allow(unsafe_code)]
        unsafe {
            command.pre_exec(|| {
                order::limit_open_files(Some(OPEN_FILES));
                Ok(())
            });
        }
        let pid = self.client.run(command, &[], PATIENT).await?;
        let server = pid.trim().parse().ok().and_then(|pid| Identity::of(pid).ok());
        let server = server.ok_or_else(|| client::failure("the tmux server exited at once"))?;
        config::apply(&self.client, self.config.as_deref()).await?;
        Noted::new(server)
            .and_then(|server| notes::write(&self.note(), &server))
            .map_err(|error| Error::io("write", &self.note(), &error))
    }

    /// Checks on the server. It runs no tmux unless the last call went unanswered.
    pub(crate) async fn patrol(&self) -> Result<()> {
        let server = self.reach().await?;
        // tmux can miss the exit of a pane's process, and then keeps a pane that should close.
        server.iter().for_each(|server| server.signal(Signal::CHILD));
        if server.is_none() {
            // Whoever holds the lock is starting a server, and has done this.
            if let Ok(_changing) = self.changing.try_lock()
                && self.status()?.is_none()
            {
                self.forget().await?;
            }
        } else if self.client.has_stalled() {
            self.call(&Script::of(StartServer::new().build()), &[], BRIEF).await?;
        }
        Ok(())
    }

    /// Stops the server if it has no terminal.
    pub(crate) async fn release(&self) -> Result<()> {
        let _changing = self.changing.lock().await;
        if let Some(server) = self.status()? {
            let unless_used = Script::of(IfShell::new().not_execute().build());
            let script = unless_used.words(["#{S:x}", "display-message -p used", "kill-server"]);
            let answer = self.call(&script, &[], BRIEF).await;
            if matches!(&answer, Ok(Some(used)) if !used.is_empty()) {
                return Ok(());
            }
            if tokio::time::timeout(BRIEF, server.identity.exited()).await.is_err() {
                return Err(answer.err().unwrap_or_else(client::hung));
            }
            folder::remove(&self.folder.socket)?;
        }
        self.forget().await
    }

    fn note(&self) -> PathBuf {
        self.folder.file("server")
    }

    /// The noted server, if it lives.
    fn status(&self) -> Result<Option<Status>> {
        let status = || match notes::read::<Noted>(&self.note())? {
            Some(noted) => noted.identity()?.map_or(Ok(None), Identity::status),
            None => Ok(None),
        };
        status().map_err(|error| Error::io("check", &self.note(), &error))
    }

    /// The server, if it lives, with its socket in place.
    async fn reach(&self) -> Result<Option<Identity>> {
        let Some(server) = self.status()? else { return Ok(None) };
        if server.stopped {
            let pid = server.identity.pid;
            return Err(client::failure(format!("the tmux server (pid {pid}) is suspended"))
                .hint(format!("run `kill -CONT {pid}`")));
        }
        if !self.folder.socket.exists() {
            tracing::warn!(socket = %self.folder.socket.display(), "making tmux's socket again");
            self.folder.prepare()?;
            server.identity.signal(Signal::USR1);
            let mut backoff = Backoff::default();
            while tokio::net::UnixStream::connect(&self.folder.socket).await.is_err() {
                if !backoff.pause_within(BRIEF).await {
                    return Err(client::hung());
                }
            }
        }
        Ok(Some(server.identity))
    }

    /// Clears up after a server that has died.
    async fn forget(&self) -> Result<()> {
        if self.note().is_symlink() {
            ending::end_stranded(&self.folder).await?;
        }
        folder::remove(&self.note())
    }
}

/// The numbers in `tmux 3.3a` or `tmux next-3.6`; `None` for a build such as `tmux master`.
pub(crate) fn release(version: &str) -> Option<(u32, u32)> {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty());
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}
