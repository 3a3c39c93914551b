//! Tells a person, and a worker's orchestrator, what has happened to a session.
//!
//! News for an orchestrator is first written to a file in its folder, and then moved to its queue of
//! messages by its own actor. So it outlasts a crash, and waits while the orchestrator is stopped.

use ao_core::{
    Cause, Kind, NoticeKind, Result, SessionId,
    rules::{briefing, status},
};

use super::{queueing, stored_session::StoredSession};
use crate::{clock::now, files::disk, mailbox::SessionRequest};

pub(super) struct News {
    pub(super) kind: NoticeKind,
    pub(super) cause: Cause,
    pub(super) message: String,
}

impl News {
    /// Tells the person, and the orchestrator that spawned this worker.
    pub(super) fn announce(&self, session: &StoredSession) {
        self.leave_for_orchestrator(session);
        self.publish(session);
    }

    /// Writes the orchestrator's file. Store the change only after this, so that no crash loses its
    /// news. Writing the same news again replaces it.
    pub(super) fn leave_for_orchestrator(&self, session: &StoredSession) {
        let (id, context) = (session.id(), session.context());
        let notice = status::notice(self.kind, id.project(), Some(id), &self.message, now());
        if let Some((orchestrator, text)) =
            orchestrator_of(session).zip(briefing::for_orchestrator(&notice))
        {
            let turns = context.records().facts(id).activity.ended_turns;
            let name = format!("{id}.{}.{turns}.{}", session.record().launch, self.kind);
            context.home().session(&orchestrator).add_news(&name, &(self.cause.clone(), text));
        }
    }

    /// Tells the person, and has the orchestrator read its files.
    pub(super) fn publish(&self, session: &StoredSession) {
        let id = session.id();
        session.context().announce(self.kind, id.project(), Some(id), &self.message);
        self.wake_orchestrator(session);
    }

    pub(super) fn wake_orchestrator(&self, session: &StoredSession) {
        if let Some(orchestrator) = orchestrator_of(session) {
            session.context().tell(&orchestrator, self.cause.clone(), SessionRequest::ReadNews);
        }
    }
}

/// Moves the news of this orchestrator's workers to its queue of messages, once it has an agent.
pub(super) async fn queue_for_orchestrator(session: &mut StoredSession) -> Result<()> {
    if session.record().kind != Kind::Orchestrator || !session.record().phase.has_agent() {
        return Ok(());
    }
    for file in session.folder().news() {
        if let Ok(Some((cause, text))) = disk::read_json::<(Cause, String)>(&file) {
            queueing::add_automatic(session, text, &cause, None).await?;
        }
        disk::remove(&file)?;
    }
    Ok(())
}

fn orchestrator_of(worker: &StoredSession) -> Option<SessionId> {
    let spawner = worker.context().records().active_record(worker.record().spawned_by.as_ref()?)?;
    (spawner.kind == Kind::Orchestrator).then(|| spawner.id().clone())
}
