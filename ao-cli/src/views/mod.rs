//! The two live views of all sessions: in a browser, and in a terminal.

pub(crate) mod board;
pub(crate) mod top;
