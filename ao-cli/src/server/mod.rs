//! The HTTP API: routes that pass requests on to the supervisor, and the port that also serves them.

mod bulk;
mod caller;
mod connections;
mod events;
mod extract;
mod failure;
mod fleet;
mod limits;
mod openapi;
mod orders;
mod port;
mod projects;
mod routes;
mod sessions;

use std::{sync::Arc, time::SystemTime};

use ao_actors::{Records, Supervisor};
use ao_core::{Cause, Error, ErrorCode, ProjectId, Result, Span};
use axum::{
    Json,
    http::StatusCode,
    response::{IntoResponse, Response},
};
pub(crate) use caller::Peer;
pub(crate) use connections::serve;
use failure::Failure;
pub(crate) use limits::Limits;
pub(crate) use port::Port;
pub(crate) use routes::router;
use serde::Serialize;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use crate::api::{self, Identity};

type Reply<T> = Result<Json<T>, Failure>;

/// The reply of a route that has made something.
struct Created<T>(Json<T>);

impl<T: Serialize> IntoResponse for Created<T> {
    fn into_response(self) -> Response {
        (StatusCode::CREATED, self.0).into_response()
    }
}

/// What every route has.
#[derive(Clone, Debug)]
pub(crate) struct App {
    ao: Supervisor,
    identity: Identity,
    port: Port,
    /// Takes the cause of a shutdown that a caller has asked for.
    shutdown: mpsc::Sender<Cause>,
    /// Cancelled when a shutdown begins, which ends streams and waits.
    closing: CancellationToken,
    limits: Limits,
    waits: Arc<Semaphore>,
    event_streams: Arc<Semaphore>,
}

impl App {
    pub(crate) fn new(
        ao: Supervisor,
        port: Port,
        shutdown: mpsc::Sender<Cause>,
        closing: CancellationToken,
    ) -> Self {
        let identity = Identity {
            pid: std::process::id(),
            version: api::version(),
            started_at: SystemTime::now().into(),
        };
        let limits = Limits::current();
        let waits = Arc::new(Semaphore::new(limits.waits));
        let event_streams = Arc::new(Semaphore::new(limits.event_streams));
        Self { ao, identity, port, shutdown, closing, limits, waits, event_streams }
    }

    /// Reads what may have to come from disk, without holding up other requests.
    async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Records) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let records = self.ao.records().clone();
        tokio::task::spawn_blocking(move || read(&records)).await.map_err(|error| {
            Error::new(ErrorCode::Internal, format!("reading the records failed: {error}"))
                .hint("run `ao restart`")
        })?
    }

    /// Waits for `work`, but not past a shutdown. `None` means that `limit` ran out.
    async fn wait<T>(
        &self,
        limit: Option<Span>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Option<T>> {
        let refusal = |_| limits::reached(self.limits.waits, "waits");
        let _permit = self.waits.try_acquire().map_err(refusal)?;
        let limit = limit.map_or(std::time::Duration::MAX, |limit| limit.0);
        match self.closing.run_until_cancelled(tokio::time::timeout(limit, work)).await {
            Some(in_time) => in_time.ok().transpose(),
            None => Err(shutting_down()),
        }
    }

    /// The id of the project that a request narrows itself to, which must exist.
    fn project_id(&self, given: Option<&str>) -> Result<Option<ProjectId>> {
        given.map(|id| Ok(self.ao.project(id)?.id().clone())).transpose()
    }
}

fn shutting_down() -> Error {
    Error::new(ErrorCode::Unavailable, "the daemon is shutting down")
        .hint("run `ao ls` to start another and see how things stand")
}
