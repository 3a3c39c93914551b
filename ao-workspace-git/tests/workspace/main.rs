//! The workspace against real repos.
#![allow(clippy::unwrap_used, clippy::print_stderr, reason = "all of this is test code")]

mod branches;
mod diff;
mod garbage_collection;
mod landing;
mod lost_work;
mod scene;
mod spawning;
mod teardown;
