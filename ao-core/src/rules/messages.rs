//! The queue of messages for an agent: in order, at most once, and never into a dialog.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    activity::{Activity, Doing},
    record::{Phase, Record},
};
use crate::{
    Cause, Change, Delivery, Error, ErrorCode, LONGEST_MESSAGE, Message, Queued, Receipt, Result,
    Timestamp,
    agent::{Means, Profile, SignalKind},
    ports::Screen,
    text::{inert, last_lines},
};

/// A person who pressed a key this recently is still typing.
const TYPING: Duration = Duration::from_secs(10);
/// An agent signals the end of a turn from within it, and may look busy for this long afterwards.
const WINDING_UP: Duration = Duration::from_secs(10);
const LONGEST_QUEUE: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mailbag {
    pub last_id: u64,
    pub waiting: Vec<Queued>,
    /// The message that may have been typed, and so is never typed again.
    pub sending: Option<Queued>,
    pub uncertain: usize,
    /// Who sent each pending message, since its typing is their doing.
    pub senders: BTreeMap<u64, Cause>,
}

impl Mailbag {
    pub fn apply(&mut self, change: &Change, cause: &Cause) {
        match change {
            Change::MessageQueued { message } => {
                self.last_id = self.last_id.max(message.id);
                self.senders.insert(message.id, cause.clone());
                self.waiting
                    .insert(if message.is_prompt { 0 } else { self.waiting.len() }, *message);
            }
            Change::MessageMoved { message_id, delivery } => {
                let place = self.waiting.iter().position(|message| message.id == *message_id);
                let moved = place.map(|place| self.waiting.remove(place)).or(self.sending.take());
                match delivery {
                    Delivery::Queued => drop(self.waiting.splice(..0, moved)),
                    Delivery::Sending => self.sending = moved,
                    Delivery::Uncertain => self.uncertain += 1,
                    Delivery::Delivered | Delivery::Confirmed => {}
                }
                if !matches!(delivery, Delivery::Queued | Delivery::Sending) {
                    self.senders.remove(message_id);
                }
            }
            Change::AgentLaunching { .. } => self.uncertain = 0,
            Change::SessionTerminated { .. } => {
                *self = Self { last_id: self.last_id, ..Self::default() }
            }
            _ => {}
        }
    }

    pub fn pending(&self) -> usize {
        self.waiting.len() + usize::from(self.sending.is_some())
    }

    /// The entry that the next message gets.
    pub fn entry(&self, message: &Message) -> Queued {
        Queued {
            id: self.last_id + 1,
            is_prompt: false,
            when_idle: message.when_idle,
            is_raw: message.raw,
        }
    }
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
    if message.text.trim().is_empty() && !message.raw {
        return Err(Error::new(ErrorCode::InvalidInput, "the message is empty")
            .hint("give some text, or add --raw to send a bare Enter"));
    }
    if !record.phase.is_live() {
        return Err(Error::new(
            ErrorCode::AgentExited,
            format!("{id} is {}, so it has no agent to read a message", record.phase.state()),
        )
        .hint(format!("run `ao restore {id}` first")));
    }
    if record.mailbag.pending() >= LONGEST_QUEUE {
        return Err(Error::new(
            ErrorCode::TooLarge,
            format!("{LONGEST_QUEUE} messages are waiting for {id} already"),
        )
        .hint(format!("see what holds them up with `ao attach {id}`")));
    }
    Ok(())
}

/// What the message waits for, as far as that is known without a look at the screen.
pub fn held_by_activity(
    record: &Record,
    activity: &Activity,
    profile: &Profile,
    message: Queued,
) -> Option<&'static str> {
    // Of any other agent, the next news is that its first turn is over.
    let tells_of_turns = profile.sends(SignalKind::Prompted) || profile.sends(SignalKind::Working);
    match activity.doing {
        _ if record.phase != Phase::Running => Some("the agent to start"),
        Doing::NeedsInput => Some("a person to answer the agent's dialog"),
        Doing::Unknown if profile.shows_readiness() => Some("the agent to be ready"),
        Doing::Working if activity.expects_turn && tells_of_turns => Some("the agent to be ready"),
        Doing::Working if message.when_idle => Some("the agent to finish its turn"),
        Doing::Unknown if message.when_idle && activity.expects_turn && profile.reports() => {
            Some("the agent to finish its turn")
        }
        Doing::Unknown | Doing::Working | Doing::Idle => None,
    }
}

/// What the message waits for, by a look at the screen just before it would be typed.
pub fn held_by_screen(
    screen: &Screen,
    activity: &Activity,
    profile: &Profile,
    message: Queued,
    now: Timestamp,
) -> Option<&'static str> {
    let has_just_finished = activity.doing == Doing::Idle && now.since(activity.since) < WINDING_UP;
    match profile.read_screen(screen) {
        Some((Means::NeedsInput, _)) => Some("a person to answer the agent's dialog"),
        // Codex keeps a prompt for the next turn, but refuses a command such as `/clear`.
        Some((Means::Working, _)) if message.is_raw && has_just_finished => {
            Some("the agent to finish its turn")
        }
        _ => (message.when_idle && is_typing(screen, now)).then_some("a person to stop typing"),
    }
}

pub fn is_typing(screen: &Screen, now: Timestamp) -> bool {
    screen.typed_at.is_some_and(|at| now.since(at) < TYPING)
}

/// `text` in a form that the agent reads as text, and not as keys or one of its own commands.
pub fn as_text(text: &str, profile: &Profile) -> String {
    let mut text = inert(text).into_owned();
    if profile.command_prefixes.iter().any(|prefix| text.trim_start().starts_with(prefix)) {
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
    let end = pasted.split_whitespace().next_back().unwrap_or_default();
    let last_rows = last_lines(&screen.text, 3);
    profile.shows_prompt(screen) && !last_rows.lines().any(|row| row.trim_end().ends_with(end))
}

/// Whether the prompt that an agent reports is the message that was typed, and not a person's own.
pub fn confirms(prompt: &str, typed: &str) -> bool {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let start: String = squeezed(typed).chars().take(200).collect();
    prompt.is_empty() || squeezed(prompt).contains(&start)
}

pub fn receipt(message_id: u64, delivery: Delivery, waits_for: Option<&str>) -> Receipt {
    Receipt { message_id, delivery, waits_for: waits_for.map(str::to_owned) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixture::*;

    fn queued(id: u64) -> Change {
        Change::MessageQueued { message: Queued { id, is_prompt: id == 3, ..Queued::default() } }
    }

    fn moved(message_id: u64, delivery: Delivery) -> Change {
        Change::MessageMoved { message_id, delivery }
    }

    fn waiting(record: &Record) -> Vec<u64> {
        record.mailbag.waiting.iter().map(|message| message.id).collect()
    }

    #[test]
    fn the_first_prompt_goes_before_messages_sent_while_starting() {
        assert_eq!(waiting(&after(spawned(), [queued(1), queued(2), queued(3)])), [3, 1, 2]);
    }

    #[test]
    fn only_a_message_that_was_certainly_not_typed_returns_to_the_queue() {
        let sending = after(running(), [queued(1), queued(2), moved(1, Delivery::Sending)]);
        assert_eq!(waiting(&after(sending.clone(), [moved(1, Delivery::Queued)])), [1, 2]);
        let lost = after(sending, [moved(1, Delivery::Uncertain)]);
        assert_eq!(
            (waiting(&lost), lost.mailbag.uncertain, lost.mailbag.sending),
            (vec![2], 1, None)
        );
    }

    #[test]
    fn nothing_goes_into_a_dialog_and_automatic_messages_wait_for_the_turns_end() {
        let held = |doing, when_idle| {
            let activity = Activity { doing, ..Activity::default() };
            held_by_activity(
                &running(),
                &activity,
                &Profile::default(),
                Queued { when_idle, ..Queued::default() },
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
            held_by_screen(&screen, &activity, &profile, message, at(second)).is_some()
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

    #[test]
    fn a_persons_own_prompt_confirms_nothing() {
        assert!(confirms("<pasted>run the\ntests</pasted>", "run the tests"));
        assert!(!confirms("what time is it", "run the tests"));
    }
}
