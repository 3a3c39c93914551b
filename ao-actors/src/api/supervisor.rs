//! The handle on the whole fleet.

use std::path::{Path, PathBuf};

use ao_core::{
    Action, AgentInfo, Caller, Cause, Change, Environment, Error, ErrorCode, Left, Plan, ProjectId,
    Result, Sweep, Task,
    ports::Repo,
    rules::{Draft, guard},
    settings::Settings,
};

use super::{Builder, Hold, Project, Session, spawn, to_the_end};
use crate::{Changes, EventFilter, Events, Records, mail::Reply, programs, root::RootOrder};

/// A running supervisor: one root actor over the projects and sessions of one data folder.
///
/// Clones are cheap, and so are the [`Project`] and [`Session`] handles that it gives out. An order
/// is carried out even if the caller stops waiting for it. When the last handle is dropped without
/// a [`shutdown`](Self::shutdown), the supervisor stops and leaves its agents running.
#[derive(Clone, Debug)]
pub struct Supervisor {
    pub(super) hold: Hold,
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
    /// Begins a supervisor for the data folder `home`.
    pub fn builder(home: impl Into<PathBuf>) -> Builder {
        Builder::new(home.into())
    }

    /// The data folder, with links resolved.
    pub fn home(&self) -> &Path {
        self.hold.home().path()
    }

    /// The sessions, projects and events, as they are at each call.
    pub fn records(&self) -> &Records {
        self.hold.records()
    }

    /// The user's settings, as the file has them now.
    pub fn settings(&self) -> Result<Settings> {
        Ok((*self.hold.config.fleet()?).clone())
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
        to_the_end(async move {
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
        self.hold.tell_root(cause, RootOrder::AddProject(repo, id, reply));
        Ok(Project { hold: self.hold.clone(), id: self.hold.answer(answer).await? })
    }

    pub(super) async fn open(&self, path: &Path) -> Result<Repo> {
        self.hold.workspace.check().await?;
        self.hold.workspace.open(path).await
    }

    /// The project of the repo that holds `path`, if it is one.
    pub async fn project_at(&self, path: impl AsRef<Path>) -> Result<Option<Project>> {
        let repo = self.open(path.as_ref()).await?;
        Ok(self
            .records()
            .project_of(&repo)
            .map(|project| Project { hold: self.hold.clone(), id: project.id }))
    }

    /// The project with this id.
    pub fn project(&self, id: impl AsRef<str>) -> Result<Project> {
        Ok(Project { hold: self.hold.clone(), id: self.records().project(id.as_ref())?.id })
    }

    /// The session with this id, name or `project:name`.
    pub fn session(&self, name: impl AsRef<str>) -> Result<Session> {
        let id = self.records().resolve(name.as_ref())?.id().clone();
        Ok(Session { hold: self.hold.clone(), id })
    }

    /// [`Project::spawn`] in the repo that holds `path`, which becomes a project if it is none and
    /// the task is sound.
    pub async fn spawn_in(
        &self,
        path: impl AsRef<Path>,
        task: Task,
        cause: Cause,
    ) -> Result<Session> {
        let session = self.begin_spawn_in(path, task, cause).await?;
        session.started().await?;
        Ok(session)
    }

    /// The same for [`Project::begin_spawn`].
    pub async fn begin_spawn_in(
        &self,
        path: impl AsRef<Path>,
        task: Task,
        cause: Cause,
    ) -> Result<Session> {
        to_the_end(spawn::in_repo(self.clone(), path.as_ref().to_owned(), task, cause)).await
    }

    /// The agent profiles of a project, or of the user alone, and which are installed on `env`'s `PATH`.
    pub fn agents(&self, project: Option<&ProjectId>, env: &Environment) -> Result<Vec<AgentInfo>> {
        let settings = project.map_or_else(
            || self.hold.config.fleet(),
            |project| Ok(self.hold.settings(project)?.settings),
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

    /// The cause for a call from this process, if the kernel says that it belongs to a session.
    pub async fn agent_cause(&self, caller: &Caller) -> Option<Cause> {
        let seats: Vec<_> = self.records().live().iter().map(|record| record.seat()).collect();
        let id = self.hold.runtime.owner(caller.pid?, &seats).await?;
        let role = self.records().record(&id).ok()?.kind;
        Some(Cause::agent(id, role, caller.clone()))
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
        to_the_end(async move {
            this.forbid_agents(&cause, "stop the supervisor").await?;
            let action = match sessions {
                Sessions::LeaveRunning => None,
                Sessions::Suspend => Some(Action::Stop),
                Sessions::Terminate => Some(Action::Kill),
            };
            let mut done = Plan::default();
            if let Some(mut sweep) = action.map(Sweep::new) {
                sweep.include_orchestrator = true;
                let all = this.records().live().iter().map(|record| record.id().clone()).collect();
                done = this.carry_out(sweep, all, cause.clone()).await?;
            }
            // A full disk must not keep the supervisor from stopping.
            let _ =
                this.hold.store.commit([Draft::global(Change::SupervisorStopped, &cause)]).await;
            this.hold.wiring.stopping.cancel();
            this.hold.wiring.stopped.cancelled().await;
            if sessions != Sessions::LeaveRunning {
                done.failed.extend(this.latecomers(&done));
            }
            Ok(done)
        })
        .await
    }

    /// The sessions that a spawn, a restore or a restart made live behind a shutdown's sweep.
    fn latecomers(&self, done: &Plan) -> Vec<Left> {
        let is_named = |id| done.skipped.iter().chain(&done.failed).any(|it| it.session.id == id);
        let live = self.records().live_where(|record| record.phase.is_live());
        let unnamed = live.iter().filter(|record| !is_named(record.id().clone()));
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
            Err(refusal) => {
                Err(self.hold.refuse(refusal, verb, |change| Draft::global(change, cause)).await)
            }
        }
    }
}
