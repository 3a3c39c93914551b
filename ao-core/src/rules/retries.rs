//! Going on after an error that passes with time: the limit of a plan, or an overloaded model.

use std::time::Duration;

use super::{
    activity::{Activity, MOST_RETRIES, Retry},
    record::{Phase, Record},
};
use crate::{Cause, Change, Timestamp, TurnEnd, agent::Fault};

/// The pause between two agents' retries, so that they do not all start in the same second.
pub const SPACING: Duration = Duration::from_secs(2);
/// The provider's clock may be behind this machine's.
const AFTER_RESET: Duration = Duration::from_secs(2);
/// An agent that says that it will go on by itself gets this long after the reset to do so.
pub const TIME_TO_CONTINUE: Duration = Duration::from_secs(300);

/// What a session needs next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Nothing,
    /// The limit has to be stored, once the agent's logs have been read for its reset.
    NoteLimit(Retry),
    /// A turn has got through since the limit.
    NoteLifted,
    /// Tell the agent to go on, at this time and for this cause.
    GoOn(Timestamp, Cause),
    /// It was told, and no turn followed. A second message might repeat the first.
    GiveUp,
}

pub fn next(record: &Record, activity: &Activity) -> Next {
    let Some(retry) = pending(record, activity) else {
        let has_passed =
            record.phase == Phase::Running && activity.last_turn_was(TurnEnd::Finished);
        return if has_passed && record.limit.is_some() { Next::NoteLifted } else { Next::Nothing };
    };
    match due_at(record, activity) {
        None => Next::NoteLimit(retry),
        Some(_) if record.messages.pending() > 0 => Next::Nothing,
        Some(_) if record.retried_at >= Some(retry.failed_at) => Next::GiveUp,
        Some(due) => {
            let after = match retry.fault {
                Fault::Limit => "its usage limit",
                Fault::Overload => "an overload",
            };
            Next::GoOn(due, Cause::Retry { after: after.to_owned(), attempt: activity.retries + 1 })
        }
    }
}

/// The failed turn that is to be tried again.
pub fn pending(record: &Record, activity: &Activity) -> Option<Retry> {
    activity.retry.filter(|_| record.takes_turns() && activity.launch == record.launch)
}

pub fn due_at(record: &Record, activity: &Activity) -> Option<Timestamp> {
    let retry = pending(record, activity)?;
    match retry.fault {
        Fault::Limit => Some(record.limit.filter(|it| it.noted_at >= retry.failed_at)?.until),
        Fault::Overload => {
            Some(retry.failed_at + Duration::from_secs(5 * 3_u64.pow(activity.retries)))
        }
    }
}

/// Where the reset is not known, the retries are 10 minutes apart and then ever more, which adds up
/// to over five hours.
pub fn limit_reached(record: &Record, activity: &Activity, resets_at: Option<Timestamp>) -> Change {
    let failed_at = activity.retry.map(|it| it.failed_at).unwrap_or_default();
    // An earlier reset is that of an earlier limit, unless the clocks differ a little.
    let resets_at = resets_at.filter(|at| *at + Duration::from_secs(60) > failed_at);
    let until = match resets_at {
        Some(at) if at > failed_at => at + AFTER_RESET,
        Some(_) => failed_at + Duration::from_secs(15 << activity.retries),
        None => failed_at + Duration::from_secs(600 << activity.retries),
    };
    Change::LimitReached { agent: record.harness.clone(), resets_at, until }
}

/// The one notice for all the sessions of this agent.
pub fn notice(agent: &str, resets_at: Option<Timestamp>, now: Timestamp) -> String {
    let reset = resets_at.map(|at| {
        let minutes = at.since(now).as_secs().div_ceil(60).max(1);
        format!(", which resets in {:#}", jiff::SignedDuration::from_mins(minutes as i64))
    });
    format!(
        "{agent} has reached its usage limit{}; its sessions will go on by themselves",
        reset.unwrap_or_default()
    )
}

/// The words beside the status.
pub fn note(retry: Retry, activity: &Activity) -> String {
    match retry.fault {
        Fault::Limit => "it has reached its usage limit".to_owned(),
        Fault::Overload => {
            let attempt = (activity.retries + 1).min(MOST_RETRIES);
            format!("its model is overloaded; retry {attempt} of {MOST_RETRIES} is coming")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Delivery, Queued, rules::fixture::*};

    fn failed(fault: Fault, retries: u32) -> Activity {
        let retry = Some(Retry { fault, failed_at: at(0) });
        Activity { launch: 1, retry, retries, ..Activity::default() }
    }

    #[test]
    fn an_agent_is_told_once_just_after_the_reset() {
        let activity = failed(Fault::Limit, 0);
        assert!(matches!(next(&running(), &activity), Next::NoteLimit(_)));
        let noted = after(running(), [limit_reached(&running(), &activity, Some(at(100)))]);
        let Next::GoOn(due, cause) = next(&noted, &activity) else { panic!() };
        assert_eq!(due, at(102));

        let queued = Change::MessageQueued { message: Queued { id: 1, ..Queued::default() } };
        let told = after_by(noted, &cause, [queued]);
        assert_eq!(next(&told, &activity), Next::Nothing);
        let lost = Change::MessageMoved { message_id: 1, delivery: Delivery::Uncertain };
        assert_eq!(next(&after(told, [lost]), &activity), Next::GiveUp);
    }

    #[test]
    fn retries_back_off_where_no_reset_is_known() {
        let overloaded = [0, 1, 4].map(|n| due_at(&running(), &failed(Fault::Overload, n)));
        assert_eq!(overloaded, [5, 15, 405].map(|second| Some(at(second))));
        let limited = failed(Fault::Limit, 2);
        let noted = after(running(), [limit_reached(&running(), &limited, None)]);
        assert_eq!(due_at(&noted, &limited), Some(at(2400)));
    }
}
