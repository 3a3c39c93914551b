//! The limits on what callers can make the daemon hold. `docs/http-api.md` states them.

use std::sync::Arc;
use std::time::Duration;

use ao_core::{Error, ErrorCode};
use rustix::process::{Resource, getrlimit};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Room for the longest message, even if each of its bytes is escaped.
pub(super) const MAX_BODY: usize = 8 * 1024 * 1024;
/// The size of each connection's buffers, and so the limit on a request's headers.
pub(super) const MAX_BUFFER: usize = 64 * 1024;
/// The total of the request bodies and unread replies that a listener holds in memory.
pub(super) const MAX_HELD_BYTES: usize = 64 * 1024 * 1024;
/// How long a request's headers may take to arrive, and then its body.
pub(super) const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
/// How many requests a route with large or costly replies works on at once.
pub(super) const COSTLY_AT_ONCE: usize = 8;

/// The limits on what takes a file descriptor.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub socket_connections: usize,
    pub port_connections: usize,
    pub waits: Quota,
    pub event_streams: Quota,
    pub terminals: Quota,
}

impl Limits {
    /// Connections never take half of the process's descriptors, and waits and streams together
    /// always leave some connections for other requests.
    pub(crate) fn new() -> Self {
        let files = getrlimit(Resource::Nofile).current.map_or(8192, |it| it.min(8192)) as usize;
        Self {
            socket_connections: files / 4,
            port_connections: (files / 8).min(256),
            waits: Quota::new(files / 8, "waits"),
            event_streams: Quota::new((files / 16).min(128), "event streams"),
            terminals: Quota::new((files / 64).min(32), "open terminals"),
        }
    }
}

/// A limit that its clones share.
#[derive(Clone, Debug)]
pub(crate) struct Quota(Arc<Semaphore>, Error);

impl Quota {
    fn new(limit: usize, what: &str) -> Self {
        Self(Arc::new(Semaphore::new(limit)), reached(limit, what))
    }

    pub(super) fn take(&self) -> Result<OwnedSemaphorePermit, Error> {
        self.0.clone().try_acquire_owned().map_err(|_| self.1.clone())
    }
}

/// The refusal of a request that would take the daemon past one of these limits.
pub(super) fn reached(limit: usize, what: &str) -> Error {
    Error::new(ErrorCode::Unavailable, format!("the daemon is at its limit of {limit} {what}"))
        .hint("try again, or end the programs that hold them")
}
