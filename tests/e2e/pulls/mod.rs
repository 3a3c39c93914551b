//! Closing the loop: pull requests, feedback, endings, and landing the work.

mod branches;
mod claims;
mod endings;
mod feedback;
mod gitea;
mod landing;
mod requests;
mod scene;
mod troubles;
