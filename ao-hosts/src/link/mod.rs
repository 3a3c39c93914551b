//! The supervisor's end of a link: a program that has started a bridge, and starting another when that has gone.

mod connection;
mod reconnecting;
mod start;

pub use connection::AgentCall;
pub(crate) use connection::{Connection, Peer};
pub(crate) use reconnecting::{Link, Need, Route};
pub(crate) use start::{last_words, run};
