//! Keeps comments on a session's work, and sends them to its agent as one message.

use ao_core::{Cause, Change, Message, Result, rules::review};

use super::{queueing, stored_session::StoredSession};
use crate::files::blocking;

pub(super) async fn add_comment(
    session: &mut StoredSession,
    path: String,
    line: u32,
    text: String,
    cause: &Cause,
) -> Result<()> {
    session.record().review.accept(session.id(), &path, line, &text)?;
    let (folder, number) = (session.folder().clone(), session.record().review.last_number + 1);
    blocking(move || folder.save_comment(number, &text)).await?;
    session.store_by(cause, [Change::CommentAdded { path, line }]).await
}

/// With no text and no comments, it only notes how far the work has been reviewed.
pub(super) async fn send(
    session: &mut StoredSession,
    text: Option<String>,
    cause: &Cause,
) -> Result<()> {
    let record = session.record().clone();
    let comments =
        record.review.waiting.iter().map(|it| Ok((it, session.folder().comment(it.number)?)));
    let message = review::message(text.as_deref(), &comments.collect::<Result<Vec<_>>>()?);
    let tip = session.context().workspace.branch(&record.site).await?.tip;
    let reviewed =
        Change::WorkReviewed { head: tip.unwrap_or_else(|| record.site.base_commit.clone()) };
    match message {
        Some(text) => queueing::add(session, Message::from(text), cause, Some(reviewed)).await?,
        None => session.store_by(cause, [reviewed]).await?,
    }
    session.folder().remove_comments();
    Ok(())
}
