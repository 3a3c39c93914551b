//! A link that is made when it is needed, and made again after a break.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use ao_core::{Error, Result, ports::async_trait};
use parking_lot::Mutex;

use super::connection::Connection;

/// After a failure the next try comes in a quarter of the time that the link has been down, within these.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(30)];

/// A way to start a bridge.
#[async_trait]
pub(crate) trait Route: Send + Sync {
    /// `None` if there is nothing for a bridge to run in, and that is not to be made.
    async fn connect(&self, need: Need, has_failed: bool) -> Result<Option<Arc<Connection>>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    /// For a call about processes. Where there is no pod there are none.
    IfRunning,
    /// For a call about files. A pod is made if there is none.
    Always,
    /// For a person who has asked just now, and so is given no earlier failure.
    Now,
}

#[derive(Debug, Default)]
pub(crate) struct Link {
    state: Mutex<State>,
    connecting: tokio::sync::Mutex<()>,
    /// Held while commits are sent, so that sessions which need the same ones send them once.
    pub(crate) sending: tokio::sync::Mutex<()>,
}

#[derive(Debug, Default)]
struct State {
    connection: Option<Arc<Connection>>,
    failure: Option<Box<Failure>>,
}

#[derive(Clone, Debug)]
struct Failure {
    error: Error,
    since: Instant,
    retry_at: Instant,
}

impl Link {
    /// While the link is down, one caller at a time tries to mend it, and the others get the last error at once.
    pub(crate) async fn open(
        &self,
        route: &dyn Route,
        need: Need,
    ) -> Result<Option<Arc<Connection>>> {
        let asked_at = Instant::now();
        let _connecting = match (self.current(), self.connecting.try_lock()) {
            (Ok(Some(connection)), _) => return Ok(Some(connection)),
            (Err(failure), turn)
                if need != Need::Now && (turn.is_err() || failure.retry_at > asked_at) =>
            {
                return Err(failure.error);
            }
            (_, Ok(turn)) => turn,
            (_, Err(_)) => self.connecting.lock().await,
        };
        let has_failed = match self.current() {
            Ok(Some(connection)) => return Ok(Some(connection)),
            Err(failure) if need != Need::Now && failure.retry_at > asked_at => {
                return Err(failure.error);
            }
            current => current.is_err(),
        };
        let connected = route.connect(need, has_failed).await;
        self.note(connected.as_ref().err());
        self.state.lock().connection = connected.clone().ok().flatten();
        connected
    }

    fn current(&self) -> Result<Option<Arc<Connection>>, Box<Failure>> {
        let closed = self.state.lock().connection.take_if(|it| it.is_closed());
        if let Some(error) = closed.and_then(|it| it.take_silence()) {
            self.note(Some(&error));
        }
        let state = self.state.lock();
        state.connection.iter().for_each(|it| it.note_use());
        state.failure.clone().map_or(Ok(state.connection.clone()), Err)
    }

    /// Notes how the last try to reach the far end went.
    pub(crate) fn note(&self, error: Option<&Error>) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        let since = state.failure.as_ref().map_or(now, |it| it.since);
        let retry_at = now + ((now - since) / 4).clamp(PAUSES[0], PAUSES[1]);
        state.failure =
            error.map(|error| Box::new(Failure { error: error.clone(), since, retry_at }));
    }

    pub(crate) fn is_in_use(&self) -> bool {
        let state = self.state.lock();
        state.failure.is_some() || state.connection.as_ref().is_some_and(|it| !it.is_closed())
    }

    /// Why it is down, and whether it is time to try again.
    pub(crate) fn problem(&self) -> Option<(Error, bool)> {
        let failure = self.current().err()?;
        Some((
            failure.error,
            failure.retry_at <= Instant::now() && self.connecting.try_lock().is_ok(),
        ))
    }

    /// Ends the bridge. No other is started until the result is dropped.
    pub(crate) async fn close(&self) -> tokio::sync::MutexGuard<'_, ()> {
        let connecting = self.connecting.lock().await;
        let old = std::mem::take(&mut *self.state.lock());
        if let Some(connection) = old.connection {
            connection.close().await;
        }
        connecting
    }
}
