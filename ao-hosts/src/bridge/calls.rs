//! What a bridge does for each call.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use ao_core::{
    Environment, Error, ErrorCode, ProjectId, Result, SessionId, Timestamp,
    ports::*,
    rules::{backlog::finishing::DoneNote, ledger::Ledger, recipe::SessionPaths},
    text::some_of,
};
use ao_workspace_git::mirror::{Loan, Parcel, SideRefs, Tags, Template, Tips};
use tempfile::TempDir;

use super::state::State;
use crate::{
    files::{self, blocking},
    layout::*,
    wire::*,
};

/// One call that is being answered.
pub(super) struct Answering {
    pub(super) state: Arc<State>,
    /// For the parcel that has come, or the one that is to go.
    pub(super) folder: Option<TempDir>,
    pub(super) parcel: Option<Parcel>,
}

impl Answering {
    pub(super) fn folder(&mut self) -> Result<PathBuf> {
        let folder = self.folder.take().map_or_else(|| self.state.git.scratch(), Ok)?;
        Ok(self.folder.insert(folder).path().to_owned())
    }

    fn runtime(&self) -> &dyn Runtime {
        self.state.machine.runtime()
    }

    /// Where each part of what the session leaves is, by its name in a parcel.
    async fn places(&self, site: &Site) -> Result<Parcel> {
        let State { layout, machine, .. } = &*self.state;
        let state = machine.surroundings(site, Environment::default(), 0).await?.1.state;
        let kept = KEPT.map(|name| (name, layout.session(&site.session).join(name)));
        let home = layout.kind.is_private().then(|| (AGENT[1], layout.home()));
        Ok(kept
            .into_iter()
            .chain([(AGENT[0], state)])
            .chain(home)
            .map(|(name, path)| (name.into(), path))
            .collect())
    }

    /// The folder that holds the worktree, if that goes with the session. An agent may add a worktree there.
    fn folder_above<'a>(&self, site: &'a Site) -> Option<&'a Path> {
        site.path.parent().filter(|_| self.state.layout.kind.is_private())
    }

    /// Deletes what there is of a worktree that holds no work, with its branch.
    async fn discard_worktree(&self, target: &Target) -> Result<Removal> {
        let (State { machine, git, permits, .. }, worktree) =
            (&*self.state, self.state.worktree(target));
        let removal =
            machine.remove(&permits.relayed(target.site.session.clone()), &worktree, None).await?;
        git.forget(&target.site, &worktree.env).await?;
        git.discard(worktree.keep).await.and(Ok(removal))
    }

    /// Fails if there are any `sessions`, or if the mirror of one of the `projects` has work of its own.
    async fn check_nothing_is_lost(
        &self,
        sessions: Vec<String>,
        projects: Vec<String>,
    ) -> Result<()> {
        let (mut own, State { git, layout, .. }) = (sessions, &*self.state);
        for project in projects {
            let mut mirror = Repo::default();
            mirror.common_dir = layout.mirrors().join(&project).join(".git");
            mirror.checkout.clone_from(&mirror.common_dir);
            let names = git.only_in_mirror(&mirror).await?;
            own.extend(names.iter().map(|name| format!("{name} of {project}")));
        }
        if own.is_empty() {
            return Ok(());
        }
        let message = format!("it holds the only copy of {}", some_of(own.iter()));
        Err(Error::new(ErrorCode::WrongState, message))
    }
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.file_name().to_string_lossy().into_owned())
}

#[async_trait]
impl TakesCalls for Answering {
    async fn inventory(&mut self, agents: BTreeMap<String, String>) -> Result<Inventory> {
        let (git, tmux) = tokio::join!(self.state.git.check(), self.runtime().check());
        let is_there =
            |program: &String| which::which_in(program, self.state.env.get("PATH"), "/").is_ok();
        let agents =
            agents.into_iter().filter(|(_, program)| is_there(program)).map(|(name, _)| name);
        Ok(Inventory { tools: vec![git, tmux], agents: agents.collect() })
    }

    async fn sessions(&mut self) -> Result<Vec<String>> {
        let layout = &self.state.layout;
        let mut all = BTreeSet::from_iter(self.runtime().terminals().await?);
        all.extend(names_in(&layout.folder.join("sessions")));
        all.extend(
            names_in(&layout.worktrees()).flat_map(|it| names_in(&layout.worktrees().join(it))),
        );
        Ok(all.into_iter().collect())
    }

    async fn projects(&mut self) -> Result<Vec<String>> {
        Ok(names_in(&self.state.layout.mirrors()).collect())
    }

    async fn forget_project(&mut self, project: ProjectId) -> Result<()> {
        let mut projects = self.projects().await?;
        projects.retain(|name| name == project.as_str());
        if projects.is_empty() {
            return Ok(());
        }
        let mut sessions = self.sessions().await?;
        sessions.retain(|name| name.parse().is_ok_and(|id: SessionId| *id.project() == project));
        self.check_nothing_is_lost(sessions, projects).await?;
        let State { git, layout, .. } = &*self.state;
        for folder in [layout.worktrees(), layout.mirrors()] {
            git.discard(folder.join(project.as_str())).await?;
        }
        git.empty_trash().await
    }

    async fn leave(&mut self) -> Result<()> {
        let (sessions, projects) = (self.sessions().await?, self.projects().await?);
        self.check_nothing_is_lost(sessions, projects).await?;
        let State { git, layout, .. } = &*self.state;
        self.runtime().release().await?;
        git.empty_trash().await?;
        fs::remove_dir_all(&layout.folder)
            .map_err(|error| Error::io("remove", &layout.folder, &error))
    }

    async fn launch(&mut self, seat: Seat, launch: Launch) -> Result<()> {
        self.state.note(&seat);
        fail::fail_point!("bridge:before:launch");
        self.runtime().launch(&seat, &launch).await?;
        fail::fail_point!("bridge:after:launch");
        Ok(())
    }

    async fn probe(&mut self, seat: Seat, launch: u32) -> Result<Probe> {
        Ok(self.runtime().probe(&seat, launch).await)
    }

    async fn wait(&mut self, seat: Seat, launch: u32) -> Result<Exit> {
        self.state.note(&seat);
        Ok(self.runtime().wait(&seat, launch).await)
    }

    async fn screen(&mut self, seat: Seat, extent: Extent) -> Result<Option<Screen>> {
        self.runtime().screen(&seat, extent).await
    }

    async fn type_in(&mut self, seat: Seat, input: Input) -> Result<Typed> {
        self.runtime().type_in(&seat, &input).await
    }

    async fn run(&mut self, seat: Seat, job: Job) -> Result<JobResult> {
        self.state.note(&seat);
        let result = self.runtime().run(&seat, &job).await;
        fail::fail_point!("bridge:after:run");
        result
    }

    async fn end(&mut self, seat: Seat, grace: Duration) -> Result<Ended> {
        let ended = self.runtime().end(&seat, grace).await;
        fail::fail_point!("bridge:after:end");
        ended
    }

    async fn listeners(&mut self, seat: Seat) -> Result<Vec<Listener>> {
        Ok(self.runtime().listeners(&[seat]).await)
    }

    async fn open_mirror(&mut self, target: Target, template: Template) -> Result<Vec<String>> {
        let borrowed = (self.state.layout.kind == Kind::Sandbox)
            .then(|| Path::new(SANDBOX_BORROWED).join("objects"));
        let folder = self.folder()?;
        let cut_off =
            self.state.git.open_mirror(&target.site.repo, template, &folder, borrowed).await?;
        fail::fail_point!("bridge:after:open_mirror");
        Ok(cut_off)
    }

    async fn take_tags(&mut self, target: Target, tags: Tags) -> Result<()> {
        let folder = self.folder()?;
        self.state.git.take_tags(&target.site.repo, &self.state.env, tags, &folder).await
    }

    async fn lacks(&mut self, target: Target, commits: Vec<String>) -> Result<Option<Vec<String>>> {
        let (git, repo) = (&self.state.git, &target.site.repo);
        if git.has_commits(repo, commits).await? {
            Ok(None)
        } else {
            git.known_there(repo).await.map(Some)
        }
    }

    async fn unpack(&mut self, target: Target) -> Result<()> {
        let folder = self.folder()?;
        self.state.git.unpack(&target.site.repo, &self.state.env, &folder, true).await?;
        fail::fail_point!("bridge:after:unpack");
        Ok(())
    }

    async fn pack(
        &mut self,
        target: Target,
        wanted: Vec<String>,
        known: Vec<String>,
    ) -> Result<()> {
        let folder = self.folder()?;
        self.parcel = Some(
            self.state
                .git
                .pack(&target.site.repo, &self.state.env, [wanted, known], &folder)
                .await?,
        );
        Ok(())
    }

    async fn exchange(
        &mut self,
        Target { site, .. }: Target,
        base: Option<String>,
    ) -> Result<Option<Tips>> {
        let git = &self.state.git;
        if let Some(base) = base {
            if !git.has_commits(&site.repo, vec![base.clone()]).await? {
                return Ok(None);
            }
            git.set_base(&site, &self.state.env, base).await?;
        }
        git.tips(&site).await.map(Some)
    }

    async fn watch(&mut self, Target { site, seat }: Target, tips: Option<Tips>) -> Result<bool> {
        let State { machine, git, .. } = &*self.state;
        self.state.note(&seat);
        let moves = async {
            let mut seen = git.branches_moved(&site.repo, 0).await;
            while git.tips(&site).await.ok() == tips {
                seen = git.branches_moved(&site.repo, seen).await;
            }
        };
        tokio::select! {
            biased;
            signals = machine.wait_for_signals(&site) => signals.and(Ok(true)),
            () = moves => Ok(false),
        }
    }

    async fn make(
        &mut self,
        target: Target,
        loan: Loan,
        saved: Option<Saved>,
        local_files: Vec<PathBuf>,
    ) -> Result<Vec<String>> {
        if let Some(parcel) = self.folder.as_ref().map(|it| it.path().to_owned()) {
            self.discard_worktree(&target).await?;
            let mut places = self.places(&target.site).await?;
            places.extend(self.folder_above(&target.site).map(|it| (BESIDE.into(), it.into())));
            blocking(move || {
                places
                    .iter()
                    .try_for_each(|(name, place)| files::merge_into(&parcel.join(name), place))
            })
            .await?;
        }
        let mut worktree = self.state.worktree(&target);
        worktree.local_files = local_files;
        self.state.git.take_loan(&target.site, &worktree.env, loan).await?;
        let warnings = self.state.machine.make(&worktree, saved.as_ref()).await?;
        fail::fail_point!("bridge:after:make");
        Ok(warnings)
    }

    async fn take_standby(
        &mut self,
        target: Target,
        from: StandbyPlace,
        local_files: Vec<PathBuf>,
    ) -> Result<()> {
        let mut worktree = self.state.worktree(&target);
        worktree.local_files = local_files;
        self.state.machine.take_standby(&worktree, &from).await
    }

    async fn inspect(&mut self, target: Target) -> Result<Presence> {
        self.state.machine.inspect(&target.site).await
    }

    async fn save(
        &mut self,
        target: Target,
        generation: u32,
        caches: Vec<String>,
    ) -> Result<(Saved, SideRefs)> {
        let saved =
            self.state.machine.save(&self.state.worktree(&target), generation, &caches).await?;
        fail::fail_point!("bridge:after:save");
        let side_refs = match saved.is_committed() {
            true => {
                self.state.git.side_refs(&target.site, !self.state.layout.kind.is_private()).await?
            }
            false => SideRefs::new(),
        };
        Ok((saved, side_refs))
    }

    async fn restore_discarded(&mut self, target: Target, earlier: Saved) -> Result<()> {
        self.state.machine.restore_discarded(&self.state.worktree(&target), &earlier).await
    }

    async fn remove(&mut self, target: Target, saved: Option<Saved>) -> Result<Removal> {
        let State { machine, git, permits, layout, .. } = &*self.state;
        let permit = permits.relayed(target.site.session.clone());
        if !layout.kind.is_private() && saved.as_ref().is_some_and(Saved::is_committed) {
            git.note_side_refs_taken(&target.site).await?;
        }
        let removal =
            machine.remove(&permit, &self.state.worktree(&target), saved.as_ref()).await?;
        fail::fail_point!("bridge:after:remove");
        for cache in CACHES.iter().filter(|_| layout.kind == Kind::Pod) {
            git.discard(layout.home().join(cache)).await?;
        }
        let mut parcel = self.places(&target.site).await?;
        parcel.retain(|(_, path)| files::is_folder(path));
        if let Some(above) = self.folder_above(&target.site) {
            let entries = fs::read_dir(above).into_iter().flatten().flatten();
            let beside = entries.map(|it| (Path::new(BESIDE).join(it.file_name()), it.path()));
            parcel.extend(
                beside.filter(|(_, path)| *path != layout.folder && *path != target.site.path),
            );
        }
        self.parcel = Some(parcel);
        Ok(removal)
    }

    async fn cancel_removal(&mut self, target: Target, saved: Saved) -> Result<()> {
        self.state.machine.cancel_removal(&self.state.worktree(&target), &saved).await
    }

    async fn forget(&mut self, target: Target) -> Result<Removal> {
        let (State { machine, git, layout, seats, .. }, id) = (&*self.state, &target.site.session);
        let removal = self.discard_worktree(&target).await?;
        machine.discard_signals(id, machine.signals(id).await?.files).await?;
        git.discard(layout.session(id)).await?;
        seats.lock().remove(id);
        fail::fail_point!("bridge:after:forget");
        Ok(removal)
    }

    async fn diff(&mut self, target: Target, since: Option<String>) -> Result<String> {
        self.state.machine.diff(&self.state.worktree(&target), None, since.as_deref()).await
    }

    async fn follow_base(&mut self, target: Target) -> Result<Option<String>> {
        self.state.machine.follow_base(&self.state.worktree(&target)).await
    }

    async fn has_uncommitted_work(&mut self, target: Target) -> Result<bool> {
        self.state.machine.is_dirty(&self.state.worktree(&target)).await
    }

    async fn check_out(&mut self, target: Target, commit: String) -> Result<Candidate> {
        self.state
            .machine
            .build_candidate(&target.site.repo, &self.state.queue(&target), &commit, &[])
            .await
    }

    async fn note_setup(&mut self, target: Target, setup: Option<String>) -> Result<()> {
        self.state
            .machine
            .note_setup(&target.site.repo, &self.state.queue(&target), setup.as_deref())
            .await
    }

    async fn surroundings(
        &mut self,
        target: Target,
        launch: u32,
    ) -> Result<(Environment, SessionPaths)> {
        let State { machine, env, layout, .. } = &*self.state;
        let (env, mut paths) = machine.surroundings(&target.site, env.clone(), launch).await?;
        paths.is_home_its_own = layout.kind.is_private();
        if layout.kind == Kind::Sandbox {
            paths.home = SANDBOX_AO_HOME.into();
        }
        Ok((env, paths))
    }

    async fn prepare(&mut self, plan: Box<LaunchPlan>) -> Result<Launch> {
        self.state.machine.prepare(*plan).await
    }

    async fn signals(&mut self, session: SessionId) -> Result<SignalBatch> {
        self.state.machine.signals(&session).await
    }

    async fn discard_signals(&mut self, session: SessionId, files: Vec<String>) -> Result<()> {
        self.state.machine.discard_signals(&session, files).await
    }

    async fn done_note(&mut self, target: Target) -> Result<Option<(Timestamp, Option<DoneNote>)>> {
        self.state.machine.done_note(&target.site).await
    }

    async fn discard_done_note(&mut self, target: Target) -> Result<()> {
        self.state.machine.discard_done_note(&target.site).await
    }

    async fn read_usage(&mut self, logs: UsageLogs, ledger: Ledger) -> Result<Ledger> {
        self.state.machine.read_usage(logs, ledger).await
    }
}
