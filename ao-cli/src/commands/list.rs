//! `ls`, `session get`, `agent ls` and `orchestrator ls`.

use std::time::Duration;

use ao_core::text::counted;
use ao_core::{Kind, Result, SessionInfo};
use clap::{Args, Subcommand};

use super::completion;
use super::context::Context;
use crate::api::{Agents, AgentsQuery, Sessions, SessionsQuery};
use crate::format::{BOLD, Column, Console, DIM, Outcome, PLAIN, Table, Text, lists, session};
use crate::system::paths::current_dir;

/// How many terminated sessions are asked for at a time.
const PAGE: usize = 500;

#[derive(Debug, Args)]
pub(crate) struct Ls {
    /// Only this project's
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
    /// The terminated too
    #[arg(long, short = 'a', alias = "all")]
    include_terminated: bool,
}

impl Ls {
    pub(crate) fn run(self, context: &Context, kind: Option<Kind>) -> Result<Outcome> {
        let Self { project, include_terminated } = self;
        // The list itself shows which sessions are stopped, so there is no need for a warning.
        project.as_ref().map(|_| context.daemon_without_warning()).transpose()?;
        let project = context.only_project(project.as_deref())?;
        let latest = include_terminated.then_some(PAGE);
        let mut query = SessionsQuery { project, kind, include_terminated, latest, before: None };
        // A daemon is nearly always running, so asking before checking for one saves a request.
        let list = context.client.with_timeout(Some(Duration::from_secs(1))).sessions(&query);
        let mut list = list.or_else(|_| context.daemon_without_warning()?.sessions(&query))?;

        // Each page is printed before the next is asked for, so that a long history takes no more memory.
        let (console, mut printed) = (context.console, 0);
        let mut page = std::mem::take(&mut list.sessions);
        query.before = list.next.take();
        if console.is_json() {
            console.write(br#"{"sessions":["#);
        }
        loop {
            print_page(console, &page, printed);
            printed += page.len();
            if query.before.is_none() || !console.is_open() {
                break;
            }
            Sessions { sessions: page, next: query.before, .. } =
                context.client.sessions(&query)?;
        }
        if console.is_json() {
            let rest = serde_json::to_string(&list).unwrap_or_default();
            console.write(format!("{}\n", rest.trim_start_matches(r#"{"sessions":["#)).as_bytes());
            return Ok(Outcome::Done);
        }
        context.finish(&list, |list| last_words(list, printed, &query))
    }
}

fn print_page(console: &Console, page: &[SessionInfo], earlier: usize) {
    if !console.is_json() {
        return console.print(&(), |()| lists::sessions(page, console.width()));
    }
    let mut json = Vec::new();
    for (session, number) in page.iter().zip(earlier..) {
        json.extend((number > 0).then_some(b','));
        json.extend(serde_json::to_vec(session).unwrap_or_default());
    }
    console.write(&json);
}

fn last_words(list: &Sessions, count: usize, query: &SessionsQuery) -> Text {
    let mut text = Text::default();
    match query.kind {
        _ if count > 0 => &mut text,
        Some(kind) => text.line(format!("No {kind}s. `ao spawn --kind {kind}` starts one.")),
        None => text.line("No sessions. `ao spawn` in a git repo starts one."),
    };
    if list.terminated > 0 && !query.include_terminated && query.kind.is_none() {
        let hidden = counted(list.terminated, "terminated session");
        text.push(DIM, format!("{hidden} hidden; add --include-terminated.")).line("");
    }
    text.append(lists::warnings(&list.projects, &list.health));
    text
}

pub(crate) fn get(context: &Context, name: &str) -> Result<Outcome> {
    let reply = context.client.session(&context.session(name)?)?;
    context.finish(&reply, |reply| session::details(&reply.session))
}

#[derive(Debug, Subcommand)]
pub(crate) enum Orchestrators {
    /// List the orchestrators of every project
    #[command(alias = "list")]
    Ls(Ls),
}

#[derive(Debug, Subcommand)]
pub(crate) enum AgentCommand {
    /// List the agents: which are installed, and what each can do
    #[command(alias = "list")]
    Ls {
        /// With this project's settings [default: the one that you are in]
        #[arg(long, short, add = completion::projects())]
        project: Option<String>,
    },
}

impl AgentCommand {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let Self::Ls { project } = self;
        let client = context.daemon()?;
        let project = match project {
            Some(project) => Some(context.project(&project)?),
            None => client.locate(&current_dir()?)?.project_id.map(String::from),
        };
        let agents = client.agents(&AgentsQuery { project, path: std::env::var("PATH").ok() })?;
        context.finish(&agents, |agents| agent_table(agents, context.console.width()))
    }
}

fn agent_table(list: &Agents, room: Option<usize>) -> Text {
    let mut table = Table::new([
        Column::Fixed("AGENT"),
        Column::Fixed("STATUS"),
        Column::Fixed("RESUME"),
        Column::Optional("CONFIRMS"),
        Column::Optional("USAGE"),
        Column::Optional("PERMISSIONS"),
        Column::Shrinkable("PROGRAM"),
    ]);
    let can = |can| if can { (PLAIN, "yes") } else { (DIM, "no") };
    for agent in &list.agents {
        let (style, program) = match (&agent.path, &agent.install) {
            (Some(path), _) => (PLAIN, path.display().to_string()),
            (None, Some(how)) => (DIM, format!("not installed: {how}")),
            (None, None) => (DIM, format!("not installed: {}", agent.program)),
        };
        table.row([
            (BOLD, &format!("{}{}", agent.name, if agent.is_default { " (default)" } else { "" })),
            can(agent.status),
            can(agent.resume),
            can(agent.confirms),
            if agent.tokens {
                (PLAIN, if agent.cost { "tokens,cost" } else { "tokens" })
            } else {
                can(false)
            },
            (PLAIN, &agent.permissions.join(",")),
            (style, &program),
        ]);
    }
    table.fit(room)
}
