//! The HTTP API: routes that pass requests on to the supervisor, and the port that also serves them.

mod app;
mod board;
mod bulk;
mod caller;
mod connections;
mod events;
mod extract;
mod failure;
mod fleet;
mod limits;
mod openapi;
mod orders;
mod port;
mod projects;
mod routes;
mod sessions;

pub(crate) use app::App;
pub(crate) use connections::{Peer, serve};
pub(crate) use port::Port;
pub(crate) use routes::router;
