//! Serves the agents of sandboxes and hosts, which may use only some of the routes.

use std::io;

use ao_hosts::{AgentCall, Stream};
use axum::extract::{ConnectInfo, MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use axum::serve::Listener;
use tokio::sync::mpsc;

use super::app::App;
use super::connections::Peer;
use super::failure::Failure;

/// Each of these finds its sessions through [`App::session`], or leaves out those that the caller may not know of.
#[rustfmt::skip]
const ROUTES: &[&str] = &[
    "GET /healthz", "GET /agents", "GET /locate", "GET /sessions", "GET /inbox", "GET /queue", "GET /compare",
    "POST /sessions", "POST /backlog", "POST /wait", "POST /queue",
];
/// The same for those below `/sessions/{id}`.
#[rustfmt::skip]
const SESSION_ROUTES: &[&str] = &[
    "GET ", "GET /started", "GET /wait", "GET /why", "GET /timeline", "GET /output", "GET /screen", "GET /transcript",
    "GET /diff", "GET /comments", "GET /check-log", "POST /kill", "POST /restore", "POST /pin", "POST /send", "POST /start",
    "POST /done", "POST /comments", "POST /review", "POST /merge", "POST /merge/wait", "POST /check", "POST /pr",
];

/// The connections that come over the links.
pub(super) struct Bridged(pub mpsc::Receiver<AgentCall>);

impl Listener for Bridged {
    type Io = Stream;
    type Addr = Peer;

    async fn accept(&mut self) -> (Stream, Peer) {
        match self.0.recv().await {
            Some(AgentCall { session, host, stream }) => (stream, Peer::Bridged { session, host }),
            None => std::future::pending().await,
        }
    }

    fn local_addr(&self) -> io::Result<Peer> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// Middleware for every route. It gives the request of such an agent its [`ConfinedAgent`](ao_actors::ConfinedAgent).
pub(super) async fn confine(
    State(app): State<App>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    if let Some(ConnectInfo(Peer::Bridged { session, host })) = request.extensions().get() {
        let agent = app.ao.confined_agent(session.as_ref(), host.as_deref())?;
        let path = request
            .extensions()
            .get()
            .map_or("", MatchedPath::as_str)
            .trim_start_matches("/api/v1");
        let (routes, rest) = path
            .strip_prefix("/sessions/{id}")
            .map_or((ROUTES, path), |rest| (SESSION_ROUTES, rest));
        if !routes.contains(&&*format!("{} {rest}", request.method())) {
            return Err(agent.refusal("use that command").into());
        }
        request.extensions_mut().insert(agent);
    }
    Ok(next.run(request).await)
}
