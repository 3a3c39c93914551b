//! Stores that a session's work is finished, once that has been verified.

use std::time::Duration;

use ao_core::{
    Cause, Change, Error, ErrorCode, Finish, Result, Timestamp, rules::backlog::finishing,
    text::inert,
};

use super::stored_session::StoredSession;
use crate::{clock::now, merging::source};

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
    let (machine, record) = (session.machine()?, session.record().clone());
    let Some((written, note)) = machine.done_note(&record.site).await? else { return Ok(()) };
    let cause = session.own_signal();
    if let Some(note) = note.filter(|_| finishing::allow_done(session.record(), &cause).is_ok()) {
        match verify(session, note.report, written).await {
            // A later commit has taken it back.
            Ok(finish) if finish.head != note.head => {}
            Ok(finish) => session.store_by(&cause, [Change::WorkFinished { finish }]).await?,
            Err(error) if error.code == ErrorCode::HostUnreachable => return Err(error),
            Err(error) => {
                let refused = Change::OrderRefused {
                    order: "done".to_owned(),
                    error: session.folder().redact(error),
                };
                session.store_by(&cause, [refused]).await?;
            }
        }
    }
    machine.discard_done_note(&record.site).await
}

/// A plain command that has succeeded is finished, if it has committed some work and left none uncommitted.
pub(super) async fn of_command(session: &StoredSession) -> Option<Change> {
    let (context, record) = (session.context(), session.record());
    // The commits of a remote session come here as it is verified.
    if !record.site.is_remote() {
        let size = tokio::time::timeout(TIME_LIMIT, context.workspace.size(&record.site)).await;
        size.ok()?.ok().filter(|size| size.files > 0)?;
    }
    let report = record.work.finished().and_then(|finish| finish.report.clone());
    let finish = verify(session, report, now()).await.ok().filter(|it| it.changes.files > 0)?;
    Some(Change::WorkFinished { finish })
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
