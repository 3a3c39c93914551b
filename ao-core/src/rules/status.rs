//! What to show for a session. It is derived from facts each time, and never stored.

use super::{
    activity::{Activity, Doing},
    backlog::finishing,
    feedback::untold_landing_failure,
    landing::state::Outcome,
    record::{Checkout, Phase, Record},
    retries, steps,
};
use crate::{
    ChangeSize, Error, ErrorCode, Notice, NoticeKind, ProjectId, SessionId, SessionInfo, Status,
    TeardownStep, Timestamp, TurnEnd, Usage,
    agent::Fault,
    ports::{Checks, Exit, Mergeability, PullRequest, PullState, Review, TmuxAddress},
    text::{counted, one_line, some_of},
};

/// What is known of a session beside its record.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Facts {
    pub activity: Activity,
    /// A failure that could not be stored, or that is being retried.
    pub trouble: Option<Error>,
    /// Why its host or its sandbox does not answer.
    pub unreachable: Option<Error>,
    /// Whether the branch, as it is now, is in its base.
    pub is_merged: bool,
    /// The branch's commit.
    pub head: Option<String>,
    pub changes: Option<ChangeSize>,
    pub conflicts_with: Vec<String>,
    /// A session that it waits for, and that has ended without landing.
    pub blocked_by: Option<SessionId>,
    /// Whether its agent shows a dialog whose answer holds for other sessions too.
    pub shows_shared_dialog: bool,
    /// Why its finished work cannot enter the landing queue.
    pub land_problem: Option<Error>,
    /// What the landing queue is doing with its work.
    pub landing_step: Option<String>,
    /// Why an automatic ending has not ended it: "pinned", "2 later commits".
    pub spared: Option<String>,
    /// The restart policy, if a failed agent is started again.
    pub restarts: Option<steps::Restarts>,
    /// The step that its teardown is working on, and when that began.
    pub teardown_step: Option<(TeardownStep, Timestamp)>,
    /// What its next message waits for.
    pub message_waits_for: Option<&'static str>,
    /// When a person last pressed keys in it without being attached, as at the board.
    pub typed_at: Option<Timestamp>,
    /// How many people watch its terminal in that way.
    pub viewers: usize,
    pub usage: Option<Usage>,
    /// Until when it is held in the queue, because its agent is at its limit.
    pub held_until: Option<Timestamp>,
}

/// `unreachable` is why no terminal can be reached just now, if none can.
pub fn describe(
    record: &Record,
    facts: &Facts,
    unreachable: Option<&Error>,
    tmux: Option<TmuxAddress>,
) -> SessionInfo {
    let mut info = describe_as_if_awake(record, facts, unreachable, tmux);
    let awake = info.status;
    if record.is_asleep() && !matches!(awake, Status::Checking | Status::Merged) {
        let more =
            Some(awake.to_string()).filter(|_| !matches!(awake, Status::Idle | Status::Unknown));
        info.note = more.into_iter().chain(info.note).reduce(|a, b| format!("{a}; {b}"));
        (info.status, info.status_since) = (Status::Asleep, record.since);
    }
    info
}

/// The same with the status that sleep hides, which is what decides whether a person is needed.
pub fn describe_as_if_awake(
    record: &Record,
    facts: &Facts,
    unreachable: Option<&Error>,
    tmux: Option<TmuxAddress>,
) -> SessionInfo {
    let unreachable =
        unreachable.filter(|_| record.site.host.is_none()).or(facts.unreachable.as_ref());
    let unreachable = unreachable.filter(|_| record.phase == Phase::Running);
    let doing = doing(record, &facts.activity);
    let status = status(record, facts, &facts.activity, unreachable.is_some());
    let exit = if let Phase::Exited { exit, .. } = &record.phase { exit.clone() } else { None };
    let stored_problem = match &record.phase {
        Phase::Exited { error: Some(error), .. } => Some(error.clone()),
        Phase::Terminating(teardown) => teardown.stuck.as_ref().map(|stuck| stuck.error.clone()),
        _ => record.failed_restore.clone(),
    };
    let is_stuck =
        matches!(&record.phase, Phase::Terminating(teardown) if teardown.stuck.is_some());
    // No restart happens while the session is in trouble.
    let restarts_at = steps::restart_at(record, facts.restarts).filter(|_| facts.trouble.is_none());
    let is_unseen = facts.activity.unseen
        && restarts_at.is_none()
        && !(record.work.land.is_some() && status == Status::Checking)
        && (doing == Doing::Idle
            || matches!(record.phase, Phase::Exited { .. } | Phase::Stopped { .. }));
    let has_turns = matches!(record.phase, Phase::Running | Phase::Stopped { .. });
    let last_turn = facts.activity.last_turn.as_ref().filter(|_| has_turns).map(|turn| turn.end);
    let finish = record.work.finished();
    let retry = retries::pending(record, &facts.activity);
    SessionInfo {
        id: record.id().clone(),
        project_id: record.id().project().clone(),
        display_name: record.name.clone(),
        summary: record.summary.clone(),
        kind: record.kind,
        harness: record.harness.clone(),
        state: record.phase.state(),
        status,
        status_since: since(record, &facts.activity, status),
        note: note(record, facts, doing).or_else(|| {
            // "Done" alone would hide that it still has a worktree.
            let is_kept = status == Status::Merged && record.phase.report().is_none();
            is_kept.then(|| format!("still {}", record.phase.state()))
        }),
        problem: facts
            .trouble
            .clone()
            .or(stored_problem)
            .or_else(|| facts.land_problem.clone())
            .or_else(|| unreachable.cloned()),
        needs_person: doing == Doing::NeedsInput
            || is_stuck
            || (record.is_stopped_by_budget() && status == Status::Stopped)
            || is_unseen
            || status == Status::Blocked,
        is_pinned: record.pinned,
        sandboxed: record.site.sandboxed,
        host: record.site.host.clone(),
        is_terminated: record.phase.report().is_some(),
        is_idle: doing == Doing::Idle
            && retry.is_none()
            && record.messages.pending() == 0
            && untold_landing_failure(record, head(record, facts)).is_none(),
        last_turn,
        is_mid_turn: record.phase == Phase::Stopped { mid_turn: true }
            || last_turn == Some(TurnEnd::CutOff),
        branch: record.site.branch.clone(),
        base: record.site.base.clone(),
        base_commit: record.site.base_commit.clone(),
        head: head(record, facts).map(str::to_owned),
        conflicts_with: facts.conflicts_with.clone(),
        changes: finish.map(|finish| finish.changes).or(facts.changes),
        after: record.work.after.clone(),
        stacked_on: record.work.stacked_on.clone(),
        attempts: record.work.attempts.clone(),
        land: record.work.land.is_some(),
        report: finish.and_then(|finish| finish.report.clone()),
        started_at: record.work.started_at,
        finished_at: finish.map(|finish| finish.at),
        check_passed: check_passed(record, facts),
        comments: record.review.waiting.len(),
        usage: facts.usage.clone(),
        resets_at: record
            .limit
            .filter(|_| status == Status::RateLimited)
            .and_then(|it| it.resets_at),
        retries_at: retries::due_at(record, &facts.activity).or(facts.held_until),
        worktree: record.site.path.clone(),
        cwd: record.site.directory(),
        links: Vec::new(),
        tmux: tmux.filter(|_| record.site.host.is_none()),
        port_base: record.port_base,
        exit_code: if let Some(Exit::Code(code)) = exit { Some(code) } else { None },
        exit,
        restarts_at,
        conversation_id: record.conversation.clone(),
        opening: record.opening,
        queued_messages: record.messages.pending(),
        uncertain_messages: record.messages.uncertain,
        prs: record.pulls.tracked.iter().map(|tracked| tracked.pull.clone()).collect(),
        issue: record.pulls.issue.clone(),
        spawned_by: record.spawned_by.clone(),
        warnings: record.warnings.clone(),
        teardown: record.phase.report().cloned(),
        cause: record.cause.clone(),
        created_at: record.created_at,
        changed_at: record.since,
    }
}

/// Notes in `activity` that the status changed at `at`, if it has changed. The status is derived
/// from many facts that carry no time, so the session's actor calls this after each change to them.
pub fn track(
    activity: &mut Activity,
    record: &Record,
    facts: &Facts,
    unreachable: bool,
    at: Timestamp,
) {
    let unreachable = (unreachable && record.site.host.is_none()) || facts.unreachable.is_some();
    let status = status(record, facts, activity, unreachable);
    activity.shown = Some(match activity.shown {
        Some((shown, since)) if shown != status => (status, at.max(since)),
        _ => (status, since(record, activity, status)),
    });
}

fn since(record: &Record, activity: &Activity, status: Status) -> Timestamp {
    match activity.shown {
        Some((shown, since)) if shown == status && record.phase.report().is_none() => since,
        _ if doing(record, activity) == Doing::Unknown => record.since,
        // A release that kept no `changed_at` has only the time of the last signal.
        _ if activity.changed_at == Timestamp::default() => record.since.max(activity.since),
        _ => record.since.max(activity.changed_at),
    }
}

/// The commit that a merge would land: its open pull request's, or else its branch's.
pub fn head<'a>(record: &'a Record, facts: &'a Facts) -> Option<&'a str> {
    match (record.pulls.in_state(PullState::Open).next(), record.phase.report()) {
        (Some(tracked), _) => Some(&tracked.pull.head),
        (None, Some(report)) => report.saved.as_ref()?.tip.as_deref(),
        (None, None) => record.work.finished().map(|it| &*it.head).or(facts.head.as_deref()),
    }
}

fn check_passed(record: &Record, facts: &Facts) -> Option<bool> {
    let last = record
        .landing
        .last
        .as_ref()
        .filter(|last| head(record, facts) == Some(&last.order.head))?;
    match &last.outcome {
        Outcome::Passed => Some(true),
        Outcome::Failed { error, is_at_fault: true } if error.code == ErrorCode::CheckFailed => {
            Some(false)
        }
        _ => None,
    }
}

/// Where its landing stands, or else what it conflicts with.
fn landing_note(record: &Record, facts: &Facts) -> Option<String> {
    if let Some(pending) = &record.landing.pending {
        return Some(pending.describe(facts.landing_step.as_deref()));
    }
    let failure = record.landing.failure_at(head(record, facts));
    let failure =
        failure.filter(|(_, error, _)| error.code != ErrorCode::WrongState && !facts.is_merged);
    let without_id = |error: &Error| error.message.split_once(": ").map(|(_, why)| why.to_owned());
    let conflicts = || format!("conflicts with {}", facts.conflicts_with.join(", "));
    (failure.and_then(|(_, error, _)| without_id(error)))
        .or_else(|| (!facts.conflicts_with.is_empty()).then(conflicts))
}

fn doing(record: &Record, activity: &Activity) -> Doing {
    match activity.doing {
        _ if !record.takes_turns() || activity.launch != record.launch => Doing::Unknown,
        _ if activity.needs_input() => Doing::NeedsInput,
        doing => doing,
    }
}

fn status(record: &Record, facts: &Facts, activity: &Activity, unreachable: bool) -> Status {
    let doing = doing(record, activity);
    let has_failed = activity.last_turn_was(TurnEnd::Failed);
    let open = || record.pulls.in_state(PullState::Open).map(|tracked| pull_status(&tracked.pull));
    let is_merged = facts.is_merged || finishing::has_landed(record);
    let done = record.is_done() || (is_merged && open().next().is_none());
    // An order that waits for a forge's reviewers says less than the pull request's own status.
    let awaits_review = record.landing.pending.as_ref().is_some_and(|it| it.order.is_automatic)
        && open().any(|(_, status)| status == Status::ReviewPending);
    let is_checking = (record.landing.is_under_way() && !awaits_review)
        || (facts.land_problem.is_none()
            && finishing::is_about_to_land(record, activity, facts.is_merged));
    let of_landing = match record.landing.failure_at(head(record, facts)) {
        Some((_, error, true)) if error.code == ErrorCode::MergeConflict => {
            Some(Status::MergeConflict)
        }
        Some((_, _, true)) => Some(Status::CheckFailed),
        _ => None,
    };
    let fault = retries::pending(record, activity).map(|retry| retry.fault);
    match (if record.is_asleep() { &Phase::Running } else { &record.phase }, doing) {
        (Phase::Queued, _) if facts.blocked_by.is_some() => Status::Blocked,
        (Phase::Queued, _) if !record.work.unmet.is_empty() => Status::Waiting,
        (Phase::Queued, _) => Status::Queued,
        (Phase::Starting(_), _) => Status::Starting,
        (Phase::Terminating(_), _) => Status::Terminating,
        // The trouble may be an exit that could not be stored.
        (Phase::Running, _) if unreachable || facts.trouble.is_some() => Status::Unknown,
        (Phase::Running, Doing::NeedsInput) => Status::NeedsInput,
        (Phase::Running, Doing::Working) => Status::Working,
        _ if is_checking => Status::Checking,
        _ if fault == Some(Fault::Limit) => Status::RateLimited,
        _ if fault == Some(Fault::Overload) => Status::Working,
        (Phase::Running, Doing::Idle) if has_failed => Status::Failed,
        _ if done => Status::Merged,
        (Phase::Running | Phase::Exited { .. }, _) if let Some(status) = of_landing => status,
        (Phase::Running | Phase::Exited { .. }, _)
            if record.work.finish.is_some() && open().next().is_none() =>
        {
            Status::Ready
        }
        (Phase::Exited { .. }, _) => Status::Exited,
        (Phase::Stopped { .. }, _) => Status::Stopped,
        (Phase::Terminated(_) | Phase::Purging(_), _) => Status::Terminated,
        (Phase::Suspending { .. }, _) => Status::Running,
        (Phase::Running, Doing::Idle | Doing::Unknown) => open().min().map_or(
            match doing {
                Doing::Idle => Status::Idle,
                _ if record.reports => Status::Unknown,
                _ => Status::Running,
            },
            |(_, status)| status,
        ),
    }
}

/// The rank and status of an open pull request. The one that most needs work has the lowest rank.
fn pull_status(pull: &PullRequest) -> (u8, Status) {
    let checked = matches!(pull.checks, Checks::Passed | Checks::None);
    match pull.review {
        _ if pull.checks == Checks::Failed => (0, Status::CiFailed),
        _ if pull.mergeability == Mergeability::Conflict => (1, Status::MergeConflict),
        Review::ChangesRequested => (2, Status::ChangesRequested),
        _ if pull.is_draft => (3, Status::Draft),
        Review::Pending => (4, Status::ReviewPending),
        // "No checks yet" is not "passed", so a pull request with neither checks nor an approval is only open.
        Review::None
            if pull.checks != Checks::Passed || pull.mergeability != Mergeability::Clean =>
        {
            (5, Status::PrOpen)
        }
        Review::Approved if !checked || pull.mergeability != Mergeability::Clean => {
            (6, Status::Approved)
        }
        Review::None | Review::Approved => (7, Status::Mergeable),
    }
}

fn note(record: &Record, facts: &Facts, doing: Doing) -> Option<String> {
    let away = facts
        .trouble
        .iter()
        .chain(&facts.unreachable)
        .find(|it| it.code == ErrorCode::HostUnreachable);
    let of_phase = match &record.phase {
        _ if let Some(error) = away => Some(error.message.clone()),
        _ if let Some(retry) =
            retries::pending(record, &facts.activity).filter(|_| doing == Doing::Idle) =>
        {
            Some(retries::note(retry, &facts.activity))
        }
        _ if record.is_stopped_by_budget() => Some(record.cause.to_string()),
        _ if record.takes_turns() => facts.activity.note().filter(|_| doing != Doing::Unknown),
        Phase::Queued => Some(match &facts.blocked_by {
            Some(other) => format!("{other}, which it waits for, has ended without landing"),
            None if record.work.unmet.is_empty() && facts.held_until.is_some() => {
                format!("waits for the usage limit of {} to be reset", record.harness)
            }
            None if record.work.unmet.is_empty() && record.needs_host => {
                "waits for a host that answers and has room under max_running".to_owned()
            }
            None if record.work.unmet.is_empty() => {
                "waits for a place under max_running".to_owned()
            }
            None => format!(
                "waits for {}",
                some_of(
                    record.work.unmet.iter().map(ToString::to_string).collect::<Vec<_>>().iter()
                )
            ),
        }),
        Phase::Starting(start) => Some(
            match record.checkout {
                Checkout::Unmade => "making the worktree",
                Checkout::Made => "running set-up commands",
                Checkout::Stale => "taking a standby",
                Checkout::Ready if start.launched => "waiting for the agent",
                Checkout::Ready => "starting the agent",
            }
            .to_owned(),
        ),
        Phase::Running | Phase::Suspending { .. } => Some("stopping".to_owned()),
        Phase::Exited { exit, .. } => {
            Some(exit.as_ref().map_or_else(|| "could not start".to_owned(), ToString::to_string))
        }
        Phase::Stopped { mid_turn } => match &facts.activity.last_turn {
            Some(turn) => {
                turn.remark.clone().or_else(|| Some("it had finished its turn".to_owned()))
            }
            None => mid_turn.then(|| "cut off in mid-turn".to_owned()),
        },
        Phase::Terminating(teardown) => {
            let stuck = teardown.stuck.as_ref().map(|stuck| format!("stuck {}", stuck.step));
            stuck.or_else(|| facts.teardown_step.map(|(step, _)| step.to_string()))
        }
        Phase::Terminated(_) | Phase::Purging(_) => {
            return record.landing.pending.as_ref().and_then(|_| landing_note(record, facts));
        }
    };
    let messages = |count, how| (count > 0).then(|| format!("{} {how}", counted(count, "message")));
    let withheld = record.pulls.withheld;
    let feedback = (withheld > 0 && record.pulls.in_state(PullState::Open).next().is_some())
        .then(|| format!("{} of feedback not sent to the agent", counted(withheld, "item")));
    let mut parts = [
        facts.spared.clone().or_else(|| steps::restart_note(record, facts.restarts)),
        landing_note(record, facts),
        of_phase,
        record.work.stacked_on.as_ref().map(|parent| format!("stacked on {parent}")),
        feedback,
        messages(record.messages.waiting.len(), "queued"),
        messages(record.messages.uncertain, "uncertain"),
    ];
    // A question or an exit matters more than a conflict.
    if doing == Doing::NeedsInput || matches!(record.phase, Phase::Exited { .. }) {
        parts.swap(1, 2);
    }
    Some(parts.into_iter().flatten().collect::<Vec<_>>().join("; ")).filter(|note| !note.is_empty())
}

pub fn notice(
    kind: NoticeKind,
    project: &ProjectId,
    session: Option<&SessionId>,
    message: &str,
    at: Timestamp,
) -> Notice {
    Notice {
        kind,
        at,
        project_id: project.clone(),
        session_id: session.cloned(),
        message: one_line(message, 400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Change, ErrorCode, rules::fixture::*};

    fn shown(record: &Record, doing: Doing) -> Status {
        let facts = Facts {
            activity: Activity { launch: 1, doing, ..Activity::default() },
            ..Facts::default()
        };
        describe(record, &facts, None, None).status
    }

    fn with(checks: Checks, review: Review, mergeability: Mergeability) -> Record {
        after(
            running(),
            [seen(PullRequest { checks, review, mergeability, ..pull(1, PullState::Open) })],
        )
    }

    #[test]
    fn a_pull_request_shows_what_it_needs_most() {
        use {Checks as C, Mergeability as M, Review as R};
        for (record, status) in [
            (with(C::Failed, R::Approved, M::Conflict), Status::CiFailed),
            (with(C::Passed, R::Approved, M::Conflict), Status::MergeConflict),
            (with(C::Passed, R::ChangesRequested, M::Clean), Status::ChangesRequested),
            (with(C::Passed, R::Pending, M::Blocked), Status::ReviewPending),
            (with(C::None, R::None, M::Clean), Status::PrOpen),
            (with(C::Pending, R::Approved, M::Clean), Status::Approved),
            (with(C::Passed, R::None, M::Clean), Status::Mergeable),
        ] {
            assert_eq!(shown(&record, Doing::Idle), status);
            assert_eq!(shown(&record, Doing::NeedsInput), Status::NeedsInput);
        }
    }

    #[test]
    fn a_merged_session_is_done_whatever_became_of_its_agent() {
        let merged = after(
            running(),
            [
                seen(pull(1, PullState::Merged)),
                Change::SessionExited { exit: Some(Exit::Code(1)), error: None },
            ],
        );
        assert_eq!(shown(&merged, Doing::Working).label(), "Done");
    }

    #[test]
    fn a_dead_agent_needs_a_person_only_once_its_restarts_are_spent() {
        let died =
            after(running(), [Change::SessionExited { exit: Some(Exit::Code(1)), error: None }]);
        let activity = Activity { unseen: true, ..Activity::default() };
        let facts = Facts {
            activity,
            restarts: Some(steps::Restarts { budget: 1, supervisor_started_at: at(0) }),
            ..Facts::default()
        };
        let shown = |restarts| {
            let info = describe(&Record { restarts, ..died.clone() }, &facts, None, None);
            (info.needs_person, info.restarts_at)
        };
        assert_eq!([shown(0), shown(1)], [(false, Some(at(1))), (true, None)]);
    }

    #[test]
    fn what_is_not_known_is_shown_as_unknown() {
        assert_eq!(shown(&Record { reports: true, ..running() }, Doing::Unknown), Status::Unknown);
        assert_eq!(
            shown(&Record { reports: true, launch: 2, ..running() }, Doing::Idle),
            Status::Unknown
        );
        let hung = Error::new(ErrorCode::RuntimeFailed, "tmux hangs");
        assert_eq!(
            describe(&running(), &Facts::default(), Some(&hung), None).status,
            Status::Unknown
        );
    }
}
