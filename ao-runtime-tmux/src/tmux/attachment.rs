//! A view of a session's terminal: a tmux client on a pseudo-terminal.

use std::{fmt::Display, sync::Arc};

use ao_core::{
    Error, Result, SessionId,
    ports::{Attachment, TerminalSize, async_trait},
};
use pty_process::{OwnedReadPty, OwnedWritePty, Size};
use tmux_interface::{ListClients, ResizeWindow, SetOption};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    process::Child,
    sync::Mutex,
};

use super::{
    client::{self, Commands, LONG_TIMEOUT, SHORT_TIMEOUT},
    server::Server,
    terminal::{VIEW_FLAG, target},
};

const CHUNK: usize = 16 * 1024;
/// The most cells in either direction. tmux keeps a screen of this size in memory.
const LARGEST: u16 = 1000;

pub(crate) struct View {
    server: Arc<Server>,
    target: String,
    output: Mutex<BufReader<OwnedReadPty>>,
    input: Mutex<OwnedWritePty>,
    _client: Child,
}

impl View {
    pub(crate) async fn open(
        server: Arc<Server>,
        session: &SessionId,
        size: TerminalSize,
    ) -> Result<Self> {
        let (usual, target) = (server.client.with_socket()?, target(session.as_str()));
        let (ours, theirs) = pty_process::open().map_err(failed)?;
        ours.resize(within_limits(size)).map_err(failed)?;
        let client = pty_process::Command::new(usual.get_program())
            .args(usual.get_args())
            .args(["-N", "attach-session", "-E", "-f", VIEW_FLAG, "-t", &target])
            .env_clear()
            .envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .env("TERM", "xterm-256color")
            .current_dir("/")
            .kill_on_drop(true)
            .spawn(theirs)
            .map_err(failed)?;
        let (output, input) = ours.into_split();
        let output = BufReader::with_capacity(CHUNK, output).into();
        let mut view = Self { server, target, output, input: input.into(), _client: client };
        view.resize(size).await?;
        // Until tmux draws, the pseudo-terminal itself would echo keys that no agent has been given.
        let drawn = tokio::time::timeout(LONG_TIMEOUT, view.output.get_mut().fill_buf()).await;
        drawn.map_err(|_| failed("tmux draws nothing"))?.map_err(failed)?;
        Ok(view)
    }
}

#[async_trait]
impl Attachment for View {
    async fn read(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity(CHUNK);
        let count = self.output.lock().await.read_buf(&mut bytes).await.ok()?;
        (count > 0).then_some(bytes)
    }

    async fn write(&self, bytes: &[u8]) -> Result<()> {
        self.input.lock().await.write_all(bytes).await.map_err(failed)
    }

    /// tmux ignores a view's size while a person is attached to any session. So if nobody is
    /// attached to this one, its window is given the size outright.
    async fn resize(&self, size: TerminalSize) -> Result<()> {
        self.input.lock().await.resize(within_limits(size)).map_err(failed)?;
        let target = self.target.as_str();
        let list = Commands::of(ListClients::new().format("#{client_flags}").build())
            .words(["-t", target]);
        let clients = self.server.call(&list, &[], SHORT_TIMEOUT).await?.unwrap_or_default();
        if clients.lines().all(|flags| flags.contains(VIEW_FLAG)) {
            // The status line takes a row.
            let [columns, rows] = [size.columns, size.rows.saturating_sub(1)]
                .map(|it| it.clamp(2, LARGEST).to_string());
            let resize = ResizeWindow::new().build();
            let follow =
                SetOption::new().window().target_pane(target).option("window-size").value("latest");
            let commands = Commands::of(resize)
                .words(["-t", target, "-x", &columns, "-y", &rows])
                .then(follow.build());
            self.server.call(&commands, &[], SHORT_TIMEOUT).await?;
        }
        Ok(())
    }
}

fn within_limits(size: TerminalSize) -> Size {
    Size::new(size.rows.clamp(2, LARGEST), size.columns.clamp(2, LARGEST))
}

fn failed(error: impl Display) -> Error {
    client::failure(format!("cannot show the terminal: {error}"))
}
