//! Mirrors: the repos of sessions that are in a sandbox or on a host.
//!
//! The project's repo lends a mirror commits, and takes the session's commits back. Each end has a
//! [`Git`](crate::Git) of its own, and whoever joins the two carries the files between them.
//! Nothing that comes from a mirror is trusted.

pub(crate) mod borrowing;
pub(crate) mod branches;
pub(crate) mod home_refs;
pub(crate) mod lending;
mod lent;
pub(crate) mod objects;
mod shallow;
pub(crate) mod side_refs;
pub(crate) mod tags;
pub(crate) mod template;
mod types;

pub use types::*;
