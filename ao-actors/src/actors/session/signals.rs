//! Reads the agent's signals, and passes what they carry to the status, the transcript and the
//! message that awaits confirmation.

use ao_core::{
    Change, NetworkRule, NoticeKind, Result, Speaker, TranscriptEntry,
    ports::{Machine, SignalBatch},
    rules::{activity::Signal, confinement},
};

use super::{
    delivery::MessageDelivery, done, status_tracker::StatusTracker, stored_session::StoredSession,
};
use crate::{clock::now, mailbox::SessionRequest};

#[derive(Default)]
pub(super) struct Signals {
    /// The files of those that have been applied, if a link broke before they were discarded.
    applied: Vec<String>,
}

impl Signals {
    /// It fails if the session's machine does not answer. They then stay where they are.
    pub(super) async fn read(
        &mut self,
        session: &mut StoredSession,
        status: &mut StatusTracker,
        delivery: &mut MessageDelivery,
    ) -> Result<()> {
        let machine = session.machine()?;
        self.discard(&*machine, session).await?;
        let mut batch = machine.signals(session.id()).await?;
        self.applied = std::mem::take(&mut batch.files);
        if !self.applied.is_empty() {
            apply_all(batch, session, status, delivery).await;
        }
        self.discard(&*machine, session).await
    }

    async fn discard(&mut self, machine: &dyn Machine, session: &StoredSession) -> Result<()> {
        if !self.applied.is_empty() {
            machine.discard_signals(session.id(), self.applied.clone()).await?;
            self.applied.clear();
        }
        Ok(())
    }
}

async fn apply_all(
    batch: SignalBatch,
    session: &mut StoredSession,
    status: &mut StatusTracker,
    delivery: &mut MessageDelivery,
) {
    let doing_before = status.activity().doing;
    // The turn that these may end has then been finished.
    let mut applied = done::take_note(session).await;
    for address in batch.refused {
        applied = applied.and(note_refusal(session, address).await);
    }
    for signal in &batch.signals {
        applied = applied.and(apply(signal, session, status, delivery).await);
    }
    status.save(session);
    session.pause_on(applied);
    // The signals may call for a look at the screen sooner than the one that is scheduled.
    if status.activity().signalled_end.is_some() || status.activity().doing != doing_before {
        status.cancel_look().await;
    }
    if batch.has_more {
        session.context().tell(session.id(), session.own_signal(), SessionRequest::ReadSignals);
    }
}

/// A person hears of each address once in a project.
async fn note_refusal(session: &mut StoredSession, address: NetworkRule) -> Result<()> {
    let context = session.context().clone();
    let _noting = context.noting_news.lock().await;
    let project = context.records().project_record(session.id().project());
    let is_new = project.is_some_and(|it| !it.refused_addresses.contains(&address));
    let record = session.record();
    if is_new && record.site.sandboxed && record.refused_addresses.len() < confinement::MOST_REFUSED
    {
        let (id, message) = (session.id().clone(), confinement::refused(&address).join("; "));
        session.store_by(&session.own_signal(), [Change::NetworkRefused { address }]).await?;
        session.context().announce(NoticeKind::NetworkRefused, id.project(), Some(&id), &message);
    }
    Ok(())
}

async fn apply(
    signal: &Signal,
    session: &mut StoredSession,
    status: &mut StatusTracker,
    delivery: &mut MessageDelivery,
) -> Result<()> {
    // Once the agent is dead, a signal can only come from a process that it left behind.
    let (Ok(recipe), true) = (session.recipe(), session.record().phase.has_agent()) else {
        return Ok(());
    };
    let before = status.activity().clone();
    let Some(content) = status.apply_signal(session, signal, &recipe.profile) else {
        return Ok(());
    };
    let is_new = |id: &String| session.record().conversation.as_ref() != Some(id);
    if let Some(conversation) = content.conversation.filter(is_new) {
        let changed = Change::ConversationChanged { conversation };
        session.store_by(&session.own_signal(), [changed]).await?;
    }
    for (speaker, text) in [(Speaker::User, &content.prompt), (Speaker::Agent, &content.answer)] {
        if let Some(text) = text.clone().filter(|text| !text.is_empty()) {
            session.folder().add_to_transcript(&TranscriptEntry::new(now(), speaker, text));
        }
    }
    if let Some(prompt) = content.prompt {
        if session.record().work.finished().is_some_and(|finish| finish.at < signal.at) {
            session.store_by(&session.own_signal(), [Change::WorkResumed]).await?;
        }
        delivery.confirm(session, status, &prompt).await?;
    }
    status.announce_changes(session, &before);
    Ok(())
}
