//! `inbox`.

use ao_core::Result;
use ao_core::text::counted;
use clap::Args;

use super::completion;
use super::context::Context;
use crate::api::InboxQuery;
use crate::format::{Outcome, backlog};

#[derive(Debug, Args)]
pub(crate) struct Inbox {
    /// Only this project's
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
    /// The news that has been cleared too
    #[arg(long, short)]
    all: bool,
    /// Show it, and then remove the news; what needs a decision stays
    #[arg(long, conflicts_with = "project")]
    clear: bool,
}

impl Inbox {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        // The inbox itself shows which sessions are stopped.
        let client = context.daemon_without_warning()?;
        let project = context.only_project(self.project.as_deref())?;
        let inbox = client.inbox(&InboxQuery { project, all: self.all })?;
        if self.clear {
            client.clear_inbox()?;
        }
        context.console.print(&inbox, |inbox| backlog::inbox(&inbox.items));
        if self.clear {
            let staying = inbox.items.iter().filter(|item| !item.is_news).count();
            context
                .console
                .note(format!("Cleared the news, and left {} for you.", counted(staying, "item")));
        }
        Ok(Outcome::Done)
    }
}
