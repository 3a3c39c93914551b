//! Puts an idle agent to sleep, and wakes it for a message.

use std::time::Duration;

use ao_core::{
    Cause, Change, Restore, Result, Timestamp,
    ports::Extent,
    rules::{sleep, steps},
};

use super::{restore, status_tracker::StatusTracker, stored_session::StoredSession};
use crate::{actors::background_task::BackgroundTask, clock::now};

/// How soon a session that something keeps awake is looked at again, at the least and at the most.
const SOONEST: Duration = Duration::from_secs(1);
const LATEST: Duration = Duration::from_secs(60);

pub(super) struct Sleep {
    /// The slow checks. Their result is whether nothing keeps the agent awake.
    check: BackgroundTask<bool>,
    not_before: Timestamp,
}

impl Sleep {
    pub(super) fn new(check: BackgroundTask<bool>) -> Self {
        Self { check, not_before: Timestamp::default() }
    }

    /// Whether the checks are done, so that the agent's waiting signals must be read first.
    pub(super) fn has_result(&self) -> bool {
        self.check.has_ended()
    }

    /// Returns the time at which to be called again.
    pub(super) async fn reconcile(
        &mut self,
        session: &mut StoredSession,
        status: &StatusTracker,
    ) -> Result<Option<Timestamp>> {
        let (is_clear, record) = (self.check.take_result().await, session.record().clone());
        if steps::is_woken(&record) {
            let sender = record.messages.senders.values().next().unwrap_or(&record.cause);
            return restore::order(session, &Restore::default(), sender).await.map(|()| None);
        }
        let (Ok(recipe), true) = (session.recipe(), session.is_running() && record.reports) else {
            return Ok(None);
        };
        let Some(after) = session.settings_or_default().sleep_after else { return Ok(None) };
        let due =
            sleep::due_at(&record, status.activity(), &recipe.profile, after, status.touched_at());
        let cause = Cause::Timeout { setting: "sleep_after".to_owned(), after };
        match (due.map(|due| due.max(self.not_before)), is_clear) {
            (None, _) => {}
            (Some(due), _) if due > now() => return Ok(Some(due)),
            (_, Some(true)) => session.store_by(&cause, [Change::SleepOrdered]).await?,
            (_, Some(false)) => {
                self.not_before = now() + after.0.clamp(SOONEST, LATEST);
                return Ok(Some(self.not_before));
            }
            (_, None) if self.check.is_running() => {}
            (_, None) => self.check.start(&cause, is_unused(session.clone())),
        }
        Ok(None)
    }

    pub(super) async fn cancel(&mut self) {
        self.check.cancel().await;
    }
}

/// A check that fails keeps the agent awake. The screen comes last, since it changes soonest.
async fn is_unused(session: StoredSession) -> bool {
    let (context, record) = (session.context(), session.record());
    if context.is_locked(record).await
        || !context.listeners(std::slice::from_ref(record)).await.is_empty()
    {
        return false;
    }
    let (Ok(machine), Ok(recipe)) = (session.machine(), session.recipe()) else { return false };
    let Ok(Some(screen)) = machine.runtime().screen(&record.seat(), Extent::Styled).await else {
        return false;
    };
    let facts = context.records().facts(record.id());
    let is_attached = screen.typed_at.is_some() || facts.viewers > 0;
    !is_attached
        && sleep::allow_by_screen(record, &screen, &facts.activity, &recipe.profile).is_ok()
}
