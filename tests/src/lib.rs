//! The harness for tests that use the real `ao`, git and tmux, as a person or a script would.
//!
//! ```no_run
//! use ao_tests::Sandbox;
//!
//! let sandbox = Sandbox::new("target/debug/ao"); // It has a repo, `app`, and commands run there.
//! let id = sandbox.spawn("echo ready; cat");
//! sandbox.await_output(&id, "ready");
//! assert_eq!(sandbox.session(&id)["state"], "running");
//! sandbox.ao(["kill", &id]).ok();
//! sandbox.assert_holds_nothing(&id);
//! ```
//!
//! Anything that goes wrong panics, with what the command printed. Nothing here depends on speed:
//! waits end when their condition holds, and fail only after [`PATIENCE`]. Processes are found
//! through `/proc`, so this needs Linux.

// A harness reports by panicking.
#![allow(clippy::unwrap_used)]

mod audit;
mod call;
mod fleet;
mod http;
pub mod model;
mod processes;
mod repo;
mod sandbox;
mod terminal;

use std::{
    thread,
    time::{Duration, Instant},
};

pub use audit::{WITNESS, WORK};
pub use call::{Call, Ran, Running};
pub use processes::Process;
pub use repo::Repo;
pub use rustix::process::Signal;
pub use sandbox::Sandbox;
pub use serde_json::{Value, json};
pub use terminal::Terminal;

/// How long anything may take, on a machine that is very busy.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// What a condition gives while it does not hold, and once it does.
pub trait Condition {
    /// What [`eventually`] returns.
    type Met;

    /// The value, or else what was seen instead.
    fn met(self) -> Result<Self::Met, String>;
}

impl Condition for bool {
    type Met = ();

    fn met(self) -> Result<(), String> {
        self.then_some(()).met()
    }
}

impl<T> Condition for Option<T> {
    type Met = T;

    fn met(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: std::fmt::Display> Condition for Result<T, E> {
    type Met = T;

    fn met(self) -> Result<T, String> {
        self.map_err(|seen| format!("; last seen:\n{seen}"))
    }
}

/// Waits until `check` gives `true`, `Some` or `Ok`. `what` completes "waited in vain until …".
#[track_caller]
pub fn eventually<C: Condition>(what: &str, mut check: impl FnMut() -> C) -> C::Met {
    let began = Instant::now();
    loop {
        match check().met() {
            Ok(met) => return met,
            Err(seen) if began.elapsed() > PATIENCE => panic!("waited in vain until {what}{seen}"),
            Err(_) => thread::sleep(
                (began.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(200)),
            ),
        }
    }
}

/// `text` as the result of a condition that it holds `wanted`.
fn holding(text: String, wanted: &str) -> Result<String, String> {
    if text.contains(wanted) { Ok(text) } else { Err(text) }
}
