//! End-to-end tests: the real `ao`, git and tmux, each test in a lab of its own.

#![allow(clippy::unwrap_used)]

mod agents;
mod attach_exec;
mod backlog;
mod bad_input;
mod board;
mod callers;
mod daemon;
mod fleet;
mod guide;
mod imports;
mod landing;
mod layout;
mod leaks;
mod limits;
mod listing;
mod long_history;
mod main_job;
mod manual;
mod manual_commands;
mod names;
mod pulls;
mod released;
mod remote;
mod repos;
mod saving;
mod secrets;
mod settings;
mod socket_api;
mod standby;
mod top;

use ao_tests::Lab;

fn lab() -> Lab {
    Lab::new(env!("CARGO_BIN_EXE_ao"))
}

/// A path in this repository.
fn source(relative: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(relative)
}

/// Expects `text` to hold `wanted`.
#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
