//! Reaching a host with the user's own `ssh`, and so with their keys, jump hosts and known hosts.

use std::{path::Path, sync::Arc, time::Duration};

use ao_core::{
    Environment, Error, ErrorCode, Result,
    ports::{Entrance, Lazy, async_trait},
};
use tokio::process::Command;

use crate::{
    layout::Kind,
    link::{Connection, Need, Peer, Route, last_words, run},
    wire::VERSION,
};

/// A connection with no session is kept this long, so that the next spawn finds it warm.
const IDLE_LIMIT: Duration = Duration::from_secs(300);
const INSTALL_LIMIT: Duration = Duration::from_secs(600);
/// Where `--install` puts each release, from the home folder.
const INSTALLED: &str = ".local/share/ao/releases";

/// These go over the user's config. A host gets nothing of this machine's, and the command is `ao`'s.
#[rustfmt::skip]
const OPTIONS: &[&str] = &[
    "BatchMode=yes", "ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3", "ForwardAgent=no", "ForwardX11=no",
    "ClearAllForwardings=yes", "RemoteCommand=none", "EscapeChar=none",
];

#[derive(Clone, Debug)]
pub(crate) struct Ssh {
    pub(crate) destination: String,
    /// The name of the bridge's folder there, which needs no quoting.
    pub(crate) folder: String,
    pub(crate) env: Lazy<Environment>,
    pub(crate) peer: Peer,
}

impl Ssh {
    pub(crate) fn check_destination(destination: &str) -> Result<()> {
        let name = destination.strip_prefix("ssh://").unwrap_or(destination);
        let is_odd = |c: char| c.is_whitespace() || c.is_control() || c == '/';
        if name.is_empty() || name.starts_with('-') || name.contains(is_odd) {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                format!("{destination:?} is no destination for ssh"),
            )
            .hint("write it as ssh://HOST, or ssh://USER@HOST:PORT"));
        }
        Ok(())
    }

    /// ssh's arguments to run `script` there. The login shell reads it first, so it must hold no single quote.
    fn arguments(&self, options: &[&str], script: &str) -> Vec<String> {
        let options = options.iter().chain(OPTIONS).flat_map(|option| ["-o", option]);
        let command = format!("sh -c '{script}' ao");
        options.chain(["--", &self.destination, &command]).map(str::to_owned).collect()
    }

    /// It shares no connection of the user's: through a master whose link is dead, a command hangs.
    fn command(&self, script: &str) -> Command {
        let mut command = Command::new("ssh");
        command
            .args(self.arguments(&["ControlPath=none", "RequestTTY=no"], script))
            .envs(self.env.read().unwrap_or_default().iter());
        // The ssh of a jump host does not get the options, and must ask nothing either.
        command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
        command
    }

    fn bridge(&self) -> String {
        let path = format!("$HOME/{INSTALLED}/{VERSION}:$PATH:$HOME/.cargo/bin:$HOME/.local/bin");
        format!(
            r#"ao=$(PATH="{path}" command -v ao) || exit 127; exec "$ao" bridge {} {} "$@""#,
            Kind::Ssh.as_str(),
            self.folder
        )
    }

    /// A person's terminal has a connection of its own, which outlasts the link and the daemon.
    pub(crate) fn entrance(&self) -> Entrance {
        let with = |terminal| {
            [vec!["ssh".to_owned()], self.arguments(&["LogLevel=ERROR", terminal], &self.bridge())]
                .concat()
        };
        Entrance { plain: with("RequestTTY=no"), with_terminal: with("RequestTTY=yes") }
    }

    /// Copies `program` there. It takes its place only if it runs.
    pub(crate) async fn install(&self, program: &Path) -> Result<()> {
        let binary =
            tokio::fs::read(program).await.map_err(|error| Error::io("read", program, &error))?;
        let script = format!(
            r#"set -e; mkdir -p "$HOME/{INSTALLED}/{VERSION}"; cd "$HOME/{INSTALLED}/{VERSION}"; trap "rm -f ao.$$" EXIT; cat >ao.$$; chmod 755 ao.$$; uname -sm; ./ao.$$ --version || exit 3; mv ao.$$ ao"#
        );
        let output = run(self.command(&script), &binary, INSTALL_LIMIT).await?;
        let output = output.ok_or_else(|| self.peer.unreachable("the copy of ao took too long"))?;
        let (name, why) = (&self.peer.name, last_words(&output.stderr));
        match output.status.code() {
            Some(0) => Ok(()),
            Some(3) => {
                let message = format!(
                    "this build of ao cannot run on {name}, which is {}: {why}",
                    last_words(&output.stdout)
                );
                Err(Error::new(ErrorCode::ProgramNotFound, message)
                    .hint(format!("install ao {VERSION} there, and leave --install out")))
            }
            Some(255) | None => Err(self.peer.unreachable(&why)),
            Some(_) => {
                Err(Error::new(ErrorCode::Io, format!("ao cannot be copied to {name}: {why}"))
                    .hint("mend that, then try again"))
            }
        }
    }
}

#[async_trait]
impl Route for Ssh {
    async fn connect(&self, _: Need, _: bool) -> Result<Option<Arc<Connection>>> {
        let command = self.command(&self.bridge());
        Connection::start(command, self.peer.clone(), IDLE_LIMIT).await.map(Some)
    }
}
