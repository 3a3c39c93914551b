//! The handle on one project.

use ao_core::{
    Cause, Environment, Error, ErrorCode, ProjectId, ProjectInfo, Result, settings::Approval,
};
use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::{Session, handle::ContextHandle};
use crate::{
    context::Context,
    files::{Durability, disk},
    mailbox::{LandingRequest, ProjectRequest},
    watchers,
};

/// What was approved last, kept only to show what has changed. The journal has its digest.
const APPROVED: &str = "approved.json";

/// A repo whose sessions are supervised.
#[derive(Clone, Debug)]
pub struct Project {
    pub(super) context: ContextHandle,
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
    pub(super) fn new(context: &Context, project: &ProjectId, approval: &Approval) -> Self {
        let earlier = disk::read_json(&context.home().project_file(project, APPROVED))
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
        Ok(self
            .context
            .records()
            .describe_project(&self.context.records().project(self.id.as_str())?))
    }

    /// What in `ao.toml` awaits approval, if anything does. Until then, spawns fail.
    pub fn unapproved(&self) -> Result<Option<Unapproved>> {
        Ok(self
            .context
            .settings(&self.id)?
            .unapproved
            .map(|approval| Unapproved::new(&self.context, &self.id, &approval)))
    }

    /// Approves what `ao.toml` holds now, and returns that, unless it was approved already.
    /// With a `digest` from [`unapproved`](Self::unapproved), it fails if the file has changed since.
    pub async fn trust(&self, digest: Option<String>, cause: Cause) -> Result<Option<Unapproved>> {
        let Some(approval) = self.context.settings(&self.id)?.unapproved else { return Ok(None) };
        let unapproved = Unapproved::new(&self.context, &self.id, &approval);
        if digest.is_some_and(|digest| digest != approval.digest) {
            return Err(Error::new(
                ErrorCode::NotTrusted,
                "ao.toml has changed again since it was shown",
            )
            .hint(format!("run `ao project trust {}` to see and approve it", self.id))
            .detail(unapproved.changes));
        }
        self.context
            .ask_project(&self.id, cause, |reply| {
                ProjectRequest::Trust(approval.digest.clone(), reply)
            })
            .await?;
        disk::write_json(
            &self.context.home().project_file(&self.id, APPROVED),
            &approval,
            Durability::Cached,
        )?;
        Ok(Some(unapproved))
    }

    /// Sets the environment for this project's spawns that bring none, in place of the supervisor's.
    /// It is kept in memory only.
    #[doc(hidden)]
    pub fn set_environment(&self, environment: Environment) {
        self.context.environments.set(&self.id, environment);
    }

    /// Gives this project's spawns that bring no environment that of `session`, until the session
    /// is purged or expires.
    #[doc(hidden)]
    pub fn use_environment_of(&self, session: &Session) -> Result<()> {
        self.context.environments.follow(session.id())
    }

    /// Closes the project's breakers, and starts their counts anew.
    pub async fn reset_breaker(&self, cause: Cause) -> Result<()> {
        self.context.ask_project(&self.id, cause, ProjectRequest::ResetBreaker).await
    }

    /// Stops supervising the project, all of whose sessions must be terminated. Their saved work
    /// stays, and they can be restored once the repo is added again. Its standbys and the landing
    /// queue's worktree have gone when this succeeds, and so has its repo on each host that answers.
    pub async fn remove(&self, cause: Cause) -> Result<()> {
        self.context.ask_project(&self.id, cause.clone(), ProjectRequest::Remove).await?;
        let cleaned = self.context.ask_landing(&self.id, cause, LandingRequest::CleanUp).await;
        self.context.environments.forget(&self.id);
        let standbys = watchers::end_standbys(&self.context, |project| *project == self.id).await;
        let on_hosts = self.leave_hosts().await;

        let remains = |what: &str, mut error: Error| {
            error.message = format!("{} is removed, but its {what} is not yet: {error}", self.id);
            error
        };
        cleaned.map_err(|error| remains("landing queue's worktree", error))?;
        on_hosts.map_err(|(host, error)| remains(&format!("repo on {host}"), error))?;
        let Some(standby) = standbys.into_iter().next() else { return Ok(()) };
        let error = standby.problem.unwrap_or_else(|| {
            Error::new(ErrorCode::TimedOut, "its teardown is still running")
                .hint(format!("it goes on by itself, and `ao log` shows when {} ends", standby.id))
        });
        Err(remains(&format!("standby {}", standby.id), error))
    }

    /// An error comes with its host's name.
    async fn leave_hosts(&self) -> Result<(), (String, Error)> {
        let Some(machines) = &self.context.machines else { return Ok(()) };
        let leaving = self.context.records().hosts().into_iter().map(async |host| {
            machines
                .forget_project(&host, &self.id)
                .await
                .map_err(|error| (host.name.clone(), error))
        });
        join_all(leaving).await.into_iter().collect()
    }
}
