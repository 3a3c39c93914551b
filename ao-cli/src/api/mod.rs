//! The HTTP API's requests and replies, shared by the server and the client. Their JSON must
//! stay compatible, and is also what `--json` prints.

mod backlog;
pub(crate) mod history;
mod hosts;
mod landing;
mod replies;
mod requests;
mod usage;
mod wait_goal;

pub(crate) use backlog::*;
pub(crate) use hosts::*;
pub(crate) use landing::*;
pub(crate) use replies::*;
pub(crate) use requests::*;
pub(crate) use usage::*;
pub(crate) use wait_goal::Goal;

/// The header in which the `ao` command gives its release. Other clients leave it out.
pub(crate) const VERSION_HEADER: &str = "ao-version";

/// This release. A test build can pose as another, to show what an upgrade does.
pub(crate) fn version() -> String {
    let pose = fail::has_failpoints().then(|| std::env::var("AO_POSE_AS_VERSION").ok());
    pose.flatten().unwrap_or_else(|| env!("CARGO_PKG_VERSION").to_owned())
}
