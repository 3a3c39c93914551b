//! What a session has for a person's inbox. It is derived from facts each time, so none of it can be missed.

use super::{
    confinement,
    feedback::untold_landing_failure,
    landing::state::Outcome,
    record::Record,
    status::{self, Facts},
    who::Who,
};
use crate::{
    Cause, ErrorCode, InboxItem, InboxKind, SessionInfo, Status, Timestamp, TurnEnd, ports::Exit,
    text::one_line,
};

/// `info` describes the same record and facts [as if awake](status::describe_as_if_awake).
pub fn item(record: &Record, facts: &Facts, info: &SessionInfo) -> Option<InboxItem> {
    let (kind, message, hint) = match info.is_terminated {
        true => of_ending(record, info)?,
        false => of_active(record, facts, info)?,
    };
    let is_news = match kind {
        InboxKind::Landed | InboxKind::Ended => true,
        // These hold a backlog up, and otherwise only say that an agent is free.
        InboxKind::Question | InboxKind::Failed => {
            info.is_terminated || (!info.land && info.status != Status::Terminating)
        }
        _ => false,
    };
    let at: Timestamp = match (kind, &record.landing.last) {
        (InboxKind::Landed, Some(last)) if last.has_landed() => last.at,
        _ => info.status_since,
    };
    Some(InboxItem {
        session_id: info.id.clone(),
        display_name: info.display_name.clone(),
        message: one_line(&message, 400),
        report: info.report.clone(),
        changes: info.changes.filter(|size| size.files > 0),
        kind,
        at,
        hint,
        is_news,
    })
}

/// One piece of news for each address that the session's sandbox has refused.
pub fn refused_addresses(record: &Record) -> impl Iterator<Item = InboxItem> {
    record.refused_addresses.iter().map(|(address, at)| {
        let [message, hint] = confinement::refused(address);
        InboxItem {
            session_id: record.id().clone(),
            display_name: record.name.clone(),
            message,
            report: None,
            changes: None,
            kind: InboxKind::NetworkRefused,
            at: *at,
            hint,
            is_news: true,
        }
    })
}

type Words = (InboxKind, String, String);

/// Whoever ordered an ending knows of it.
fn of_ending(record: &Record, info: &SessionInfo) -> Option<Words> {
    let id = &info.id;
    match (&record.cause, info.status) {
        (_, Status::Merged) => Some(landed(info)),
        (Cause::StartFailed { message, .. }, _) => Some((
            InboxKind::Failed,
            format!("it could not start: {message}"),
            format!("ao restore {id}"),
        )),
        (cause, Status::Terminated) if Who::of(cause) == Who::Automatic => Some((
            InboxKind::Ended,
            format!("it was ended because {cause}"),
            format!("ao why {id}"),
        )),
        _ => None,
    }
}

fn landed(info: &SessionInfo) -> Words {
    (InboxKind::Landed, format!("its work is in {}", info.base), format!("ao diff {}", info.id))
}

fn of_active(record: &Record, facts: &Facts, info: &SessionInfo) -> Option<Words> {
    let (id, note) = (&info.id, info.note.clone().unwrap_or_default());
    let problem = |error: &crate::Error| {
        let is_away = info.status == Status::Unknown || error.code == ErrorCode::HostUnreachable;
        (
            if is_away { InboxKind::Unknown } else { InboxKind::Failed },
            error.message.clone(),
            error.hint.clone().unwrap_or(format!("ao why {id}")),
        )
    };
    let is_running = record.takes_turns();
    let is_on_its_way = is_running
        && (!info.is_idle && record.reports
            || untold_landing_failure(record, status::head(record, facts)).is_some());
    let next = if is_running { format!("ao send {id} TEXT") } else { format!("ao restore {id}") };
    Some(match info.status {
        Status::NeedsInput => (InboxKind::NeedsInput, note, format!("ao attach {id}")),
        Status::Blocked => {
            let other = facts.blocked_by.as_ref()?;
            (InboxKind::Blocked, note, format!("ao restore {other}, or ao session start {id}"))
        }
        Status::Merged => landed(info),
        Status::Terminating if info.problem.is_none() && record.is_done() => landed(info),
        Status::Stopped if record.is_stopped_by_budget() => {
            (InboxKind::OverBudget, note, format!("raise max_cost, then ao restore {id}"))
        }
        Status::Stopped if info.restarts_at.is_none() => (
            InboxKind::Stopped,
            format!("it was stopped because {}", record.cause),
            "ao start".to_owned(),
        ),
        Status::Terminating | Status::Starting | Status::Unknown => problem(info.problem.as_ref()?),
        Status::Failed => (InboxKind::Failed, note, next),
        Status::CheckFailed | Status::CiFailed | Status::MergeConflict if is_on_its_way => {
            return None;
        }
        Status::CheckFailed => (InboxKind::CheckFailed, note, format!("ao check {id} --log")),
        Status::CiFailed => {
            (InboxKind::CheckFailed, "a check of its pull request has failed".to_owned(), next)
        }
        Status::MergeConflict => {
            (InboxKind::MergeConflict, format!("it conflicts with {}", info.base), next)
        }
        Status::Checking
        | Status::Working
        | Status::RateLimited
        | Status::Queued
        | Status::Waiting
        | Status::Stopped => {
            return None;
        }
        _ if record.work.finish.is_some() => return of_finished(record, facts, info),
        Status::Exited if info.restarts_at.is_some() => return None,
        Status::Exited if info.exit == Some(Exit::Code(0)) && !info.land => {
            (InboxKind::Ended, format!("it {note}"), format!("ao output {id}"))
        }
        Status::Exited if info.exit == Some(Exit::Code(0)) => (
            InboxKind::Failed,
            "it has exited, with no finished commit to land".to_owned(),
            format!("ao diff {id}"),
        ),
        Status::Exited => {
            (InboxKind::Failed, format!("its agent {note}"), format!("ao output {id}"))
        }
        Status::Mergeable if !info.land && !is_on_its_way => (
            InboxKind::Ready,
            "its pull request can be merged".to_owned(),
            format!("ao merge {id}"),
        ),
        // Its work is with its reviewers, and it has asked nothing.
        Status::Draft | Status::PrOpen | Status::ReviewPending | Status::Approved
            if !info.land && facts.activity.answer.is_none() =>
        {
            return None;
        }
        _ if !info.is_idle || !(info.land || facts.activity.unseen) => return None,
        _ => match info.last_turn? {
            TurnEnd::Finished => {
                let said = facts.activity.answer.clone();
                (
                    InboxKind::Question,
                    said.unwrap_or(
                        "it has ended its turn, and has not said that it is done".to_owned(),
                    ),
                    next,
                )
            }
            _ => (InboxKind::Failed, note, next),
        },
    })
}

fn of_finished(record: &Record, facts: &Facts, info: &SessionInfo) -> Option<Words> {
    let (id, (finish, seq)) = (&info.id, record.work.finish.as_ref()?);
    let failure = record
        .landing
        .last
        .as_ref()
        .filter(|last| last.seq > *seq && record.landing.pending.is_none());
    let failure = failure.and_then(|last| match &last.outcome {
        Outcome::Failed { error, .. } if error.code != ErrorCode::WrongState => Some(error),
        _ => None,
    });
    let (message, hint) = match (facts.land_problem.as_ref().or(failure), info.prs.last()) {
        (Some(error), _) => {
            (error.message.clone(), error.hint.clone().unwrap_or(format!("ao merge {id}")))
        }
        _ if finish.changes.files == 0 => {
            ("it is done, and has changed nothing".to_owned(), format!("ao kill {id}"))
        }
        (None, Some(pull)) if info.status == Status::ReviewPending => {
            (format!("pull request #{} waits for a review", pull.number), pull.url.clone())
        }
        _ if info.land && (info.stacked_on.is_some() || record.landing.pending.is_some()) => {
            return None;
        }
        _ if !info.attempts.is_empty() => ("it is done".to_owned(), format!("ao compare {id}")),
        _ => ("it is done".to_owned(), format!("ao merge {id}")),
    };
    Some((InboxKind::Ready, message, hint))
}
