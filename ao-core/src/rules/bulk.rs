//! Which sessions a bulk order is for, and what it orders each of them.

use super::{
    guard::Terms,
    lifecycle::Order,
    record::{Phase, Record, Sleep},
};
use crate::{Action, Kill, State, Sweep, Timestamp};

impl Action {
    /// The word for it in the journal.
    #[doc(hidden)]
    pub fn trigger(&self) -> &'static str {
        match self {
            Self::Kill => "kill",
            Self::Cleanup => "cleanup",
            Self::Stop => "stop",
            Self::Restore(_) | Self::RestoreSince(..) => "restore",
            Self::Purge(_) | Self::PurgeMerged(_) => "purge",
        }
    }
}

/// The times of termination that the action looks at, if it looks at terminated sessions.
pub fn terminated_between(action: &Action) -> Option<(Timestamp, Timestamp)> {
    match action {
        Action::Kill | Action::Cleanup | Action::Stop | Action::Restore(_) => None,
        Action::RestoreSince(since, _) => Some((*since, Timestamp::from_millis(i64::MAX))),
        Action::Purge(before) | Action::PurgeMerged(before) => {
            Some((Timestamp::default(), *before))
        }
    }
}

pub fn selects(sweep: &Sweep, record: &Record, is_restarting: bool) -> bool {
    let state = record.phase.state();
    let by_state = match &sweep.action {
        Action::Kill => state != State::Terminated,
        // Ending it would call its landing off.
        Action::Cleanup if state == State::Exited => record.landing.pending.is_none(),
        Action::Cleanup => state == State::Terminating,
        Action::Stop => {
            (record.phase.has_agent() && !record.phase.is_undoing())
                || is_restarting
                || record.is_asleep()
        }
        Action::Restore(_) => record.is_owed_a_restore(),
        // A spawn that never had an agent has nothing to bring back.
        Action::RestoreSince(since, _) => {
            !record.phase.has_agent()
                && (state != State::Stopped || record.is_owed_a_restore())
                && !is_finished_job(record)
                && !has_ended_by_landing(record)
                && record.since >= *since
                && (record.launch > 0 || !matches!(record.cause, crate::Cause::StartFailed { .. }))
        }
        Action::Purge(before) => state == State::Terminated && record.since <= *before,
        Action::PurgeMerged(before) => {
            matches!(record.phase, Phase::Terminated(_))
                && record.since <= *before
                && record.is_done()
        }
    };
    by_state && sweep.project.as_ref().is_none_or(|project| project == record.id().project())
}

/// No sweep ended it, and a restore would only run its command a second time.
fn is_finished_job(record: &Record) -> bool {
    record.has_finished && matches!(record.phase, Phase::Exited { .. })
}

/// Whether the action only undoes terminations. A fresh conversation needs an agent to be started.
pub fn is_undo(action: &Action) -> bool {
    match action {
        Action::Restore(restore) => restore.undo,
        Action::RestoreSince(_, restore) => restore.undo || !restore.fresh,
        _ => false,
    }
}

/// Such an ending is no part of a sweep, and a backlog has many.
fn has_ended_by_landing(record: &Record) -> bool {
    record.phase.state() == State::Terminated
        && (record.cause.is_merge() || matches!(record.cause, crate::Cause::AttemptLanded { .. }))
}

/// The order that each selected session gets.
pub fn order(sweep: &Sweep, record: &Record, locked: bool) -> Order {
    let kill = Kill {
        force: sweep.force,
        include_orchestrator: sweep.include_orchestrator,
        confirmed: true,
    };
    let terms = Terms { kill, bulk: true, locked };
    match &sweep.action {
        Action::Kill => Order::Terminate(terms),
        Action::Cleanup => Order::Cleanup(terms),
        Action::Stop => Order::Suspend { terms, mid_turn: false, is_restarting: true },
        Action::Restore(restore) | Action::RestoreSince(_, restore)
            if record.sleep == Sleep::Stopped && !restore.fresh =>
        {
            Order::Sleep(terms)
        }
        Action::Restore(restore) | Action::RestoreSince(_, restore) => Order::Restore {
            fresh: restore.fresh,
            go_on: restore.go_on,
            undo: is_undo(&sweep.action),
            port_base: record.port_base,
            merged_tip: None,
        },
        Action::Purge(_) | Action::PurgeMerged(_) => Order::Purge(terms),
    }
}
