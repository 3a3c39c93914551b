//! When work counts as finished, and what follows from that with nobody's order.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    Cause, Error, ErrorCode, Goal, Kind, LONGEST_REPORT, NoticeKind, Result, State,
    ports::Site,
    rules::{
        activity::{Activity, Doing},
        guard,
        landing::state::Outcome,
        record::{Phase, Record},
        who::Who,
    },
};

/// The variable that names an agent's [`done_file`].
pub const DONE_FILE: &str = "AO_DONE_FILE";

/// What `ao done` leaves in that file when it cannot reach the daemon.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DoneNote {
    pub head: String,
    pub report: Option<String>,
}

/// It is in git's entry for the worktree, because any sandbox in which an agent can commit lets it
/// write there.
pub fn done_file(site: &Site) -> PathBuf {
    site.entry().join("ao-done.json")
}

pub fn check_report(report: Option<&str>) -> Result<()> {
    if report.is_some_and(|report| report.len() > LONGEST_REPORT) {
        let message = format!("the report is over the limit of {LONGEST_REPORT} bytes");
        return Err(
            Error::new(ErrorCode::TooLarge, message).hint("shorten it, and run `ao done` again")
        );
    }
    Ok(())
}

/// An agent may say so only of its own work.
pub fn allow_done(record: &Record, cause: &Cause) -> Result<()> {
    let id = record.id();
    if !matches!(Who::of(cause), Who::Agent(agent, _) if agent == id) {
        guard::not_an_agent(cause, &format!("say that {id} is done"))?;
    }
    let has_work = record.launch > 0
        && !matches!(record.phase.state(), State::Terminating | State::Terminated);
    if !has_work || record.kind == Kind::Orchestrator {
        return Err(Error::new(ErrorCode::WrongState, format!("{id} has no work to finish"))
            .hint(format!("`ao why {id}` shows where it stands")));
    }
    Ok(())
}

/// Whether the journal says that its finished work has landed, which git may have yet to show.
pub fn has_landed(record: &Record) -> bool {
    let last = record.landing.last.as_ref().filter(|last| last.has_landed());
    last.zip(record.work.finish.as_ref())
        .is_some_and(|(last, (finish, seq))| last.seq > *seq && last.order.head == finish.head)
}

/// The order that the session's finished work calls for: to land it if that was asked for, or else
/// to check it if it is to be compared with other attempts.
pub fn wanted_order(record: &Record, activity: &Activity, is_merged: bool) -> Option<Goal> {
    let (finish, finished_seq) = record.work.finish.as_ref()?;
    let is_at_rest = match record.phase {
        _ if record.takes_turns() => {
            !matches!(activity.doing, Doing::Working | Doing::NeedsInput)
                && record.messages.pending() == 0
        }
        Phase::Exited { .. } => true,
        _ => record.is_stopped_by_budget(),
    };
    let has_landed = is_merged
        || record.landing.has_ordered(&finish.head)
        || (record.is_done() && record.landing.last.is_none());
    let is_free = record.landing.pending.is_none()
        && record.work.stacked_on.is_none()
        && record.work.winner.is_none();
    if !is_at_rest || !is_free || has_landed || finish.changes.files == 0 {
        return None;
    }
    let last = record.landing.last.as_ref().filter(|last| last.seq > *finished_seq);
    match last.map(|last| &last.outcome) {
        None if record.work.land.is_none() => {
            (!record.work.attempts.is_empty()).then_some(Goal::Check)
        }
        Some(Outcome::Failed { error, is_at_fault })
            if *is_at_fault || error.code == ErrorCode::WrongState =>
        {
            None
        }
        _ => record.work.land.as_ref().map(|_| Goal::Land),
    }
}

/// Whether the session's finished work is about to enter the landing queue for the first time.
pub fn is_about_to_land(record: &Record, activity: &Activity, is_merged: bool) -> bool {
    let finished_seq = record.work.finish.as_ref().map_or(0, |(_, seq)| *seq);
    wanted_order(record, activity, is_merged) == Some(Goal::Land)
        && record.landing.last.as_ref().is_none_or(|last| last.seq < finished_seq)
}

/// The words for a notice about the session's agent, or `None` if its landing will be the news.
pub fn notice(
    record: &Record,
    answer: Option<&str>,
    kind: NoticeKind,
    message: String,
) -> Option<String> {
    match (kind, record.work.finished(), record.work.land.is_some()) {
        (NoticeKind::Finished, Some(finish), true) if finish.changes.files > 0 => None,
        (NoticeKind::Finished, Some(finish), _) => {
            let report = finish.report.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
            Some(format!("it is done ({}){report}", finish.changes))
        }
        (NoticeKind::Finished, None, true) => Some(format!(
            "{message}, and is not done{}",
            answer.map(|it| format!(": {it}")).unwrap_or_default()
        )),
        _ => Some(message),
    }
}
