//! `diff`, `comment`, `review` and `compare`.

use std::io::{self, IsTerminal};

use ao_core::{LONGEST_MESSAGE, Result};
use clap::Args;

use super::context::Context;
use super::{completion, value_parsers};
use crate::api::{self, CompareQuery, DiffQuery};
use crate::format::{Outcome, backlog, replies};

#[derive(Debug, Args)]
pub(crate) struct Diff {
    /// The session
    #[arg(default_value = ".", add = completion::sessions())]
    session: String,
    /// Only the files, with the lines added and removed
    #[arg(long)]
    stat: bool,
    /// Only what is new since the last `ao review`
    #[arg(long)]
    since_review: bool,
}

impl Diff {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let (console, query) = (context.console, DiffQuery { since_review: self.since_review });
        let reply = context.client.diff(&context.session(&self.session)?, &query)?;
        console.warn(reply.problem.clone().filter(|_| !console.is_json()));
        if self.stat {
            console.print(&reply, |reply| backlog::stat(&reply.files, console.width()));
        } else if console.is_json() || io::stdout().is_terminal() {
            console.print(&reply, |reply| replies::diff(&reply.diff));
        } else {
            // It may be on its way to `git apply`, which needs every byte as it is.
            console.write(reply.diff.as_bytes());
        }
        Ok(Outcome::Done)
    }
}

#[derive(Debug, Args)]
pub(crate) struct Comment {
    /// The session
    #[arg(add = completion::unterminated_sessions())]
    session: String,
    /// A path from the top of the repo, and a line of the session's version, such as src/main.rs:12
    #[arg(value_name = "FILE:LINE", value_parser = value_parsers::place)]
    place: (String, u32),
    /// The comment, or - to read it from standard input
    #[arg(allow_hyphen_values = true)]
    text: String,
}

impl Comment {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let ((path, line), session) = (self.place, context.session(&self.session)?);
        let text = value_parsers::text_or_input(self.text, "the comment", LONGEST_MESSAGE)?;
        let reply = context.client.comment(&session, &api::Comment { path, line, text })?;
        context.finish(&reply, |reply| backlog::commented(&reply.session))
    }
}

#[derive(Debug, Args)]
pub(crate) struct Review {
    /// The session
    #[arg(add = completion::unterminated_sessions())]
    session: String,
    /// Words to go before the comments, or - to read them from standard input
    text: Option<String>,
}

impl Review {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let read = |text| value_parsers::text_or_input(text, "the review", LONGEST_MESSAGE);
        let review = api::Review { text: self.text.map(read).transpose()? };
        let reply = context.client.review(&context.session(&self.session)?, &review)?;
        context.console.print(&reply, backlog::reviewed);
        Ok(Outcome::of_receipts(&reply.receipt))
    }
}

#[derive(Debug, Args)]
pub(crate) struct Compare {
    /// The sessions; a single one brings the other attempts at its task
    #[arg(required = true, value_name = "SESSION", add = completion::sessions())]
    sessions: Vec<String>,
}

impl Compare {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let id =
            |name: &String| Ok(context.client.session(&context.session(name)?)?.session.id.into());
        let sessions = self.sessions.iter().map(id).collect::<Result<Vec<String>>>()?.join(",");
        let reply = context.client.compare(&CompareQuery { sessions })?;
        context.finish(&reply, |reply| backlog::compared(&reply.sessions, context.console.width()))
    }
}
