//! `transcript`: reading back a session's task and conversation.

use ao_core::Result;

use super::context::Context;
use crate::format::Outcome;

pub(crate) fn transcript(context: &Context, name: &str) -> Result<Outcome> {
    let session = context.session(name)?;
    let transcript = context.client.transcript(&session)?;
    context.console.print(&transcript, |transcript| transcript.to_string().trim_end().to_owned());
    if transcript.last_answer().is_none() {
        context.console.note(format!(
            "No answer of its agent is recorded; `ao output {session}` shows its terminal."
        ));
    }
    Ok(Outcome::Done)
}
