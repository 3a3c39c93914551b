//! The daemon's client. It blocks, and has no runtime to start: a call is one connection.

mod calls;
mod events;
mod http;
mod launch;

use std::{sync::Arc, time::Duration};

use ao_actors::Records;
use ao_core::{Error, ErrorCode, Result};
pub(crate) use events::Streamed;
pub(crate) use launch::Backoff;
use serde::{Serialize, de::DeserializeOwned};

use crate::places::Places;

/// How long a read may take. An order takes as long as it takes.
const READ_LIMIT: Duration = Duration::from_secs(30);

/// Cheap to clone, and fit to use from many threads. It outlives a restart of the daemon.
#[derive(Clone, Debug)]
pub(crate) struct Client {
    places: Arc<Places>,
    read_limit: Option<Duration>,
}

impl Client {
    /// Connects to nothing yet. A call fails with `UNAVAILABLE` unless a daemon is running: see
    /// [`Client::start_daemon`].
    pub(crate) fn new(places: Places) -> Self {
        Self { places: Arc::new(places), read_limit: Some(READ_LIMIT) }
    }

    pub(crate) fn places(&self) -> &Places {
        &self.places
    }

    /// The same client, with another limit on reads.
    pub(crate) fn within(&self, read_limit: Option<Duration>) -> Self {
        Self { read_limit, ..self.clone() }
    }

    /// Asks the daemon if one of this release answers soon, and otherwise reads the data folder.
    /// `None` if there is no data folder yet.
    pub(crate) fn or_folder<T>(
        &self,
        from_daemon: impl FnOnce(&Self) -> Result<T>,
        from_folder: impl FnOnce(&Records) -> Result<T>,
    ) -> Result<Option<T>> {
        match from_daemon(&self.within(Some(Duration::from_secs(2)))) {
            Err(error)
                if matches!(error.code, ErrorCode::Unavailable | ErrorCode::VersionMismatch) =>
            {
                let read = || from_folder(&Records::read(&self.places.home)?);
                self.places.journal().exists().then(read).transpose()
            }
            answer => answer.map(Some),
        }
    }

    fn get<T: DeserializeOwned>(&self, route: &str, query: &impl Serialize) -> Result<T> {
        let target = with_query(route, query)?;
        http::request(&self.places, "GET", &target, &[], self.read_limit)?.json()
    }

    fn order<T: DeserializeOwned>(
        &self,
        method: &str,
        route: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        let body = serde_json::to_vec(body).map_err(unsendable)?;
        http::request(&self.places, method, route, &body, None)?.json()
    }
}

fn with_query(route: &str, query: &impl Serialize) -> Result<String> {
    Ok(format!("{route}?{}", serde_urlencoded::to_string(query).map_err(unsendable)?))
}

fn unsendable(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::InvalidInput, format!("the request cannot be sent: {error}"))
        .hint("use paths and arguments that are valid UTF-8")
}
