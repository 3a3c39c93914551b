//! What a session needs next, and what each step's outcome means.
//!
//! Both look only at the record, so an actor that takes over after a crash runs the same code as
//! one that has been there all along.

use std::time::Duration;

use super::{
    NewEvent,
    activity::Activity,
    guard::{self, Terms},
    record::{Checkout, Phase, Record, Start, StartMode, TeardownProgress},
};
use crate::{
    Cause, Change, Error, ErrorCode, NoticeKind, Opening, Report, State, Timestamp, TurnEnd,
    agent::Conversation,
    ports::{BranchFate, Exit, Removal, Site},
    settings::{RestartPolicy, Settings},
    text::counted,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Save the last screen of a dead agent, and end what it left.
    Clear,
    /// Find the commit to start from, for a session that has waited.
    ChooseBase,
    /// Move a standby's worktree to the session's branch and base, or discard it.
    TakeStandby,
    MakeWorktree,
    SetUp,
    Launch,
    /// Put the session back as it was before its termination, with no agent.
    FinishUndo,
    /// Wait until the launched agent is up or dead.
    Verify,
    /// Wait until the running agent dies.
    Watch,
    /// Stop the actor, whose stop handler does what the stored intent says.
    StopActor,
    /// Do nothing until then.
    Wait(Timestamp),
    Nothing,
}

pub fn next(record: &Record, now: Timestamp) -> Step {
    match &record.phase {
        Phase::Queued => Step::Nothing,
        Phase::Starting(start) if start.launched => Step::Verify,
        Phase::Starting(_) | Phase::Exited { .. } | Phase::Stopped { .. } if record.occupied => {
            Step::Clear
        }
        Phase::Starting(_) => match record.checkout {
            Checkout::Unmade | Checkout::Stale if record.work.needs_base => Step::ChooseBase,
            Checkout::Stale => Step::TakeStandby,
            Checkout::Unmade => Step::MakeWorktree,
            Checkout::Made => Step::SetUp,
            Checkout::Ready if record.is_standby => Step::Nothing,
            Checkout::Ready if record.phase.is_undoing() => Step::FinishUndo,
            Checkout::Ready => Step::Launch,
        },
        Phase::Running => Step::Watch,
        Phase::Exited { .. } | Phase::Stopped { .. } => Step::Nothing,
        Phase::Terminating(TeardownProgress { stuck: Some(stuck), .. }) => {
            match stuck.at + back_off(stuck.attempts) {
                retry if retry > now => Step::Wait(retry),
                _ => Step::StopActor,
            }
        }
        Phase::Suspending { .. }
        | Phase::Terminating(_)
        | Phase::Terminated(_)
        | Phase::Purging(_) => Step::StopActor,
    }
}

/// What a session that has waited starts from. A revision such as `main~2` has moved since the
/// spawn, and means the commit that it named then.
pub fn base_to_plan(site: &Site) -> String {
    if site.base.contains(['~', '^', '@', ':']) {
        site.base_commit.clone()
    } else {
        site.base.clone()
    }
}

/// One second after the first failure, doubling up to about an hour.
fn back_off(failures: u32) -> Duration {
    Duration::from_secs(1 << failures.saturating_sub(1).min(12))
}

/// How long the saving or the removal of a worktree may take. It doubles with each attempt, so that
/// one which is only slow gets through in the end.
pub fn teardown_step_limit(record: &Record, settings: &Settings) -> Duration {
    // A short `teardown_timeout` is meant for the commands, and git needs some time whatever they do.
    let first = settings.teardown_timeout.0.max(Duration::from_secs(10));
    let failures = record.phase.teardown().stuck.map_or(0, |stuck| stuck.attempts);
    first.saturating_mul(1 << failures.min(6))
}

/// How long the making of a worktree may take, with git's hooks and filters.
pub fn checkout_limit(settings: &Settings) -> Duration {
    settings.setup_timeout.0.max(Duration::from_secs(60))
}

/// The agent is dead. That leads to `exited` or `stopped`, and never to a teardown.
pub fn died(record: &Record, exit: Exit, conversation: Conversation, mid_turn: bool) -> NewEvent {
    let id = record.id();
    if let Exit::Lost(detail) = exit {
        return NewEvent::session(
            id,
            Change::SessionStopped { mid_turn },
            &Cause::RuntimeLost { detail },
        );
    }
    let starting = matches!(record.phase, Phase::Starting(_));
    let resuming = starting && record.opening == Some(Opening::Resumed);
    if resuming
        && (conversation == Conversation::Missing
            || (conversation == Conversation::CannotTell && !record.was_prompted))
    {
        return NewEvent::session(
            id,
            Change::ConversationMissing { certain: conversation == Conversation::Missing },
            &record.cause,
        );
    }
    let is_spawn = matches!(record.phase, Phase::Starting(Start { prior: None, .. }));
    let is_job = (is_spawn && record.harness == crate::agent::COMMAND) || record.has_finished;
    let finished_job = is_job && exit == Exit::Code(0);
    let error = (starting && !finished_job).then(|| {
        let afresh = if resuming { " (with --fresh for a new conversation)" } else { "" };
        Error::new(ErrorCode::AgentExited, format!("the agent of {id} {exit} as it started")).hint(
            format!("run `ao restore {id}` to try again{afresh}, or `ao kill {id}` to remove it"),
        )
    });
    NewEvent::session(
        id,
        Change::SessionExited { exit: Some(exit.clone()), error },
        &Cause::AgentExited { exit },
    )
}

/// The start failed before any agent ran. `nothing_made` says that no worktree is at its path.
pub fn start_failed(record: &Record, error: Error, nothing_made: bool) -> Vec<NewEvent> {
    let id = record.id();
    let Phase::Starting(start) = &record.phase else { return Vec::new() };
    if record.is_standby {
        return vec![NewEvent::session(id, Change::StandbyFailed { error }, &record.cause)];
    }
    let cause = Cause::StartFailed {
        message: error.message.clone(),
        ordered_by: Box::new(record.cause.clone()),
    };
    let refused =
        matches!(error.code, ErrorCode::BranchMoved | ErrorCode::BranchInUse | ErrorCode::NotARepo);
    let tear_down = match start.prior.as_ref().map(|prior| &prior.phase) {
        Some(Phase::Terminated(_))
            if record.checkout == Checkout::Unmade && nothing_made && refused =>
        {
            None
        }
        Some(Phase::Stopped { .. }) => None,
        Some(Phase::Terminated(_)) => Some(record.checkout == Checkout::Unmade),
        Some(_) => Some(false),
        // A worktree that was taken over stays, since the user has worked in it.
        None => Some(record.site.adopted.is_none()),
    };
    let changes = match tear_down {
        None => vec![Change::RestoreFailed { error }],
        Some(tear_down) => {
            let permitted =
                tear_down && guard::allow_ending(record, &cause, Terms::default()).is_ok();
            let exited = Change::SessionExited { exit: None, error: Some(error) };
            std::iter::once(exited)
                .chain(permitted.then_some(Change::TerminationOrdered { forced: false }))
                .collect()
        }
    };
    changes.into_iter().map(|change| NewEvent::session(id, change, &cause)).collect()
}

/// Whether nobody waits for the outcome of the session's start.
pub fn is_unattended(record: &Record) -> bool {
    let is_first_start = matches!(record.phase, Phase::Starting(Start { prior: None, .. }));
    record.restarts > 0
        || (is_first_start && (record.work.has_waited || record.work.task_key.is_some()))
}

/// The notice for an agent's death, unless the only one who cares is waiting for its start.
pub fn death_notice(record: &Record, exit: &Exit) -> Option<(NoticeKind, String)> {
    let is_news =
        record.phase == Phase::Running || is_unattended(record) || record.spawned_by.is_some();
    let kind = if *exit == Exit::Code(0) { NoticeKind::Finished } else { NoticeKind::Died };
    is_news.then(|| (kind, format!("the agent {exit}")))
}

/// The activity that the `launching` event begins. A resumed conversation keeps the
/// result of its last turn, unless the agent is told to go on.
pub fn first_activity(
    record: &Record,
    old: &Activity,
    launching: &Change,
    now: Timestamp,
) -> Activity {
    let (Phase::Starting(start), &Change::AgentLaunching { launch, opening, prompted, .. }) =
        (&record.phase, launching)
    else {
        return old.clone();
    };
    if opening != Opening::Resumed || start.mode == StartMode::Continue {
        return Activity::launched(launch, prompted, now);
    }
    let mut activity = old.resumed(launch, now);
    // What was unseen in an exited session is the exit, and whoever restores it has seen that.
    let had_exited = start.prior.as_ref().is_some_and(|it| it.phase.state() == State::Exited);
    activity.unseen &= !had_exited || old.last_turn_was(TurnEnd::CutOff);
    activity
}

/// How long a new supervisor holds back a restart that an earlier one left pending. `ao stop` starts
/// a daemon in order to call such a restart off, and its order has to get in first.
const RESTART_DELAY_AFTER_START_UP: Duration = Duration::from_secs(5);

/// The restart policy, where it is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Restarts {
    /// How many restarts in a row it allows.
    pub budget: u32,
    pub supervisor_started_at: Timestamp,
}

impl Restarts {
    pub fn of(settings: &Settings, supervisor_started_at: Timestamp) -> Option<Self> {
        (settings.restart == RestartPolicy::OnFailure)
            .then_some(Self { budget: settings.restart_budget, supervisor_started_at })
    }
}

/// When the restart policy starts the exited agent again, if it does.
pub fn restart_at(record: &Record, restarts: Option<Restarts>) -> Option<Timestamp> {
    if is_stopped_for_an_answer(record) || is_switching(record) || is_woken(record) {
        return Some(record.since);
    }
    let Restarts { budget, supervisor_started_at } = restarts?;
    let mut due = record.since + back_off(record.restarts + 1);
    if record.since < supervisor_started_at {
        due = due.max(supervisor_started_at + RESTART_DELAY_AFTER_START_UP);
    }
    (wants_restart(record) && record.restarts < budget).then_some(due)
}

/// Whether the agent was stopped only to be started again, past a dialog that has been answered elsewhere.
pub fn is_stopped_for_an_answer(record: &Record) -> bool {
    matches!((&record.phase, &record.cause), (Phase::Stopped { .. }, Cause::DialogAnswered { .. }))
        && record.failed_restore.is_none()
}

/// Whether the agent was stopped only for another to take its place.
pub fn is_switching(record: &Record) -> bool {
    matches!(record.phase, Phase::Stopped { .. })
        && record.switch.is_some()
        && !record.is_unadmitted
}

/// Whether a message waits for an agent that is asleep.
pub fn is_woken(record: &Record) -> bool {
    matches!(record.phase, Phase::Stopped { .. })
        && record.is_asleep()
        && record.messages.pending() > 0
}

/// Where the restart policy stands with an exited agent that it covers.
pub fn restart_note(record: &Record, restarts: Option<Restarts>) -> Option<String> {
    let (made, budget) = (record.restarts, restarts?.budget);
    wants_restart(record).then(|| match made < budget {
        true => format!("restart {} of {budget} is coming", made + 1),
        false => format!("{} did not help", counted(made as usize, "restart")),
    })
}

fn wants_restart(record: &Record) -> bool {
    let Phase::Exited { exit: Some(exit), error } = &record.phase else { return false };
    // Whoever ordered a start that failed has been told, and decides.
    let unattended = error.is_none() || record.restarts > 0;
    *exit != Exit::Code(0) && unattended
}

/// The last event of a teardown.
pub fn terminated(
    record: &Record,
    worktree: Removal,
    branch: BranchFate,
    keep_until: Timestamp,
) -> Change {
    let teardown = record.phase.teardown();
    let (ended, commands) = (teardown.ended, teardown.commands.unwrap_or_default());
    let report = Report {
        ended,
        saved: record.saved.clone(),
        commands,
        worktree,
        branch,
        keep_until,
        is_expired: false,
    };
    Change::SessionTerminated { report: Box::new(report) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{State, TeardownStep, ports::Saved, rules::fixture::*};

    fn with(record: Record, drafts: impl IntoIterator<Item = NewEvent>) -> Record {
        drafts
            .into_iter()
            .fold(record, |record, draft| after_by(record, &draft.cause, [draft.change]))
    }

    fn gone() -> Record {
        let saving = after(
            running(),
            [
                Change::TerminationOrdered { forced: false },
                Change::WorkSaved { saved: Saved::default() },
            ],
        );
        after(saving.clone(), [terminated(&saving, Removal::Removed, BranchFate::Deleted, at(9))])
    }

    fn resuming(was_prompted: bool) -> Record {
        let launching = Change::AgentLaunching {
            launch: 2,
            opening: Opening::Resumed,
            conversation: Some("c".into()),
            prompted: false,
        };
        after(Record { was_prompted, ..gone() }, [restore(), launching])
    }

    fn failure(code: ErrorCode) -> Error {
        Error::new(code, "no")
    }

    #[test]
    fn a_dead_agent_is_exited_or_stopped_and_never_torn_down() {
        for (exit, state) in [
            (Exit::Code(0), State::Exited),
            (Exit::Signal(9), State::Exited),
            (Exit::Lost("reboot".into()), State::Stopped),
        ] {
            assert_eq!(
                with(running(), [died(&running(), exit, Conversation::CannotTell, false)])
                    .phase
                    .state(),
                state
            );
        }
    }

    #[test]
    fn a_failed_resume_starts_afresh_only_where_nothing_can_be_lost() {
        let outcome = |was_prompted, transcript| {
            with(
                resuming(was_prompted),
                [died(&resuming(was_prompted), Exit::Code(1), transcript, false)],
            )
        };
        assert_eq!(outcome(true, Conversation::Missing).phase.state(), State::Starting);
        assert_eq!(outcome(false, Conversation::CannotTell).phase.state(), State::Starting);
        for failed in
            [outcome(false, Conversation::NotMissing), outcome(true, Conversation::CannotTell)]
        {
            assert_eq!(
                (failed.phase.state(), failed.conversation.as_deref()),
                (State::Exited, Some("c"))
            );
        }
    }

    #[test]
    fn a_failed_spawn_is_torn_down_even_if_pinned() {
        let pinned = Record { pinned: true, ..spawned() };
        assert_eq!(
            with(pinned.clone(), start_failed(&pinned, failure(ErrorCode::SetupFailed), false))
                .phase
                .state(),
            State::Terminating
        );
    }

    #[test]
    fn a_refused_restore_keeps_the_cause_and_the_snapshot() {
        let restoring = after_by(gone(), &Cause::board(), [restore()]);
        let refused = with(
            restoring.clone(),
            start_failed(&restoring, failure(ErrorCode::BranchMoved), true),
        );
        assert_eq!(
            (&refused.phase, &refused.cause, &refused.saved),
            (&gone().phase, &person(), &gone().saved)
        );
    }

    #[test]
    fn a_stopped_session_that_cannot_start_is_still_owed_a_restore() {
        let restoring = after(running(), [Change::SessionStopped { mid_turn: true }, restore()]);
        let failed = with(
            restoring.clone(),
            start_failed(&restoring, failure(ErrorCode::RuntimeFailed), false),
        );
        assert_eq!(failed.phase, Phase::Stopped { mid_turn: true });
    }

    #[test]
    fn a_stuck_teardown_is_retried_ever_more_slowly() {
        let stuck = || Change::TeardownStuck {
            step: TeardownStep::SaveWork,
            error: failure(ErrorCode::Io),
        };
        let thrice = after(
            running(),
            [Change::TerminationOrdered { forced: false }, stuck(), stuck(), stuck()],
        );
        assert_eq!(
            (next(&thrice, at(3)), next(&thrice, at(4))),
            (Step::Wait(at(4)), Step::StopActor)
        );
    }

    #[test]
    fn restarts_back_off_and_stop_at_their_budget() {
        let settings = Settings {
            restart: RestartPolicy::OnFailure,
            restart_budget: 3,
            ..Settings::default()
        };
        let due = |restarts, code| {
            let record = Record { restarts, ..running() };
            restart_at(
                &with(
                    record.clone(),
                    [died(&record, Exit::Code(code), Conversation::CannotTell, false)],
                ),
                Restarts::of(&settings, at(0)),
            )
        };
        assert_eq!(
            [due(0, 1), due(2, 1), due(3, 1), due(0, 0)],
            [Some(at(1)), Some(at(4)), None, None]
        );
    }
}
