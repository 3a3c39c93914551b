//! The limits on what callers can make the daemon hold. `docs/http-api.md` states them.

use std::time::Duration;

use ao_core::{Error, ErrorCode};
use rustix::process::{Resource, getrlimit};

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
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub socket_connections: usize,
    pub port_connections: usize,
    pub waits: usize,
    pub event_streams: usize,
}

impl Limits {
    /// Connections never take half of the process's descriptors, and waits and streams together
    /// always leave some connections for other requests.
    pub(crate) fn current() -> Self {
        let files = getrlimit(Resource::Nofile).current.map_or(8192, |it| it.min(8192)) as usize;
        Self {
            socket_connections: files / 4,
            port_connections: (files / 8).min(256),
            waits: files / 8,
            event_streams: (files / 16).min(128),
        }
    }
}

/// The refusal of a request that would take the daemon past one of these limits.
pub(super) fn reached(limit: usize, what: &str) -> Error {
    Error::new(ErrorCode::Unavailable, format!("the daemon is at its limit of {limit} {what}"))
        .hint("try again, or end the programs that hold them")
}
