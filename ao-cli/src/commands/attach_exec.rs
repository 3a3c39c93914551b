//! `attach`, `exec`, `open` and `path`, which open a session's terminal or worktree.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::{env, io};

use ao_core::{Environment, Error, ErrorCode, Result, SessionInfo, State, Status};
use ao_hosts::Visit;
use clap::Args;

use super::completion;
use super::context::Context;
use crate::api::{OneSession, SessionsQuery};
use crate::client::attach::{attach, not_run, visit};
use crate::format::{Outcome, Text, session};

#[derive(Debug, Args)]
pub(crate) struct Attach {
    /// The session
    #[arg(default_value = ".", add = completion::unterminated_sessions())]
    session: String,
    /// The first session that needs a person
    #[arg(long, conflicts_with = "session")]
    next: bool,
}

impl Attach {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let client = context.daemon()?;
        let session = if self.next {
            let all = client.sessions(&SessionsQuery::default())?.sessions;
            // A stuck teardown would be next for ever, so sessions with a terminal go first.
            let waiting = all.into_iter().filter(|session| session.needs_person);
            waiting.min_by_key(|session| (session.state != State::Running, session.state))
        } else {
            Some(client.session(&context.session(&self.session)?)?.session)
        };
        let Some(session) = session else {
            return context
                .finish(&serde_json::json!({ "session": null }), |_| "No session needs you.");
        };
        let mut instead = Text::default();
        if self.next && session.state != State::Running && session.status != Status::Asleep {
            let last_lines = client.output(session.id.as_str(), Some(20))?.output;
            instead.quote(&last_lines).append(session::why(&session, &[]));
            client.mark_seen(session.id.as_str())?;
        } else {
            attach(client, &session, Child::wait)?;
        }
        context.finish(&OneSession { session }, |_| instead)
    }
}

#[derive(Debug, Args)]
pub(crate) struct Exec {
    /// The session
    #[arg(default_value = ".", add = completion::unterminated_sessions())]
    session: String,
    /// The program and its arguments [default: your shell]
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Exec {
    /// Becomes the command, so its exit status and its signals are its own.
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let session = with_a_worktree(context, &self.session)?;
        let workplace = context.client.workplace(session.id.as_str())?;
        if let Some(entrance) = &workplace.entrance {
            let not_text = |_| {
                Error::new(ErrorCode::InvalidInput, "an argument is not UTF-8")
                    .hint("put it in a script there")
            };
            let argv = self
                .command
                .into_iter()
                .map(|word| word.into_string().map_err(not_text))
                .collect::<Result<_>>()?;
            let run =
                Visit::Run { directory: workplace.worktree, argv, env: workplace.environment };
            let mut command =
                visit(entrance, &run, io::stdin().is_terminal() && io::stdout().is_terminal());
            let error = command.exec();
            return Err(not_run(command.get_program(), &error));
        }
        let mut words = self.command.into_iter();
        let shell = || env::var_os("SHELL").filter(|shell| !shell.is_empty());
        let program = words.next().or_else(shell).unwrap_or_else(|| "sh".into());
        let mut command = Command::new(&program);
        // What this shell has set up for the checkout would make the command test that code.
        let own: Environment = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .collect();
        let checkout = workplace.environment.get("AO_PROJECT_PATH").unwrap_or_default();
        let moved =
            ao_actors::environment_in_worktree(own.clone(), checkout.as_ref(), &workplace.worktree);
        own.iter().for_each(|(name, _)| _ = command.env_remove(name));
        command.args(words).envs(moved.iter()).envs(workplace.environment.iter());
        command.env("PWD", &workplace.worktree).current_dir(&workplace.worktree);
        Err(not_run(&program, &command.exec()))
    }
}

#[derive(Debug, Args)]
pub(crate) struct Path {
    /// The session
    #[arg(default_value = ".", add = completion::unterminated_sessions())]
    session: String,
}

impl Path {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let path = local_session(context, &self.session)?.worktree;
        if context.console.is_json() || io::stdout().is_terminal() {
            let json = serde_json::json!({ "path": path });
            context.console.print(&json, |_| path.display().to_string());
        } else {
            context.console.write(&[path.as_os_str().as_bytes(), b"\n"].concat());
        }
        Ok(Outcome::Done)
    }
}

/// Becomes the editor. As with git, the variable may hold arguments too.
pub(crate) fn open(context: &Context, name: &str) -> Result<Outcome> {
    let editor = ["VISUAL", "EDITOR"].into_iter().filter_map(env::var_os).find(|it| !it.is_empty());
    let mut script = editor.ok_or_else(|| {
        Error::new(ErrorCode::ProgramNotFound, "neither VISUAL nor EDITOR is set")
            .hint("set one, or use `ao path`")
    })?;
    script.push(r#" "$1""#);
    let SessionInfo { id, sandboxed, worktree: path, .. } = local_session(context, name)?;
    if sandboxed {
        let message =
            format!("{id} is sandboxed, and an editor could run its agent's files outside");
        return Err(Error::new(ErrorCode::NotPermitted, message)
            .hint(format!("use `ao diff {id}`, or `ao exec {id}` for a shell inside")));
    }
    context.console.print(&serde_json::json!({ "path": path }), |_| Text::default());
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(script).arg("editor").arg(&path).env("PWD", &path).current_dir(&path);
    Err(not_run("/bin/sh".as_ref(), &shell.exec()))
}

fn local_session(context: &Context, name: &str) -> Result<SessionInfo> {
    let session = with_a_worktree(context, name)?;
    let SessionInfo { id, host: Some(host), worktree, .. } = &session else { return Ok(session) };
    Err(Error::new(
        ErrorCode::WrongState,
        format!("the worktree of {id} is on {host}, at {}", worktree.display()),
    )
    .hint(format!("`ao exec {id}` opens a shell there")))
}

fn with_a_worktree(context: &Context, name: &str) -> Result<SessionInfo> {
    let session = context.client.session(&context.session(name)?)?.session;
    let is_there = match (&session.host, session.sandboxed) {
        (Some(_), _) => session.started_at.is_some(),
        // Its agent could have put a link in its place.
        (None, true) => session.worktree.symlink_metadata().is_ok_and(|it| it.is_dir()),
        (None, false) => session.worktree.is_dir(),
    };
    if is_there && !session.is_terminated {
        return Ok(session);
    }
    let id = &session.id;
    let hint = match session.state {
        State::Starting => format!("run `ao wait {id} --for running` first"),
        State::Running => format!("`ao kill {id}` and then `ao restore {id}` make it again"),
        _ => format!("run `ao restore {id}` to make it again"),
    };
    let message = format!("{id} is {}, and has no worktree", session.state);
    Err(Error::new(ErrorCode::WrongState, message).hint(hint))
}
