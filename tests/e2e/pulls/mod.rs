//! Closing the loop: pull requests, feedback, endings, and landing the work.

mod branches;
mod checks;
mod claims;
mod comments;
mod endings;
mod feedback;
mod gitea;
mod requests;
pub(crate) mod scene;
mod troubles;
