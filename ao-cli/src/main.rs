//! The `ao` command: a daemon that embeds the supervisor, and the clients that speak HTTP to it.
//!
//! ```text
//! cli, commands, top ── client ──(api)── server ── ao_actors::Supervisor
//!       │                                  │
//!      show                              daemon: the socket, the log, signals and notices
//! ```
//!
//! No lifecycle or guard rule lives here. The daemon works out who is calling, and passes the
//! order on.

mod api;
mod board;
mod cli;
mod client;
mod commands;
mod daemon;
mod environment;
mod handover;
mod history;
mod mcp;
mod outcome;
mod places;
mod server;
mod show;
mod top;

use std::process::ExitCode;

use outcome::Outcome;

fn main() -> ExitCode {
    let subreaper = ao_runtime_tmux::subreaper();
    let (console, result) = cli::run(subreaper);
    let outcome = result.unwrap_or_else(|error| {
        console.fail(&error);
        Outcome::of(&error)
    });
    console.finish(outcome).into()
}
