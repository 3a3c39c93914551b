//! When an agent may be put to sleep. Sleep is a suspend that the next message undoes.

use super::{
    activity::{Activity, Doing},
    messages::returned_prompt,
    record::{Phase, Record},
};
use crate::{
    Error, ErrorCode, Result, Span, Timestamp,
    agent::{Means, Profile},
    ports::Screen,
};

/// Refuses a sleep that would lose the conversation or cut work off, as far as that is known without
/// a look at the screen.
pub fn allow(record: &Record, activity: &Activity, profile: &Profile) -> Result<()> {
    let why = match activity.doing {
        _ if profile.resume.is_empty() => "its agent cannot resume a conversation",
        _ if record.phase != Phase::Running => return Ok(()),
        Doing::Working => "it is in the middle of a turn",
        _ if record.messages.pending() > 0 => "a message is on its way to it",
        Doing::NeedsInput => "it shows a dialog",
        _ => return Ok(()),
    };
    Err(refusal(record, why))
}

/// The same, by its screen with its styles.
pub fn allow_by_screen(
    record: &Record,
    screen: &Screen,
    activity: &Activity,
    profile: &Profile,
) -> Result<()> {
    let is_draft = |typed: String| !typed.is_empty() && returned_prompt(activity, &typed).is_none();
    let why = match profile.read_screen(screen) {
        Some((Means::Working, _)) => "it looks busy",
        Some((Means::NeedsInput, _)) => "it shows a dialog",
        _ if profile.hides_input(screen) => "it shows a screen that no rule knows",
        _ if profile.read_input(screen).is_some_and(is_draft) => "its input box holds a draft",
        _ => return Ok(()),
    };
    Err(refusal(record, why))
}

fn refusal(record: &Record, why: &str) -> Error {
    let id = record.id();
    Error::new(ErrorCode::WrongState, format!("{id} cannot sleep, because {why}"))
        .hint(format!("look with `ao attach {id}`; `ao kill {id}` ends it, and saves its work"))
}

/// When the agent has been idle for `sleep_after`, unless something keeps it awake.
pub fn due_at(
    record: &Record,
    activity: &Activity,
    profile: &Profile,
    sleep_after: Span,
    touched_at: Timestamp,
) -> Option<Timestamp> {
    let is_at_rest = record.phase == Phase::Running
        && activity.doing == Doing::Idle
        && activity.retry.is_none()
        && !activity.background.has_commands();
    let may_sleep = is_at_rest && !record.pinned && allow(record, activity, profile).is_ok();
    may_sleep.then(|| activity.since.max(record.since).max(touched_at) + sleep_after.0)
}
