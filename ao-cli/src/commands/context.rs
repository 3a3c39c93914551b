//! What every command is given, and how it resolves the names of sessions and projects.

use std::path::Path;
use std::sync::OnceLock;

use ao_core::{Environment, Error, ErrorCode, Result, SessionId};
use serde::Serialize;

use crate::client::Client;
use crate::format::{Console, Outcome, Text, lists};
use crate::system::environment;
use crate::system::paths::current_dir;

#[derive(Debug)]
pub(crate) struct Context<'a> {
    pub console: &'a Console,
    /// Using it starts no daemon: most commands want [`Context::daemon`].
    pub client: Client,
    /// Set once a daemon is known to have been running.
    reached: OnceLock<()>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(console: &'a Console, client: Client) -> Self {
        Self { console, client, reached: OnceLock::new() }
    }

    /// The client, after starting a daemon if need be. Starting one restores nothing, so this warns
    /// of any stopped sessions.
    pub(crate) fn daemon(&self) -> Result<&Client> {
        if self.ensure_daemon()? {
            self.console.warn(lists::stopped_warning(&self.client.projects()?.projects));
        }
        Ok(&self.client)
    }

    /// The same without the warning, for a command that deals with stopped sessions itself.
    pub(crate) fn daemon_without_warning(&self) -> Result<&Client> {
        self.ensure_daemon().map(|_| &self.client)
    }

    /// Returns whether this call started the daemon.
    fn ensure_daemon(&self) -> Result<bool> {
        let started = self.reached.get().is_none() && self.client.start_daemon()?;
        self.reached.set(()).ok();
        Ok(started)
    }

    /// Prints the result of a command that has succeeded.
    pub(crate) fn finish<T: Serialize, W: Into<Text>>(
        &self,
        result: &T,
        words: impl FnOnce(&T) -> W,
    ) -> Result<Outcome> {
        self.console.print(result, words);
        Ok(Outcome::Done)
    }

    /// This command's environment, for an agent. It warns of each variable that is left out.
    pub(crate) fn environment(&self) -> Environment {
        self.console.eprint(Text::default().warnings(environment::warnings()));
        environment::for_agent()
    }

    /// The session's name for the daemon, with `.` resolved.
    pub(crate) fn session(&self, name: &str) -> Result<String> {
        let client = self.daemon()?;
        session_named(name, |path| Ok(client.locate(path)?.session_id))
    }

    /// A project's id, or for `.` that of the repo or worktree that the command was run in.
    pub(crate) fn project(&self, id: &str) -> Result<String> {
        let client = self.daemon()?;
        if id != "." {
            return Ok(id.to_owned());
        }
        let found = client.locate(&current_dir()?)?.project_id;
        found.map(String::from).ok_or_else(|| {
            Error::new(ErrorCode::ProjectNotFound, "this directory is in no project")
                .hint("name one from `ao project ls`, or run `ao project add`")
        })
    }

    /// The same, for a `--project` flag.
    pub(crate) fn only_project(&self, id: Option<&str>) -> Result<Option<String>> {
        id.map(|id| self.project(id)).transpose()
    }
}

/// For `.`, the session that is `at` the current directory, or else the caller's own.
pub(super) fn session_named(
    name: &str,
    at: impl FnOnce(&Path) -> Result<Option<SessionId>>,
) -> Result<String> {
    let unnamed = |message| {
        Error::new(ErrorCode::SessionNotFound, message).hint("name a session from `ao ls`")
    };
    match name {
        "" => Err(unnamed("the session's name is empty")),
        "." => (at(&current_dir()?)?.map(String::from))
            .or_else(|| std::env::var("AO_SESSION_ID").ok())
            .ok_or_else(|| unnamed("this directory is in no session's worktree")),
        name => Ok(name.to_owned()),
    }
}
