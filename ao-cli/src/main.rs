//! The `ao` program: a server that embeds the supervisor, and its clients.
//!
//! ```text
//! commands ──▶ views::top ──▶ client ── HTTP ──▶ server ──▶ ao_actors::Supervisor
//!                                                  └─ serves views::board
//! ```
//!
//! `api` has the requests and replies, `format` turns them into text, and `system` finds the data
//! folder and the environment. No lifecycle or guard rule lives here: the server works out who is
//! calling, and passes the order on.

mod api;
mod client;
mod commands;
mod format;
mod server;
mod system;
mod views;

use std::process::ExitCode;

use format::Outcome;

fn main() -> ExitCode {
    let subreaper = ao_runtime_tmux::subreaper();
    ao_hosts::serve_as_launcher();
    let (console, result) = commands::run(subreaper);
    let outcome = result.unwrap_or_else(|error| {
        console.fail(&error);
        Outcome::of(&error)
    });
    ExitCode::from(console.finish(outcome) as u8)
}
