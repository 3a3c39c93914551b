//! The rules that no history may break.

use std::{collections::BTreeMap, path::Path};

use ao_actors::{
    Cause, Change, Event, EventFilter, Goal, Kind, Records, SessionFilter, SessionId, SessionInfo,
    State, Status,
    ports::Exit,
    testkit::{Call, Fakes},
};
use proptest::test_runner::{TestCaseError, TestCaseResult};

use crate::{
    history::{Bulk, Order, Terms, Who},
    machine::Machine,
    replay::{GivenOrder, Replayed, TestLog, replay_session},
};

macro_rules! require {
    ($holds:expr, $($why:tt)*) => {
        if !$holds {
            return Err(TestCaseError::fail(format!($($why)*)));
        }
    };
}
pub(crate) use require;

/// Each event of a session, with the session as it was just before.
fn moments(events: &[Event]) -> impl Iterator<Item = (&Event, &SessionId, Replayed)> {
    events.iter().enumerate().filter_map(|(at, event)| {
        let id = event.session_id.as_ref()?;
        Some((event, id, replay_session(&events[..at], id)?))
    })
}

/// The order behind an intent, and its terms, if the test gave one that calls for that intent.
fn order_behind<'a>(event: &Event, log: &'a TestLog) -> Option<(&'a GivenOrder, Terms)> {
    let given = log.orders.iter().find(|given| given.cause == event.cause)?;
    let is_its = given.session.is_none() || given.session == event.session_id;
    match (&event.change, given.order) {
        (
            Change::TerminationOrdered { .. },
            Order::Kill(terms) | Order::Sweep(Bulk::Kill | Bulk::Cleanup, terms),
        )
        | (Change::SuspendOrdered { .. }, Order::Sweep(Bulk::Stop, terms))
        | (Change::PurgeOrdered, Order::Purge(terms)) => is_its.then_some((given, terms)),
        _ => None,
    }
}

fn is_intent(change: &Change) -> bool {
    matches!(
        change,
        Change::TerminationOrdered { .. } | Change::SuspendOrdered { .. } | Change::PurgeOrdered
    )
}

/// The cause must be the true one, and be stored before the effect.
pub(crate) fn every_ending_has_a_cause(events: &[Event], log: &TestLog) -> TestCaseResult {
    for (event, id, before) in moments(events) {
        let is_true = match (&event.change, &event.cause) {
            (Change::TerminationOrdered { .. }, cause) if cause.is_merge() => {
                log.merged.contains(id)
            }
            (
                Change::TerminationOrdered { .. },
                Cause::Timeout { .. } | Cause::StartFailed { .. },
            ) => before.state == State::Exited,
            (change, _) if is_intent(change) => order_behind(event, log).is_some(),
            (Change::SessionExited { .. }, Cause::AgentExited { exit: Exit::Code(code) }) => {
                log.exits.contains(&(id.clone(), *code))
            }
            (Change::SessionExited { .. }, cause) => {
                matches!(cause, Cause::StartFailed { .. }) && before.state == State::Starting
            }
            (Change::SessionStopped { .. }, Cause::RuntimeLost { .. }) => log.lost.contains(id),
            (Change::SessionStopped { .. } | Change::SessionTerminated { .. }, cause) => {
                before.intent.as_ref() == Some(cause)
            }
            _ => true,
        };
        require!(
            is_true,
            "attributed: event {} of {id} has a false cause: {}",
            event.seq,
            event.cause
        );
    }
    for made in log.destructive_calls.lock().unwrap().iter() {
        let (id, at) = (&made.session, made.events);
        let is_called_for = replay_session(&events[..at], id).is_some_and(|then| match made.call {
            Call::Remove => then.state == State::Terminating,
            _ => then.state != State::Running || then.intent.is_some(),
        });
        require!(
            is_called_for,
            "attributed: {id} met {:?} with no intent at event {at}",
            made.call
        );
    }
    Ok(())
}

pub(crate) fn no_pinned_session_ends_without_force(
    events: &[Event],
    log: &TestLog,
) -> TestCaseResult {
    for (event, id, before) in moments(events).filter(|(event, ..)| is_intent(&event.change)) {
        let (over_pin, over_orchestrator) = match order_behind(event, log) {
            Some((GivenOrder { who: Who::Agent(_), .. }, _)) => (false, false),
            Some((GivenOrder { who: Who::Person, session: Some(_), .. }, terms)) => {
                (terms.force, true)
            }
            Some((_, terms)) => (terms.force, terms.orchestrators),
            // A failed start takes away only what it has made itself.
            None if matches!(event.cause, Cause::StartFailed { .. }) => {
                (!before.has_run, !before.has_run)
            }
            None => (false, false),
        };
        let seq = event.seq;
        require!(
            over_pin || !before.is_pinned,
            "guarded: event {seq} ended {id}, which was pinned"
        );
        let is_kill = matches!(event.change, Change::TerminationOrdered { .. });
        require!(
            over_orchestrator || !is_kill || before.kind != Kind::Orchestrator,
            "guarded: event {seq} ended the orchestrator {id}"
        );
    }
    Ok(())
}

pub(crate) fn terminated_means_nothing_is_held(
    sessions: &[SessionInfo],
    fakes: &Fakes,
) -> TestCaseResult {
    for SessionInfo { id, .. } in sessions.iter().filter(|it| it.state == State::Terminated) {
        let (processes, files) = (fakes.agent(id).processes(), fakes.worktree(id).files());
        require!(processes.is_empty(), "complete: {id} is terminated, and has a process");
        require!(files.is_none(), "complete: {id} is terminated, and has its worktree");
    }
    Ok(())
}

/// The fakes see unsaved work go, and a second agent come. A running session has all its work.
pub(crate) fn nothing_is_removed_before_it_is_saved(
    sessions: &[SessionInfo],
    fakes: &Fakes,
    log: &TestLog,
) -> TestCaseResult {
    require!(fakes.breaches().is_empty(), "lossless: {}", fakes.breaches().join("; "));
    for SessionInfo { id, .. } in sessions.iter().filter(|it| fakes.agent(&it.id).is_alive()) {
        let files = fakes.worktree(id).files().unwrap_or_default();
        for (name, text) in log.work.get(id).into_iter().flatten() {
            let found = files.get(name);
            require!(found == Some(text), "lossless: {name} of {id} is {found:?}, not {text:?}");
        }
    }
    Ok(())
}

/// The base holds a head if and only if the journal says that it landed, in the name of its order.
pub(crate) fn every_head_lands_once_or_not_at_all(
    events: &[Event],
    log: &TestLog,
    machine: &Machine,
) -> TestCaseResult {
    let (mut pending, mut ordered, mut landed) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (event, id) in events.iter().filter_map(|it| Some((it, it.session_id.as_ref()?))) {
        match &event.change {
            Change::LandingOrdered { order } => {
                let is_given = log.orders.iter().any(|given| given.cause == event.cause);
                require!(is_given, "attributed: nobody ordered the landing of event {}", event.seq);
                ordered.extend(
                    (order.pull.is_none() && order.goal != Goal::Check)
                        .then_some((id, &order.head)),
                );
                pending.insert(id, (order, &event.cause));
            }
            Change::MergeMade { .. }
            | Change::CheckPassed { .. }
            | Change::LandingFailed { .. } => {
                let answered = pending.remove(id).filter(|(_, cause)| **cause == event.cause);
                let Some((order, _)) = answered else {
                    return Err(TestCaseError::fail(format!(
                        "attributed: event {} answers no order",
                        event.seq
                    )));
                };
                if matches!(event.change, Change::MergeMade { .. }) && order.pull.is_none() {
                    require!(
                        !landed.contains(&(id, &order.head)),
                        "landing: event {} lands a head again",
                        event.seq
                    );
                    landed.push((id, &order.head));
                }
            }
            Change::SessionPurged => drop(pending.remove(id)),
            _ => {}
        }
    }
    require!(pending.is_empty(), "complete: the orders of {:?} have no result", pending.keys());
    // An order may have failed for a commit that a later one of its session then brought along.
    for entry @ (id, head) in &ordered {
        let is_in_base = machine.repo(id.project().as_str()).contains("main", head);
        let may_be_in_base = landed.iter().any(|(other, _)| other == id);
        require!(
            is_in_base || !landed.contains(entry),
            "truthful: {head} of {id} is said to have landed"
        );
        require!(
            !is_in_base || may_be_in_base,
            "attributed: {head} of {id} has landed with no event"
        );
    }
    Ok(())
}

pub(crate) fn no_message_is_typed_twice(fakes: &Fakes, log: &TestLog) -> TestCaseResult {
    for given in log.orders.iter().filter(|given| given.order == Order::Send) {
        let (id, text) = (given.session.as_ref().unwrap(), given.cause.reason().unwrap());
        let times = fakes.agent(id).typed().matches(&format!("{text}\r")).count();
        require!(times <= 1, "truthful: {id} got the message of {text} {times} times");
    }
    Ok(())
}

/// Returns the journal. No actor may be running, though a write may still be landing.
pub(crate) fn replaying_the_journal_gives_the_stored_state(
    home: &Path,
    stored: &Records,
) -> Result<Vec<Event>, TestCaseError> {
    let (sessions, projects, events, replayed) = loop {
        let seq = stored.last_seq();
        let read = (
            stored.sessions(&SessionFilter::all())?,
            stored.projects(),
            stored.events(&EventFilter::default())?,
            Records::read(home)?,
        );
        if read.3.last_seq() == seq {
            break read;
        }
    };
    require!(events == replayed.events(&EventFilter::default())?, "replay: the events differ");
    require!(events.iter().zip(1..).all(|(it, seq)| it.seq == seq), "replay: a number is missing");
    let again = replayed.sessions(&SessionFilter::all())?;
    require!(sessions.len() == again.len(), "replay: the number of sessions differs");
    for (session, again) in sessions.into_iter().map(lasting).zip(again.into_iter().map(lasting)) {
        require!(session == again, "replay: stored is {session:?}, and replayed is {again:?}");
        let then = replay_session(&events, &session.id).map(|then| (then.state, then.is_pinned));
        let (id, stored) = (session.id, (session.state, session.is_pinned));
        require!(then == Some(stored), "replay: {id} is {stored:?}, and its events say {then:?}");
    }
    for (mut project, again) in projects.into_iter().zip(replayed.projects()) {
        project.not_watched = None;
        require!(project == again, "replay: stored is {project:?}, and replayed is {again:?}");
    }
    Ok(events)
}

/// Less what only a running supervisor knows.
fn lasting(mut info: SessionInfo) -> SessionInfo {
    (info.status, info.note, info.problem) = (Status::Unknown, None, None);
    (info.needs_person, info.is_idle, info.restarts_at) = (false, false, None);
    (info.status_since, info.last_turn) = (info.changed_at, None);
    (info.head, info.conflicts_with) = (None, Vec::new());
    (info.changes, info.check_passed) = (None, None);
    info
}
