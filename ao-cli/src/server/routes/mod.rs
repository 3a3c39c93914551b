//! The handlers. `router` gives each its method and path.

pub(crate) mod backlog;
pub(crate) mod board;
pub(crate) mod bulk;
pub(crate) mod change_session;
pub(crate) mod daemon;
pub(crate) mod events;
pub(crate) mod hosts;
pub(crate) mod landing;
pub(crate) mod projects;
pub(crate) mod read_sessions;
pub(crate) mod spawn;
pub(crate) mod terminal;
pub(crate) mod usage;
