//! When a wait for a session is over, and what its result is.

use crate::{Error, ErrorCode, SessionId, SessionInfo, State, Status, TurnEnd, text::some_of};

/// The result of a wait for any of the states or statuses in `goal`, or `None` while it goes on.
/// With an empty goal, it ends when the agent has nothing more to do: it is idle, needs input, or
/// has ended and will not be restarted. Work that lands by itself is waited for too.
pub fn result(goal: &[Status], session: &SessionInfo) -> Option<Result<(), Error>> {
    let id = &session.id;
    let has_failed = session.is_idle && session.last_turn == Some(TurnEnd::Failed);
    let wants_idle = goal.is_empty() || goal.contains(&Status::Idle);
    if has_failed && wants_idle && !goal.contains(&Status::Failed) {
        return Some(Err(turn_failed(id, session.note.as_deref().unwrap_or("its turn failed"))));
    }
    if is_met(goal, session) {
        return Some(Ok(()));
    }
    is_out_of_reach(goal, session).then(|| {
        let (status, wanted) = (status_in_words(session), goal_in_words(goal));
        let message = format!("{id} is {status}, and so will not be {wanted}");
        Err(Error::new(ErrorCode::WrongState, message)
            .hint(format!("`ao why {id}` says what happened")))
    })
}

/// The same for a wait that any one of the sessions ends, with that session. One that can no longer
/// meet the goal ends it only if none can.
pub fn first_result<'a>(
    goal: &[Status],
    sessions: &'a [SessionInfo],
) -> Option<Result<&'a SessionInfo, Error>> {
    let results = sessions.iter().filter_map(|it| Some(result(goal, it)?.map(|()| it)));
    let (out_of_reach, over): (Vec<_>, Vec<_>) =
        results.partition(|it| it.as_ref().is_err_and(|error| error.code == ErrorCode::WrongState));
    let has_no_hope = out_of_reach.len() == sessions.len();
    over.into_iter().chain(out_of_reach.into_iter().filter(|_| has_no_hope)).next()
}

/// The error for a wait whose time ran out.
pub fn timed_out(goal: &[Status], session: &SessionInfo) -> Error {
    let (id, status, wanted) = (&session.id, status_in_words(session), goal_in_words(goal));
    Error::new(ErrorCode::TimedOut, format!("time is up, and {id} is {status}, not {wanted}"))
        .hint(format!("`ao output {id}` shows what it is doing"))
}

/// The same for a wait that any one of the sessions would have ended.
pub fn timed_out_for_all(goal: &[Status], sessions: &[SessionId]) -> Error {
    let names: Vec<_> = sessions.iter().map(ToString::to_string).collect();
    let message =
        format!("time is up, and none of {} is {}", some_of(names.iter()), goal_in_words(goal));
    Error::new(ErrorCode::TimedOut, message).hint("`ao ls` shows what they are doing")
}

/// The error for a wait whose turn ended as `remark` says.
pub fn turn_failed(id: &SessionId, remark: &str) -> Error {
    Error::new(ErrorCode::TurnFailed, format!("{id}: {remark}")).hint(format!(
        "`ao output {id}` shows its screen, and `ao send {id} TEXT` has it try again"
    ))
}

fn is_met(goal: &[Status], session: &SessionInfo) -> bool {
    if goal.is_empty() {
        let is_landing = session.land
            && session.problem.is_none()
            && match session.status {
                Status::Checking => true,
                Status::Ready => session.stacked_on.is_some(),
                _ => false,
            };
        let needs_person = matches!(session.status, Status::NeedsInput | Status::Blocked);
        return !is_landing && (is_over(session) || session.is_idle || needs_person);
    }
    goal.iter().any(|&wanted| match wanted {
        // The status is still `idle` while a message that begins the next turn is on its way.
        Status::Idle => session.is_idle,
        Status::Failed => session.is_idle && session.last_turn == Some(TurnEnd::Failed),
        Status::Ready if session.status == Status::Asleep => session.finished_at.is_some(),
        _ => session.status == wanted || session.state.as_str() == wanted.as_str(),
    })
}

/// Whether it would take a restore to meet the goal, and a restore is not what it waits for.
fn is_out_of_reach(goal: &[Status], session: &SessionInfo) -> bool {
    let needs_the_agent = |wanted: &Status| {
        matches!(wanted, Status::Idle | Status::Working | Status::NeedsInput | Status::Failed)
    };
    let is_a_restore = |wanted: &Status| matches!(wanted, Status::Starting | Status::Running);
    match session.state {
        _ if session.status == Status::Checking => false,
        State::Terminated => !goal.iter().any(is_a_restore),
        _ => is_over(session) && goal.iter().all(needs_the_agent),
    }
}

/// Whether it has no agent, and gets none unless somebody orders that.
fn is_over(session: &SessionInfo) -> bool {
    matches!(session.state, State::Exited | State::Stopped | State::Terminated)
        && session.restarts_at.is_none()
        && session.retries_at.is_none()
}

fn status_in_words(session: &SessionInfo) -> &'static str {
    match session.status {
        // "Done" says nothing of the agent.
        Status::Merged => session.state.as_str(),
        status => status.label(),
    }
}

fn goal_in_words(goal: &[Status]) -> String {
    match goal {
        [] => "finished".to_owned(),
        _ => goal.iter().map(|status| status.as_str()).collect::<Vec<_>>().join(" or "),
    }
}
