//! The queue of messages for an agent: in order, at most once, and never into a dialog.

use std::{collections::BTreeMap, fmt, sync::LazyLock, time::Duration};

use regex_lite::Regex;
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
/// Messages that end an agent as its own `/exit` does, with no prefix.
const EXIT_WORDS: [&str; 6] = ["exit", "quit", ":q", ":q!", ":wq", ":wq!"];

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

/// Whether the message has no text of its own, and only asks for the waiting ones to be typed.
pub fn only_releases(record: &Record, message: &Message) -> bool {
    message.anyway && message.text.is_empty() && !message.raw && record.mailbag.pending() > 0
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
    if !record.phase.is_live() {
        return Err(Error::new(
            ErrorCode::AgentExited,
            format!("{id} is {}, so it has no agent to read a message", record.phase.state()),
        )
        .hint(format!("run `ao restore {id}` first")));
    }
    if record.mailbag.pending() >= LONGEST_QUEUE && !only_releases(record, message) {
        return Err(Error::new(
            ErrorCode::TooLarge,
            format!("{LONGEST_QUEUE} messages are waiting for {id} already"),
        )
        .hint(format!("see what holds them up with `ao attach {id}`")));
    }
    Ok(())
}

/// What a message waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Hold {
    Start,
    Readiness,
    Turn,
    Dialog,
    Typing,
    Draft,
    HiddenInput,
    Terminal,
    NoAgent,
}

impl Hold {
    /// Whether it lasts until a person acts, though the agent shows no dialog that is known.
    pub fn needs_person(self) -> bool {
        matches!(self, Self::Draft | Self::HiddenInput)
    }

    /// Completes "it waits for …".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Start => "the agent to start",
            Self::Readiness => "the agent to be ready",
            Self::Turn => "the agent to finish its turn",
            Self::Dialog => "a person to answer the agent's dialog",
            Self::Typing => "a person to stop typing",
            Self::Draft => "a person to send or clear the draft in the agent's input box",
            Self::HiddenInput => {
                "the agent's input box, which no screen rule finds; \
                 look with `ao attach`, and if the box is there, run `ao send --anyway` for the session"
            }
            Self::Terminal => "the terminal to answer",
            Self::NoAgent => "the agent, which is not there",
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.in_words())
    }
}

/// What the message waits for, as far as that is known without a look at the screen.
/// `anyway` is [`Message::anyway`].
pub fn held_by_activity(
    record: &Record,
    activity: &Activity,
    profile: &Profile,
    message: Queued,
    anyway: bool,
) -> Option<Hold> {
    // Of any other agent, the next news is that its first turn is over.
    let tells_of_turns = profile.sends(SignalKind::Prompted) || profile.sends(SignalKind::Working);
    match activity.doing {
        _ if record.phase != Phase::Running => Some(Hold::Start),
        Doing::NeedsInput if activity.heard || !anyway => Some(Hold::Dialog),
        _ if anyway => None,
        Doing::Unknown if profile.shows_readiness() => Some(Hold::Readiness),
        Doing::Working if activity.expects_turn && tells_of_turns => Some(Hold::Readiness),
        Doing::Working if message.when_idle => Some(Hold::Turn),
        Doing::Unknown if message.when_idle && activity.expects_turn && profile.reports() => {
            Some(Hold::Turn)
        }
        Doing::Unknown | Doing::Working | Doing::Idle | Doing::NeedsInput => None,
    }
}

/// What to do for the next message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Type,
    Wait(Hold),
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
) -> Step {
    let is_between_turns = activity.doing == Doing::Idle || activity.signalled_end.is_some();
    let has_just_finished = is_between_turns && now.since(activity.since) < WINDING_UP;
    let looks_busy = match profile.read_screen(screen) {
        Some((Means::NeedsInput, _)) => return Step::Wait(Hold::Dialog),
        reading => matches!(reading, Some((Means::Working, _))),
    };
    if anyway {
        return Step::Type;
    }
    if profile.hides_input(screen) {
        let is_busy = looks_busy || activity.doing == Doing::Working;
        return Step::Wait(if is_busy { Hold::Turn } else { Hold::HiddenInput });
    }
    // Codex keeps a prompt for the next turn, but refuses a command such as `/clear`.
    if looks_busy && has_just_finished && message.is_raw {
        return Step::Wait(Hold::Turn);
    }
    // A bare Enter is an order to send what is in the box.
    let typed = profile.read_input(screen).filter(|typed| !typed.is_empty() && !text.is_empty());
    if is_typing(screen, now) && (message.when_idle || typed.is_some()) {
        return Step::Wait(Hold::Typing);
    }
    let Some(typed) = typed else { return Step::Type };
    let keys = profile.input.as_ref().and_then(|input| input.set_aside.clone());
    match keys.zip(returned_prompt(activity, &typed)) {
        Some((keys, prompt)) => Step::SetAside(keys, prompt.clone()),
        None => Step::Wait(Hold::Draft),
    }
}

/// The earlier prompt that the agent has put back into its input box, if that is all of `typed`.
pub fn returned_prompt<'a>(activity: &'a Activity, typed: &str) -> Option<&'a PromptEnd> {
    let earlier = [&activity.prompt_set_aside, &activity.last_prompt];
    earlier.into_iter().flatten().find(|prompt| prompt.is_shown_as(typed))
}

/// Enough of a prompt to recognise it in an input box, which wraps it and may show only its end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PromptEnd {
    /// Its last characters, without white space.
    end: String,
    /// Its length in bytes, without white space.
    length: usize,
    /// Whether an agent may show a label such as `[Pasted text #1]` in its place.
    is_long: bool,
}

impl PromptEnd {
    const KEPT: usize = 100;

    pub fn of(prompt: &str) -> Self {
        let all = squeezed(prompt);
        let start = all.char_indices().nth_back(Self::KEPT - 1).map_or(0, |(at, _)| at);
        let is_long = start > 0 || prompt.trim().contains('\n');
        Self { end: all[start..].to_owned(), length: all.len(), is_long }
    }

    /// Whether an input box that holds `typed` holds this prompt and nothing else.
    pub fn is_shown_as(&self, typed: &str) -> bool {
        static LABEL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\[Pasted[^\]]*\]$").expect("the pattern is valid"));
        let typed = squeezed(typed);
        let is_same = typed.len() <= self.length && typed.ends_with(&self.end);
        !typed.is_empty() && (is_same || (self.is_long && LABEL.is_match(&typed)))
    }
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

/// Whether the prompt that an agent reports is the message that was typed, and not a person's own.
pub fn confirms(prompt: &str, typed: &str) -> bool {
    let start: String = squeezed(typed).chars().take(200).collect();
    prompt.is_empty() || squeezed(prompt).contains(&start)
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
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
            next_step(&screen, &activity, &profile, message, "hi", false, at(second)) != Step::Type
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
