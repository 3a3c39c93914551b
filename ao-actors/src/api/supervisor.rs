//! The handle on the whole fleet.

use std::path::Path;

use ao_core::{
    Action, AgentInfo, Caller, Cause, Change, Environment, Error, ErrorCode, Kind, Left, Plan,
    ProjectId, Result, SessionInfo, Sweep,
    ports::{Listener, Repo},
    rules::{NewEvent, guard},
    settings::Settings,
};

use super::{
    Project, Session,
    handle::{ContextHandle, run_detached},
};
use crate::{
    Changes, EventFilter, Events, Records,
    files::programs,
    mailbox::{Reply, RootRequest},
};

/// A running supervisor: one root actor over the projects and sessions of one data folder.
///
/// Clones are cheap, and so are the [`Project`] and [`Session`] handles that it gives out. An order
/// is carried out even if the caller stops waiting for it. When the last handle is dropped without
/// a [`shutdown`](Self::shutdown), the supervisor stops and leaves its agents running.
#[derive(Clone, Debug)]
pub struct Supervisor {
    pub(super) context: ContextHandle,
}

/// What a [shutdown](Supervisor::shutdown) does with the sessions. The guard spares pinned ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sessions {
    /// The agents go on, and the next supervisor adopts them.
    LeaveRunning,
    /// The agents are ended, and their worktrees stay for a restore.
    Suspend,
    /// Every session is torn down, orchestrators too, with its work saved.
    Terminate,
}

impl Supervisor {
    /// The data folder, with links resolved.
    pub fn home(&self) -> &Path {
        self.context.home().path()
    }

    /// The sessions, projects and events, as they are at each call.
    pub fn records(&self) -> &Records {
        self.context.records()
    }

    /// The user's settings, as the file has them now.
    pub fn settings(&self) -> Result<Settings> {
        Ok((*self.context.settings_files.fleet()?).clone())
    }

    /// Makes the repo that holds `path` a project, with an id from its folder's name.
    ///
    /// # Errors
    ///
    /// [`PathAlreadyRegistered`](ao_core::ErrorCode::PathAlreadyRegistered) if it is one already;
    /// [`project_at`](Self::project_at) finds it then.
    pub async fn add_project(&self, path: impl AsRef<Path>, cause: Cause) -> Result<Project> {
        self.add(path.as_ref(), None, cause).await
    }

    /// The same, with an id of the caller's choice.
    pub async fn add_project_as(
        &self,
        path: impl AsRef<Path>,
        id: ProjectId,
        cause: Cause,
    ) -> Result<Project> {
        self.add(path.as_ref(), Some(id), cause).await
    }

    async fn add(&self, path: &Path, id: Option<ProjectId>, cause: Cause) -> Result<Project> {
        let (this, path) = (self.clone(), path.to_owned());
        run_detached(async move {
            this.forbid_agents(&cause, "add a project").await?;
            this.register(this.open(&path).await?, id, cause).await
        })
        .await
    }

    pub(super) async fn register(
        &self,
        repo: Repo,
        id: Option<ProjectId>,
        cause: Cause,
    ) -> Result<Project> {
        let (reply, answer) = Reply::channel();
        self.context.root.send(cause, RootRequest::AddProject(repo, id, reply));
        Ok(Project { context: self.context.clone(), id: self.context.answer(answer).await? })
    }

    pub(super) async fn open(&self, path: &Path) -> Result<Repo> {
        self.context.workspace.check().await?;
        self.context.workspace.open(path).await
    }

    /// The project of the repo that holds `path`, if it is one.
    pub async fn project_at(&self, path: impl AsRef<Path>) -> Result<Option<Project>> {
        let repo = self.open(path.as_ref()).await?;
        Ok(self
            .records()
            .project_of(&repo)
            .map(|project| Project { context: self.context.clone(), id: project.id }))
    }

    /// The project with this id.
    pub fn project(&self, id: impl AsRef<str>) -> Result<Project> {
        Ok(Project { context: self.context.clone(), id: self.records().project(id.as_ref())?.id })
    }

    /// The session with this id, name or `project:name`.
    pub fn session(&self, name: impl AsRef<str>) -> Result<Session> {
        let id = self.records().resolve(name.as_ref())?.id().clone();
        Ok(Session { context: self.context.clone(), id })
    }

    /// The agent profiles of a project, or of the user alone, and which are installed on `env`'s `PATH`.
    pub fn agents(&self, project: Option<&ProjectId>, env: &Environment) -> Result<Vec<AgentInfo>> {
        let settings = project.map_or_else(
            || self.context.settings_files.fleet(),
            |project| Ok(self.context.settings(project)?.settings),
        )?;
        let default = programs::default_agent(&settings, env).ok();
        let describe = |(name, profile): (&String, &ao_core::agent::Profile)| {
            let mut info = profile.info(name);
            info.path = programs::find(&info.program, env, Path::new("/"));
            info.is_default = default.as_ref() == Some(name);
            info
        };
        Ok(settings.agents.iter().map(describe).collect())
    }

    /// The cause for a call from this process, if the kernel says that it belongs to a session, or
    /// to a check of a session's work.
    pub async fn agent_cause(&self, caller: &Caller) -> Option<Cause> {
        let queues: Vec<_> = self
            .records()
            .observed(|seen| seen.queues.values().filter_map(|it| it.seat.clone()).collect());
        let mut seats: Vec<_> =
            self.records().with_standbys(|_| true).iter().map(|record| record.seat()).collect();
        seats.extend(queues.iter().map(|(seat, _)| seat.clone()));
        let id = self.context.runtime.owner(caller.pid?, &seats).await?;
        if let Some((_, checked)) = queues.into_iter().find(|(seat, _)| seat.session == id) {
            return Some(Cause::agent(checked, Kind::Worker, caller.clone()));
        }
        let role = self.records().record(&id).ok()?.kind;
        Some(Cause::agent(id, role, caller.clone()))
    }

    /// Fills in the [`links`](SessionInfo::links) of these sessions. It asks the kernel, so it is no
    /// part of a plain read.
    pub async fn add_links(&self, sessions: &mut [SessionInfo]) {
        let active = sessions.iter().filter_map(|info| self.records().active_record(&info.id));
        // A host's ports are not this machine's.
        let here: Vec<_> =
            active.filter(|it| it.phase.has_agent() && it.site.host.is_none()).collect();
        let mut listeners = self.context.listeners(&here).await;
        listeners.sort_by_key(|listener| listener.address.port());
        for Listener { session: id, address, .. } in listeners {
            let is_local = address.ip().is_unspecified()
                || ["127.0.0.1", "::1"].contains(&&*address.ip().to_canonical().to_string());
            let link = if is_local {
                format!("http://localhost:{}", address.port())
            } else {
                format!("http://{address}")
            };
            if let Some(info) =
                sessions.iter_mut().find(|info| info.id == id && !info.links.contains(&link))
            {
                info.links.push(link);
            }
        }
    }

    /// The events with a higher number than `after`: first those in the journal, then each new one.
    pub fn events(&self, after: u64) -> Events {
        self.records().follow(EventFilter::default().after(after))
    }

    /// Word of each change that a reader can see, for a view that redraws.
    pub fn changes(&self) -> Changes {
        self.records().changes()
    }

    /// Deals with the sessions, and frees the data folder. A step of another teardown that is in
    /// progress gets five seconds, and is otherwise left for the next supervisor to finish.
    /// The answer says which sessions were ended, spared or could not be ended; see
    /// [`Plan::into_result`].
    pub async fn shutdown(&self, sessions: Sessions, cause: Cause) -> Result<Plan> {
        let this = self.clone();
        run_detached(async move {
            this.forbid_agents(&cause, "stop the supervisor").await?;
            let action = match sessions {
                Sessions::LeaveRunning => None,
                Sessions::Suspend => Some(Action::Stop),
                Sessions::Terminate => Some(Action::Kill),
            };
            let mut done = Plan::default();
            if let Some(mut sweep) = action.map(Sweep::new) {
                sweep.include_orchestrator = true;
                let all =
                    this.records().active().iter().map(|record| record.id().clone()).collect();
                done = this.carry_out(sweep, all, cause.clone()).await?;
            }
            crate::watchers::end_all_standbys(&this.context).await;
            // A full disk must not keep the supervisor from stopping.
            let _ = this
                .context
                .store
                .commit([NewEvent::global(Change::SupervisorStopped, &cause)])
                .await;
            this.context.stopping.cancel();
            this.context.stopped.cancelled().await;
            if sessions != Sessions::LeaveRunning {
                done.failed.extend(this.started_during_shutdown(&done));
            }
            Ok(done)
        })
        .await
    }

    /// The sessions that a spawn, a restore or a restart made live behind a shutdown's sweep.
    fn started_during_shutdown(&self, done: &Plan) -> Vec<Left> {
        let is_named = |id| done.skipped.iter().chain(&done.failed).any(|it| it.session.id == id);
        let active = self.records().active_where(|record| record.phase.has_agent());
        let unnamed = active.iter().filter(|record| !is_named(record.id().clone()));
        let left = unnamed.map(|record| {
            let message = format!("{} began during the shutdown, and was not ended", record.id());
            let error = Error::new(ErrorCode::WrongState, message)
                .hint("start a supervisor again, which takes it over");
            Left::new(self.records().describe(record), error)
        });
        left.collect()
    }

    /// Refuses an agent, and stores the refusal. An embedder can guard what is its own with this,
    /// such as a token that passes for a person's. `verb` completes "the agent may not …".
    pub async fn forbid_agents(&self, cause: &Cause, verb: &str) -> Result<()> {
        match guard::not_an_agent(cause, verb) {
            Ok(()) => Ok(()),
            Err(refusal) => Err(self
                .context
                .refuse(refusal, verb, |change| NewEvent::global(change, cause))
                .await),
        }
    }
}
