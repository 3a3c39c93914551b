//! The loopback port: the same routes as on the socket, and the board's page, behind a [`gate`].
//!
//! It is off until `ao board` or the `port` setting turns it on. Its number and its tokens are kept
//! in the data folder, so that an open page carries on with the next daemon.

mod credentials;
mod gate;

use std::{
    fs, io,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use ao_core::{Cause, Error, ErrorCode, Result};
use axum::{Json, extract::State, serve::ListenerExt};
use credentials::Credentials;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{App, Reply, caller::Attributed};
use crate::{
    api::{Acknowledged, Board},
    places::Places,
};

/// The daemon's file that holds the number, for as long as a person wants the port on.
const NUMBER: &str = "port";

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
    pub(crate) fn resume(&self, app: &App) {
        let remembered = || fs::read_to_string(self.places.file(NUMBER)).ok()?.trim().parse().ok();
        if let Some(number) = self.fixed.or_else(remembered) {
            let listening = self.listen(app, number).inspect_err(|error| tracing::warn!("{error}"));
            *self.state() = listening.map_err(Some);
        }
    }

    /// Waits for the last replies, once the daemon is closing.
    pub(crate) async fn drained(&self) {
        self.servers.close();
        self.servers.wait().await;
    }

    pub(super) fn url(&self) -> Option<String> {
        self.state().as_ref().ok().map(Listening::url)
    }

    pub(super) fn problem(&self) -> Option<Error> {
        self.state().as_ref().err()?.clone()
    }

    fn turn_on(&self, app: &App) -> Result<Listening> {
        let mut state = self.state();
        let listening = state.clone().or_else(|_| self.listen(app, self.fixed.unwrap_or(0)))?;
        *state = Ok(listening.clone());
        self.places.replace(NUMBER, &listening.number.to_string())?;
        Ok(listening)
    }

    fn turn_off(&self) -> Result<()> {
        let mut state = self.state();
        if let Ok(listening) = std::mem::replace(&mut *state, Err(None)) {
            listening.closing.cancel();
        }
        self.places.remove(NUMBER)?;
        Credentials::revoke(&self.places)
    }

    /// 0 is any free port.
    fn listen(&self, app: &App, wanted: u16) -> Result<Listening> {
        let (listener, number) = bind(wanted).or_else(|error| {
            // An open page has been offering its token to whatever has the port now.
            if error.kind() == io::ErrorKind::AddrInUse {
                Credentials::revoke(&self.places)?;
            }
            let hint = match self.fixed {
                Some(_) => "free it or change `port` in your settings, then run `ao restart`",
                None => "run `ao board`, which takes another",
            };
            let message = format!("cannot listen on port {wanted}: {error}");
            Err(Error::new(ErrorCode::Io, message).hint(hint))
        })?;
        let credentials = Arc::new(Credentials::of(&self.places)?);
        let closing = app.closing.child_token();
        let api = super::router(App { closing: closing.clone(), ..app.clone() });
        // A key press is a small packet, which should not wait for company.
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        let server = axum::serve(listener, gate::around(api, credentials.clone()))
            .with_graceful_shutdown(closing.clone().cancelled_owned());
        self.servers.spawn(server.into_future());
        Ok(Listening { number, credentials, closing })
    }

    fn state(&self) -> MutexGuard<'_, Result<Listening, Option<Error>>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn bind(wanted: u16) -> io::Result<(tokio::net::TcpListener, u16)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted))?;
    listener.set_nonblocking(true)?;
    let number = listener.local_addr()?.port();
    Ok((tokio::net::TcpListener::from_std(listener)?, number))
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
