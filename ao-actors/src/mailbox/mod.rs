//! How requests reach the actors. The watchers and the public handles send them.

mod envelope;
mod pending_restores;
mod requests;
mod root_handle;

pub(crate) use envelope::{ActorMessage, Envelope, Reply, TakeOnce, send};
pub(crate) use pending_restores::PendingRestores;
pub(crate) use requests::{
    Accepted, Admitted, LandingRequest, NewOrder, ProjectRequest, RootRequest, SessionRequest,
};
pub(crate) use root_handle::RootHandle;
