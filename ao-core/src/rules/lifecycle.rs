//! The table of phases and orders. Every case is written out, also those that change nothing.

use std::path::PathBuf;

use super::{
    guard::{self, Terms},
    record::{Phase, Record, Sleep},
};
use crate::{Cause, Change, Error, ErrorCode, Result, Timestamp};

/// An order that may change a session's phase or its pin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Order {
    Terminate(Terms),
    /// A termination that applies only while the agent is dead. The session may have been restored
    /// since the cleanup was planned.
    Cleanup(Terms),
    Suspend {
        terms: Terms,
        mid_turn: bool,
        /// Whether an agent that has exited would be started again by the restart policy.
        is_restarting: bool,
    },
    /// A suspend that the next message undoes.
    Sleep(Terms),
    Restore {
        fresh: bool,
        go_on: bool,
        /// Start no agent, if the session had none before it was terminated.
        undo: bool,
        port_base: u16,
        merged_tip: Option<String>,
    },
    /// Leave the queue: for this host and worktree, if none has been chosen yet.
    Admit(Option<(String, PathBuf)>),
    /// Start without waiting for other sessions.
    Waive,
    Pin,
    Unpin,
    /// It carries the present time, because the session may have been restored and saved again since
    /// it was found to be due.
    Expire(Timestamp),
    Purge(Terms),
}

impl Order {
    /// Its terms, if it is an order to end, stop or purge the session.
    pub fn terms_mut(&mut self) -> Option<&mut Terms> {
        match self {
            Self::Terminate(terms)
            | Self::Cleanup(terms)
            | Self::Suspend { terms, .. }
            | Self::Sleep(terms)
            | Self::Purge(terms) => Some(terms),
            Self::Restore { .. }
            | Self::Admit(_)
            | Self::Waive
            | Self::Pin
            | Self::Unpin
            | Self::Expire(_) => None,
        }
    }

    /// The word for it in a stored refusal.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Terminate(_) => "kill",
            Self::Cleanup(_) => "cleanup",
            Self::Suspend { .. } => "stop",
            Self::Sleep(_) => "sleep",
            Self::Restore { .. } => "restore",
            Self::Admit(_) => "admit",
            Self::Waive => "start",
            Self::Pin => "pin",
            Self::Unpin => "unpin",
            Self::Expire(_) => "expire",
            Self::Purge(_) => "purge",
        }
    }
}

/// The change that `order` makes, `None` if things are so already, or why it cannot be.
pub fn decide(record: &Record, order: Order, cause: &Cause) -> Result<Option<Change>> {
    use Phase::{
        Exited, Purging, Queued, Running, Starting, Stopped, Suspending, Terminated, Terminating,
    };

    let id = record.id();
    let not_now = |why: &str, hint: String| {
        Err(Error::new(ErrorCode::WrongState, format!("{id} {why}")).hint(hint))
    };
    let terminate = |terms: Terms| {
        guard::allow_ending(record, cause, terms)?;
        Ok(Some(Change::TerminationOrdered {
            forced: terms.kill.force && (record.pinned || terms.locked),
        }))
    };

    match (order, &record.phase) {
        (Order::Terminate(_) | Order::Cleanup(_), Terminated(_) | Purging(_)) => Ok(None),
        (Order::Terminate(terms) | Order::Cleanup(terms), Terminating(_)) => {
            guard::allow_ending(record, cause, terms).map(|()| None)
        }
        (
            Order::Terminate(terms),
            Queued | Starting(_) | Running | Suspending { .. } | Exited { .. } | Stopped { .. },
        )
        | (Order::Cleanup(terms), Exited { .. }) => terminate(terms),
        (
            Order::Cleanup(_),
            Queued | Starting(_) | Running | Suspending { .. } | Stopped { .. },
        ) => not_now(
            "has been restored since the plan was made",
            format!("run `ao kill {id}` if it should end all the same"),
        ),

        // An undo starts no agent, so there is none to stop.
        (Order::Suspend { .. }, Starting(_)) if record.phase.is_undoing() => Ok(None),
        // A pin guards an agent, and this has none to lose.
        (Order::Suspend { .. }, _) if record.is_asleep() => {
            guard::not_an_agent(cause, "stop sessions")
                .map(|()| Some(Change::SuspendOrdered { mid_turn: false }))
        }
        (Order::Suspend { terms, mid_turn, .. }, Queued | Starting(_) | Running)
        | (Order::Suspend { terms, mid_turn, is_restarting: true }, Exited { .. }) => {
            guard::allow_over_pin(record, cause, "stop sessions", terms)
                .map(|()| Some(Change::SuspendOrdered { mid_turn }))
        }
        (
            Order::Suspend { .. },
            Suspending { .. }
            | Exited { .. }
            | Stopped { .. }
            | Terminating(_)
            | Terminated(_)
            | Purging(_),
        ) => Ok(None),

        (Order::Sleep(_), _) if record.is_asleep() => Ok(None),
        (Order::Sleep(terms), Running) => {
            guard::allow_over_pin(record, cause, "put a session to sleep", terms)
                .map(|()| Some(Change::SleepOrdered))
        }
        (Order::Sleep(_), Stopped { .. }) if record.sleep == Sleep::Stopped => {
            guard::allow_leader(record, cause, "restore").map(|()| Some(Change::SleepOrdered))
        }
        (
            Order::Sleep(_),
            Queued
            | Starting(_)
            | Suspending { .. }
            | Exited { .. }
            | Stopped { .. }
            | Terminating(_)
            | Terminated(_)
            | Purging(_),
        ) => not_now(
            "has no running agent to put to sleep",
            format!("`ao why {id}` shows where it stands"),
        ),

        (Order::Restore { .. }, Queued | Starting(_) | Running) => Ok(None),
        (Order::Restore { .. }, Purging(_)) => {
            not_now("is being purged", "spawn a new session".to_owned())
        }
        (
            Order::Restore { fresh, go_on, undo, port_base, merged_tip },
            Suspending { .. } | Exited { .. } | Stopped { .. } | Terminating(_) | Terminated(_),
        ) => {
            // Whoever may send it a message wakes it with that.
            if !record.is_asleep() {
                guard::allow_leader(record, cause, "restore")?;
            }
            let is_ended = matches!(record.phase, Terminating(_) | Terminated(_));
            if undo && is_ended && record.before_termination.is_some() {
                return Ok(Some(Change::UndoOrdered { port_base, merged_tip }));
            }
            // Nobody stands by to tell a task that is to land by itself to go on.
            let is_unattended = record.work.land.is_some() && record.work.finish.is_none();
            let go_on = (go_on || is_unattended) && record.phase == Stopped { mid_turn: true };
            Ok(Some(Change::RestoreOrdered { fresh, go_on, port_base, merged_tip }))
        }

        (Order::Admit(_), phase) => {
            Ok((*phase == Queued && record.work.unmet.is_empty())
                .then_some(Change::SessionAdmitted))
        }

        (Order::Waive, Queued) => guard::allow_leader(record, cause, "start")
            .map(|()| (!record.work.is_waived).then_some(Change::WaitWaived)),
        (Order::Waive, Starting(_) | Running) => Ok(None),
        (
            Order::Waive,
            Suspending { .. }
            | Exited { .. }
            | Stopped { .. }
            | Terminating(_)
            | Terminated(_)
            | Purging(_),
        ) => not_now("is not waiting", format!("run `ao restore {id}`")),

        (Order::Pin, Terminating(_) | Purging(_)) => not_now(
            "is being ended already, and a pin would not stop that",
            format!("run `ao restore {id}` first"),
        ),
        (
            Order::Pin,
            Queued
            | Starting(_)
            | Running
            | Suspending { .. }
            | Exited { .. }
            | Stopped { .. }
            | Terminated(_),
        ) => Ok((!record.pinned).then_some(Change::SessionPinned)),
        (Order::Unpin, _) => guard::not_an_agent(cause, "unpin a session")
            .map(|()| record.pinned.then_some(Change::SessionUnpinned)),

        (Order::Expire(now), Terminated(report)) => {
            let is_due = report.keep_until <= now && !report.is_expired;
            Ok((is_due && !record.pinned).then_some(Change::SessionExpired))
        }
        (
            Order::Expire(_),
            Queued
            | Starting(_)
            | Running
            | Suspending { .. }
            | Exited { .. }
            | Stopped { .. }
            | Terminating(_)
            | Purging(_),
        ) => Ok(None),

        (Order::Purge(_), Terminated(_)) if record.landing.pending.is_some() => {
            not_now("is in the landing queue", "wait until `ao queue` shows its result".to_owned())
        }
        (Order::Purge(terms), Terminated(_)) => {
            guard::allow_over_pin(record, cause, "purge saved work", terms)
                .map(|()| Some(Change::PurgeOrdered))
        }
        (Order::Purge(_), Purging(_)) => Ok(None),
        (
            Order::Purge(_),
            Queued
            | Starting(_)
            | Running
            | Suspending { .. }
            | Exited { .. }
            | Stopped { .. }
            | Terminating(_),
        ) => not_now("is not terminated", format!("run `ao kill {id}` first")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        Kill, Kind, State,
        ports::Saved,
        rules::{fixture::*, record::Checkout},
    };

    fn restore_order() -> Order {
        Order::Restore { fresh: false, go_on: false, undo: false, port_base: 0, merged_tip: None }
    }

    fn saving() -> Record {
        after(
            running(),
            [
                Change::TerminationOrdered { forced: false },
                Change::WorkSaved { saved: Saved::default() },
            ],
        )
    }

    #[test]
    fn a_kill_outranks_a_stop() {
        let stopping = after(running(), [Change::SuspendOrdered { mid_turn: false }]);
        let killed = after(
            stopping.clone(),
            decide(&stopping, Order::Terminate(Terms::default()), &person()).unwrap(),
        );
        assert_eq!(killed.phase.state(), State::Terminating);
        assert_eq!(
            decide(
                &killed,
                Order::Suspend { terms: Terms::default(), mid_turn: false, is_restarting: false },
                &person()
            ),
            Ok(None)
        );
    }

    #[test]
    fn a_stop_passes_a_pin_only_with_force() {
        let pinned = Record { pinned: true, ..running() };
        let stop = |kill| {
            decide(
                &pinned,
                Order::Suspend {
                    terms: Terms { kill, ..Terms::default() },
                    mid_turn: false,
                    is_restarting: false,
                },
                &person(),
            )
        };
        assert_eq!(stop(Kill::default()).unwrap_err().code, ErrorCode::SessionPinned);
        assert_eq!(stop(Kill::forced()), Ok(Some(Change::SuspendOrdered { mid_turn: false })));
    }

    #[test]
    fn a_restore_calls_a_teardown_off_at_any_step() {
        let removing = after(saving(), [Change::WorktreeRemoving { commands: vec![] }]);
        for record in [saving(), removing] {
            let revived =
                after(record.clone(), decide(&record, restore_order(), &person()).unwrap());
            assert_eq!(
                (revived.phase.state(), revived.checkout, revived.saved),
                (State::Starting, Checkout::Ready, None)
            );
        }
    }

    #[test]
    fn a_cleanup_spares_a_session_that_was_restored_after_its_plan() {
        assert_eq!(
            decide(&running(), Order::Cleanup(Terms::default()), &person()).unwrap_err().code,
            ErrorCode::WrongState
        );
    }

    #[test]
    fn an_agent_may_pin_but_not_unpin_and_only_an_orchestrator_restores() {
        let (worker, orchestrator) =
            (agent("app-2", Kind::Worker), agent("app-2", Kind::Orchestrator));
        assert_eq!(decide(&running(), Order::Pin, &worker), Ok(Some(Change::SessionPinned)));
        assert_eq!(
            decide(&running(), Order::Unpin, &orchestrator).unwrap_err().code,
            ErrorCode::NotPermitted
        );
        assert_eq!(
            decide(&saving(), restore_order(), &worker).unwrap_err().code,
            ErrorCode::NotPermitted
        );
        assert!(decide(&saving(), restore_order(), &orchestrator).unwrap().is_some());
    }
}
