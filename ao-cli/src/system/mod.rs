//! What the client and the server both need from the operating system.

pub(crate) mod environment;
pub(crate) mod fail_point;
pub(crate) mod paths;
pub(crate) mod port_handover;
