//! When a message may be typed to an agent, and in what form. Text never goes into a dialog, or on
//! top of a person's draft.

use std::time::Duration;

use super::{
    activity::{Activity, Doing},
    prompt_text::PromptEnd,
    record::{Phase, Record},
    typing_blockers::Blocker,
};
use crate::{
    Delivery, Error, ErrorCode, LONGEST_MESSAGE, Message, Queued, Receipt, Result, Timestamp,
    agent::{Means, Profile, SignalKind},
    ports::Screen,
    text::{inert, last_lines},
};

/// A person who pressed a key this recently is still typing.
const TYPING: Duration = Duration::from_secs(10);
/// An agent signals the end of a turn from within it, and may look busy for this long afterwards.
const WINDING_UP: Duration = Duration::from_secs(10);
const LONGEST_QUEUE: usize = 1000;
/// Messages that end an agent as its own `/exit` does, with no prefix.
const EXIT_WORDS: [&str; 6] = ["exit", "quit", ":q", ":q!", ":wq", ":wq!"];

/// Whether the message has no text of its own, and only asks for the waiting ones to be typed.
pub fn only_releases(record: &Record, message: &Message) -> bool {
    message.anyway && message.text.is_empty() && !message.raw && record.messages.pending() > 0
}

/// Whether what a terminal has sent is a person's typing. A terminal also reports its focus and the
/// mouse, and answers questions about itself.
pub fn is_keyboard_input(input: &[u8]) -> bool {
    !matches!(
        input,
        [0x1b, b'[', b'I' | b'O' | b'<' | b'?' | b'>', ..] | [0x1b, b']' | b'P', _, ..]
    )
}

/// Refuses a message that the session's agent could never get.
pub fn accept(record: &Record, message: &Message) -> Result<()> {
    let id = record.id();
    if message.text.len() > LONGEST_MESSAGE {
        return Err(Error::new(
            ErrorCode::TooLarge,
            format!("the message is over the limit of {LONGEST_MESSAGE} bytes (1 MiB)"),
        )
        .hint("put the text in a file, and name that file in a short message"));
    }
    if message.text.trim().is_empty() && !message.raw && !only_releases(record, message) {
        return Err(Error::new(ErrorCode::InvalidInput, "the message is empty")
            .hint("give some text, or add --raw to send a bare Enter"));
    }
    if !record.phase.has_agent() && !record.is_asleep() {
        return Err(Error::new(
            ErrorCode::AgentExited,
            format!("{id} is {}, so it has no agent to read a message", record.phase.state()),
        )
        .hint(format!("run `ao restore {id}` first")));
    }
    if record.messages.pending() >= LONGEST_QUEUE && !only_releases(record, message) {
        return Err(Error::new(
            ErrorCode::TooLarge,
            format!("{LONGEST_QUEUE} messages are waiting for {id} already"),
        )
        .hint(format!("see what holds them up with `ao attach {id}`")));
    }
    Ok(())
}

/// What the message waits for, as far as that is known without a look at the screen.
/// `anyway` is [`Message::anyway`].
pub fn blocked_by_activity(
    record: &Record,
    activity: &Activity,
    profile: &Profile,
    message: Queued,
    anyway: bool,
) -> Option<Blocker> {
    // Of any other agent, the next news is that its first turn is over.
    let tells_of_turns = profile.sends(SignalKind::Prompted) || profile.sends(SignalKind::Working);
    match activity.doing {
        _ if record.phase != Phase::Running => Some(Blocker::Start),
        Doing::NeedsInput if activity.has_signalled || !anyway => Some(Blocker::Dialog),
        _ if anyway => None,
        Doing::Unknown if profile.shows_readiness() => Some(Blocker::Readiness),
        Doing::Working if activity.expects_turn && tells_of_turns => Some(Blocker::Readiness),
        Doing::Working if message.when_idle => Some(Blocker::Turn),
        Doing::Unknown if message.when_idle && activity.expects_turn && profile.reports() => {
            Some(Blocker::Turn)
        }
        Doing::Unknown | Doing::Working | Doing::Idle | Doing::NeedsInput => None,
    }
}

/// What to do for the next message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TypingStep {
    Type,
    Wait(Blocker),
    /// Press these keys, to move this earlier prompt out of the input box.
    SetAside(String, PromptEnd),
}

/// Decides by a look at the screen, with its styles, just before `text` would be typed.
pub fn next_step(
    screen: &Screen,
    activity: &Activity,
    profile: &Profile,
    message: Queued,
    text: &str,
    anyway: bool,
    now: Timestamp,
) -> TypingStep {
    let is_between_turns = activity.doing == Doing::Idle || activity.signalled_end.is_some();
    let has_just_finished = is_between_turns && now.since(activity.since) < WINDING_UP;
    let looks_busy = match profile.read_screen(screen) {
        Some((Means::NeedsInput, _)) => return TypingStep::Wait(Blocker::Dialog),
        reading => matches!(reading, Some((Means::Working, _))),
    };
    if anyway {
        return TypingStep::Type;
    }
    if profile.hides_input(screen) {
        let is_busy = looks_busy || activity.doing == Doing::Working;
        return TypingStep::Wait(if is_busy { Blocker::Turn } else { Blocker::HiddenInput });
    }
    // Codex keeps a prompt for the next turn, but refuses a command such as `/clear`.
    if looks_busy && has_just_finished && message.is_raw {
        return TypingStep::Wait(Blocker::Turn);
    }
    // A bare Enter is an order to send what is in the box.
    let typed = profile.read_input(screen).filter(|typed| !typed.is_empty() && !text.is_empty());
    if is_typing(screen, now) && (message.when_idle || typed.is_some()) {
        return TypingStep::Wait(Blocker::Typing);
    }
    let Some(typed) = typed else { return TypingStep::Type };
    let keys = profile.input.as_ref().and_then(|input| input.set_aside.clone());
    match keys.zip(returned_prompt(activity, &typed)) {
        Some((keys, prompt)) => TypingStep::SetAside(keys, prompt.clone()),
        None => TypingStep::Wait(Blocker::Draft),
    }
}

/// The earlier prompt that the agent has put back into its input box, if that is all of `typed`.
pub fn returned_prompt<'a>(activity: &'a Activity, typed: &str) -> Option<&'a PromptEnd> {
    let earlier = [&activity.prompt_set_aside, &activity.last_prompt];
    earlier.into_iter().flatten().find(|prompt| prompt.is_shown_as(typed))
}

pub fn is_typing(screen: &Screen, now: Timestamp) -> bool {
    screen.typed_at.is_some_and(|at| now.since(at) < TYPING)
}

/// `text` in a form that the agent reads as text, and not as keys or one of its own commands.
pub fn as_text(text: &str, profile: &Profile) -> String {
    let mut text = inert(text).into_owned();
    let is_exit = EXIT_WORDS.iter().any(|word| text.trim().eq_ignore_ascii_case(word));
    let is_command = |prefix: &String| is_exit || text.trim_start().starts_with(prefix);
    if profile.command_prefixes.iter().any(is_command) {
        text.insert_str(0, "Message: ");
    }
    // Such agents read a backslash before Enter as "add a line".
    if !profile.command_prefixes.is_empty() && text.ends_with('\\') {
        text.push(' ');
    }
    text
}

/// Whether the screen shows that the agent has yet to take in what was pasted.
pub fn awaits_paste(screen: &Screen, profile: &Profile, pasted: &str) -> bool {
    if profile.input.is_some() {
        return !profile.shows_dialog(screen)
            && profile.read_input(screen).is_none_or(|typed| typed.is_empty());
    }
    let end = pasted.split_whitespace().next_back().unwrap_or_default();
    let last_rows = last_lines(&screen.text, 3);
    profile.shows_prompt(screen) && !last_rows.lines().any(|row| row.trim_end().ends_with(end))
}

pub fn receipt(message_id: u64, delivery: Delivery, waits_for: Option<&str>) -> Receipt {
    Receipt { message_id, delivery, waits_for: waits_for.map(str::to_owned) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixture::*;

    #[test]
    fn nothing_goes_into_a_dialog_and_automatic_messages_wait_for_the_turns_end() {
        let held = |doing, when_idle| {
            let activity = Activity { doing, ..Activity::default() };
            blocked_by_activity(
                &running(),
                &activity,
                &Profile::default(),
                Queued { when_idle, ..Queued::default() },
                false,
            )
            .is_some()
        };
        assert_eq!([held(Doing::NeedsInput, false), held(Doing::Working, true)], [true; 2]);
        assert_eq!(
            [held(Doing::Working, false), held(Doing::Idle, true), held(Doing::Unknown, false)],
            [false; 3]
        );
    }

    #[test]
    fn a_raw_message_waits_a_while_for_an_idle_agent_to_stop_looking_busy() {
        let profile = toml::from_str("screen = [{means = 'working', text = 'busy'}]").unwrap();
        let held = |doing, text: &str, is_raw, second| {
            let activity = Activity { doing, since: at(0), ..Activity::default() };
            let screen = Screen { text: text.to_owned(), ..Screen::default() };
            let message = Queued { is_raw, ..Queued::default() };
            next_step(&screen, &activity, &profile, message, "hi", false, at(second))
                != TypingStep::Type
        };
        assert!(held(Doing::Idle, "busy", true, 9));
        assert!(!held(Doing::Idle, "busy", true, 10) && !held(Doing::Idle, ">", true, 0));
        assert!(!held(Doing::Idle, "busy", false, 0) && !held(Doing::Working, "busy", true, 0));
    }

    #[test]
    fn text_that_an_agent_would_obey_stays_text() {
        let agent =
            Profile { command_prefixes: vec!["!".into(), "/".into()], ..Profile::default() };
        assert_eq!(as_text(" !rm -rf .\x1b[201~\\", &agent), "Message:  !rm -rf .␛[201~\\ ");
        assert_eq!(as_text("/bin/ls \\", &Profile::default()), "/bin/ls \\");
    }
}
