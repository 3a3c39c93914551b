//! The two accounts that the promises compare: what the test did, and what the journal tells.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
};

use ao_actors::{
    Cause, Change, Event, Kind, SessionId, State,
    testkit::{Call, Files},
};

use crate::history::{Order, Who};

/// What the test did, and saw at the ports.
#[derive(Default)]
pub(crate) struct TestLog {
    pub(crate) orders: Vec<GivenOrder>,
    pub(crate) exits: BTreeSet<(SessionId, i32)>,
    pub(crate) lost: BTreeSet<SessionId>,
    pub(crate) merged: BTreeSet<SessionId>,
    /// The sessions whose branch was moved while they were terminated.
    pub(crate) moved: BTreeSet<SessionId>,
    /// What each session's agents have written.
    pub(crate) work: BTreeMap<SessionId, Files>,
    pub(crate) destructive_calls: Arc<Mutex<Vec<DestructiveCall>>>,
}

pub(crate) struct GivenOrder {
    /// No two orders have the same one.
    pub(crate) cause: Cause,
    pub(crate) who: Who,
    pub(crate) order: Order,
    /// `None` for a bulk order.
    pub(crate) session: Option<SessionId>,
}

/// A call that ended a live agent or removed a worktree.
pub(crate) struct DestructiveCall {
    pub(crate) call: Call,
    pub(crate) session: SessionId,
    /// How many events the journal had by then.
    pub(crate) events: usize,
}

/// A session as the journal tells of it. This is added up without the product's own rules.
#[derive(Clone, Debug)]
pub(crate) struct Replayed {
    pub(crate) state: State,
    pub(crate) kind: Kind,
    pub(crate) is_pinned: bool,
    /// Who ordered the stop, teardown or purge that is under way.
    pub(crate) intent: Option<Cause>,
    /// Whether an agent has been up since the worktree was last removed.
    pub(crate) has_run: bool,
    before_restore: State,
    before_termination: State,
}

pub(crate) fn replay_session(events: &[Event], session: &SessionId) -> Option<Replayed> {
    let mut its = events.iter().filter(|event| event.session_id.as_ref() == Some(session));
    let Change::SessionSpawned { session: spawned } = &its.next()?.change else { return None };
    let mut replayed = Replayed {
        state: State::Starting,
        kind: spawned.kind,
        is_pinned: spawned.pinned,
        intent: None,
        has_run: false,
        before_restore: State::Starting,
        before_termination: State::Starting,
    };
    for Event { change, cause, .. } in its {
        let intent = Some(cause.clone());
        match change {
            Change::SessionStarted => (replayed.state, replayed.has_run) = (State::Running, true),
            Change::SessionExited { .. } => replayed.state = State::Exited,
            Change::SuspendOrdered { .. } => {
                (replayed.state, replayed.intent) = (State::Running, intent)
            }
            Change::SessionStopped { .. } => {
                (replayed.state, replayed.intent) = (State::Stopped, None)
            }
            Change::TerminationOrdered { .. } => {
                let is_own = !matches!(cause, Cause::StartFailed { .. });
                if is_own && matches!(replayed.state, State::Exited | State::Stopped) {
                    replayed.before_termination = replayed.state;
                }
                (replayed.state, replayed.intent) = (State::Terminating, intent);
            }
            Change::SessionTerminated { .. } => {
                (replayed.state, replayed.intent, replayed.has_run) =
                    (State::Terminated, None, false);
            }
            Change::TerminationUndone => replayed.state = replayed.before_termination,
            Change::RestoreOrdered { .. } | Change::UndoOrdered { .. } => {
                (replayed.before_restore, replayed.state, replayed.intent) =
                    (replayed.state, State::Starting, None);
            }
            Change::RestoreFailed { .. } => replayed.state = replayed.before_restore,
            Change::SessionPinned => replayed.is_pinned = true,
            Change::SessionUnpinned => replayed.is_pinned = false,
            Change::PurgeOrdered => replayed.intent = intent,
            Change::SessionPurged => return None,
            _ => {}
        }
    }
    Some(replayed)
}
