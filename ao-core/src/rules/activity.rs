//! What an agent is doing, from its signals and its screen.
//!
//! This changes too often for the journal. Only the latest value is kept. This file takes in
//! signals and messages, and `screen` takes in looks at the screen.

mod background;
mod screen;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, ops::RangeInclusive, path::PathBuf};

pub use background::Background;
use serde::{Deserialize, Serialize};

use super::{prompt_text::PromptEnd, typing_blockers::Blocker};
use crate::{
    NoticeKind, Status, Timestamp, TurnEnd,
    agent::{Fault, Profile, SignalKind},
    text::one_line,
};

const LONGEST_REMARK: usize = 200;
/// How many times in a row a turn is tried again after an error that passes with time.
pub const MOST_RETRIES: u32 = 5;
/// No more than this many logs of one launch are read.
const MOST_LOGS: usize = 1000;
/// The text of a `failed` signal which says that a person stopped the turn.
const INTERRUPTED: &str = "interrupted";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doing {
    #[default]
    Unknown,
    Working,
    Idle,
    NeedsInput,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Activity {
    pub launch: u32,
    pub doing: Doing,
    /// What the agent asks or waits for, or how its last turn ended.
    pub remark: Option<String>,
    /// When the last signal was read, or the screen last changed `doing`.
    pub since: Timestamp,
    /// When the agent sent that signal, which may be long before a daemon reads it.
    pub signalled_at: Timestamp,
    /// When `doing` last changed.
    pub changed_at: Timestamp,
    /// Whether any signal of this launch has come.
    #[serde(rename = "heard")]
    pub has_signalled: bool,
    /// Whether a prompt in the agent's arguments has yet to begin its turn.
    pub expects_turn: bool,
    /// When the screen first showed that the agent is still loading.
    pub loading_since: Option<Timestamp>,
    /// Whether the last signal told of a dialog that no look has found yet.
    pub expects_dialog: bool,
    /// Whether a turn has begun and not ended. A start-up dialog or spinner is no turn.
    pub in_turn: bool,
    /// The prompts that the agent has taken, and that each await an `idle`.
    pub open_turns: u32,
    pub ended_turns: u64,
    /// The end of this turn that the agent has signalled. The turn goes on until the screen agrees
    /// and nothing runs in the background, since another hook may send the agent back to work.
    pub signalled_end: Option<TurnResult>,
    /// Whether a look has found the agent busy since that signal.
    pub was_busy_after_end: bool,
    /// Whether a typed message has begun this turn, and no signal or look has yet shown work on it.
    pub is_yet_to_begin: bool,
    pub background: Background,
    /// How the latest turn ended, until the next one begins.
    pub last_turn: Option<TurnResult>,
    /// Whether that turn is to be tried again, and how many retries in a row there have been.
    pub retry: Option<Retry>,
    pub retries: u32,
    /// The logs of usage that its signals have named, and whether each is a subagent's.
    pub logs: BTreeMap<PathBuf, bool>,
    /// The latest message that has reached the agent, and the latest whose turn has ended.
    pub answering: u64,
    pub answered: u64,
    /// The messages of the latest turn that failed, and its error.
    pub failed_messages: Option<(RangeInclusive<u64>, String)>,
    /// The end of what the agent said last, until its next prompt.
    pub answer: Option<String>,
    /// Whether this launch has got past a dialog whose answer holds for other sessions too.
    pub has_passed_shared_dialog: bool,
    /// The latest prompt, which an interrupt may put back into the input box.
    pub last_prompt: Option<PromptEnd>,
    /// Such a prompt that was set aside for a message, and that comes back after each message.
    pub prompt_set_aside: Option<PromptEnd>,
    /// What holds the next message back, if only a person can clear it.
    pub blocked_by: Option<Blocker>,
    /// Whether it has finished or died since a person last looked.
    pub unseen: bool,
    /// What the last look at the screen showed, if a second look must confirm it.
    pub unconfirmed: Option<Doing>,
    /// A hash of that screen, and when it was first seen.
    pub unconfirmed_screen: u64,
    pub unconfirmed_screen_at: Timestamp,
    /// The status that the session shows, and since when. See [`super::status::track`].
    pub shown: Option<(Status, Timestamp)>,
}

/// How a turn ended, with a few words for a person unless it simply finished.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnResult {
    pub end: TurnEnd,
    pub remark: Option<String>,
    #[serde(default)]
    pub fault: Option<Fault>,
}

/// A turn that has ended in an error which passes with time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Retry {
    pub fault: Fault,
    pub failed_at: Timestamp,
}

/// One call of the signal script.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signal {
    pub launch: u32,
    pub kind: SignalKind,
    /// A hook's JSON, or plain text.
    pub payload: String,
    /// When it was sent.
    pub at: Timestamp,
}

/// What a signal carries, beside the change in activity.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SignalContent {
    pub conversation: Option<String>,
    /// The text that began a turn; empty if the agent does not say.
    pub prompt: Option<String>,
    pub answer: Option<String>,
}

impl TurnResult {
    const FINISHED: Self = Self { end: TurnEnd::Finished, remark: None, fault: None };

    fn failed(error: Option<&str>, profile: &Profile) -> Self {
        let fault = error.and_then(|error| profile.errors.fault(error));
        let remark = format!("its turn failed: {}", error.unwrap_or("see its screen"));
        Self { end: TurnEnd::Failed, remark: shortened(Some(remark)), fault }
    }

    fn interrupted() -> Self {
        Self {
            end: TurnEnd::Interrupted,
            remark: Some("its turn was interrupted".to_owned()),
            fault: None,
        }
    }

    fn cut_off(question: Option<&str>) -> Self {
        let asking = question.map(|it| format!(", while it asked: {it}")).unwrap_or_default();
        let remark = shortened(Some(format!("cut off in mid-turn{asking}")));
        Self { end: TurnEnd::CutOff, remark, fault: None }
    }

    fn never_begun(what: &str) -> Self {
        let remark = format!("it never took up {what}");
        Self { end: TurnEnd::Failed, remark: Some(remark), fault: None }
    }
}

impl Activity {
    pub fn launched(launch: u32, prompted: bool, now: Timestamp) -> Self {
        Self { launch, expects_turn: prompted, in_turn: prompted, since: now, ..Self::default() }
    }

    /// The activity of a launch that resumes this conversation, whose last turn stands as it ended.
    pub fn resumed(&self, launch: u32, now: Timestamp) -> Self {
        let (last_turn, unseen) = (self.last_turn.clone(), self.unseen && self.last_turn.is_some());
        Self {
            last_turn,
            unseen,
            answer: self.answer.clone(),
            retry: self.retry,
            retries: self.retries,
            ..Self::launched(launch, false, now)
        }
    }

    pub fn last_turn_was(&self, end: TurnEnd) -> bool {
        self.last_turn.as_ref().is_some_and(|turn| turn.end == end)
    }

    /// Whether it is in a turn, or has one that was cut off or is to be tried again.
    pub fn has_turn_left(&self) -> bool {
        self.is_mid_turn() || self.retry.is_some() || self.last_turn_was(TurnEnd::CutOff)
    }

    pub fn is_mid_turn(&self) -> bool {
        self.in_turn && matches!(self.doing, Doing::Working | Doing::NeedsInput)
    }

    /// Takes in a signal, unless it is from an earlier launch.
    pub fn apply_signal(
        &mut self,
        signal: &Signal,
        profile: &Profile,
        now: Timestamp,
    ) -> Option<SignalContent> {
        if signal.launch != self.launch {
            return None;
        }
        let (fields, at) = (profile.payload.read(signal.kind, &signal.payload), signal.at.min(now));
        let is_first = !std::mem::replace(&mut self.has_signalled, true);
        (self.since, self.signalled_at) = (now, at);
        (self.unconfirmed, self.was_busy_after_end, self.is_yet_to_begin) = (None, false, false);
        for log in fields.logs.into_iter().take(MOST_LOGS.saturating_sub(self.logs.len())) {
            self.logs.entry(log).or_insert(fields.subagent.is_some());
        }
        if let (Some(subagent), SignalKind::Prompted | SignalKind::Idle) =
            (fields.subagent, signal.kind)
        {
            self.background.set_running(subagent, signal.kind == SignalKind::Prompted);
            return Some(SignalContent::default());
        }
        if let Some(tasks) = fields.tasks {
            self.background.replace(tasks, at);
        }
        self.expects_dialog = signal.kind == SignalKind::NeedsInput;
        match signal.kind {
            // Agents also say this when they clear or compact, which is no news about the turn.
            SignalKind::Ready if !is_first => {}
            SignalKind::Ready if self.in_turn => self.set(Doing::Working, None, at),
            // A start-up dialog may be in the place of the input box, so the next look decides.
            SignalKind::Ready if profile.input.is_some() && profile.reads_screen() => {}
            SignalKind::Ready => self.set(Doing::Idle, None, at),
            SignalKind::Prompted => {
                self.open_turns = if profile.queues_prompts { self.open_turns + 1 } else { 1 };
                (self.signalled_end, self.last_prompt) =
                    (None, fields.prompt.as_deref().map(PromptEnd::of));
                self.enter_turn(Doing::Working, None, at);
            }
            SignalKind::Working => self.enter_turn(Doing::Working, None, at),
            SignalKind::NeedsInput => {
                let asked = self.remark.clone().filter(|_| self.doing == Doing::NeedsInput);
                self.enter_turn(Doing::NeedsInput, fields.remark.or(asked), at);
            }
            SignalKind::Idle if self.open_turns > 1 => {
                self.open_turns -= 1;
                self.enter_turn(Doing::Working, None, at);
                // The second prompt may have joined this turn, and then no other `idle` comes.
                self.signalled_end = Some(TurnResult::FINISHED);
            }
            // It would erase the failure that ended the turn.
            SignalKind::Idle if self.doing == Doing::Idle => {}
            SignalKind::Idle => {
                let signalled = self.signalled_end.take();
                self.apply_end(signalled.unwrap_or(TurnResult::FINISHED), profile, at);
            }
            SignalKind::Failed if fields.remark.as_deref() == Some(INTERRUPTED) => {
                self.apply_end(TurnResult::interrupted(), profile, at);
            }
            SignalKind::Failed => {
                self.in_turn |= !self.last_turn_was(TurnEnd::Failed);
                self.apply_end(TurnResult::failed(fields.remark.as_deref(), profile), profile, at);
            }
        }
        if signal.kind == SignalKind::Prompted || fields.answer.is_some() {
            // A question comes last, so the last paragraph says the most.
            let paragraph = fields.answer.as_deref().and_then(|it| it.trim().rsplit("\n\n").next());
            self.answer = paragraph.map(|it| one_line(it, 2 * LONGEST_REMARK));
        }
        let prompt =
            (signal.kind == SignalKind::Prompted).then(|| fields.prompt.unwrap_or_default());
        Some(SignalContent { conversation: fields.conversation, prompt, answer: fields.answer })
    }

    fn apply_end(&mut self, result: TurnResult, profile: &Profile, at: Timestamp) {
        let waits_for = self.background.awaited(profile, at);
        if self.in_turn && (profile.shows_work() || waits_for.is_some()) {
            self.enter_turn(Doing::Working, waits_for, at);
            (self.open_turns, self.signalled_end) = (0, Some(result));
        } else {
            self.end_turn(result, at);
        }
    }

    /// The agent has ended, so no look will confirm the end of a turn that it signalled.
    pub fn accept_signalled_end(&mut self) {
        let is_over = self.open_turns == 0 && !self.background.has_subagents();
        if let Some(result) = self.signalled_end.take().filter(|_| is_over) {
            self.end_turn(result, self.signalled_at);
        }
    }

    /// The agent is gone. If it was in a turn, that turn was cut off.
    pub fn cut_off(&mut self) {
        if self.is_mid_turn() {
            let question = self.remark.as_deref().filter(|_| self.doing == Doing::NeedsInput);
            self.last_turn = Some(TurnResult::cut_off(question));
            (self.in_turn, self.unseen) = (false, true);
        }
    }

    /// The settling time has passed with no word from an agent that should have said it is ready.
    pub fn readiness_overdue(&mut self, now: Timestamp) {
        if self.doing == Doing::Unknown
            && self.unconfirmed != Some(Doing::Idle)
            && !self.has_signalled
        {
            let remark = "it has not said that it is ready, and may be showing a dialog";
            self.set(Doing::NeedsInput, Some(remark.to_owned()), now);
        }
    }

    /// A message has reached the agent, and begins or joins a turn.
    pub fn message_arrived(&mut self, message: u64, begins_turn: bool, now: Timestamp) {
        self.answering = message;
        if begins_turn && (!self.is_mid_turn() || self.signalled_end.is_some()) {
            self.enter_turn(Doing::Working, None, now);
            (self.since, self.is_yet_to_begin) = (now, true);
        }
        if !self.in_turn {
            self.answered = message;
        }
    }

    /// The first prompt was typed in, and the agent did not report it.
    pub fn missed_first_prompt(&mut self, now: Timestamp) {
        if self.doing == Doing::Idle && self.ended_turns == 0 {
            self.in_turn = true;
            self.end_turn(TurnResult::never_begun("its first prompt"), now);
        }
    }

    /// The error that ended the turn of this message, if one did.
    pub fn failure_of(&self, message: u64) -> Option<&str> {
        let (messages, error) = self.failed_messages.as_ref()?;
        messages.contains(&message).then_some(error)
    }

    /// Whether nothing more happens until a person acts in the agent's terminal.
    pub fn needs_input(&self) -> bool {
        self.doing == Doing::NeedsInput || (self.doing == Doing::Idle && self.blocked_by.is_some())
    }

    /// Whether it shows a dialog whose answer holds for other sessions too.
    pub fn shows_shared_dialog(&self, profile: &Profile) -> bool {
        let mut shared = profile.screen.iter().filter(|rule| rule.shared);
        self.doing == Doing::NeedsInput
            && self.remark.is_some()
            && shared.any(|rule| rule.remark == self.remark)
    }

    /// The few words to show beside the status.
    pub fn note(&self) -> Option<String> {
        match (self.doing, self.blocked_by) {
            (Doing::Unknown, _) => None,
            (Doing::Idle, Some(blocker)) => Some(format!("a message waits for {blocker}")),
            (Doing::Idle, None) => self.remark.clone().or_else(|| self.last_turn.clone()?.remark),
            _ => self.remark.clone(),
        }
    }

    /// What a person should hear about the change from `before`. An interrupt is their own doing.
    pub fn notices(&self, before: &Self) -> Vec<(NoticeKind, String)> {
        let ended = self.last_turn.as_ref().filter(|_| self.ended_turns > before.ended_turns);
        let of_turn = ended.and_then(|TurnResult { end, remark, .. }| match (end, remark) {
            _ if self.retry.is_some() => None,
            (TurnEnd::Finished, None) => {
                Some((NoticeKind::Finished, "it finished its turn".into()))
            }
            (TurnEnd::Finished, Some(remark)) => {
                Some((NoticeKind::Finished, format!("it finished its turn; {remark}")))
            }
            (TurnEnd::Failed, _) => Some((NoticeKind::Failed, remark.clone().unwrap_or_default())),
            (TurnEnd::Interrupted | TurnEnd::CutOff, _) => None,
        });
        let of_dialog = (self.needs_input() && !before.needs_input()).then(|| {
            let asks = self.note().map(|asks| format!(": {asks}")).unwrap_or_default();
            (NoticeKind::NeedsInput, format!("it needs input{asks}"))
        });
        of_turn.into_iter().chain(of_dialog).collect()
    }

    fn enter_turn(&mut self, doing: Doing, remark: Option<String>, at: Timestamp) {
        // While subagents run, a sign of work may be theirs, and the agent's own turn still over.
        if !self.background.has_subagents() {
            self.signalled_end = None;
        }
        (self.in_turn, self.expects_turn) = (true, false);
        (self.unseen, self.last_turn, self.retry) = (false, None, None);
        self.set(doing, remark, at);
    }

    fn end_turn(&mut self, mut result: TurnResult, at: Timestamp) {
        if std::mem::take(&mut self.in_turn) {
            result.remark = result.remark.or_else(|| self.background.still_running());
            let fault = result.fault.filter(|_| self.retries < MOST_RETRIES);
            self.retry = fault.map(|fault| Retry { fault, failed_at: at });
            self.last_turn = Some(result);
            if self.retry.is_none() {
                self.conclude_turn();
            }
        } else if self.retry.is_none() {
            self.answered = self.answering;
        }
        self.open_turns = 0;
        (self.signalled_end, self.expects_turn) = (None, false);
        let remark = self.last_turn.as_ref().and_then(|turn| turn.remark.clone());
        self.set(Doing::Idle, remark, at);
    }

    /// Lets the last turn stand as it ended, with no further retry.
    pub fn conclude_turn(&mut self) {
        let Some(result) = &self.last_turn else { return };
        if let (TurnEnd::Failed, Some(error)) = (result.end, &result.remark) {
            self.failed_messages = Some((self.answered + 1..=self.answering, error.clone()));
        }
        self.unseen = result.end != TurnEnd::Interrupted;
        (self.retry, self.retries, self.answered) = (None, 0, self.answering);
        self.ended_turns += 1;
    }

    fn set(&mut self, doing: Doing, remark: Option<String>, at: Timestamp) {
        if std::mem::replace(&mut self.doing, doing) != doing {
            self.changed_at = at;
        }
        self.remark = shortened(remark);
    }
}

fn shortened(remark: Option<String>) -> Option<String> {
    remark.map(|remark| one_line(&remark, LONGEST_REMARK))
}
