//! Implements the [`Machine`] port by calls over the link.

use std::sync::Arc;

use ao_core::{
    Environment, Error, ErrorCode, Permit, Result, SessionId, Timestamp,
    ports::*,
    rules::{backlog::finishing::DoneNote, ledger::Ledger, recipe::SessionPaths},
    text::one_line,
};

use super::{
    host_runtime::HostRuntime,
    sandbox_runtime::SandboxRuntime,
    session::{Remote, Way},
};
use crate::wire::MakesCalls;

#[derive(Debug)]
pub(crate) struct RemoteMachine {
    remote: Arc<Remote>,
    runtime: Box<dyn Runtime>,
}

impl RemoteMachine {
    pub(crate) fn new(remote: Remote) -> Self {
        let remote = Arc::new(remote);
        let runtime: Box<dyn Runtime> = match &remote.way {
            Way::Sandbox(route) => Box::new(SandboxRuntime(remote.clone(), route.sandbox.clone())),
            Way::Ssh(_) | Way::Pod(_) => Box::new(HostRuntime(remote.clone())),
        };
        Self { remote, runtime }
    }
}

#[async_trait]
impl Machine for RemoteMachine {
    fn runtime(&self) -> &dyn Runtime {
        &*self.runtime
    }

    async fn make(&self, worktree: &Worktree, saved: Option<&Saved>) -> Result<Vec<String>> {
        self.remote.make(worktree, saved).await
    }

    async fn inspect(&self, _: &Site) -> Result<Presence> {
        if !self.remote.holds_work() {
            return Ok(Presence::Missing);
        }
        Ok(match self.remote.connect().await?.quick().inspect(self.remote.target()).await? {
            Presence::Foreign(what) => Presence::Foreign(one_line(&what, 500)),
            presence => presence,
        })
    }

    async fn save(&self, _: &Worktree, generation: u32, caches: &[String]) -> Result<Saved> {
        self.remote.save(generation, caches).await
    }

    async fn restore_discarded(&self, _: &Worktree, earlier: &Saved) -> Result<()> {
        self.remote
            .connect()
            .await?
            .slow()
            .restore_discarded(self.remote.target(), earlier.clone())
            .await
    }

    async fn remove(&self, _: &Permit, _: &Worktree, saved: Option<&Saved>) -> Result<Removal> {
        self.remote.remove(saved).await
    }

    async fn cancel_removal(&self, _: &Worktree, saved: &Saved) -> Result<()> {
        if self.remote.is_collected() {
            return Ok(());
        }
        self.remote
            .connect()
            .await?
            .slow()
            .cancel_removal(self.remote.target(), saved.clone())
            .await
    }

    /// Only uncommitted work is shown by the far end's git. Commits are shown as they would land.
    async fn diff(
        &self,
        worktree: &Worktree,
        saved: Option<&Saved>,
        since: Option<&str>,
    ) -> Result<String> {
        let (remote, git) = (&self.remote, &self.remote.git);
        match (saved, since) {
            (Some(_), Some(since)) => git.diff_since(worktree, saved, since).await,
            (Some(_), None) => git.diff(worktree, saved).await,
            (None, _) if self.is_dirty(worktree).await == Ok(false) => {
                git.diff_commits(remote.site(), since.map(str::to_owned)).await
            }
            (None, _) => {
                remote.connect().await?.slow().diff(remote.target(), since.map(str::to_owned)).await
            }
        }
    }

    async fn follow_base(&self, _: &Worktree) -> Result<Option<String>> {
        let (remote, connection) = (&self.remote, self.remote.running().await?);
        let (base, _) = remote.lend_base(&connection).await?;
        let followed = connection.slow().follow_base(remote.target()).await?;
        remote.sync(&connection).await?;
        Ok(followed.filter(|commit| Some(commit) == base.as_ref()))
    }

    async fn take_standby(&self, worktree: &Worktree, from: &StandbyPlace) -> Result<()> {
        self.remote.take_standby(worktree, from).await
    }

    async fn discard_standby(&self, worktree: &Worktree, branch: &str) -> Result<()> {
        self.remote.forget().await?;
        self.remote
            .git
            .delete_branches(
                &worktree.site.repo,
                vec![branch.to_owned(), worktree.site.branch.clone()],
            )
            .await
    }

    async fn is_dirty(&self, _: &Worktree) -> Result<bool> {
        if !self.remote.holds_work() {
            return Ok(false);
        }
        let connection = self.remote.connect().await?;
        let is_dirty = connection.slow().has_uncommitted_work(self.remote.target()).await?;
        self.remote.sync(&connection).await.and(Ok(is_dirty))
    }

    async fn build_candidate(
        &self,
        repo: &Repo,
        queue: &QueueSite,
        start: &str,
        heads: &[Head],
    ) -> Result<Candidate> {
        self.remote.build_candidate(repo, queue, start, heads).await
    }

    async fn note_setup(&self, _: &Repo, _: &QueueSite, setup: Option<&str>) -> Result<()> {
        self.remote
            .connect()
            .await?
            .slow()
            .note_setup(self.remote.target(), setup.map(str::to_owned))
            .await
    }

    async fn remove_queue(&self, repo: &Repo, queue: &QueueSite) -> Result<()> {
        self.remote.forget().await?;
        self.remote.git.remove_queue(repo, queue).await
    }

    async fn surroundings(
        &self,
        _: &Site,
        _: Environment,
        launch: u32,
    ) -> Result<(Environment, SessionPaths)> {
        self.remote.connect().await?.quick().surroundings(self.remote.target(), launch).await
    }

    async fn prepare(&self, mut plan: LaunchPlan) -> Result<Launch> {
        let (connection, number) = (self.remote.connect().await?, plan.launch.number);
        plan.site = self.remote.target().site;
        // An agent that has been stopped may be told to rebase as it starts.
        if number > 1 {
            let _ = self.remote.lend_base(&connection).await;
        }
        let mut launch =
            connection.quick().prepare(Box::new(plan)).await.map_err(|mut error| {
                if error.code == ErrorCode::ProgramNotFound {
                    let host = self.remote.site().host.as_ref();
                    error.message +=
                        &host.map_or(" in its sandbox".to_owned(), |it| format!(" on {it}"));
                }
                error
            })?;
        launch.number = number;
        Ok(launch)
    }

    async fn signals(&self, session: &SessionId) -> Result<SignalBatch> {
        let Some(connection) = self.remote.if_running().await? else {
            return Ok(SignalBatch::default());
        };
        let mut batch = connection.quick().signals(session.clone()).await?;
        batch.signals.iter_mut().for_each(|signal| signal.at = connection.local_time(signal.at));
        Ok(batch)
    }

    async fn discard_signals(&self, session: &SessionId, files: Vec<String>) -> Result<()> {
        self.remote.connect().await?.quick().discard_signals(session.clone(), files).await
    }

    async fn wait_for_signals(&self, _: &Site) -> Result<()> {
        if let Way::Sandbox(route) = &self.remote.way {
            route.sandbox.renew_network().await?;
        }
        self.remote.sync_until_signals(&*self.remote.running().await?).await
    }

    async fn done_note(&self, _: &Site) -> Result<Option<(Timestamp, Option<DoneNote>)>> {
        let Some(connection) = self.remote.if_running().await? else { return Ok(None) };
        let note = connection.quick().done_note(self.remote.target()).await?;
        Ok(note.map(|(written, note)| (connection.local_time(written), note)))
    }

    async fn discard_done_note(&self, _: &Site) -> Result<()> {
        self.remote.running().await?.quick().discard_done_note(self.remote.target()).await
    }

    async fn read_usage(&self, logs: UsageLogs, ledger: Ledger) -> Result<Ledger> {
        // A sandbox that has been removed must not be made again for this.
        let connection =
            if self.remote.holds_work() { self.remote.if_running().await? } else { None };
        let Some(connection) = connection else { return Ok(ledger) };
        connection.slow().read_usage(logs, ledger).await
    }

    async fn reach(&self) -> Result<()> {
        self.remote.if_running().await.map(drop)
    }

    async fn wake(&self) -> Result<()> {
        self.remote.connect().await.map(drop)
    }

    async fn rest(&self) -> Result<()> {
        let Remote { way, link, layout, placement, .. } = &*self.remote;
        let _closed = if layout.kind.is_private() { Some(link.close().await) } else { None };
        if let (Way::Pod(pod), true) = (way, placement.has_started) {
            pod.delete(false).await
        } else {
            Ok(())
        }
    }

    async fn entrance(&self) -> Result<Option<Entrance>> {
        if !self.remote.holds_work() {
            let id = &self.remote.site().session;
            let error = Error::new(ErrorCode::WrongState, format!("{id} has no worktree yet"));
            return Err(error.hint(format!("run `ao wait {id} --for running` first")));
        }
        self.wake().await?;
        Ok(Some(match &self.remote.way {
            Way::Ssh(ssh) => ssh.entrance(),
            Way::Pod(pod) => pod.entrance(),
            Way::Sandbox(route) => {
                let argv = route.sandbox.for_visit().await?.argv;
                Entrance { plain: argv.clone(), with_terminal: argv }
            }
        }))
    }
}
