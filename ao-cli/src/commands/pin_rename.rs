//! `pin`, `unpin` and `rename`.

use ao_core::Result;
use clap::Args;

use super::completion;
use super::context::Context;
use super::for_each_session::ForEachSession;
use crate::api::{self, Ordered};
use crate::client::Client;
use crate::format::session::title;
use crate::format::{Outcome, replies};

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
        ForEachSession { names: &self.sessions, doing, at_once: 1 }.run(
            context,
            |name| call(&context.client, name),
            |reply| &reply.session,
            replies::pinned,
        )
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
        context.finish(&reply, |reply| format!("Renamed {}", title(&reply.session)))
    }
}
