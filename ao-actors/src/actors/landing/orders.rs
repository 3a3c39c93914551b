//! Reads a project's stored landing orders, and stores new ones and what becomes of them.

use std::sync::Arc;

use ao_core::{
    Cause, Change, Error, Goal, NoticeKind, ProjectId, Result, SessionId,
    rules::{
        NewEvent,
        backlog::dependencies,
        landing::{
            admit::{self, Admission},
            failures, pull_gate,
            state::Pending,
        },
        record::Record,
    },
};

use crate::{
    context::Context,
    mailbox::{Admitted, NewOrder, SessionRequest},
};

/// A session and its order, as they were when they were read.
#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub(super) record: Arc<Record>,
    pub(super) pending: Pending,
}

impl Entry {
    pub(super) fn id(&self) -> &SessionId {
        self.record.id()
    }

    /// Whether it can go into the next candidate. Stacked work lands only after its parent's.
    pub(super) fn is_ready(&self) -> bool {
        self.pending.is_ready()
            && (self.record.work.stacked_on.is_none() || self.pending.order.goal == Goal::Check)
    }
}

#[derive(Clone)]
pub(super) struct Orders {
    pub(super) context: Arc<Context>,
    pub(super) project: ProjectId,
}

impl Orders {
    pub(super) fn new(context: Arc<Context>, project: ProjectId) -> Self {
        Self { context, project }
    }

    /// The orders that have no result yet, oldest first.
    pub(super) fn pending(&self) -> Vec<Entry> {
        let entry =
            |record: Arc<Record>| Some(Entry { pending: record.landing.pending.clone()?, record });
        self.context.records().in_queue(&self.project).into_iter().filter_map(entry).collect()
    }

    /// Each order is for another session.
    pub(super) async fn admit(
        &self,
        orders: Vec<NewOrder>,
        cause: &Cause,
    ) -> Result<Vec<Result<Admitted>>> {
        let records = self.context.records();
        // The project's removal holds this lock too, and so sees every order.
        let _naming = self.context.naming.lock().await;
        records.project(self.project.as_str())?;
        let mut events = Vec::new();
        let mut decide = |NewOrder { session, order, checked_at }| {
            let record = records.record(&session)?;
            for other in record.work.attempts.iter().filter_map(|id| records.record(id).ok()) {
                let is_ordered =
                    events.iter().any(|it: &NewEvent| it.session.as_ref() == Some(other.id()));
                admit::allow_beside(&record, &order, &other, is_ordered)?;
            }
            Ok(match admit::admit(&record, order, checked_at)? {
                Admission::Join(seq) => Some(Admitted { seq, is_repeat: true }),
                Admission::Store(change) => {
                    events.push(NewEvent::session(&session, change, cause));
                    None
                }
            })
        };
        let decided: Vec<Result<_>> = orders.into_iter().map(&mut decide).collect();
        let stored = Admitted { seq: self.context.store.commit(events).await?, is_repeat: false };
        Ok(decided.into_iter().map(|it| it.map(|repeat| repeat.unwrap_or(stored))).collect())
    }

    pub(super) async fn cancel(&self, id: &SessionId, cause: &Cause) -> Result<()> {
        let is_pending = self.context.records().record(id)?.landing.pending.is_some();
        let event = is_pending.then(|| NewEvent::session(id, Change::LandingCancelled, cause));
        self.context.store.commit(event).await.map(drop)
    }

    /// Stores changes in one write, each with the cause of its order. The sessions' actors then pass
    /// on a failure that is the work's fault, and a person is told of any other.
    pub(super) async fn store<'a>(
        &self,
        changes: impl IntoIterator<Item = (&'a Entry, Change)>,
    ) -> Result<()> {
        let changes: Vec<_> = changes.into_iter().collect();
        let event = |(entry, change): &(&Entry, Change)| {
            NewEvent::session(entry.id(), change.clone(), &entry.pending.cause)
        };
        self.context.store.commit(changes.iter().map(event).collect::<Vec<_>>()).await?;
        for (entry @ Entry { pending, .. }, change) in &changes {
            if let Change::LandingFailed { error, is_at_fault: false } = change
                && pending.order.goal != Goal::Check
                && pending.withdrawn_by().is_none()
                && !(pending.order.is_automatic
                    && pending.order.pull.is_some()
                    && pull_gate::is_fed_back(error))
            {
                self.context.announce(
                    NoticeKind::Feedback,
                    &self.project,
                    Some(entry.id()),
                    &error.message,
                );
            }
            if self.context.records().active_record(entry.id()).is_some() {
                self.context.tell(entry.id(), pending.cause.clone(), SessionRequest::Reconsider);
            }
        }
        Ok(())
    }

    /// Fails the orders that wait for a parent which is not on its way.
    pub(super) async fn refuse_stranded(&self, entries: &[Entry]) -> Result<()> {
        for entry in entries.iter().filter(|entry| entry.pending.is_ready() && !entry.is_ready()) {
            let Some(parent) = entry
                .record
                .work
                .stacked_on
                .as_ref()
                .and_then(|id| self.context.records().other(id))
            else {
                continue;
            };
            let is_queued = parent
                .record
                .landing
                .pending
                .as_ref()
                .is_some_and(|it| it.order.goal != Goal::Check);
            if !is_queued && !dependencies::has_landed(&parent.record, parent.is_merged) {
                self.obstruct(
                    std::slice::from_ref(entry),
                    &admit::parent_has_not_landed(parent.record.id()),
                )
                .await?;
            }
        }
        Ok(())
    }

    /// Fails the orders, for a reason that is not about their work.
    pub(super) async fn obstruct(&self, entries: &[Entry], error: &Error) -> Result<()> {
        let failure = |entry: &Entry| {
            let error = self.context.home().session(entry.id()).redact(error.clone());
            failures::obstructed(&entry.record, error)
        };
        self.store(entries.iter().map(|entry| (entry, failure(entry)))).await
    }

    /// Shows what is being done with these orders, and that nothing is done with any other.
    pub(super) fn show_step(&self, entries: &[Entry], step: &str) {
        let step = (entries.iter().map(|entry| entry.pending.seq).collect(), step.to_owned());
        self.context.records().update_queue(&self.project, |queue| queue.step = Some(step));
    }
}
