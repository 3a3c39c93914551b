//! Adds messages to a session's queue. The text goes to its folder, and the rest to the journal.

use ao_core::{Cause, Change, Message, Queued, Result, rules::messages};

use super::stored_session::StoredSession;
use crate::files::blocking;

/// `with` is stored in the same write, just before.
pub(super) async fn add(
    session: &mut StoredSession,
    message: Message,
    cause: &Cause,
    with: Option<Change>,
) -> Result<()> {
    messages::accept(session.record(), &message)?;
    let entry = session.record().messages.entry(&message);
    let queued = save_text(session, entry, message.text).await?;
    session.store_by(cause, with.into_iter().chain([queued])).await
}

/// Adds a message from `ao` itself, if the agent is of a kind that takes those.
pub(super) async fn add_automatic(
    session: &mut StoredSession,
    text: String,
    cause: &Cause,
    with: Option<Change>,
) -> Result<()> {
    if !takes_automatic_messages(session) {
        return Ok(());
    }
    let mut message = Message::from(text);
    message.when_idle = true;
    add(session, message, cause, with).await
}

pub(super) fn takes_automatic_messages(session: &StoredSession) -> bool {
    session.recipe().is_ok_and(|recipe| recipe.profile.takes_automatic_messages())
}

/// Saves the text under the next number, and returns the change that puts it in the queue.
pub(super) async fn save_text(
    session: &StoredSession,
    mut message: Queued,
    text: String,
) -> Result<Change> {
    message.id = session.record().messages.last_id + 1;
    let folder = session.folder().clone();
    blocking(move || folder.save_message(message.id, &text)).await?;
    Ok(Change::MessageQueued { message })
}
