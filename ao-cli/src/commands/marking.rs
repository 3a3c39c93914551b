//! `pin`, `unpin` and `rename`.

use ao_core::Result;
use clap::Args;

use super::{Context, completion, each::Each};
use crate::{
    api::{self, Ordered},
    client::Client,
    outcome::Outcome,
    show::{Text, session::title},
};

#[derive(Debug, Args)]
pub(crate) struct Pin {
    /// The sessions
    #[arg(value_name = "SESSION", required = true, add = completion::sessions())]
    sessions: Vec<String>,
}

impl Pin {
    pub(crate) fn run(
        self,
        context: &Context,
        doing: &str,
        call: fn(&Client, &str) -> Result<Ordered>,
    ) -> Result<Outcome> {
        Each { names: &self.sessions, doing, at_once: 1 }.run(
            context,
            |name| call(&context.client, name),
            |reply| &reply.session,
            marked,
        )
    }
}

pub(crate) fn marked(Ordered { session, changed }: &Ordered) -> Text {
    let title = title(session);
    match (session.is_pinned, changed) {
        (true, true) => format!("Pinned {title}").into(),
        (true, false) => format!("{title} was already pinned").into(),
        (false, true) => format!("Unpinned {title}").into(),
        (false, false) => format!("{title} was not pinned").into(),
    }
}

#[derive(Debug, Args)]
pub(crate) struct Rename {
    /// The session
    #[arg(add = completion::sessions())]
    session: String,
    /// Its new name
    name: String,
}

impl Rename {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let reply = context
            .client
            .rename(&context.session(&self.session)?, &api::Rename { display_name: self.name })?;
        context.console.print(&reply, |reply| format!("Renamed {}", title(&reply.session)));
        Ok(Outcome::Done)
    }
}
