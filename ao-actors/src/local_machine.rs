//! The machine that this process is on, as a session's actor uses it.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use ao_core::{
    Environment, Error, Permit, Result, SessionId, Timestamp,
    ports::*,
    rules::{
        backlog::finishing::{DoneNote, done_file},
        ledger::Ledger,
        recipe::{SessionPaths, commit_dirs},
    },
};

use crate::files::{
    DataFolder, Durability, blocking,
    checkout_paths::environment_in_worktree,
    disk, ledgers, programs, settings,
    signal_spool::{self, Arrivals},
    ssh_agents,
};

/// A runtime, a workspace, and the files that agents share with a data folder. A supervisor uses one
/// itself, and `ao bridge` serves one to a supervisor elsewhere.
#[derive(Debug)]
pub struct LocalMachine {
    runtime: Arc<dyn Runtime>,
    workspace: Arc<dyn Workspace>,
    home: DataFolder,
    /// The folder that holds the `ao` program.
    bin: Option<PathBuf>,
    arrivals: OnceLock<Arrivals>,
}

impl LocalMachine {
    /// The machine of a folder that has no journal. Agents find `program` as `ao`.
    pub fn open(
        folder: &Path,
        runtime: Arc<dyn Runtime>,
        workspace: Arc<dyn Workspace>,
        program: &Path,
    ) -> Result<Self> {
        let home = DataFolder::find(folder)?;
        disk::make_folder(&home.signals())?;
        let bin = home.link_program(program)?;
        Ok(Self::new(home, runtime, workspace, Some(bin)))
    }

    pub(crate) fn new(
        home: DataFolder,
        runtime: Arc<dyn Runtime>,
        workspace: Arc<dyn Workspace>,
        bin: Option<PathBuf>,
    ) -> Self {
        Self { runtime, workspace, home, bin, arrivals: OnceLock::new() }
    }

    pub(crate) fn arrivals(&self) -> &Arrivals {
        self.arrivals.get_or_init(|| Arrivals::watch(&self.home))
    }

    /// A spawner's environment, as a process in one of the repo's worktrees is to have it.
    pub(crate) fn inherited_in(
        &self,
        env: Environment,
        repo: &Repo,
        worktree: &Path,
    ) -> Environment {
        ssh_agents::through_link(
            self.home.path(),
            environment_in_worktree(env, &repo.checkout, worktree),
        )
    }
}

#[async_trait]
impl Machine for LocalMachine {
    fn runtime(&self) -> &dyn Runtime {
        &*self.runtime
    }

    async fn make(&self, worktree: &Worktree, saved: Option<&Saved>) -> Result<Vec<String>> {
        self.workspace.make(worktree, saved).await
    }

    async fn inspect(&self, site: &Site) -> Result<Presence> {
        Ok(self.workspace.inspect(site).await)
    }

    async fn save(&self, worktree: &Worktree, generation: u32, caches: &[String]) -> Result<Saved> {
        self.workspace.save(worktree, generation, caches).await
    }

    async fn restore_discarded(&self, worktree: &Worktree, earlier: &Saved) -> Result<()> {
        self.workspace.restore_discarded(worktree, earlier).await
    }

    async fn remove(
        &self,
        permit: &Permit,
        worktree: &Worktree,
        saved: Option<&Saved>,
    ) -> Result<Removal> {
        self.workspace.remove(permit, worktree, saved).await
    }

    async fn cancel_removal(&self, worktree: &Worktree, saved: &Saved) -> Result<()> {
        self.workspace.cancel_removal(worktree, saved).await
    }

    async fn diff(
        &self,
        worktree: &Worktree,
        saved: Option<&Saved>,
        since: Option<&str>,
    ) -> Result<String> {
        match since {
            Some(since) => self.workspace.diff_since(worktree, saved, since).await,
            None => self.workspace.diff(worktree, saved).await,
        }
    }

    async fn follow_base(&self, worktree: &Worktree) -> Result<Option<String>> {
        self.workspace.follow_base(worktree).await
    }

    async fn take_standby(&self, worktree: &Worktree, from: &StandbyPlace) -> Result<()> {
        self.workspace.take_standby(worktree, from).await
    }

    async fn discard_standby(&self, worktree: &Worktree, branch: &str) -> Result<()> {
        self.workspace.discard_standby(worktree, branch).await
    }

    async fn is_dirty(&self, worktree: &Worktree) -> Result<bool> {
        self.workspace.is_dirty(worktree).await
    }

    async fn build_candidate(
        &self,
        repo: &Repo,
        queue: &QueueSite,
        start: &str,
        heads: &[Head],
    ) -> Result<Candidate> {
        self.workspace.build_candidate(repo, queue, start, heads).await
    }

    async fn note_setup(&self, repo: &Repo, queue: &QueueSite, setup: Option<&str>) -> Result<()> {
        self.workspace.note_setup(repo, queue, setup).await
    }

    async fn remove_queue(&self, repo: &Repo, queue: &QueueSite) -> Result<()> {
        self.workspace.remove_queue(repo, queue).await
    }

    async fn surroundings(
        &self,
        site: &Site,
        env: Environment,
        launch: u32,
    ) -> Result<(Environment, SessionPaths)> {
        let folder = self.home.session(&site.session);
        let paths = SessionPaths {
            home: self.home.path().to_owned(),
            repo: site.repo.clone(),
            is_home_its_own: false,
            bin: self.bin.clone(),
            state: folder.state(),
            signal: folder.signal_script(launch),
            commit_dirs: commit_dirs(site).into_iter().filter(|dir| dir.is_dir()).collect(),
        };
        Ok((self.inherited_in(env, &site.repo, &site.path), paths))
    }

    async fn prepare(&self, plan: LaunchPlan) -> Result<Launch> {
        let LaunchPlan { site, profile, mut launch, mut program, other_path, files, users_env } =
            plan;
        let read = |path: &Path| String::from_utf8(settings::read(path).ok()?).ok();
        profile.merge.apply(&mut launch, &users_env, &site, read)?;
        let Launch { number, env, directory, argv, .. } = &mut launch;
        // The agent may have deleted its folder, and knows its conversation by that path.
        std::fs::create_dir_all(&directory)
            .map_err(|error| Error::io("make", directory, &error))?;
        // An agent that is installed in the user's checkout is no longer on the session's `PATH`.
        let other = Environment::from_iter(other_path.map(|path| ("PATH", path)));
        if programs::find(&program, env, directory).is_none()
            && let Some(found) = programs::find(&program, &other, directory)
            && let Some(word) = argv.iter_mut().find(|word| **word == program)
        {
            *word = found.to_string_lossy().into_owned();
            program.clone_from(word);
        }
        programs::require(&program, &profile, env, directory)?;
        let folder = self.home.session(&site.session);
        folder.save_signal_script(
            *number,
            &signal_spool::script(&self.home, &site.session, *number),
        )?;
        disk::make_folder(&folder.state())?;
        for (name, content) in &files {
            disk::write(&folder.state().join(name), content.as_bytes(), Durability::Cached)?;
        }
        Ok(launch)
    }

    async fn signals(&self, session: &SessionId) -> Result<SignalBatch> {
        let (home, session) = (self.home.clone(), session.clone());
        Ok(blocking(move || signal_spool::read(&home, &session)).await)
    }

    async fn discard_signals(&self, _: &SessionId, files: Vec<String>) -> Result<()> {
        let home = self.home.clone();
        blocking(move || signal_spool::discard(&home, &files)).await;
        Ok(())
    }

    async fn wait_for_signals(&self, site: &Site) -> Result<()> {
        let mut arrivals = self.arrivals().subscribe();
        while !signal_spool::entries(&self.home).any(|(id, _)| id == site.session) {
            arrivals.next().await;
        }
        Ok(())
    }

    async fn done_note(&self, site: &Site) -> Result<Option<(Timestamp, Option<DoneNote>)>> {
        let path = done_file(site);
        let written = path.symlink_metadata().and_then(|file| file.modified()).ok();
        let read = || serde_json::from_slice(&settings::read(&path).ok()?).ok();
        Ok(written.map(|written| (written.into(), read())))
    }

    async fn discard_done_note(&self, site: &Site) -> Result<()> {
        disk::remove(&done_file(site))
    }

    async fn read_usage(&self, logs: UsageLogs, mut ledger: Ledger) -> Result<Ledger> {
        let state = self.home.session(&logs.session).state();
        Ok(blocking(move || (ledgers::read_logs(&mut ledger, logs, &state), ledger).1).await)
    }
}
