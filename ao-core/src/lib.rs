//! The vocabulary, rules and ports of `ao`.

mod environment;
mod error;
mod guard;
mod id;
pub mod ports;
mod time;

pub use environment::Environment;
pub use error::{Error, ErrorCode, Result};
pub use guard::Permit;
pub use id::{ProjectId, SessionId};
pub use time::{Span, Timestamp};
