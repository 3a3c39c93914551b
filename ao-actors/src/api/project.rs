//! The handle on one project.

use ao_core::{
    Cause, Environment, Error, ErrorCode, ProjectId, ProjectInfo, Result, Task, settings::Approval,
};
use serde::{Deserialize, Serialize};

use super::{Hold, Session, spawn, to_the_end};
use crate::{
    home::{self, Keep},
    project::ProjectOrder,
    shared::Shared,
};

/// What was approved last, kept only to show what has changed. The journal has its digest.
const APPROVED: &str = "approved.json";

/// A repo whose sessions are supervised.
#[derive(Clone, Debug)]
pub struct Project {
    pub(super) hold: Hold,
    pub(super) id: ProjectId,
}

/// The commands, agents and environment in a project's `ao.toml` that await approval.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Unapproved {
    /// Names exactly this content, for [`Project::trust`].
    pub digest: String,
    /// What differs from the last approval, in lines marked `-` and `+`.
    pub changes: String,
}

impl Unapproved {
    pub(super) fn new(shared: &Shared, project: &ProjectId, approval: &Approval) -> Self {
        let earlier = home::read_json(&shared.home().project_file(project, APPROVED))
            .ok()
            .flatten()
            .unwrap_or_default();
        Self { digest: approval.digest.clone(), changes: approval.changes_since(&earlier) }
    }
}

impl Project {
    /// Its id.
    pub fn id(&self) -> &ProjectId {
        &self.id
    }

    /// The project as it is now.
    pub fn info(&self) -> Result<ProjectInfo> {
        Ok(self.hold.records().describe_project(&self.hold.records().project(self.id.as_str())?))
    }

    /// Gives the task a worktree and an agent, and returns once that agent is verified to be up.
    ///
    /// It also returns for a command that finished at once with status 0, and for a session that
    /// waits under `max_running`. [`Session::info`] tells which.
    ///
    /// # Errors
    ///
    /// What can be checked is checked before anything is made. A spawn whose checkout or set-up
    /// fails is torn down. An agent that exits as it starts leaves its session `exited`. The error's
    /// `detail` has the last lines of either.
    pub async fn spawn(&self, task: Task, cause: Cause) -> Result<Session> {
        let session = self.begin_spawn(task, cause).await?;
        session.started().await?;
        Ok(session)
    }

    /// Returns as soon as the session is named and stored. [`Session::started`] waits for the rest.
    pub async fn begin_spawn(&self, task: Task, cause: Cause) -> Result<Session> {
        to_the_end(spawn::in_project(self.clone(), task, cause)).await
    }

    /// What in `ao.toml` awaits approval, if anything does. Until then, spawns fail.
    pub fn unapproved(&self) -> Result<Option<Unapproved>> {
        Ok(self
            .hold
            .settings(&self.id)?
            .unapproved
            .map(|approval| Unapproved::new(&self.hold, &self.id, &approval)))
    }

    /// Approves what `ao.toml` holds now, and returns that, unless it was approved already.
    /// With a `digest` from [`unapproved`](Self::unapproved), it fails if the file has changed since.
    pub async fn trust(&self, digest: Option<String>, cause: Cause) -> Result<Option<Unapproved>> {
        let Some(approval) = self.hold.settings(&self.id)?.unapproved else { return Ok(None) };
        let unapproved = Unapproved::new(&self.hold, &self.id, &approval);
        if digest.is_some_and(|digest| digest != approval.digest) {
            return Err(Error::new(
                ErrorCode::NotTrusted,
                "ao.toml has changed again since it was shown",
            )
            .hint(format!("run `ao project trust {}` to see and approve it", self.id))
            .detail(unapproved.changes));
        }
        self.hold
            .ask_project(&self.id, cause, |reply| {
                ProjectOrder::Trust(approval.digest.clone(), reply)
            })
            .await?;
        home::write_json(
            &self.hold.home().project_file(&self.id, APPROVED),
            &approval,
            Keep::Cached,
        )?;
        Ok(Some(unapproved))
    }

    /// Sets the environment for this project's spawns that bring none, in place of the supervisor's.
    /// It is kept in memory only.
    #[doc(hidden)]
    pub fn set_environment(&self, environment: Environment) {
        self.hold.environments.set(&self.id, environment);
    }

    /// Gives this project's spawns that bring no environment that of `session`, until the session
    /// is purged or expires.
    #[doc(hidden)]
    pub fn use_environment_of(&self, session: &Session) -> Result<()> {
        self.hold.environments.follow(session.id())
    }

    /// Closes the project's breakers, and starts their counts anew.
    pub async fn reset_breaker(&self, cause: Cause) -> Result<()> {
        self.hold.ask_project(&self.id, cause, ProjectOrder::ResetBreaker).await
    }

    /// Stops supervising the project, all of whose sessions must be terminated. Their saved work
    /// stays, and they can be restored once the repo is added again.
    pub async fn remove(&self, cause: Cause) -> Result<()> {
        self.hold.ask_project(&self.id, cause, ProjectOrder::Remove).await?;
        self.hold.environments.forget(&self.id);
        Ok(())
    }
}
