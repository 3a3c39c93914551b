//! Shows a session's terminal in the user's own.

use std::ffi::{OsStr, OsString};
use std::io::IsTerminal;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;
use std::{env, io};

use ao_core::ports::Entrance;
use ao_core::{Error, ErrorCode, Result, SessionInfo, State, Status};
use ao_hosts::Visit;
use ao_runtime_tmux::Tmux;

use super::handle::Client;
use crate::api::RestoreTerms;

/// Fails unless there is somewhere to show a session.
pub(crate) fn check_for_a_terminal() -> Result<()> {
    if io::stdin().is_terminal() || outer_tmux().is_some() {
        return Ok(());
    }
    Err(Error::new(ErrorCode::InvalidInput, "attaching needs a terminal")
        .hint("from a script, use `ao output` and `ao send`"))
}

/// Whether the session has an agent, or gets one back by being attached to.
pub(crate) fn is_possible(session: &SessionInfo) -> bool {
    matches!(session.state, State::Starting | State::Running) || session.status == Status::Asleep
}

fn outer_tmux() -> Option<OsString> {
    env::var_os("TMUX").filter(|tmux| !tmux.is_empty())
}

/// Returns when the person leaves, or at once if their own tmux opens a window for the session.
/// `wait` waits for tmux to exit.
pub(crate) fn attach(
    client: &Client,
    session: &SessionInfo,
    wait: impl FnOnce(&mut Child) -> io::Result<ExitStatus>,
) -> Result<()> {
    let id = &session.id;
    if session.status == Status::Asleep {
        check_for_a_terminal()?;
        let woken = client.restore(id.as_str(), &RestoreTerms::default())?.session;
        return attach(client, &woken, wait);
    }
    let has_agent = matches!(session.state, State::Starting | State::Running);
    if !has_agent || (session.tmux.is_none() && session.host.is_none()) {
        let message = format!("{id} is {}, and has no terminal", session.state);
        let next =
            if has_agent { format!("wait {id} --for running") } else { format!("restore {id}") };
        let hint = format!("run `ao {next}` first; `ao output {id}` shows what it printed");
        return Err(Error::new(ErrorCode::WrongState, message).hint(hint));
    }
    check_for_a_terminal()?;
    // tmux can show the terminal even if the daemon has gone or is frozen.
    let mark_seen = || client.with_timeout(Some(Duration::from_secs(2))).mark_seen(id.as_str());
    mark_seen().ok();
    let mut tmux = match &session.tmux {
        Some(address) => Tmux::attach_command(address, outer_tmux().as_deref()),
        None => visit(
            &client.workplace(id.as_str())?.entrance.unwrap_or_default(),
            &Visit::Attach(id.clone()),
            true,
        ),
    };
    // tmux draws on its standard input, and says "[detached]" on its standard output.
    let status = tmux.stdout(io::stderr()).spawn().and_then(|mut tmux| wait(&mut tmux));
    let status = status.map_err(|error| not_run(tmux.get_program(), &error))?;
    // What happened while they watched has been seen too.
    mark_seen().ok();
    if status.success() {
        return Ok(());
    }
    Err(Error::new(ErrorCode::RuntimeFailed, format!("tmux could not show {id} ({status})"))
        .hint(format!("`ao session get {id}` says how it stands")))
}

/// The command that does this in a sandbox or on a host.
pub(crate) fn visit(entrance: &Entrance, visit: &Visit, with_terminal: bool) -> Command {
    let mut words = if with_terminal { &entrance.with_terminal } else { &entrance.plain }.iter();
    let mut command = Command::new(words.next().map_or("", String::as_str));
    command.args(words).arg(visit.to_word());
    command
}

pub(crate) fn not_run(program: &OsStr, error: &io::Error) -> Error {
    if error.kind() != io::ErrorKind::NotFound {
        return Error::io("run", program.as_ref(), error);
    }
    Error::new(ErrorCode::ProgramNotFound, format!("there is no program {}", program.display()))
        .hint("install it, or check its spelling and your PATH")
}
