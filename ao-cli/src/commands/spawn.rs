//! `spawn`.

use std::path::PathBuf;
use std::process::Child;
use std::time::Duration;

use ao_core::{Error, ErrorCode, Kind, LONGEST_PROMPT, Result, SessionInfo, State};
use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{ArgGroup, Args};

use super::context::Context;
use super::{completion, value_parsers};
use crate::api::{self, AddProject, OneSession};
use crate::client::attach;
use crate::format::{Outcome, Text, replies};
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
    /// The project [default: the repo that you are in, which becomes one]
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
    /// A name to use in place of the id
    #[arg(long)]
    name: Option<String>,
    /// The branch to use or make [default: ao/ID/TOPIC]
    #[arg(long)]
    branch: Option<String>,
    /// The branch, tag or commit to start from [default: the repo's default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The agent, from `ao agent ls` [default: your setting, else the first installed]
    #[arg(long, visible_alias = "harness", conflicts_with = "command")]
    agent: Option<String>,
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
    /// Make the prompt and the branch's name from this issue, and end when it is closed
    #[arg(long, value_name = "NUMBER")]
    issue: Option<u64>,
    /// Work on this pull request, by number or URL
    #[arg(long, value_name = "PR")]
    claim_pr: Option<String>,
    /// Attach once it has started
    #[arg(long, conflicts_with = "no_wait")]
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
        let request = self.request(context)?;
        let mut reply = begin(context, &request)?;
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

    fn request(self, context: &Context) -> Result<api::Spawn> {
        let read = |file: PathBuf| value_parsers::read_text(&file, "the prompt", LONGEST_PROMPT);
        let prompt = self.prompt_file.map(read).transpose()?.or(self.prompt).or(self.prompt_flag);
        let project = self.project.filter(|project| project != ".");
        Ok(api::Spawn {
            path: project.is_none().then(current_dir).transpose()?,
            project_id: context.only_project(project.as_deref())?,
            prompt,
            harness: self.agent,
            command: self.command,
            model: self.model,
            permission: self.permission,
            kind: self.kind,
            branch: self.branch,
            base: self.base,
            display_name: self.name,
            is_pinned: self.pin,
            issue: self.issue,
            pr: self.claim_pr,
            environment: Some(context.environment()),
            env: self.env.into_iter().collect(),
            // The id comes first, so that progress can be shown.
            no_wait: true,
            reason: None,
        })
    }
}

/// Gets the session its id, asking a person to approve the project's `ao.toml` if need be.
fn begin(context: &Context, request: &api::Spawn) -> Result<OneSession> {
    let (client, console) = (context.daemon()?, context.console);
    let spawn = || console.with_progress(|| "finding the base".into(), || client.spawn(request));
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
