//! `project …`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use ao_core::text::counted;
use ao_core::{Error, Plan, ProjectInfo, Result};
use clap::{Args, Subcommand};
use serde::Serialize;

use super::bulk::{BulkResult, Consent};
use super::context::Context;
use super::kill::Overrides;
use super::{bulk, completion};
use crate::api::{AddProject, Approval, BulkAction, OneProject};
use crate::format::session::joined;
use crate::format::{BOLD, Outcome, Text, lists, units};
use crate::system::paths::real_path;

#[derive(Debug, Subcommand)]
pub(crate) enum Command {
    /// Make a git repo a project; `ao spawn` does this by itself
    Add(Add),
    /// List the projects
    #[command(alias = "list")]
    Ls,
    /// Show one project
    Get(ProjectArg),
    /// Approve the commands, agents and variables that the project's ao.toml has now
    Trust(ProjectArg),
    /// Close the project's breaker, so that unconfirmed endings pass again
    ResetBreaker(ProjectArg),
    /// End a project's sessions and forget it; the repo and the saved work stay
    #[command(alias = "remove")]
    Rm(Rm),
}

#[derive(Debug, Args)]
pub(crate) struct ProjectArg {
    /// The project
    #[arg(default_value = ".", add = completion::projects())]
    project: String,
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let (client, console) = (context.daemon()?, context.console);
        match self {
            Self::Add(add) => add.run(context)?,
            Self::Ls => console.print(&client.projects()?, |list| match list.projects.as_slice() {
                [] => "No projects. `ao spawn` or `ao project add` in a git repo adds one.".into(),
                projects => lists::projects(projects, console.width()),
            }),
            Self::Get(ProjectArg { project }) => {
                let reply = client.project(&context.project(&project)?)?;
                console.print(&reply, |reply| details(&reply.project));
            }
            Self::Trust(ProjectArg { project }) => {
                let id = context.project(&project)?;
                console.print(&client.trust(&id, None)?, |approval| approved(&id, approval));
            }
            Self::ResetBreaker(ProjectArg { project }) => {
                let reply = client.reset_breaker(&context.project(&project)?)?;
                console.print(&reply, |reply| {
                    format!("The breaker of {} is closed.", reply.project.id)
                });
            }
            Self::Rm(rm) => return rm.run(context),
        }
        Ok(Outcome::Done)
    }
}

fn details(project: &ProjectInfo) -> Text {
    let gone = if project.is_missing { " (it has gone)" } else { "" };
    let counts = format!(
        "{}, of which {} stopped; and {} terminated",
        project.sessions, project.stopped, project.terminated
    );
    let mut text = Text::default();
    text.push(BOLD, &project.id).line("").fields(&[
        ("path", format!("{}{gone}", project.path.display())),
        ("sessions", counts),
        ("breaker open", joined(&project.open_breakers, ", ")),
        ("not watched", joined(&project.not_watched, "")),
        ("added", units::ago(project.created_at)),
    ]);
    text
}

fn approved(id: &str, approval: &Approval) -> Text {
    let Some(changes) = &approval.changes else {
        return format!("Nothing in the ao.toml of {id} awaits approval.").into();
    };
    let mut text = Text::from(format!("Approved in the ao.toml of {id}:"));
    text.quote(changes);
    text
}

#[derive(Debug, Args)]
pub(crate) struct Add {
    /// A path in the repo
    #[arg(default_value = ".", value_hint = clap::ValueHint::DirPath)]
    path: PathBuf,
    /// The path, as a flag
    #[arg(long = "path", value_name = "PATH", conflicts_with = "path")]
    path_flag: Option<PathBuf>,
    /// The project's id [default: from its folder]
    #[arg(long)]
    id: Option<String>,
    /// Approve its ao.toml as it is now
    #[arg(long)]
    trust: bool,
}

impl Add {
    fn run(self, context: &Context) -> Result<()> {
        let path = self.path_flag.unwrap_or(self.path);
        let path = real_path(&path).map_err(|error| Error::io("find", &path, &error))?;
        let new = AddProject { path, id: self.id, environment: Some(context.environment()) };
        let reply = context.client.add_project(&new)?;
        let id = reply.project.id.as_str();
        let approval = self.trust.then(|| context.client.trust(id, None)).transpose();
        if approval.is_err() {
            context.console.note(format!("Added {id}, but did not approve its ao.toml."));
        }
        let approval = approval?;
        context.console.print(&reply, |OneProject { project }| {
            let mut text = Text::from(format!("Added {id} at {}", project.path.display()));
            text.append(approval.map(|approval| approved(id, &approval)).unwrap_or_default());
            text
        });
        Ok(())
    }
}

#[derive(Debug, Args)]
pub(crate) struct Rm {
    /// The project
    #[arg(add = completion::projects())]
    project: String,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    consent: Consent,
}

#[derive(Debug, Serialize)]
struct Removal {
    project: ProjectInfo,
    removed: bool,
    #[serde(flatten)]
    result: BulkResult,
}

impl Rm {
    fn run(self, context: &Context) -> Result<Outcome> {
        let client = &context.client;
        let id = context.project(&self.project)?;
        let project = client.project(&id)?.project;
        let bulk = self.overrides.bulk(BulkAction::Kill, Some(id.clone()));
        let plan = client.plan(&bulk)?;
        // If any session must stay, so must the project. Then no session is ended.
        if let Some(spared) = plan.skipped.first() {
            if !self.consent.dry_run {
                // An order that confirms no session ends none, and stores the refusals.
                client.carry_out(&bulk, &Plan::default())?;
            }
            let stays = if self.consent.dry_run { "would stay" } else { "stays" };
            let hints: BTreeSet<_> = plan.skipped.iter().flat_map(|it| &it.error.hint).collect();
            let mut error = spared.error.clone().hint(joined(hints.into_iter().take(3), "; "));
            error.message = format!("{id} {stays}, with all its sessions, because {error}");
            return Err(
                error.detail(joined(plan.skipped[1..].iter().map(|left| &left.error), "\n"))
            );
        }
        let Some(result) = bulk::confirm_and_run(context, &bulk, plan, self.consent)? else {
            return Ok(bulk::declined(context));
        };
        let left = result.plan.skipped.len() + result.plan.failed.len();
        let removed = !result.dry_run && left == 0;
        if removed {
            client.remove_project(&id)?;
        }
        let removal = Removal { project, removed, result };
        context.console.print(&removal, |Removal { result, .. }| {
            let mut text = bulk::report(bulk.action, result);
            text.line(match left {
                0 if removed => format!("Removed {id}. Its repo and its saved work stay."),
                0 => format!("It would remove {id}."),
                _ => format!("{id} stays for as long as it has {}.", counted(left, "session")),
            });
            text
        });
        Ok(match bulk::report_failures(context, &removal.result.plan) {
            Outcome::Done if !removed && !self.consent.dry_run => Outcome::Refused,
            outcome => outcome,
        })
    }
}
