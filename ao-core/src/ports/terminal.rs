//! A person's view of a session's terminal, which a [`Runtime`](super::Runtime) may offer.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::Result;

/// The far end of a terminal emulator that speaks `xterm-256color`. Dropping it leaves the agent running.
#[async_trait]
pub trait Attachment: Send + Sync {
    /// Waits for the next bytes to show. `None` once the terminal has gone. A reader that is slow
    /// holds up neither the agent nor anyone else.
    async fn read(&self) -> Option<Vec<u8>>;

    /// Passes on what the emulator sends: keys, pastes, the mouse and its own answers.
    async fn write(&self, bytes: &[u8]) -> Result<()>;

    /// Fits the session's terminal to this view, unless a person is attached to it in another way.
    async fn resize(&self, size: TerminalSize) -> Result<()>;
}

/// A terminal's size in cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TerminalSize {
    /// Its width.
    pub columns: u16,
    /// Its height.
    pub rows: u16,
}
