//! `adopt`.

use std::path::PathBuf;

use ao_core::{Error, ErrorCode, Opening, Result};
use clap::Args;

use super::context::Context;
use super::{bulk, spawn};
use crate::api::{Spawn, SpawnAll};
use crate::format::{Outcome, Text, replies};
use crate::system::paths::real_path;

#[derive(Debug, Args)]
pub(crate) struct Adopt {
    /// The worktree, or the folder of it in which its agent has worked
    #[arg(value_hint = clap::ValueHint::DirPath)]
    path: PathBuf,
    /// The conversation to go on with [default: the agent's latest there]
    #[arg(long, value_name = "ID")]
    conversation: Option<String>,
    /// A name to use in place of the id
    #[arg(long)]
    name: Option<String>,
    /// The branch that its work is to land on [default: the repo's default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The agent, from `ao agent ls` [default: your setting, else the first installed]
    #[arg(long, conflicts_with = "command")]
    agent: Option<String>,
    /// The agent's model
    #[arg(long)]
    model: Option<String>,
    /// The agent's permission mode, from `ao agent ls`
    #[arg(long, value_name = "MODE")]
    permission: Option<String>,
    /// Needed if your settings sandbox every session, since this one cannot be
    #[arg(long)]
    no_sandbox: bool,
    /// Do not ask; a script needs this
    #[arg(long, short)]
    yes: bool,
    /// A program and its arguments, to run as the agent
    #[arg(last = true)]
    command: Vec<String>,
}

impl Adopt {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let path = real_path(&self.path).map_err(|error| Error::io("find", &self.path, &error))?;
        let warning = format!(
            "When this session ends, its teardown saves the work and removes the worktree at {}. Quit any agent that you have running there.",
            path.display()
        );
        let each = Spawn {
            path: Some(path),
            adopt: true,
            sandbox: self.no_sandbox.then_some(false),
            conversation_id: self.conversation,
            display_name: self.name,
            base: self.base,
            harness: self.agent,
            model: self.model,
            permission: self.permission,
            command: self.command,
            environment: Some(context.environment()),
            ..Spawn::default()
        };
        let (client, console) = (&context.client, context.console);
        let trial = SpawnAll { each, dry_run: true, ..SpawnAll::default() };
        spawn::begin(context, &trial.each, || client.spawn_all(&trial))?;
        if self.yes {
            console.note(&warning);
        } else if !console.can_ask() {
            let error = Error::new(
                ErrorCode::NotConfirmed,
                "nothing was taken over, because nobody has confirmed it",
            );
            return Err(error.detail(warning).hint("add --yes"));
        } else if !console.confirm(Text::from(warning), "Take it over?", false) {
            return Ok(bulk::declined(context));
        }
        let reply =
            console.with_progress(|| "starting its agent".into(), || client.spawn(&trial.each))?;
        let mut text = replies::spawned(&reply.session);
        if reply.session.harness != "command" && reply.session.opening != Some(Opening::Resumed) {
            text.warnings([
                "its agent found no conversation to go on with, and has begun a new one",
            ]);
        }
        console.note(text);
        context.finish(&reply, |reply| reply.session.id.to_string())
    }
}
