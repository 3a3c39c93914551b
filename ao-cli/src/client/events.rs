//! Reads the daemon's stream of server-sent events.

use ao_core::{Event, Result};

use super::http::{self, Reply};

#[derive(Debug)]
pub(crate) struct EventStream {
    reply: Reply,
    unread: Vec<u8>,
}

impl EventStream {
    pub(super) fn new(reply: Reply) -> Self {
        Self { reply, unread: Vec::new() }
    }

    /// Blocks for the next event of the journal. `None` means that something else may have changed.
    /// It fails with `UNAVAILABLE` once the daemon has gone.
    pub(crate) fn next(&mut self) -> Result<Option<Event>> {
        loop {
            let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') else {
                self.unread.extend(self.reply.chunk()?);
                continue;
            };
            let line: Vec<_> = self.unread.drain(..=end).collect();
            match line.trim_ascii_end().strip_prefix(b"data: ") {
                Some(b"{}") => return Ok(None),
                Some(json) => return http::parse(json).map(Some),
                None => {}
            }
        }
    }
}
