//! `transcript`: reading back a session's task and conversation.

use ao_core::Result;
use clap::Args;

use super::{Context, completion};
use crate::outcome::Outcome;

#[derive(Debug, Args)]
pub(crate) struct Transcript {
    /// The session
    #[arg(default_value = ".", add = completion::sessions())]
    session: String,
}

impl Transcript {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let session = context.session(&self.session)?;
        let transcript = context.client.transcript(&session)?;
        context
            .console
            .print(&transcript, |transcript| transcript.to_string().trim_end().to_owned());
        if transcript.last_answer().is_none() {
            context.console.note(format!(
                "No answer of its agent is recorded; `ao output {session}` shows its terminal."
            ));
        }
        Ok(Outcome::Done)
    }
}
