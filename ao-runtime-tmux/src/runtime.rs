//! Implements the [`Runtime`] port by calling the other modules.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
    time::Duration,
};

use ao_core::{
    Error, Result, SessionId,
    ports::{
        Attachment, Ended, Exit, Extent, Input, Job, JobResult, Launch, Listener, Probe, Runtime,
        Screen, Seat, TerminalSize, TmuxAddress, Typed,
    },
};
use async_trait::async_trait;

use crate::{
    end, job, launch, owner,
    probe::{self, Started},
    process::{
        kernel,
        status::Identity,
        table::{READ_TIMEOUT, SharedTable},
    },
    state::run_files::RunFiles,
    subreaper::Subreaper,
    tmux::{attachment::View, client::with_deadline, server::Server, terminal::Pane},
};

/// How long a reader waits for the last output of an agent that has only just exited.
const LAST_OUTPUT: Duration = Duration::from_secs(1);

/// A list of sessions waits no longer than this for their ports.
const LISTENERS_LIMIT: Duration = Duration::from_millis(500);

/// Runs agents in a private tmux server. Clones share that server.
#[derive(Clone, Debug)]
pub struct Tmux {
    home: PathBuf,
    program: PathBuf,
    config: Option<PathBuf>,
    subreaper: Option<Subreaper>,
    server: Arc<OnceLock<Arc<Server>>>,
    process_table: Arc<SharedTable>,
}

impl Tmux {
    /// A runtime that keeps its files in `<home>/tmux`. Nothing is made until it is needed.
    ///
    /// If that path is too long for a socket, the socket goes in `/tmp/ao-<uid>`.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        Self {
            home: home.into(),
            program: "tmux".into(),
            config: None,
            subreaper: None,
            server: Arc::default(),
            process_table: Arc::default(),
        }
    }

    /// Makes this program the parent of each agent and job. See [`subreaper`](crate::subreaper()).
    #[must_use]
    pub fn subreaper(self, subreaper: Subreaper) -> Self {
        Self { subreaper: Some(subreaper), ..self }
    }

    /// A tmux config of the user's, read when the server starts. It may change keys and appearance,
    /// but not the options that the runtime relies on. A fault in it is logged and stops nothing.
    #[must_use]
    pub fn config(self, path: impl Into<PathBuf>) -> Self {
        Self { config: Some(path.into()), server: Arc::default(), ..self }
    }

    /// The tmux to run, instead of the one on the `PATH`.
    #[must_use]
    pub fn program(self, path: impl Into<PathBuf>) -> Self {
        Self { program: path.into(), server: Arc::default(), ..self }
    }

    fn server(&self) -> &Arc<Server> {
        self.server
            .get_or_init(|| Server::new(&self.home, &self.program, self.config.clone()).into())
    }

    fn folder(&self, seat: &Seat) -> PathBuf {
        self.server().paths.seat(&seat.session)
    }

    /// The seat's latest launch, if it has a pane.
    fn pane<'a>(&self, seat: &'a Seat) -> Result<Option<(Pane<'a>, Started)>> {
        let all = RunFiles::all(&self.folder(seat))?;
        let Some(files) = all.iter().max_by_key(|files| files.launch_number()) else {
            return Ok(None);
        };
        let started = Started::read(files, Some(&seat.marker))
            .map_err(|error| Error::io("read", &files.stem, &error))?;
        Ok(started.and_then(|started| {
            Some((Pane { session: &seat.session, id: started.claim.pane? }, started))
        }))
    }
}

#[async_trait]
impl Runtime for Tmux {
    async fn check(&self) -> Result<String> {
        self.server().version().await.map(str::to_owned)
    }

    fn address(&self, session: &SessionId) -> Option<TmuxAddress> {
        let mut address = TmuxAddress::default();
        address.socket.clone_from(&self.server().paths.socket);
        address.session = session.to_string();
        Some(address)
    }

    async fn launch(&self, seat: &Seat, launch: &Launch) -> Result<()> {
        launch::launch(self.server(), self.subreaper.as_ref(), seat, launch).await
    }

    async fn probe(&self, seat: &Seat, launch: u32) -> Probe {
        probe::probe(&RunFiles::of_launch(&self.folder(seat), launch), &seat.marker).await
    }

    async fn wait(&self, seat: &Seat, launch: u32) -> Exit {
        probe::wait(&RunFiles::of_launch(&self.folder(seat), launch), &seat.marker).await
    }

    async fn health_check(&self) -> Result<()> {
        self.server().health_check().await?;
        self.server().retry_removals().await
    }

    async fn screen(&self, seat: &Seat, extent: Extent) -> Result<Option<Screen>> {
        let Some((pane, started)) = self.pane(seat)? else { return Ok(None) };
        // The parent exits only once tmux has read all that the agent wrote.
        if let Some(parent) = started.parent
            && started.program.is_none_or(Identity::is_gone)
        {
            tokio::time::timeout(LAST_OUTPUT, parent.exited()).await.ok();
        }
        self.server().read(&pane, extent).await
    }

    async fn type_in(&self, seat: &Seat, input: &Input) -> Result<Typed> {
        match self.pane(seat)? {
            Some((pane, started)) if !started.program.is_none_or(Identity::is_gone) => {
                self.server().type_in(&pane, input).await
            }
            _ => Ok(Typed::NoAgent),
        }
    }

    async fn run(&self, seat: &Seat, job: &Job) -> Result<JobResult> {
        job::run(&self.folder(seat), self.subreaper.as_ref(), seat, job).await
    }

    async fn end(&self, seat: &Seat, grace: Duration) -> Result<Ended> {
        end::end(self.server(), &self.process_table, seat, grace).await
    }

    async fn owner(&self, pid: u32, seats: &[Seat]) -> Option<SessionId> {
        let (seats, paths) = (seats.to_vec(), self.server().paths.clone());
        let search = tokio::task::spawn_blocking(move || owner::owner(pid, &seats, &paths));
        tokio::time::timeout(READ_TIMEOUT, search).await.ok()?.ok()?
    }

    async fn attach(&self, seat: &Seat, size: TerminalSize) -> Result<Box<dyn Attachment>> {
        Ok(Box::new(View::open(self.server().clone(), &seat.session, size).await?))
    }

    async fn listeners(&self, seats: &[Seat]) -> Vec<Listener> {
        let (seats, paths) = (seats.to_vec(), self.server().paths.clone());
        let search = tokio::task::spawn_blocking(move || {
            let owned = |(pid, address)| {
                Some(Listener::new(
                    owner::owner(pid, &seats, &paths)?,
                    address,
                    crate::process::describe(pid)?.program,
                ))
            };
            kernel::listeners().into_iter().filter_map(owned).collect()
        });
        tokio::time::timeout(LISTENERS_LIMIT, search)
            .await
            .ok()
            .and_then(Result::ok)
            .unwrap_or_default()
    }

    async fn terminals(&self) -> Result<Vec<String>> {
        self.server().terminals().await
    }

    async fn release(&self) -> Result<()> {
        self.server().retry_removals().await?;
        with_deadline(self.server().stop_if_empty()).await
    }
}
