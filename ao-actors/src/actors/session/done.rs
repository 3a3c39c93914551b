//! Stores that a session's work is finished, once that has been verified.

use std::time::Duration;

use ao_core::{
    Cause, Change, Error, ErrorCode, Finish, Result, Timestamp,
    rules::backlog::finishing::{self, DoneNote},
    text::inert,
};

use super::stored_session::StoredSession;
use crate::{
    clock::now,
    files::{disk, settings},
    merging::source,
};

/// The actor takes no other order while git looks at the worktree.
const TIME_LIMIT: Duration = Duration::from_secs(20);

/// The agent, or a person for it, says so through the supervisor.
pub(super) async fn order(
    session: &mut StoredSession,
    report: Option<String>,
    cause: &Cause,
) -> Result<()> {
    if let Err(refusal) = finishing::allow_done(session.record(), cause) {
        return Err(session.refuse(refusal, "done", cause).await);
    }
    let finish = verify(session, report, now()).await?;
    session.store_by(cause, [Change::WorkFinished { finish }]).await
}

/// Takes in the note that `ao done` leaves when it cannot reach the supervisor, if there is one.
pub(super) async fn take_note(session: &mut StoredSession) -> Result<()> {
    let path = finishing::done_file(&session.record().site);
    let Ok(written) = path.symlink_metadata().and_then(|file| file.modified()) else {
        return Ok(());
    };
    let note =
        settings::read(&path).ok().and_then(|it| serde_json::from_slice::<DoneNote>(&it).ok());
    let cause = session.own_signal();
    if let Some(note) = note.filter(|_| finishing::allow_done(session.record(), &cause).is_ok()) {
        match verify(session, note.report, written.into()).await {
            // A later commit has taken it back.
            Ok(finish) if finish.head != note.head => {}
            Ok(finish) => session.store_by(&cause, [Change::WorkFinished { finish }]).await?,
            Err(error) => {
                let refused = Change::OrderRefused {
                    order: "done".to_owned(),
                    error: session.folder().redact(error),
                };
                session.store_by(&cause, [refused]).await?;
            }
        }
    }
    disk::remove(&path)
}

/// A plain command that has succeeded is finished, if it has committed some work and left none uncommitted.
pub(super) async fn of_command(session: &StoredSession) -> Option<Change> {
    let (context, record) = (session.context(), session.record());
    let size =
        tokio::time::timeout(TIME_LIMIT, context.workspace.size(&record.site)).await.ok()?.ok()?;
    if size.files == 0 {
        return None;
    }
    let report = record.work.finished().and_then(|finish| finish.report.clone());
    verify(session, report, now()).await.ok().map(|finish| Change::WorkFinished { finish })
}

async fn verify(
    session: &StoredSession,
    report: Option<String>,
    at: Timestamp,
) -> Result<Box<Finish>> {
    finishing::check_report(report.as_deref())?;
    let (context, record, mut finish) =
        (session.context(), session.record(), Box::<Finish>::default());
    let reading = async {
        let head =
            source::committed_head(context, record).await.map_err(|error| match error.code {
                ErrorCode::UncommittedWork => {
                    error.hint("commit or discard it, and run `ao done` again")
                }
                _ => error,
            })?;
        Ok::<_, Error>((head, context.workspace.size(&record.site).await?))
    };
    (finish.head, finish.changes) =
        tokio::time::timeout(TIME_LIMIT, reading).await.map_err(|_| {
            Error::new(ErrorCode::WorkspaceFailed, "git took too long to read the worktree")
                .hint("try again")
        })??;
    let secrets = session.folder().variables().unwrap_or_default().merged();
    let report = report.as_deref().map(str::trim).filter(|report| !report.is_empty());
    (finish.report, finish.at) =
        (report.map(|report| inert(&secrets.redact(report)).into_owned()), at);
    Ok(finish)
}
