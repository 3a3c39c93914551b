//! The state that every route can use.

use std::time::{Duration, SystemTime};

use ao_actors::{ConfinedAgent, Session, Supervisor};
use ao_core::{Cause, Error, ErrorCode, ProjectId, Result, SessionId, Span};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::limits::Limits;
use super::port::Port;
use crate::api::{self, Identity};

#[derive(Clone)]
pub(crate) struct App {
    pub ao: Supervisor,
    pub identity: Identity,
    pub port: Port,
    pub limits: Limits,
    /// Takes the cause of a shutdown that a caller has asked for.
    pub shutdown: mpsc::Sender<Cause>,
    /// Cancelled when the listener closes, which ends streams and waits.
    pub closing: CancellationToken,
    /// The same for the whole daemon. The port can close without it.
    pub exiting: CancellationToken,
    /// The caller of this request, if that is the agent of a sandbox or a host.
    pub confined: Option<ConfinedAgent>,
}

impl App {
    pub(crate) fn new(ao: Supervisor, port: Port, shutdown: mpsc::Sender<Cause>) -> Self {
        let (pid, started_at) = (std::process::id(), SystemTime::now().into());
        let identity = Identity { pid, version: api::version(), started_at };
        let exiting = CancellationToken::new();
        Self {
            ao,
            identity,
            port,
            limits: Limits::new(),
            shutdown,
            closing: exiting.child_token(),
            exiting,
            confined: None,
        }
    }

    /// The session of this name, if the caller may know of it.
    pub(super) fn session(&self, name: impl AsRef<str>) -> Result<Session> {
        self.confined
            .as_ref()
            .map_or_else(|| self.ao.session(&name), |agent| agent.session(name.as_ref()))
    }

    pub(super) fn may_see(&self, id: &SessionId) -> bool {
        self.confined.as_ref().is_none_or(|agent| agent.may_see(id))
    }

    /// Waits for `work`, but not past a shutdown. Returns `None` after `timeout`.
    pub(super) async fn wait<T>(
        &self,
        timeout: Option<Span>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let _permit = self.limits.waits.take()?;
        let work = tokio::time::timeout(timeout.map_or(Duration::MAX, |span| span.0), work);
        self.closing.run_until_cancelled(work).await.ok_or_else(shutting_down)?.ok().transpose()
    }

    /// The id of the project that a request is limited to, which must exist.
    pub(super) fn project_id(&self, given: Option<&str>) -> Result<Option<ProjectId>> {
        let own = self.confined.as_ref().map(|agent| agent.id().project().as_str());
        own.or(given).map(|id| Ok(self.ao.project(id)?.id().clone())).transpose()
    }
}

pub(super) fn shutting_down() -> Error {
    Error::new(ErrorCode::Unavailable, "the daemon is shutting down")
        .hint("run `ao ls` to start another and see how things stand")
}
