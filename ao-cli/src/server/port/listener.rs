//! Opens the port, closes it, and hands it to the next daemon.

use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::net::UnixDatagram;
use std::sync::{Arc, OnceLock};

use ao_core::{Error, ErrorCode, Result};
use axum::Router;
use axum::serve::ListenerExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::access;
use super::credentials::Credentials;
use crate::api::Board;
use crate::server::connections;
use crate::server::limits::{Limits, MAX_BUFFER};
use crate::system::paths::Paths;
use crate::system::port_handover;

/// The daemon's file that exists from `ao board` until `ao board --off`.
const WANTED: &str = "port";

/// Makes the API's routes, and the token that closes them.
type MakeApi = Box<dyn Fn() -> (Router, CancellationToken) + Send + Sync>;

/// A handle on the port, whether it is on or off.
#[derive(Clone)]
pub(crate) struct Port {
    paths: Arc<Paths>,
    /// The number that the settings ask for.
    fixed: Option<u16>,
    make_api: Arc<OnceLock<MakeApi>>,
    state: Arc<Mutex<State>>,
    pub servers: TaskTracker,
}

enum State {
    Off,
    Failed(Error),
    On(Listening),
}

#[derive(Clone)]
struct Listening {
    socket: Arc<TcpListener>,
    number: u16,
    credentials: Arc<Credentials>,
    closing: CancellationToken,
}

impl Port {
    pub(crate) fn new(paths: Paths, fixed: Option<u16>) -> Self {
        let (paths, state) = (Arc::new(paths), Arc::new(Mutex::new(State::Off)));
        Self { paths, fixed, make_api: Arc::default(), state, servers: TaskTracker::new() }
    }

    /// Listens if the settings say so, or if the last daemon did. A failure stops nothing else.
    pub(crate) fn start(&self, make_api: MakeApi, handed_over: Option<TcpListener>) {
        self.make_api.get_or_init(|| make_api);
        let has_the_number = |socket: &TcpListener| {
            socket.local_addr().is_ok_and(|at| self.fixed.is_none_or(|fixed| fixed == at.port()))
        };
        if self.fixed.is_some() || self.paths.file(WANTED).exists() {
            let listening = self.listen(handed_over.filter(has_the_number));
            let listening = listening.inspect_err(|error| tracing::warn!("{error}"));
            *self.state.lock() = listening.map_or_else(State::Failed, State::On);
        }
    }

    /// Sends the listening socket to `ao restart`. It fails if no such command is waiting for it.
    pub(crate) fn hand_over(&self) -> io::Result<()> {
        let State::On(listening) = &*self.state.lock() else { return Ok(()) };
        let command = UnixDatagram::unbound()?;
        command.connect(self.paths.handover_socket())?;
        port_handover::send(command, &listening.socket)
    }

    pub(crate) fn url(&self) -> Option<String> {
        if let State::On(on) = &*self.state.lock() { Some(url(on.number)) } else { None }
    }

    pub(crate) fn problem(&self) -> Option<Error> {
        if let State::Failed(error) = &*self.state.lock() { Some(error.clone()) } else { None }
    }

    pub(crate) fn turn_on(&self) -> Result<Board> {
        let mut state = self.state.lock();
        let on = if let State::On(on) = &*state { on.clone() } else { self.listen(None)? };
        *state = State::On(on.clone());
        self.paths.open(WANTED)?;
        let link = format!("{}/#ticket={}", url(on.number), on.credentials.issue_ticket()?);
        Ok(Board { url: url(on.number), token: on.credentials.for_programs(), link })
    }

    pub(crate) fn turn_off(&self) -> Result<()> {
        let mut state = self.state.lock();
        if let State::On(listening) = std::mem::replace(&mut *state, State::Off) {
            listening.closing.cancel();
        }
        self.paths.remove(WANTED).and(Credentials::revoke(&self.paths))
    }

    fn listen(&self, handed_over: Option<TcpListener>) -> Result<Listening> {
        let wanted = self.fixed.unwrap_or(0);
        let failed = |error: io::Error| {
            Error::new(ErrorCode::Io, format!("cannot listen on port {wanted}: {error}"))
                .hint("free it or change `port` in your settings, then run `ao restart`")
        };
        let socket = match handed_over {
            Some(socket) => socket,
            None => {
                Credentials::revoke(&self.paths)?;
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
        let credentials = Arc::new(Credentials::of(&self.paths)?);
        let (api, closing) = self.make_api.get().expect("the port is started before any route")();
        let (routes, most) =
            (access::protect(api, credentials.clone()), Limits::new().port_connections);
        self.servers.spawn(connections::serve(listener, routes, most, closing.clone()));
        Ok(Listening { socket: Arc::new(socket), number, credentials, closing })
    }
}

fn url(number: u16) -> String {
    format!("http://127.0.0.1:{number}")
}
