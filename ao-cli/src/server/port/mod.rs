//! The loopback port: the same routes as on the socket, and the board's page, behind a [`gate`].
//!
//! It is off until `ao board` or the `port` setting turns it on.
//!
//! Whenever no daemon holds the port, another user can listen on it. That user is then sent the
//! tokens, and can serve a script of their own to the browser. So the tokens last only as long as
//! the listening socket, which `ao restart` hands from one daemon to the next. Any other daemon
//! makes new tokens, and takes a new number, which a browser treats as another site.

mod credentials;
mod gate;

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    os::unix::net::UnixDatagram,
    sync::Arc,
};

use ao_core::{Cause, Error, ErrorCode, Result};
use axum::{Json, extract::State, serve::ListenerExt};
use credentials::Credentials;
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{App, Reply, caller::Attributed, limits::MAX_BUFFER};
use crate::{
    api::{Acknowledged, Board},
    handover,
    places::Places,
};

/// The daemon's file that exists from `ao board` until `ao board --off`.
const WANTED: &str = "port";

/// A handle on the port, whether it is on or off.
#[derive(Clone, Debug)]
pub(crate) struct Port {
    places: Arc<Places>,
    /// The number that the settings ask for.
    fixed: Option<u16>,
    /// What is listening, or else why nothing is, if something should be.
    state: Arc<Mutex<Result<Listening, Option<Error>>>>,
    servers: TaskTracker,
}

#[derive(Clone, Debug)]
struct Listening {
    socket: Arc<TcpListener>,
    number: u16,
    credentials: Arc<Credentials>,
    /// Also ends the streams and waits of this port's callers.
    closing: CancellationToken,
}

impl Listening {
    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.number)
    }
}

impl Port {
    pub(crate) fn new(places: Places, fixed: Option<u16>) -> Self {
        let state = Arc::new(Mutex::new(Err(None)));
        Self { places: Arc::new(places), fixed, state, servers: TaskTracker::new() }
    }

    /// Listens if the settings say so, or if the last daemon did. A failure stops nothing else.
    pub(crate) fn resume(&self, app: &App, handed_over: Option<TcpListener>) {
        if self.fixed.is_none() && !self.places.file(WANTED).exists() {
            return;
        }
        let has_the_number = |socket: &TcpListener| {
            socket.local_addr().is_ok_and(|at| self.fixed.is_none_or(|fixed| fixed == at.port()))
        };
        let listening = self.listen(app, handed_over.filter(has_the_number));
        *self.state.lock() = listening.inspect_err(|error| tracing::warn!("{error}")).map_err(Some);
    }

    /// Sends the listening socket to `ao restart`. It fails if no such command is waiting for it.
    pub(crate) fn hand_over(&self) -> io::Result<()> {
        let Ok(listening) = &*self.state.lock() else { return Ok(()) };
        let command = UnixDatagram::unbound()?;
        command.connect(self.places.handover_socket())?;
        handover::send(command, &listening.socket)
    }

    /// Waits for the last replies, once the daemon is closing.
    pub(crate) async fn drained(&self) {
        self.servers.close();
        self.servers.wait().await;
    }

    pub(super) fn url(&self) -> Option<String> {
        self.state.lock().as_ref().ok().map(Listening::url)
    }

    pub(super) fn problem(&self) -> Option<Error> {
        self.state.lock().as_ref().err()?.clone()
    }

    fn turn_on(&self, app: &App) -> Result<Listening> {
        let mut state = self.state.lock();
        let listening = state.clone().or_else(|_| self.listen(app, None))?;
        *state = Ok(listening.clone());
        self.places.replace(WANTED, &listening.number.to_string())?;
        Ok(listening)
    }

    fn turn_off(&self) -> Result<()> {
        let mut state = self.state.lock();
        if let Ok(listening) = std::mem::replace(&mut *state, Err(None)) {
            listening.closing.cancel();
        }
        self.places.remove(WANTED)?;
        Credentials::revoke(&self.places)
    }

    fn listen(&self, app: &App, handed_over: Option<TcpListener>) -> Result<Listening> {
        let wanted = self.fixed.unwrap_or(0);
        let failed = |error: io::Error| {
            Error::new(ErrorCode::Io, format!("cannot listen on port {wanted}: {error}"))
                .hint("free it or change `port` in your settings, then run `ao restart`")
        };
        let socket = match handed_over {
            Some(socket) => socket,
            None => {
                Credentials::revoke(&self.places)?;
                TcpListener::bind((Ipv4Addr::LOCALHOST, wanted)).map_err(failed)?
            }
        };
        let number = socket.local_addr().map_err(failed)?.port();
        socket.set_nonblocking(true).map_err(failed)?;
        let listener = socket.try_clone().and_then(tokio::net::TcpListener::from_std);
        let listener = listener.map_err(failed)?.tap_io(|stream| {
            // Key presses must not wait to be sent with more data.
            stream.set_nodelay(true).ok();
            // The kernel would otherwise hold megabytes for each caller that does not read.
            rustix::net::sockopt::set_socket_send_buffer_size(stream, 4 * MAX_BUFFER).ok();
        });
        let credentials = Arc::new(Credentials::of(&self.places)?);
        let closing = app.closing.child_token();
        let api = super::router(App { closing: closing.clone(), ..app.clone() });
        let (routes, most) = (gate::around(api, credentials.clone()), app.limits.port_connections);
        self.servers.spawn(super::serve(listener, routes, most, closing.clone()));
        Ok(Listening { socket: Arc::new(socket), number, credentials, closing })
    }
}

pub(super) async fn open(State(app): State<App>, Attributed(cause): Attributed) -> Reply<Board> {
    admit(&app, "open the board", &cause).await?;
    let listening = app.port.turn_on(&app)?;
    let (url, credentials) = (listening.url(), listening.credentials);
    tracing::info!("the board is at {url}, because {cause}");
    let link = format!("{url}/#ticket={}", credentials.issue_ticket()?);
    Ok(Json(Board { url, token: credentials.for_programs(), link }))
}

pub(super) async fn close(
    State(app): State<App>,
    Attributed(cause): Attributed,
) -> Reply<Acknowledged> {
    admit(&app, "close the board", &cause).await?;
    app.port.turn_off()?;
    tracing::info!("the port is off, because {cause}");
    Ok(Json(Acknowledged::OK))
}

/// Whoever gets a link can pass for a person, which neither an agent nor an API client is.
async fn admit(app: &App, verb: &str, cause: &Cause) -> Result<()> {
    app.ao.forbid_agents(cause, verb).await?;
    if matches!(cause, Cause::Cli { .. }) {
        return Ok(());
    }
    Err(Error::new(ErrorCode::NotPermitted, format!("only the ao command may {verb}"))
        .hint("see `ao board --help`"))
}
