//! What an agent is doing, from its signals and its screen.
//!
//! This changes too often for the journal. Only the latest value is kept.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    NoticeKind, Timestamp,
    agent::{Means, Profile, SignalKind},
    text::one_line,
};

/// A signal outranks the screen for this long, since the screen may lag behind it.
const SIGNAL_LEAD: Duration = Duration::from_secs(2);
/// An agent with a prompt in its arguments may look idle for this long before it begins.
const FIRST_TURN_LEAD: Duration = Duration::from_secs(20);
const LONGEST_REMARK: usize = 200;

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
    /// What the agent asks, or how its turn failed.
    pub remark: Option<String>,
    /// When the last signal came, or the screen last changed `doing`.
    pub since: Timestamp,
    /// Whether any signal of this launch has come.
    pub heard: bool,
    /// The process whose signals count: the first to send one.
    pub emitter: Option<u32>,
    /// Whether a prompt in the agent's arguments has yet to begin its turn.
    pub expects_turn: bool,
    pub open_turns: u32,
    /// The latest message that has reached the agent, and the latest whose turn has ended.
    pub answering: u64,
    pub answered: u64,
    /// Whether it has finished or died since a person last looked.
    pub unseen: bool,
    /// What the last look at the screen said, where that was not `doing`.
    pub doubt: Option<Doing>,
}

/// One call of the signal script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signal {
    pub launch: u32,
    pub emitter: Option<u32>,
    pub kind: SignalKind,
    /// A hook's JSON, or plain text.
    pub payload: String,
}

/// What a signal told, beside the change in activity.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Heard {
    pub conversation: Option<String>,
    /// The text that began a turn; empty if the agent does not say.
    pub prompt: Option<String>,
}

impl Activity {
    pub fn launched(launch: u32, prompted: bool, now: Timestamp) -> Self {
        Self { launch, expects_turn: prompted, since: now, ..Self::default() }
    }

    pub fn is_mid_turn(&self) -> bool {
        matches!(self.doing, Doing::Working | Doing::NeedsInput)
    }

    /// Takes in a signal, unless it is from an earlier launch or from an agent inside the agent.
    pub fn hear(&mut self, signal: &Signal, profile: &Profile, now: Timestamp) -> Option<Heard> {
        let is_nested = self.emitter.zip(signal.emitter).is_some_and(|(first, this)| first != this);
        if signal.launch != self.launch || is_nested {
            return None;
        }
        let told = profile.payload.read(signal.kind, &signal.payload);
        let is_first = !std::mem::replace(&mut self.heard, true);
        (self.emitter, self.since, self.doubt) = (self.emitter.or(signal.emitter), now, None);
        match signal.kind {
            // Agents also say this when they clear or compact, which is no news about the turn.
            SignalKind::Ready if !is_first => {}
            SignalKind::Ready if self.expects_turn || self.doing == Doing::Working => {
                (self.doing, self.remark) = (Doing::Working, None)
            }
            SignalKind::Ready => (self.doing, self.remark) = (Doing::Idle, None),
            SignalKind::Prompted => {
                self.open_turns = if profile.queues_prompts { self.open_turns + 1 } else { 1 };
                self.enter(Doing::Working, None);
            }
            SignalKind::Working => self.enter(Doing::Working, None),
            SignalKind::NeedsInput => {
                self.enter(Doing::NeedsInput, told.remark.or_else(|| self.remark.clone()))
            }
            SignalKind::Idle if self.open_turns > 1 => {
                self.open_turns -= 1;
                self.enter(Doing::Working, None);
            }
            SignalKind::Idle => self.enter(Doing::Idle, None),
            SignalKind::Failed => self.enter(
                Doing::Idle,
                Some(format!(
                    "its turn failed: {}",
                    told.remark.as_deref().unwrap_or("see its screen")
                )),
            ),
        }
        let prompt = (signal.kind == SignalKind::Prompted).then(|| told.prompt.unwrap_or_default());
        Some(Heard { conversation: told.conversation, prompt })
    }

    /// Takes in a look at the screen that began at `at`. It covers what fires no hook: a start-up
    /// dialog, an interrupt, an API error.
    pub fn look(&mut self, seen: Option<(Means, Option<String>)>, at: Timestamp) {
        let Some((means, remark)) = seen.filter(|_| at >= self.since) else {
            self.doubt = None;
            return;
        };
        let doing = match means {
            Means::Working => Doing::Working,
            Means::Idle => Doing::Idle,
            Means::NeedsInput => Doing::NeedsInput,
        };
        let silence = at.since(self.since);
        let believed = match doing {
            _ if doing == self.doing => false,
            Doing::Idle if self.expects_turn => {
                self.doubt == Some(doing) && silence >= FIRST_TURN_LEAD
            }
            // A message typed into a dialog answers it, so one look is enough.
            Doing::NeedsInput => !self.heard || silence >= SIGNAL_LEAD,
            _ => {
                self.doing == Doing::Unknown
                    || (self.doubt == Some(doing) && silence >= SIGNAL_LEAD)
            }
        };
        self.doubt = (doing != self.doing && !believed).then_some(doing);
        if believed {
            // A start-up dialog comes before the first turn, and does not use it up.
            let expects_turn = self.expects_turn && doing == Doing::NeedsInput;
            self.enter(doing, remark);
            (self.since, self.expects_turn) = (at, expects_turn);
        }
    }

    /// The settling time has passed with no word from an agent that should have said it is ready.
    pub fn overdue(&mut self) {
        if self.doing == Doing::Unknown {
            self.doing = Doing::NeedsInput;
            self.remark =
                Some("it has not said that it is ready, and may be showing a dialog".to_owned());
        }
    }

    /// A message has reached the agent, and begins or joins a turn.
    pub fn took(&mut self, message: u64, begins_turn: bool, now: Timestamp) {
        self.answering = message;
        if begins_turn && self.doing == Doing::Idle {
            (self.doing, self.remark, self.since, self.unseen) = (Doing::Working, None, now, false);
        }
        if self.doing == Doing::Idle {
            self.answered = message;
        }
    }

    /// What a person should hear about the change from `before`.
    pub fn news(&self, before: &Self) -> Option<NoticeKind> {
        match (before.doing, self.doing) {
            (Doing::NeedsInput, Doing::NeedsInput) => None,
            (_, Doing::NeedsInput) => Some(NoticeKind::NeedsInput),
            (Doing::Working | Doing::NeedsInput, Doing::Idle)
                if before.heard || before.doing == Doing::Working =>
            {
                Some(NoticeKind::Finished)
            }
            _ => None,
        }
    }

    fn enter(&mut self, doing: Doing, remark: Option<String>) {
        match doing {
            Doing::Idle => {
                self.unseen |= self.doing == Doing::Working || self.open_turns > 0;
                (self.open_turns, self.answered) = (0, self.answering);
            }
            _ => self.unseen = false,
        }
        (self.doing, self.expects_turn) = (doing, false);
        self.remark = remark.map(|remark| one_line(&remark, LONGEST_REMARK));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixture::at;

    fn signal(kind: SignalKind) -> Signal {
        Signal { launch: 2, emitter: Some(7), kind, payload: String::new() }
    }

    fn after(mut activity: Activity, profile: &Profile, kinds: &[SignalKind]) -> Activity {
        for kind in kinds {
            activity.hear(&signal(*kind), profile, at(0)).unwrap();
        }
        activity
    }

    fn working() -> Activity {
        after(
            Activity::launched(2, false, at(0)),
            &Profile::default(),
            &[SignalKind::Ready, SignalKind::Prompted],
        )
    }

    #[test]
    fn signals_of_an_earlier_launch_or_a_nested_agent_change_nothing() {
        let mut activity = working();
        for stray in [
            Signal { launch: 1, ..signal(SignalKind::Idle) },
            Signal { emitter: Some(8), ..signal(SignalKind::Idle) },
        ] {
            assert_eq!(activity.hear(&stray, &Profile::default(), at(5)), None);
        }
        assert_eq!(activity, working());
    }

    #[test]
    fn an_agent_with_a_prompt_is_not_idle_between_ready_and_its_first_turn() {
        let ready = |prompted| {
            after(Activity::launched(2, prompted, at(0)), &Profile::default(), &[SignalKind::Ready])
                .doing
        };
        assert_eq!((ready(true), ready(false)), (Doing::Working, Doing::Idle));
    }

    #[test]
    fn the_end_of_one_turn_is_not_the_end_of_a_prompt_queued_behind_it() {
        let profile = Profile { queues_prompts: true, ..Profile::default() };
        let queued = after(working(), &profile, &[SignalKind::Prompted, SignalKind::Idle]);
        assert_eq!(queued.doing, Doing::Working);
        assert_eq!(after(queued, &profile, &[SignalKind::Idle]).doing, Doing::Idle);
    }

    #[test]
    fn two_looks_at_an_idle_screen_end_a_turn_that_fired_no_hook() {
        let mut activity = working();
        activity.look(Some((Means::Idle, None)), at(3));
        assert_eq!(activity.doing, Doing::Working);
        activity.look(Some((Means::Idle, None)), at(4));
        assert_eq!(
            (activity.doing, activity.news(&working())),
            (Doing::Idle, Some(NoticeKind::Finished))
        );
    }

    #[test]
    fn a_start_up_dialog_needs_input_and_answering_it_finishes_nothing() {
        let mut dialog = Activity::launched(2, false, at(0));
        dialog.look(Some((Means::NeedsInput, Some("trust this folder?".into()))), at(0));
        assert_eq!(
            (dialog.doing, dialog.remark.as_deref()),
            (Doing::NeedsInput, Some("trust this folder?"))
        );
        let ready = after(dialog.clone(), &Profile::default(), &[SignalKind::Ready]);
        assert_eq!((ready.doing, ready.news(&dialog), ready.unseen), (Doing::Idle, None, false));
    }
}
