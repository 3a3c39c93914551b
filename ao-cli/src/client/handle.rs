//! The handle through which calls are made. `calls` and `launch` give it its public methods.

use std::sync::Arc;
use std::time::Duration;

use ao_actors::Records;
use ao_core::{Error, ErrorCode, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::events::EventStream;
use super::http;
use crate::system::paths::Paths;

/// How long a read may take. An order has no time limit.
const READ_TIMEOUT: Duration = Duration::from_secs(30);

/// Cheap to clone, and usable from many threads. It keeps working after the daemon is replaced.
#[derive(Clone, Debug)]
pub(crate) struct Client {
    pub paths: Arc<Paths>,
    pub(super) read_timeout: Option<Duration>,
}

impl Client {
    /// This starts no daemon. Without one, a call fails with `UNAVAILABLE`.
    pub(crate) fn new(paths: Paths) -> Self {
        Self { paths: Arc::new(paths), read_timeout: Some(READ_TIMEOUT) }
    }

    /// The same client, with another time limit on reads.
    pub(crate) fn with_timeout(&self, read_timeout: Option<Duration>) -> Self {
        Self { read_timeout, ..self.clone() }
    }

    /// Asks the daemon if one of this release answers soon, and otherwise reads the data folder.
    /// Returns `None` if there is no data folder yet.
    pub(crate) fn ask_or_read_disk<T>(
        &self,
        from_daemon: impl FnOnce(&Self) -> Result<T>,
        from_disk: impl FnOnce(&Records) -> Result<T>,
    ) -> Result<Option<T>> {
        use ErrorCode::{Unavailable, VersionMismatch};
        match from_daemon(&self.with_timeout(Some(Duration::from_secs(2)))) {
            Err(Error { code: Unavailable | VersionMismatch, .. }) => {
                let read = || from_disk(&Records::read(&self.paths.home)?);
                self.paths.journal().exists().then(read).transpose()
            }
            answer => answer.map(Some),
        }
    }

    pub(super) fn get<T: DeserializeOwned>(&self, route: &str, query: impl Serialize) -> Result<T> {
        self.open(route, query)?.json(self.read_timeout)
    }

    /// A read with no time limit.
    pub(super) fn get_slow<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.with_timeout(None).get(route, ())
    }

    pub(super) fn stream(&self, route: &str, query: impl Serialize) -> Result<EventStream> {
        self.with_timeout(None).open(route, query).map(EventStream::new)
    }

    pub(super) fn post<T: DeserializeOwned>(&self, route: &str, body: impl Serialize) -> Result<T> {
        self.call("POST", route, body)
    }

    pub(super) fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        route: &str,
        body: impl Serialize,
    ) -> Result<T> {
        let body = serde_json::to_string(&body).map_err(unsendable)?;
        http::request(&self.paths, (method, route), body, None)?.json(None)
    }

    fn open(&self, route: &str, query: impl Serialize) -> Result<http::Reply> {
        let target = format!("{route}?{}", serde_urlencoded::to_string(query).map_err(unsendable)?);
        http::request(&self.paths, ("GET", &target), String::new(), self.read_timeout)
    }
}

fn unsendable(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::InvalidInput, format!("the request cannot be sent: {error}"))
        .hint("use paths and arguments that are valid UTF-8")
}
