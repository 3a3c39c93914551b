//! Reading the stream of server-sent events.

use ao_core::{Event, Result};

use super::{Client, http, with_query};
use crate::api::{CHANGED, LogQuery};

#[derive(Debug)]
pub(crate) enum Streamed {
    Event(Box<Event>),
    /// Anything that a reader can see may have changed. One comes first of all.
    Changed,
}

#[derive(Debug)]
pub(crate) struct Stream(http::Reply);

impl Client {
    pub(crate) fn events(&self, query: &LogQuery) -> Result<Stream> {
        let target = with_query("/api/v1/events", query)?;
        http::request(&self.places, "GET", &target, &[], None).map(Stream)
    }
}

impl Stream {
    /// Blocks for the next item. It fails with `UNAVAILABLE` once the daemon has gone.
    pub(crate) fn next(&mut self) -> Result<Streamed> {
        let mut is_tick = false;
        loop {
            match self.0.line()?.split_once(": ") {
                Some(("event", name)) => is_tick = name == CHANGED,
                Some(("data", _)) if is_tick => return Ok(Streamed::Changed),
                Some(("data", json)) => return http::parse(json.as_bytes()).map(Streamed::Event),
                _ => {}
            }
        }
    }
}
