//! `attach`, `exec` and `path`: going to where an agent works.

use std::{
    env,
    ffi::OsString,
    io::{self, IsTerminal},
    os::unix::{ffi::OsStrExt, process::CommandExt},
    process::{Child, Command, ExitStatus},
    time::Duration,
};

use ao_core::{Error, ErrorCode, Result, SessionInfo, State};
use ao_runtime_tmux::Tmux;
use clap::Args;

use super::{Context, completion};
use crate::{
    api::{OneSession, SessionsQuery},
    outcome::Outcome,
    show::{Text, session},
};

#[derive(Debug, Args)]
pub(crate) struct Attach {
    /// The session
    #[arg(default_value = ".", add = completion::live_sessions())]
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
            // One that only says "stuck" would be next for ever, so those with a terminal go first.
            let waiting = all.into_iter().filter(|session| session.needs_person);
            waiting.min_by_key(|session| (session.state != State::Running, session.state))
        } else {
            Some(client.session(&context.session(&self.session)?)?.session)
        };
        let Some(session) = session else {
            context
                .console
                .print(&serde_json::json!({ "session": null }), |_| "No session needs you.");
            return Ok(Outcome::Done);
        };
        let mut instead = Text::default();
        if self.next && session.state != State::Running {
            let last_lines = client.output(session.id.as_str(), Some(20))?.output;
            instead.quote(&last_lines).append(session::why(&session, &[]));
            client.mark_seen(session.id.as_str())?;
        } else {
            attach(context, &session)?;
        }
        context.console.print(&OneSession { session }, |_| instead);
        Ok(Outcome::Done)
    }
}

/// Fails unless there is somewhere to show a session.
pub(super) fn check_for_a_terminal() -> Result<()> {
    if io::stdin().is_terminal() || outer_tmux().is_some() {
        return Ok(());
    }
    Err(Error::new(ErrorCode::InvalidInput, "attaching needs a terminal")
        .hint("from a script, use `ao output` and `ao send`"))
}

fn outer_tmux() -> Option<OsString> {
    env::var_os("TMUX").filter(|tmux| !tmux.is_empty())
}

/// Returns when the person leaves; or at once, where their own tmux opens a window for it.
pub(crate) fn attach(context: &Context, session: &SessionInfo) -> Result<()> {
    attach_with(context, session, Child::wait)
}

/// The same, for a caller that has its own way to `wait` for tmux.
pub(crate) fn attach_with(
    context: &Context,
    session: &SessionInfo,
    wait: impl FnOnce(&mut Child) -> io::Result<ExitStatus>,
) -> Result<()> {
    let id = &session.id;
    let is_live = matches!(session.state, State::Starting | State::Running);
    let Some(address) = session.tmux.as_ref().filter(|_| is_live) else {
        let next = if is_live {
            format!("ao wait {id} --for running")
        } else {
            format!("ao restore {id}")
        };
        return Err(Error::new(
            ErrorCode::WrongState,
            format!("{id} is {}, and has no terminal", session.state),
        )
        .hint(format!("run `{next}` first; `ao output {id}` shows what it printed")));
    };
    check_for_a_terminal()?;
    // The terminal is tmux's, and can be shown though the daemon has gone or is frozen.
    let mark_seen = || context.client.within(Some(Duration::from_secs(2))).mark_seen(id.as_str());
    mark_seen().ok();
    let mut tmux = Tmux::attach_command(address, outer_tmux().as_deref());
    // tmux draws on its standard input, and says "[detached]" on its standard output.
    let status = tmux.stdout(io::stderr()).spawn().and_then(|mut tmux| wait(&mut tmux));
    let status = status.map_err(|error| not_run("tmux".as_ref(), &error))?;
    // What happened while they watched has been seen too.
    mark_seen().ok();
    if status.success() {
        return Ok(());
    }
    Err(Error::new(ErrorCode::RuntimeFailed, format!("tmux could not show {id} ({status})"))
        .hint(format!("`ao session get {id}` says how it stands")))
}

#[derive(Debug, Args)]
pub(crate) struct Exec {
    /// The session
    #[arg(default_value = ".", add = completion::live_sessions())]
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
        let mut words = self.command.into_iter();
        let shell = || env::var_os("SHELL").filter(|shell| !shell.is_empty());
        let program = words.next().or_else(shell).unwrap_or_else(|| "sh".into());
        let mut command = Command::new(&program);
        command.args(words).envs(workplace.environment.iter());
        command.env("PWD", &workplace.worktree).current_dir(&workplace.worktree);
        Err(not_run(&program, &command.exec()))
    }
}

fn not_run(program: &std::ffi::OsStr, error: &io::Error) -> Error {
    if error.kind() != io::ErrorKind::NotFound {
        return Error::io("run", program.as_ref(), error);
    }
    Error::new(ErrorCode::ProgramNotFound, format!("there is no program {}", program.display()))
        .hint("install it, or check its spelling and your PATH")
}

#[derive(Debug, Args)]
pub(crate) struct Path {
    /// The session
    #[arg(default_value = ".", add = completion::live_sessions())]
    session: String,
}

impl Path {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let path = with_a_worktree(context, &self.session)?.worktree;
        if context.console.is_json() || io::stdout().is_terminal() {
            let json = serde_json::json!({ "path": path });
            context.console.print(&json, |_| path.display().to_string());
        } else {
            context.console.write(&[path.as_os_str().as_bytes(), b"\n"].concat());
        }
        Ok(Outcome::Done)
    }
}

fn with_a_worktree(context: &Context, name: &str) -> Result<SessionInfo> {
    let session = context.client.session(&context.session(name)?)?.session;
    if session.worktree.is_dir() && !session.is_terminated {
        return Ok(session);
    }
    let id = &session.id;
    let hint = match session.state {
        State::Starting => format!("run `ao wait {id} --for running` first"),
        State::Running => format!("`ao kill {id}` and then `ao restore {id}` make it again"),
        _ => format!("run `ao restore {id}` to make it again"),
    };
    Err(Error::new(
        ErrorCode::WrongState,
        format!("{id} is {}, and has no worktree", session.state),
    )
    .hint(hint))
}
