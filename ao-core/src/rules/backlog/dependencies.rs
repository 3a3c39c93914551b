//! What follows for a session from the state of those that it waits for, is stacked on, or competes with.

use crate::{
    Change, SessionId,
    ports::{BranchFate, PullState},
    rules::{
        landing::state::Finished,
        record::{Phase, Record},
    },
};

/// What these rules need to know of another session.
#[derive(Clone, Debug)]
pub struct Other {
    pub record: std::sync::Arc<Record>,
    /// Whether its branch, as it is now, is in its base.
    pub is_merged: bool,
    pub head: Option<String>,
}

/// Whether the session's work has landed. It stays so if the session is restored for more.
pub fn has_landed(record: &Record, is_merged: bool) -> bool {
    let has_open_pull = record.pulls.in_state(PullState::Open).next().is_some();
    record.is_done()
        || (is_merged && !has_open_pull)
        || record.landing.last.as_ref().is_some_and(Finished::has_landed)
}

impl Other {
    fn has_landed(&self) -> bool {
        has_landed(&self.record, self.is_merged)
    }

    /// A terminated session can still be merged.
    fn is_over(&self) -> bool {
        self.record.phase.report().is_some() && self.record.landing.pending.is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    Met,
    Open,
    Dead,
}

/// Any attempt at a task stands for it. `find` gives `None` for a session that has been purged.
fn standing(
    waiter: &Record,
    id: &SessionId,
    find: &impl Fn(&SessionId) -> Option<Other>,
) -> Standing {
    let Some(other) = find(id) else { return Standing::Dead };
    let is_stacked = waiter.work.stacked_on.as_ref() == Some(id);
    let has_lost = other.record.work.winner.is_some();
    let attempts: Vec<_> =
        other.record.work.attempts.iter().filter(|_| !is_stacked).filter_map(find).collect();
    let mut all = attempts.iter().chain([&other]);
    if all.clone().any(Other::has_landed)
        || (is_stacked && !has_lost && other.record.work.finish.is_some())
    {
        Standing::Met
    } else if all.all(Other::is_over) {
        Standing::Dead
    } else {
        Standing::Open
    }
}

/// A session that it waits for, and that has ended without landing.
pub fn blocked_by(
    record: &Record,
    find: &impl Fn(&SessionId) -> Option<Other>,
) -> Option<SessionId> {
    let unmet = record.work.unmet.iter().filter(|_| record.phase == Phase::Queued);
    unmet.into_iter().find(|id| standing(record, id, find) == Standing::Dead).cloned()
}

/// Whether [`changes`] could find any.
pub fn depends_on_others(record: &Record) -> bool {
    let work = &record.work;
    !work.unmet.is_empty()
        || work.stacked_on.is_some()
        || (!work.attempts.is_empty() && work.winner.is_none())
}

/// The changes to store for the session now.
pub fn changes(
    record: &Record,
    is_merged: bool,
    find: &impl Fn(&SessionId) -> Option<Other>,
) -> Vec<Change> {
    let work = &record.work;
    let met = work.unmet.iter().filter(|id| standing(record, id, find) == Standing::Met);
    let met = met.map(|id| Change::DependencyMet { dependency: id.clone() });
    let restacked = work.stacked_on.as_ref().and_then(|parent| restack(record, find(parent)));
    let rivals =
        work.attempts.iter().filter(|_| work.winner.is_none() && !has_landed(record, is_merged));
    let winner = rivals.filter_map(find).find(Other::has_landed);
    let lost = winner.map(|it| Change::AttemptLost { winner: it.record.id().clone() });
    restacked.into_iter().chain(met).chain(lost).collect()
}

/// A session takes its parent's base once the parent has landed, or once the parent's branch has gone.
fn restack(record: &Record, parent: Option<Other>) -> Option<Change> {
    let Some(parent) = parent else {
        return Some(Change::Restacked {
            base: record.site.base.clone(),
            stacked_on: None,
            inherited: None,
        });
    };
    let Record { site, work, landing, phase, .. } = &*parent.record;
    let has_gone =
        phase.report().is_some_and(|report| !matches!(report.branch, BranchFate::Kept(_)));
    let ordered =
        landing.last.as_ref().filter(|last| last.has_landed()).map(|last| last.order.head.clone());
    // One that has yet to start is blocked instead, unless it has been told not to wait.
    let is_due = parent.has_landed() || (has_gone && !record.work.unmet.contains(&site.session));
    is_due.then(|| Change::Restacked {
        base: site.base.clone(),
        stacked_on: work.stacked_on.clone(),
        inherited: ordered.or(parent.head.clone()).filter(|_| parent.has_landed()),
    })
}
