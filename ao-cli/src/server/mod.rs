//! The HTTP API: routes that pass requests on to the supervisor. It knows no listener.

mod bulk;
mod caller;
mod events;
mod extract;
mod failure;
mod fleet;
mod orders;
mod projects;
mod sessions;

use std::time::SystemTime;

use ao_actors::{Records, Supervisor};
use ao_core::{Cause, Error, ErrorCode, ProjectId, Result, Span};
use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Request},
    middleware::{self, Next},
    response::Response,
    routing::{get, post},
};
pub(crate) use caller::Peer;
use failure::Failure;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::api::{self, Identity};

/// Room for the longest message, were each of its bytes escaped.
const LONGEST_BODY: usize = 8 * 1024 * 1024;

type Reply<T> = Result<Json<T>, Failure>;

/// What every route has.
#[derive(Clone, Debug)]
pub(crate) struct App {
    ao: Supervisor,
    identity: Identity,
    /// Takes the cause of a shutdown that a caller has asked for.
    shutdown: mpsc::Sender<Cause>,
    /// Cancelled when a shutdown begins, which ends streams and waits.
    closing: CancellationToken,
}

impl App {
    pub(crate) fn new(
        ao: Supervisor,
        shutdown: mpsc::Sender<Cause>,
        closing: CancellationToken,
    ) -> Self {
        let identity = Identity {
            pid: std::process::id(),
            version: api::version(),
            started_at: SystemTime::now().into(),
        };
        Self { ao, identity, shutdown, closing }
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

/// Serve it with a [`Peer`] as each connection's info.
pub(crate) fn router(app: App) -> Router {
    let of_a_session = Router::new()
        .route("/", get(sessions::get).patch(orders::rename))
        .route("/started", get(sessions::started))
        .route("/wait", get(sessions::wait))
        .route("/why", get(sessions::why))
        .route("/output", get(sessions::output))
        .route("/screen", get(sessions::screen))
        .route("/diff", get(sessions::diff))
        .route("/workplace", get(sessions::workplace))
        .route("/kill", post(orders::kill))
        .route("/restore", post(orders::restore))
        .route("/purge", post(orders::purge))
        .route("/pin", post(orders::pin).delete(orders::unpin))
        .route("/send", post(orders::send))
        .route("/keys", post(orders::keys))
        .route("/seen", post(orders::seen))
        .route("/merge", post(orders::merge))
        .route("/pr/claim", post(orders::claim_pr));
    Router::new()
        .nest("/api/v1/sessions/{id}", of_a_session)
        .route("/api/v1/sessions", get(sessions::list).post(orders::spawn))
        .route("/api/v1/sessions/cleanup", post(bulk::cleanup))
        .route("/api/v1/bulk", post(bulk::order))
        .route("/api/v1/projects", get(projects::list).post(projects::add))
        .route("/api/v1/projects/{id}", get(projects::get).delete(projects::remove))
        .route("/api/v1/projects/{id}/trust", get(projects::unapproved).post(projects::trust))
        .route("/api/v1/projects/{id}/reset-breaker", post(projects::reset_breaker))
        .route("/api/v1/locate", get(projects::locate))
        .route("/api/v1/agents", get(fleet::agents))
        .route("/api/v1/overview", get(fleet::overview))
        .route("/api/v1/disk", get(fleet::disk))
        .route("/api/v1/doctor", get(fleet::doctor))
        .route("/api/v1/doctor/accept-damage", post(fleet::accept_damage))
        .route("/api/v1/log", get(events::log))
        .route("/api/v1/events", get(events::stream))
        .route_layer(middleware::from_fn(same_release))
        // Any release may call these, or `ao restart` could not replace an older daemon.
        .route("/healthz", get(fleet::identity))
        .route("/readyz", get(fleet::ready))
        .route("/api/v1/shutdown", post(fleet::shut_down))
        .fallback(failure::no_route)
        .method_not_allowed_fallback(failure::wrong_method)
        .layer(DefaultBodyLimit::max(LONGEST_BODY))
        .with_state(app)
}

async fn same_release(request: Request, next: Next) -> Result<Response, Failure> {
    let ours = api::version();
    match request.headers().get(api::VERSION_HEADER).filter(|theirs| **theirs != ours) {
        None => Ok(next.run(request).await),
        Some(theirs) => {
            let theirs = String::from_utf8_lossy(theirs.as_bytes());
            let message = format!("the daemon is ao {ours}, and this command is ao {theirs}");
            Err(Error::new(ErrorCode::VersionMismatch, message)
                .hint("run `ao restart`; the agents keep running")
                .into())
        }
    }
}

fn shutting_down() -> Error {
    Error::new(ErrorCode::Unavailable, "the daemon is shutting down")
        .hint("run `ao ls` to start another and see how things stand")
}
