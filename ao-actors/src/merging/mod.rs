//! What comes before an order to merge, whether a caller gives it or a session's actor does.

pub(crate) mod pull_request;
pub(crate) mod source;
