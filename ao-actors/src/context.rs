//! What the actors, watchers and handles of one supervisor share.

use std::{
    collections::HashSet,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use ao_core::{
    Cause, Change, Error, ErrorCode, Host, NoticeKind, ProjectId, Result, SessionId, Task,
    Timestamp,
    agent::{COMMAND, Profile},
    ports::{
        self, Branch, Extent, Forge, Lazy, Machine, Machines, Marker, Place, Placement, Presence,
        QueueSite, Repo, Runtime, Screen, SetupFiles, Workspace, Worktree,
    },
    rules::{
        NewEvent,
        grants::Grants,
        guard::PermitIssuer,
        recipe::{Recipe, Variables},
        record::{Checkout, Record},
        standby::Inputs,
        status,
    },
    settings::Settings,
};
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, Notify, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    clock::now,
    files::{
        DataFolder,
        checkout_paths::CHECKOUT,
        environments::DefaultEnvironments,
        settings::{LoadedSettings, SettingsFiles},
    },
    local_machine::LocalMachine,
    mailbox::{
        Accepted, LandingRequest, PendingRestores, ProjectRequest, Reply, RootHandle, RootRequest,
        SessionRequest,
    },
    session_locks::SessionLocks,
    standbys::Standbys,
    store::{Records, Store, shut_down},
};

pub(crate) type Listener = Box<dyn Fn(ao_core::Notice) + Send + Sync>;

pub(crate) struct Context {
    pub(crate) store: Store,
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) workspace: Arc<dyn Workspace>,
    pub(crate) forge: Option<Arc<dyn Forge>>,
    pub(crate) local: Arc<LocalMachine>,
    pub(crate) machines: Option<Arc<dyn Machines>>,
    pub(crate) settings_files: Arc<SettingsFiles>,
    pub(crate) environments: DefaultEnvironments,
    pub(crate) listener: Option<Listener>,
    pub(crate) permits: &'static PermitIssuer,
    pub(crate) started_by: Cause,
    pub(crate) started_at: Timestamp,
    pub(crate) root: RootHandle,
    pub(crate) stopping: CancellationToken,
    pub(crate) stopped: CancellationToken,
    /// Held from the check that a name, a branch or a block of ports is free until it is stored.
    pub(crate) naming: AsyncMutex<()>,
    /// Held while waiting sessions are moved on. It holds those that are known to be blocked.
    pub(crate) admitting: AsyncMutex<HashSet<SessionId>>,
    /// Asks the forge watcher not to wait for its next round.
    pub(crate) poll_soon: Notify,
    /// Sessions that this supervisor has stored and whose first actor has yet to start.
    pub(crate) just_spawned: Mutex<Vec<SessionId>>,
    /// Held from the check that an agent's limit or a refused address is news until it is stored.
    pub(crate) noting_news: AsyncMutex<()>,
    /// The earliest time for the next retry of any session.
    pub(crate) next_retry: Mutex<Timestamp>,
    pub(crate) pending_restores: PendingRestores,
    pub(crate) locks: SessionLocks,
    pub(crate) standbys: Standbys,
    /// Whether standbys are still to be made. It is held while one is ordered.
    pub(crate) has_standbys: AsyncMutex<bool>,
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("home", self.home()).finish_non_exhaustive()
    }
}

impl Context {
    pub(crate) fn records(&self) -> &Records {
        self.store.records()
    }

    pub(crate) fn home(&self) -> &DataFolder {
        self.records().home()
    }

    pub(crate) fn forge(&self) -> Result<Arc<dyn Forge>> {
        self.forge.clone().ok_or_else(|| {
            Error::new(ErrorCode::ForgeFailed, "this supervisor has no forge")
                .hint("give its builder one")
        })
    }

    pub(crate) async fn ask_project<T>(
        &self,
        id: &ProjectId,
        cause: Cause,
        request: impl FnOnce(Reply<T>) -> ProjectRequest,
    ) -> Result<T> {
        let (reply, answer) = Reply::channel();
        self.root.send(cause, RootRequest::Project(id.clone(), request(reply)));
        self.answer(answer).await
    }

    /// Returns once the session's actor has taken the request, and has stored what follows from it.
    pub(crate) async fn ask(
        &self,
        id: &SessionId,
        cause: Cause,
        request: SessionRequest,
    ) -> Result<Accepted> {
        self.ask_project(id.project(), cause, |reply| {
            ProjectRequest::Session(id.clone(), request, reply)
        })
        .await
    }

    /// Like [`ask`](Self::ask), for a watcher or an actor, which must not wait for an actor.
    pub(crate) fn tell(&self, id: &SessionId, cause: Cause, request: SessionRequest) {
        self.root.send(
            cause,
            RootRequest::Project(
                id.project().clone(),
                ProjectRequest::Session(id.clone(), request, Reply::channel().0),
            ),
        );
    }

    pub(crate) async fn ask_landing<T>(
        &self,
        project: &ProjectId,
        cause: Cause,
        request: impl FnOnce(Reply<T>) -> LandingRequest,
    ) -> Result<T> {
        self.ask_project(project, cause, |reply| ProjectRequest::Landing(request(reply))).await
    }

    pub(crate) async fn answer<T>(&self, answer: oneshot::Receiver<Result<T>>) -> Result<T> {
        answer.await.unwrap_or_else(|_| {
            if self.stopping.is_cancelled() {
                return Err(shut_down());
            }
            Err(Error::new(ErrorCode::Internal, "an actor failed while it held that order")
                .hint("`ao log` shows whether it took effect; it is safe to give it again"))
        })
    }

    /// Stores a refusal of the guard's or a breaker's. Other errors pass through.
    pub(crate) async fn refuse(
        &self,
        error: Error,
        order: &str,
        event: impl FnOnce(Change) -> NewEvent,
    ) -> Error {
        if error.code.is_refusal() {
            // The order is refused whether or not that can be written down.
            let _ = self
                .store
                .commit([event(Change::OrderRefused {
                    order: order.to_owned(),
                    error: error.clone(),
                })])
                .await;
        }
        error
    }

    pub(crate) fn announce(
        &self,
        kind: NoticeKind,
        project: &ProjectId,
        session: Option<&SessionId>,
        message: &str,
    ) {
        let notice = status::notice(kind, project, session, message, now());
        self.listener.iter().for_each(|listener| listener(notice.clone()));
    }

    pub(crate) fn settings(&self, project: &ProjectId) -> Result<LoadedSettings> {
        match self.records().project_record(project) {
            Some(record) => self.settings_files.project(&record),
            None => self.settings_files.fleet().map(|settings| LoadedSettings {
                settings,
                unapproved: None,
                checks_await_approval: false,
            }),
        }
    }

    /// For what must go on though a settings file is broken, such as a kill.
    pub(crate) fn settings_or_default(&self, project: &ProjectId) -> Arc<Settings> {
        self.settings(project)
            .map(|loaded| loaded.settings)
            .or_else(|_| self.settings_files.fleet())
            .unwrap_or_default()
    }

    pub(crate) fn machines(&self) -> Result<&Arc<dyn Machines>> {
        self.machines.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::InvalidInput, "this supervisor has no sandboxes and no hosts")
                .hint("call `hosts` on its builder")
        })
    }

    /// Where the session's worktree and agent are. A terminated session has all its work here.
    pub(crate) fn machine(&self, record: &Record) -> Result<Arc<dyn Machine>> {
        if !record.site.is_remote() || record.phase.report().is_some() {
            return Ok(self.local.clone());
        }
        let files = self.settings_files.clone();
        let place = match record.site.host.clone() {
            Some(name) => Place::Host(
                Box::new(self.records().host(&name)?),
                Lazy(Arc::new(move || {
                    Ok(files.fleet()?.hosts.get(&name).cloned().unwrap_or_default())
                })),
            ),
            None => Place::Sandbox(self.grants(record)),
        };
        Ok(self.machines()?.machine(Placement {
            site: record.site.clone(),
            seat: record.seat(),
            port_base: record.port_base,
            has_started: !record.is_unadmitted,
            has_worktree: record.checkout != Checkout::Unmade,
            generation: record.saved.as_ref().and(Some(record.snapshots)),
            folder: self.home().session(record.id()).path().to_owned(),
            runtime: self.runtime.clone(),
            place,
        }))
    }

    fn grants(&self, record: &Record) -> Lazy<Grants> {
        let (files, folder) = (self.settings_files.clone(), self.home().session(record.id()));
        let (project, harness) = (record.id().project().clone(), record.harness.clone());
        let is_users_spawn = record.spawned_by.is_none();
        Lazy(Arc::new(move || {
            // A mistake in the settings must not hold up a teardown. The defaults allow the least.
            let settings = files.users_own(&project).unwrap_or_default();
            let profile = folder.recipe().unwrap_or_default().profile;
            let env = folder.variables()?.users_own(&settings, is_users_spawn);
            Ok(Grants::of_agent(&settings, &harness, &profile, env, is_users_spawn))
        }))
    }

    /// The terminal's content. A runtime knows only of the typing of a person who is attached.
    pub(crate) async fn screen(&self, record: &Record, extent: Extent) -> Result<Option<Screen>> {
        let mut screen = self.machine(record)?.runtime().screen(&record.seat(), extent).await?;
        if let Some(screen) = &mut screen {
            screen.typed_at = screen.typed_at.max(self.records().facts(record.id()).typed_at);
        }
        Ok(screen)
    }

    /// The ports that these sessions serve. Codex, for one, listens for its own parts, which does not count.
    pub(crate) async fn listeners(&self, sessions: &[Arc<Record>]) -> Vec<ports::Listener> {
        let is_agents_own = |ports::Listener { session, program, .. }: &ports::Listener| {
            // A plain command may be the server itself.
            let has_profile =
                self.records().active_record(session).is_some_and(|it| it.harness != COMMAND);
            let recipe = has_profile.then(|| self.home().session(session).recipe().ok()).flatten();
            let name = Path::new(program.trim_start_matches('.')).file_stem();
            recipe.is_some_and(|it| Path::new(&it.profile.program()).file_stem() == name)
        };
        let (remote, local): (Vec<_>, Vec<_>) = sessions.iter().partition(|it| it.site.is_remote());
        let seats: Vec<_> = local.iter().map(|record| record.seat()).collect();
        let mut all =
            if seats.is_empty() { Vec::new() } else { self.runtime.listeners(&seats).await };
        for record in remote {
            if let Ok(machine) = self.machine(record) {
                all.extend(machine.runtime().listeners(&[record.seat()]).await);
            }
        }
        all.into_iter().filter(|it| !is_agents_own(it)).collect()
    }

    /// The session's worktree, with the environment for the git that runs for it on this machine.
    pub(crate) fn worktree(&self, record: &Record) -> Worktree {
        let folder = self.home().session(record.id());
        // No path of that git's may lead into a remote worktree.
        let (site, inherited) = (&record.site, folder.variables().unwrap_or_default().inherited);
        let top = if site.is_remote() { &site.repo.checkout } else { &site.path };
        let mut env = self.local.inherited_in(inherited, &site.repo, top);
        env.set(Marker::VARIABLE, record.marker.as_str());
        Worktree::new(record.site.clone(), folder.kept(), env)
    }

    /// The path of a new worktree: here, in a sandbox, or on a host.
    pub(crate) fn new_worktree(
        &self,
        id: &SessionId,
        is_sandboxed: bool,
        host: Option<&Host>,
    ) -> PathBuf {
        let local = self.home().worktree(id);
        let machines = self.machines.as_ref().filter(|_| is_sandboxed || host.is_some());
        machines.map(|it| it.worktree(host, id, &local)).unwrap_or(local)
    }

    /// What a worktree's set-up depends on, beside its files.
    pub(crate) fn setup_inputs(
        &self,
        repo: &Repo,
        recipe: &Recipe,
        variables: &Variables,
        files: SetupFiles,
    ) -> Inputs {
        let mut variables = variables.clone();
        variables.inherited = self.local.inherited_in(variables.inherited, repo, &repo.checkout);
        variables.inherited.remove(CHECKOUT);
        Inputs::new(recipe, variables.merged(), files)
    }

    /// The recipe and the variables that a standby of the project gets now.
    pub(crate) async fn for_standby(
        &self,
        project: &ProjectId,
    ) -> Result<(Arc<Settings>, Recipe, Variables)> {
        let LoadedSettings { settings, unapproved: None, .. } = self.settings(project)? else {
            let error = Error::new(
                ErrorCode::NotTrusted,
                "ao.toml has commands that you have not approved",
            );
            return Err(error.hint(format!("read them, then run `ao project trust {project}`")));
        };
        let recipe = Recipe::new(&Task::default(), Profile::default(), &settings)?;
        let inherited = self.environments.of(project).await;
        let variables =
            Variables { inherited, settings: settings.env.clone(), ..Variables::default() };
        Ok((settings, recipe, variables))
    }

    /// Where the session's branch stands, given what the journal knows beside git.
    pub(crate) async fn branch(&self, record: &Record) -> Result<Branch> {
        let (site, mut branch) = (&record.site, self.workspace.branch(&record.site).await?);
        let is_at_tip = |head: &String| branch.tip.as_ref() == Some(head);
        if record.work.stacked_on.is_some() {
            // Work in its parent's branch has not landed.
            branch.merged_into = None;
        } else if branch.merged_into.is_none()
            && let Some((head, commit)) =
                record.landing.landed_locally().filter(|(head, _)| is_at_tip(head))
        {
            // git cannot tell a squash or a replay that has been changed on the way.
            let mut queue = QueueSite::default();
            queue.base.clone_from(&site.base);
            let has_all = self.workspace.compare(site, head).await?.later == Some(0);
            let is_in_base =
                has_all && self.workspace.base_contains(&site.repo, &queue, commit).await?;
            branch.merged_into = is_in_base.then(|| site.base.clone());
        }
        Ok(branch)
    }

    /// Whether the user has locked the session's worktree, which counts as a pin.
    pub(crate) async fn is_locked(&self, record: &Record) -> bool {
        record.phase.report().is_none()
            && !record.site.is_remote()
            && self.workspace.inspect(&record.site).await == Presence::Locked
    }
}
