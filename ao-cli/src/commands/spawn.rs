//! `spawn` and `session start`.

use std::path::{Path, PathBuf};
use std::process::Child;
use std::time::Duration;

use ao_core::{
    Error, ErrorCode, Kind, LARGEST_TASK_FILE, LONGEST_PROMPT, Result, SessionInfo, State,
    task_file_text,
};
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{ArgGroup, Args};

use super::context::Context;
use super::{completion, value_parsers};
use crate::api::{self, AddProject, OneSession, SpawnAll, TaskFile};
use crate::client::attach;
use crate::format::session::has_yet_to_start;
use crate::format::{Outcome, Text, backlog, replies};
use crate::system::paths::current_dir;

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("task").args(["prompt", "prompt_flag", "prompt_file"]))]
pub(crate) struct Spawn {
    /// What the agent is to do
    prompt: Option<String>,
    /// The prompt, as a flag
    #[arg(long = "prompt", value_name = "TEXT", allow_hyphen_values = true)]
    prompt_flag: Option<String>,
    /// Read the prompt from a file, or from standard input for -
    #[arg(long, value_name = "FILE")]
    prompt_file: Option<PathBuf>,
    /// Spawn the tasks in this file that are new, or those on standard input for -
    #[arg(long, value_name = "FILE", conflicts_with_all = ["task", "name", "issue", "label", "attempts", "branch", "claim_pr"])]
    tasks: Option<PathBuf>,
    /// The project [default: the repo that you are in, which becomes one]
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
    /// A name to use in place of the id
    #[arg(long)]
    name: Option<String>,
    /// The branch to use or make [default: ao/ID/TOPIC]
    #[arg(long)]
    branch: Option<String>,
    /// The branch, tag or commit to start from, or a session to stack on [default: the repo's default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The folder in which the agent starts [default: the one that you are in]
    #[arg(long, value_name = "FOLDER", value_hint = clap::ValueHint::DirPath)]
    cwd: Option<PathBuf>,
    /// Start only once the work of these sessions has landed
    #[arg(long, value_name = "SESSION,…", value_delimiter = ',', add = completion::sessions())]
    after: Vec<String>,
    /// Check and land its work once its agent has said `ao done`
    #[arg(long)]
    land: bool,
    /// Run it in a sandbox [default: your setting sandbox.enabled]
    #[arg(long)]
    sandbox: bool,
    /// Run it outside one
    #[arg(long, conflicts_with = "sandbox")]
    no_sandbox: bool,
    /// Run it on this host, from `ao host ls`, or with `any` on the least loaded
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// Run the task this many times; landing one attempt ends the others
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    attempts: Option<u16>,
    /// The agent, from `ao agent ls`, or several that each attempt the task [default: your setting, else the first installed]
    #[arg(long, visible_alias = "harness", conflicts_with = "command", value_delimiter = ',')]
    agent: Vec<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// The agent's permission mode, from `ao agent ls`
    #[arg(long, value_name = "MODE")]
    permission: Option<String>,
    /// Set a variable for the agent; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(value_parsers::variable))]
    env: Vec<(String, String)>,
    /// Pin the session from the start
    #[arg(long)]
    pin: bool,
    /// A worker does one task; an orchestrator spawns and steers workers
    #[arg(long, default_value = "worker", value_parser = value_parsers::parsed::<Kind>)]
    kind: Kind,
    /// Make the prompt and the branch's name from this issue, and end when it is closed; several make a session each
    #[arg(long, value_name = "NUMBER,…", value_delimiter = ',')]
    issue: Vec<u64>,
    /// Spawn a session for each open issue with this label that has none
    #[arg(long, conflicts_with_all = ["name", "issue", "attempts", "branch", "claim_pr"])]
    label: Option<String>,
    /// Check everything and show the order, but spawn nothing
    #[arg(long)]
    dry_run: bool,
    /// Work on this pull request, by number or URL
    #[arg(long, value_name = "PR")]
    claim_pr: Option<String>,
    /// Attach once it has started
    #[arg(long, conflicts_with_all = ["no_wait", "dry_run", "tasks", "label", "attempts"])]
    attach: bool,
    /// Return as soon as the session has an id
    #[arg(long)]
    no_wait: bool,
    /// A program and its arguments, to run as the agent
    #[arg(last = true)]
    command: Vec<String>,
}

impl Spawn {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let (attach, no_wait) = (self.attach, self.no_wait);
        if attach {
            attach::check_for_a_terminal()?;
        }
        let all = self.request(context)?;
        let has_several =
            all.attempts.is_some() || !all.issues.is_empty() || !all.harnesses.is_empty();
        if has_several || all.dry_run || all.task_file.is_some() || all.label.is_some() {
            return spawn_all(context, &all, no_wait);
        }
        let mut reply = begin(context, &all.each, || context.client.spawn(&all.each))?;
        if !no_wait {
            reply = started(context, &reply.session)?;
        }
        context.console.note(replies::spawned(&reply.session));
        context.console.print(&reply, |reply| reply.session.id.to_string());
        if attach && reply.session.state == State::Running {
            attach::attach(&context.client, &reply.session, Child::wait)?;
        }
        Ok(Outcome::Done)
    }

    fn request(mut self, context: &Context) -> Result<SpawnAll> {
        let task_file = self.tasks.as_deref().map(read_tasks).transpose()?;
        let read = |file: PathBuf| value_parsers::read_text(&file, "the prompt", LONGEST_PROMPT);
        let prompt = self.prompt_file.map(read).transpose()?.or(self.prompt).or(self.prompt_flag);
        let project = self.project.filter(|project| project != ".");
        let path = project.is_none().then(current_dir).transpose()?;
        let each = api::Spawn {
            cwd: self.cwd.map(|cwd| path.clone().unwrap_or_default().join(cwd)),
            path,
            project_id: context.only_project(project.as_deref())?,
            prompt,
            harness: take_only(&mut self.agent),
            command: self.command,
            model: self.model,
            permission: self.permission,
            kind: self.kind,
            branch: self.branch,
            base: self.base,
            after: self.after,
            land: self.land,
            sandbox: (self.sandbox || self.no_sandbox).then_some(self.sandbox),
            host: self.host,
            display_name: self.name,
            is_pinned: self.pin,
            issue: take_only(&mut self.issue),
            pr: self.claim_pr,
            environment: Some(context.environment()),
            env: self.env.into_iter().collect(),
            // The id comes first, so that progress can be shown.
            no_wait: true,
            ..api::Spawn::default()
        };
        let (attempts, label, dry_run) =
            (self.attempts.filter(|times| *times > 1).map(usize::from), self.label, self.dry_run);
        Ok(SpawnAll {
            each,
            task_file,
            issues: self.issue,
            label,
            attempts,
            harnesses: self.agent,
            dry_run,
        })
    }
}

fn take_only<T>(all: &mut Vec<T>) -> Option<T> {
    if all.len() == 1 { all.pop() } else { None }
}

fn read_tasks(path: &Path) -> Result<TaskFile> {
    let name = if path == "-" { "standard input".into() } else { path.display().to_string() };
    let text = task_file_text(&name, &value_parsers::read_bytes(path, LARGEST_TASK_FILE)?)?;
    Ok(TaskFile { name, text })
}

/// A session that fails to start does not undo the others, so every id is printed.
fn spawn_all(context: &Context, all: &SpawnAll, no_wait: bool) -> Result<Outcome> {
    let (console, mut failures) = (context.console, Vec::new());
    let mut reply = begin(context, &all.each, || context.client.spawn_all(all))?;
    if all.dry_run {
        return context.finish(&reply, |reply| backlog::order(&reply.tasks, console.width()));
    }
    for session in reply.sessions.iter_mut().filter(|it| !no_wait && !has_yet_to_start(it)) {
        match started(context, session) {
            Ok(now) => *session = now.session,
            Err(error) => {
                console.eprint(Text::default().error(&error));
                context.client.session(session.id.as_str()).map(|now| *session = now.session).ok();
                failures.push(error);
            }
        }
    }
    console.note(backlog::spawned(&reply));
    console.print(&reply, |reply| {
        let mut ids = Text::default();
        reply.sessions.iter().for_each(|session| _ = ids.line(&session.id));
        ids
    });
    Ok(Outcome::of_all(&failures))
}

pub(crate) fn start(context: &Context, name: &str) -> Result<Outcome> {
    let name = context.session(name)?;
    let reply = context
        .console
        .with_progress(|| format!("starting {name}"), || context.client.start(&name))?;
    context.finish(&reply, |reply| replies::spawned(&reply.session))
}

/// Makes the call that stores new sessions, asking a person to approve the project's `ao.toml` if need be.
pub(super) fn begin<T>(
    context: &Context,
    request: &api::Spawn,
    call: impl Fn() -> Result<T>,
) -> Result<T> {
    let (client, console) = (context.daemon()?, context.console);
    let spawn = || console.with_progress(|| "finding the base".into(), &call);
    let untrusted = match spawn() {
        Err(error) if error.code == ErrorCode::NotTrusted && console.can_ask() => error,
        begun => return begun,
    };
    // An agent has a terminal too. It may not approve, and the question would wait for ever.
    if std::env::var_os(ao_core::ports::Marker::VARIABLE).is_some() {
        return Err(untrusted);
    }
    let project = project_of(context, request)?;
    let approval = client.unapproved(&project)?;
    if let Some(changes) = &approval.changes {
        let mut text = Text::from(format!("The ao.toml of {project} has this, which runs as you:"));
        text.quote(changes);
        if !console.confirm(text, "Approve it?", false) {
            return Err(untrusted.detail(""));
        }
        // By its digest, so that an edit made since it was shown is not approved with it.
        client.trust(&project, approval.digest)?;
    }
    spawn()
}

fn project_of(context: &Context, request: &api::Spawn) -> Result<String> {
    let client = &context.client;
    let Some(path) = request.path.clone() else {
        return Ok(request.project_id.clone().unwrap_or_default());
    };
    let id = match client.locate(&path)?.project_id {
        Some(id) => id,
        None => client.add_project(&AddProject { path, id: None, environment: None })?.project.id,
    };
    Ok(id.into())
}

fn started(context: &Context, session: &SessionInfo) -> Result<OneSession> {
    let (client, id) = (&context.client, &session.id);
    let progress = || {
        let now = client.with_timeout(Some(Duration::from_secs(1))).session(id.as_str());
        let step = now.ok().and_then(|now| now.session.note);
        format!("{id}: {}", step.as_deref().unwrap_or("starting"))
    };
    context.console.with_progress(progress, || client.started(id)).map_err(|error| {
        match error.code {
            ErrorCode::Unavailable => {
                Error::new(error.code, format!("the daemon went away while {id} was starting"))
                    .hint(format!("`ao wait {id} --for running` takes it up again"))
            }
            _ => error,
        }
    })
}
