//! Identifies the caller of a request, from the kernel or a token and never from the request itself.

use std::{sync::LazyLock, time::Duration};

use ao_actors::ConfinedAgent;
use ao_core::{Caller, Cause, Error, ErrorCode};
use ao_runtime_tmux::process;
use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;

use super::app::App;
use super::connections::Peer;
use super::failure::Failure;

/// How long to search for the session of a caller. It is less than the runtime's own limit, after
/// which "no session" would be the answer.
const SEARCH_LIMIT: Duration = Duration::from_secs(8);

/// The cause of an order. Finding it reads the process table, so routes that only read go without.
#[derive(Debug)]
pub(crate) struct Attributed(pub Cause);

impl Attributed {
    /// The cause, with the caller's own words if they gave any.
    pub(super) fn because(self, reason: Option<String>) -> Cause {
        reason.into_iter().fold(self.0, Cause::because)
    }
}

impl FromRequestParts<App> for Attributed {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        if let Some(agent) = parts.extensions.get::<ConfinedAgent>() {
            return Ok(Self(agent.cause()));
        }
        match parts.extensions.get::<ConnectInfo<Peer>>().map(|info| info.0.clone()) {
            Some(Peer::Process { uid, pid }) => Ok(Self(of_process(app, uid, pid).await)),
            Some(Peer::Board) => Ok(Self(Cause::board())),
            Some(Peer::Api) => Ok(Self(Cause::api(Caller::default()))),
            Some(Peer::Bridged { .. }) | None => {
                Err(Error::new(ErrorCode::Unauthorized, "the caller cannot be identified")
                    .hint("call through the daemon's socket")
                    .into())
            }
        }
    }
}

async fn of_process(app: &App, uid: u32, pid: Option<u32>) -> Cause {
    let mut caller = Caller::default();
    caller.uid = Some(uid);
    caller.pid = pid;
    if let Some(process) = pid.and_then(process::describe) {
        caller.parent = process.parent.and_then(process::describe).map(|parent| parent.program);
        caller.program = Some(process.program);
    }
    match tokio::time::timeout(SEARCH_LIMIT, app.ao.agent_cause(&caller)).await {
        Ok(Some(agent)) => agent,
        // Read again: an agent's command that has just exited is in no session, but had a terminal.
        Ok(None) => of_non_agent(caller, pid.and_then(process::describe)),
        Err(_) => of_non_agent(caller, None),
    }
}

/// A caller is a person only if it is `ao` itself, typed at a terminal. `now` is what the kernel says
/// of it. If that is unknown, the caller is a script.
fn of_non_agent(caller: Caller, now: Option<process::Process>) -> Cause {
    match caller.program.as_deref() {
        Some(program) if !is_ao(program) => Cause::api(caller),
        _ => Cause::cli(caller, now.is_some_and(|now| now.terminal && is_ao(&now.program))),
    }
}

/// Compares names, because after an upgrade the command and the daemon are different files.
fn is_ao(program: &str) -> bool {
    static OURS: LazyLock<Option<String>> =
        LazyLock::new(|| process::describe(std::process::id()).map(|daemon| daemon.program));
    program == "ao" || OURS.as_deref() == Some(program)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_that_has_gone_is_never_taken_for_a_person() {
        let mut gone = std::process::Command::new("true").spawn().unwrap();
        gone.wait().unwrap();
        let mut caller = Caller::default();
        caller.pid = Some(gone.id());
        let cause = |caller: &Caller| of_non_agent(caller.clone(), process::describe(gone.id()));
        assert_eq!(cause(&caller), Cause::cli(caller.clone(), false));

        // It was still there for the first look, which saw its name.
        caller.program = Some("ao".to_owned());
        assert_eq!(cause(&caller), Cause::cli(caller, false));
    }
}
