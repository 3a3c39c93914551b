//! Builds the command that attaches a person to a session's terminal.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path, process::Command};

use ao_core::{ports::TmuxAddress, text::shell_word};
use tmux_interface::{AttachSession, NewWindow};

use crate::{
    process::{
        detach::DETACHED,
        inspect::{Variables, ancestry},
    },
    runtime::Tmux,
    tmux::{client::Commands, terminal},
};

impl Tmux {
    /// The command that shows a session to the person at this terminal, who leaves with Ctrl-q.
    /// `inside_tmux` is the caller's `$TMUX`. It runs the `tmux` on the `PATH`.
    ///
    /// - In a plain terminal it attaches, and returns when the person leaves or the session ends.
    /// - In the user's own tmux it opens a window named for the session, and returns at once.
    /// - In another session's terminal it switches whoever is attached there to this session.
    pub fn attach_command(address: &TmuxAddress, inside_tmux: Option<&OsStr>) -> Command {
        let inside = inside_tmux.map(OsStr::as_bytes).and_then(socket_of);
        let target = terminal::target(&address.session);
        let attach =
            Commands::of(AttachSession::new().not_update_env().build()).words(["-t", &target]);
        let ours = ["-u".as_ref(), "-N".as_ref(), "-S".as_ref(), address.socket.as_os_str()];

        let mut command = Command::new("tmux");
        match (inside.filter(|outer| *outer != address.socket), own_pane(&address.socket)) {
            (Some(outer), _) => {
                let name = address.session.replace('#', "##");
                let window = Commands::of(NewWindow::new().window_name(name).build())
                    .words(["--", "tmux"])
                    .words(ours)
                    .words(attach.args());
                command.arg("-S").arg(outer).args(window.args())
            }
            (None, Some(pane)) => {
                // With nobody attached here, tmux would move someone who is watching another agent.
                let switch = format!("switch-client -E -t {}", shell_word(&target));
                let nobody = "display-message -p 'nobody is attached to this terminal'";
                let script = terminal::only_if(&pane, "#{session_attached}", &switch, nobody);
                command.env("TMUX_PANE", &pane).args(ours).args(Commands::of(script).args())
            }
            (None, None) => command.args(ours).args(attach.args()),
        };
        command
    }
}

/// `$TMUX` is the socket, a pid and an index, and the socket may itself hold commas.
fn socket_of(tmux: &[u8]) -> Option<&Path> {
    tmux.rsplitn(3, |byte| *byte == b',').nth(2).map(|socket| Path::new(OsStr::from_bytes(socket)))
}

/// The pane of this server that the caller runs in. An agent has no `$TMUX`, but its parent has.
fn own_pane(socket: &Path) -> Option<String> {
    let variables = ancestry(std::process::id())
        .map(|ancestor| Variables::of(ancestor.identity.pid))
        .find(|variables| variables.get("TMUX").or(variables.get(DETACHED)).is_some())?;
    let pane = variables.get("TMUX_PANE")?;
    (socket_of(variables.get("TMUX")?)? == socket).then(|| String::from_utf8_lossy(pane).into())
}
