//! `top`.

use ao_core::{Error, ErrorCode, Result};
use clap::Args;

use super::completion;
use super::context::Context;
use crate::format::Outcome;
use crate::views::top;

#[derive(Debug, Default, Args)]
pub(crate) struct Top {
    /// Only this project's sessions
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
}

impl Top {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        if context.console.is_json() || !top::has_a_terminal() {
            return Err(Error::new(ErrorCode::InvalidInput, "`ao top` draws on a terminal")
                .hint("from a script, use `ao ls` and `ao log --follow`"));
        }
        let client = context.daemon_without_warning()?;
        let project = context.only_project(self.project.as_deref())?;
        if let Some(project) = &project {
            client.project(project)?;
        }
        let unfinished = top::run(client, project);
        for doing in unfinished.map_err(|it| Error::io("draw on", "the terminal".as_ref(), &it))? {
            context.console.note(format!("Still {doing}; `ao ls` shows how that ends."));
        }
        Ok(Outcome::Done)
    }
}
