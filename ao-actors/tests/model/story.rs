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
pub(crate) struct Deeds {
    pub(crate) orders: Vec<Given>,
    pub(crate) exits: BTreeSet<(SessionId, i32)>,
    pub(crate) lost: BTreeSet<SessionId>,
    pub(crate) merged: BTreeSet<SessionId>,
    /// The sessions whose branch was moved while they were terminated.
    pub(crate) moved: BTreeSet<SessionId>,
    /// What each session's agents have written.
    pub(crate) work: BTreeMap<SessionId, Files>,
    pub(crate) blows: Arc<Mutex<Vec<Blow>>>,
}

pub(crate) struct Given {
    /// No two orders have the same one.
    pub(crate) cause: Cause,
    pub(crate) who: Who,
    pub(crate) order: Order,
    /// `None` for a bulk order.
    pub(crate) session: Option<SessionId>,
}

/// A call that ended a live agent or removed a worktree.
pub(crate) struct Blow {
    pub(crate) call: Call,
    pub(crate) session: SessionId,
    /// How many events the journal had by then.
    pub(crate) events: usize,
}

/// A session as the journal tells of it. This is added up without the product's own rules.
#[derive(Clone, Debug)]
pub(crate) struct Told {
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

pub(crate) fn tell(events: &[Event], session: &SessionId) -> Option<Told> {
    let mut its = events.iter().filter(|event| event.session_id.as_ref() == Some(session));
    let Change::SessionSpawned { session: birth } = &its.next()?.change else { return None };
    let mut told = Told {
        state: State::Starting,
        kind: birth.kind,
        is_pinned: birth.pinned,
        intent: None,
        has_run: false,
        before_restore: State::Starting,
        before_termination: State::Starting,
    };
    for Event { change, cause, .. } in its {
        let intent = Some(cause.clone());
        match change {
            Change::SessionStarted => (told.state, told.has_run) = (State::Running, true),
            Change::SessionExited { .. } => told.state = State::Exited,
            Change::SuspendOrdered { .. } => (told.state, told.intent) = (State::Running, intent),
            Change::SessionStopped { .. } => (told.state, told.intent) = (State::Stopped, None),
            Change::TerminationOrdered { .. } => {
                let is_own = !matches!(cause, Cause::StartFailed { .. });
                if is_own && matches!(told.state, State::Exited | State::Stopped) {
                    told.before_termination = told.state;
                }
                (told.state, told.intent) = (State::Terminating, intent);
            }
            Change::SessionTerminated { .. } => {
                (told.state, told.intent, told.has_run) = (State::Terminated, None, false);
            }
            Change::TerminationUndone => told.state = told.before_termination,
            Change::RestoreOrdered { .. } | Change::UndoOrdered { .. } => {
                (told.before_restore, told.state, told.intent) =
                    (told.state, State::Starting, None);
            }
            Change::RestoreFailed { .. } => told.state = told.before_restore,
            Change::SessionPinned => told.is_pinned = true,
            Change::SessionUnpinned => told.is_pinned = false,
            Change::PurgeOrdered => told.intent = intent,
            Change::SessionPurged => return None,
            _ => {}
        }
    }
    Some(told)
}
