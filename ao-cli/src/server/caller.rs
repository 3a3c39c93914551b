//! Who is calling. Only the kernel's word counts, or a token's, and never what a request says.

use std::sync::LazyLock;

use ao_core::{Caller, Cause, Error, ErrorCode};
use ao_runtime_tmux::process;
use axum::{
    extract::{ConnectInfo, FromRequestParts},
    http::request::Parts,
};

use super::{App, failure::Failure};

/// The other end of a connection.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Peer {
    /// A process on the Unix socket.
    Process { uid: u32, pid: Option<u32> },
    /// On the port, with the page's token.
    Board,
    /// On the port, with the token for programs.
    Api,
}

/// The cause of an order. Finding it reads the process table, so routes that only read go without.
#[derive(Debug)]
pub(super) struct Attributed(pub Cause);

impl Attributed {
    /// The cause, with the caller's own words if they gave any.
    pub(super) fn because(self, reason: Option<String>) -> Cause {
        reason.into_iter().fold(self.0, Cause::because)
    }
}

impl FromRequestParts<App> for Attributed {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        match parts.extensions.get::<ConnectInfo<Peer>>().map(|info| info.0) {
            Some(Peer::Process { uid, pid }) => Ok(Self(of_process(app, uid, pid).await)),
            Some(Peer::Board) => Ok(Self(Cause::board())),
            Some(Peer::Api) => Ok(Self(Cause::api(Caller::default()))),
            None => Err(Error::new(ErrorCode::Unauthorized, "the caller cannot be identified")
                .hint("call through the daemon's socket")
                .into()),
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
    app.ao.agent_cause(&caller).await.unwrap_or_else(|| of_outsider(caller))
}

fn of_outsider(caller: Caller) -> Cause {
    if !caller.program.as_deref().is_some_and(is_ao) {
        return Cause::api(caller);
    }
    // A fresh look: an agent's command that has just exited is in no session, and had a terminal.
    let terminal = caller.pid.and_then(process::describe).is_some_and(|process| process.terminal);
    Cause::cli(caller, terminal)
}

/// By name, since after an upgrade the command is no longer the daemon's own file.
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
        assert_eq!(of_outsider(caller.clone()), Cause::api(caller.clone()));

        // It was still there for the first look, which saw its name.
        caller.program = Some("ao".to_owned());
        assert_eq!(of_outsider(caller.clone()), Cause::cli(caller, false));
    }
}
