//! `init` and `config`.

use ao_core::settings::Proposal;
use ao_core::{Error, ErrorCode, Result};
use clap::Args;
use serde_json::json;

use super::bulk::Consent;
use super::completion;
use super::context::Context;
use crate::api::{self, ConfigQuery};
use crate::format::session::joined;
use crate::format::{BOLD, Column, DIM, Outcome, PLAIN, Table, Text};
use crate::system::paths::current_dir;

#[derive(Debug, Args)]
pub(crate) struct Init {
    #[command(flatten)]
    consent: Consent,
}

impl Init {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let (client, console, path) = (context.daemon()?, context.console, current_dir()?);
        let mut proposal = client.propose(&path)?;
        let result = |proposal: &Proposal, is_written| json!({ "proposal": proposal, "written": is_written });
        if proposal.is_empty() {
            return context.finish(&result(&proposal, false), |_| {
                "There is nothing to propose: this repo has its settings, or no lock file that ao knows."
            });
        } else if self.consent.dry_run {
            return context
                .finish(&result(&proposal, false), |_| in_words("This would add to", &proposal));
        } else if !self.consent.yes && !console.can_ask() {
            let error = Error::new(
                ErrorCode::NotConfirmed,
                "nothing was written, because nobody has confirmed it",
            );
            return Err(error
                .detail(in_words("It would add to", &proposal).render(false))
                .hint("add --yes"));
        }
        let proposes_set_up = !proposal.setup.is_empty();
        let parts = [
            (&mut proposal.setup, "Run this in each new worktree?"),
            (&mut proposal.check, "Let work land only if this passes?"),
            (
                &mut proposal.include,
                "Copy these files into each new worktree, where git ignores them?",
            ),
        ];
        for (lines, question) in
            parts.into_iter().filter(|(lines, _)| !lines.is_empty() && !self.consent.yes)
        {
            if !console.confirm(Text::default().quote(&lines.join("\n")).clone(), question, true) {
                lines.clear();
            }
        }
        let question = "Keep a worktree set up ahead, so that a spawn need not wait for that?";
        let is_set_up_declined = proposes_set_up && proposal.setup.is_empty();
        if proposal.standby.is_some()
            && (is_set_up_declined
                || !(self.consent.yes || console.confirm(Text::default(), question, true)))
        {
            (proposal.standby, proposal.setup_inputs) = Default::default();
        }
        if proposal.is_empty() {
            return context.finish(&result(&proposal, false), |_| "Nothing was written.");
        }
        let environment = Some(context.environment());
        let project =
            client.init(&api::Init { path, proposal: proposal.clone(), environment })?.project;
        if client.unapproved(project.id.as_str())?.digest.is_some() {
            console.note(format!(
                "ao.toml has other commands too, which await `ao project trust {}`.",
                project.id
            ));
        }
        context.finish(&result(&proposal, true), |_| in_words("Added to", &proposal))
    }
}

fn in_words(lead: &str, proposal: &Proposal) -> Text {
    let mut text = Text::default();
    for (file, lines) in
        [("ao.toml", proposal.to_toml()), (".worktreeinclude", proposal.include.join("\n"))]
    {
        if !lines.is_empty() {
            text.line(format!("{lead} {file}:")).quote(&lines);
        }
    }
    text
}

#[derive(Debug, Args)]
pub(crate) struct Config {
    /// The project [default: the repo that you are in]
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
}

impl Config {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let query = ConfigQuery {
            project: context.only_project(self.project.as_deref())?,
            path: current_dir().ok(),
        };
        context.finish(&context.daemon()?.config(&query)?, |config| {
            let mut table = Table::new([
                Column::Fixed("KEY"),
                Column::Shrinkable("VALUE"),
                Column::Shrinkable("FROM"),
            ]);
            for setting in &config.settings {
                let value = if setting.value.is_null() {
                    "not set".to_owned()
                } else {
                    setting.value.to_string()
                };
                match &setting.sources[..] {
                    [] => table.row([(PLAIN, &setting.key), (PLAIN, &value), (DIM, "default")]),
                    files => table.row([
                        (BOLD, &setting.key),
                        (PLAIN, &value),
                        (PLAIN, &joined(files, " and ")),
                    ]),
                }
            }
            let mut text = table.fit(context.console.width());
            if let Some(id) = config.project_id.as_ref().filter(|_| !config.unapproved.is_empty()) {
                let warning = Error::new(
                    ErrorCode::NotTrusted,
                    format!("this in the ao.toml of {id} is not in force yet"),
                );
                text.warning(
                    &warning
                        .detail(config.unapproved.join("\n"))
                        .hint("the next `ao spawn` asks you to approve it"),
                );
            }
            text
        })
    }
}
