//! Tells a person, and a worker's orchestrator, what has happened to a session.
//!
//! News for an orchestrator is first written to a file in its folder, and then moved to its queue of
//! messages by its own actor. So it outlasts a crash, and waits while the orchestrator is busy or stopped.

use std::{collections::HashSet, path::PathBuf, sync::Arc};

use ao_core::{
    Cause, Kind, NoticeKind, Result,
    rules::{activity::Activity, briefing, endings, record::Record, status},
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
        if let Some(orchestrator) = orchestrator_of(session)
            && let Some(text) = briefing::for_orchestrator(&orchestrator, session.record(), &notice)
        {
            let turns = context.records().facts(id).activity.ended_turns;
            let name = format!("{id}.{}.{turns}.{}", session.record().launch, self.kind);
            context.home().session(orchestrator.id()).add_news(&name, &(self.cause.clone(), text));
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
            session.context().tell(orchestrator.id(), self.cause.clone(), SessionRequest::ReadNews);
        }
    }
}

/// Once this orchestrator is free, queues one message with the latest news of each of its workers.
/// Anything earlier is out of date by then.
pub(super) async fn queue_for_orchestrator(
    session: &mut StoredSession,
    activity: &Activity,
) -> Result<()> {
    let record = session.record();
    if record.kind != Kind::Orchestrator || !endings::is_free(record, activity) {
        return Ok(());
    }
    let files = session.folder().news();
    let worker_of =
        |file: &PathBuf| Some(file.file_name()?.to_str()?.split('.').next()?.to_owned());
    let mut workers = HashSet::new();
    let latest = files.iter().rev().filter(|file| workers.insert(worker_of(file)));
    let mut news: Vec<(Cause, String)> =
        latest.filter_map(|file| disk::read_json(file).ok()?).collect();
    news.reverse();
    if let Some((cause, _)) = news.last() {
        let lines: Vec<&str> = news.iter().map(|(_, text)| text.as_str()).collect();
        queueing::add_automatic(session, lines.join("\n"), cause, None).await?;
    }
    files.iter().try_for_each(|file| disk::remove(file))
}

fn orchestrator_of(worker: &StoredSession) -> Option<Arc<Record>> {
    let spawner = worker.context().records().active_record(worker.record().spawned_by.as_ref()?)?;
    (spawner.kind == Kind::Orchestrator).then_some(spawner)
}
