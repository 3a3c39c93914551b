//! Reads what the agent has used while it is at work, and suspends it at `max_cost`.

use std::time::Duration;

use ao_core::{
    Change, Dollars, NoticeKind, Result, Timestamp,
    rules::{activity::Doing, budget},
};

use super::{news::News, status_tracker::StatusTracker, stored_session::StoredSession};
use crate::{actors::background_task::BackgroundTask, clock::now};

/// The pause between two readings grows from the one to the other, while the agent sends no signal.
const SHORTEST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// An agent may write its last figures this long after its turn. From then on, nothing is read.
const AFTER_TURN: Duration = Duration::from_secs(10);

pub(super) struct Meter {
    task: BackgroundTask<Reading>,
    last: Reading,
    /// The last value that could be read, so that a broken settings file lifts no budget.
    max_cost: Option<Dollars>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    /// When it began.
    pub(super) at: Timestamp,
    pub(super) resets_at: Option<Timestamp>,
}

impl Meter {
    pub(super) fn new(task: BackgroundTask<Reading>) -> Self {
        Self { task, last: Reading::default(), max_cost: None }
    }

    pub(super) fn last(&self) -> Reading {
        self.last
    }

    /// Returns the time at which to be called again.
    pub(super) async fn reconcile(
        &mut self,
        session: &mut StoredSession,
        status: &StatusTracker,
    ) -> Option<Timestamp> {
        self.last = self.task.take_result().await.unwrap_or(self.last);
        if !session.is_running() || !session.has_usage() {
            return None;
        }
        let held = self.hold_to_budget(session, status).await;
        session.pause_on(held);

        let activity = status.activity();
        let is_done =
            activity.doing != Doing::Working && self.last.at > activity.since + AFTER_TURN;
        let due = self.last.at
            + (self.last.at.since(activity.since) / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        if self.task.is_running() || is_done {
            return None;
        } else if due > now() {
            return Some(due);
        }
        let reader = session.clone();
        self.task.start(&session.own_signal(), async move {
            Reading { at: now(), resets_at: reader.read_usage().await }
        });
        None
    }

    async fn hold_to_budget(
        &mut self,
        session: &mut StoredSession,
        status: &StatusTracker,
    ) -> Result<()> {
        if let Ok(loaded) = session.context().settings(session.id().project()) {
            self.max_cost = loaded.settings.max_cost;
        }
        let Some(cause) = budget::reached(session.usage().as_ref(), self.max_cost) else {
            return Ok(());
        };
        let news = News {
            kind: NoticeKind::OverBudget,
            message: format!("suspended, because {cause}"),
            cause,
        };
        news.leave_for_orchestrator(session);
        let suspend = Change::SuspendOrdered { mid_turn: status.is_mid_turn(session) };
        session.store_by(&news.cause, [suspend]).await.map(|()| news.publish(session))
    }

    pub(super) async fn cancel(&mut self) {
        self.task.cancel().await;
    }
}
