//! What an agent is doing, from its signals and its screen.
//!
//! This changes too often for the journal. Only the latest value is kept.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::{
    NoticeKind, Timestamp,
    agent::{Means, Profile, SignalKind},
    ports::Screen,
    text::one_line,
};

/// A signal outranks the screen for this long, since the screen may lag behind it.
const SIGNAL_LEAD: Duration = Duration::from_secs(2);
/// A new agent may look idle for this long before it is ready, or begins on its first prompt.
const START_LEAD: Duration = Duration::from_secs(20);
/// The same, for one whose first signal is that prompt. opencode takes 35 s on a busy machine.
const SILENT_START_LEAD: Duration = Duration::from_secs(75);
/// A new agent may draw its prompt this long before a start-up dialog that takes its place.
const DIALOG_LAG: Duration = Duration::from_secs(2);
/// An agent that has signalled a dialog may look busy for this long before it draws it.
const ASKING_LEAD: Duration = Duration::from_secs(10);
/// And for this long after a person's key. Codex holds its dialog back until typing has paused for
/// a second, and tmux times keys to the second.
const TYPING_LAG: Duration = Duration::from_secs(3);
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
    /// Whether a prompt in the agent's arguments has yet to begin its turn.
    pub expects_turn: bool,
    /// Whether the last signal told of a dialog that no look has found yet.
    pub expects_dialog: bool,
    /// Whether a turn has begun and not ended. A start-up dialog or spinner is no turn.
    pub in_turn: bool,
    /// The prompts that the agent has taken, and that each await an `idle`.
    pub open_turns: u32,
    pub ended_turns: u64,
    /// The latest message that has reached the agent, and the latest whose turn has ended.
    pub answering: u64,
    pub answered: u64,
    /// Whether it has finished or died since a person last looked.
    pub unseen: bool,
    /// What the last look at the screen said, where that was not `doing`.
    pub doubt: Option<Doing>,
    /// A hash of the screen that raised the doubt.
    pub doubted_screen: u64,
}

/// One call of the signal script.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signal {
    pub launch: u32,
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
    pub answer: Option<String>,
}

impl Activity {
    pub fn launched(launch: u32, prompted: bool, now: Timestamp) -> Self {
        Self { launch, expects_turn: prompted, in_turn: prompted, since: now, ..Self::default() }
    }

    pub fn is_mid_turn(&self) -> bool {
        self.in_turn && matches!(self.doing, Doing::Working | Doing::NeedsInput)
    }

    /// Takes in a signal, unless it is from an earlier launch.
    pub fn hear(&mut self, signal: &Signal, profile: &Profile, now: Timestamp) -> Option<Heard> {
        if signal.launch != self.launch {
            return None;
        }
        let told = profile.payload.read(signal.kind, &signal.payload);
        let is_first = !std::mem::replace(&mut self.heard, true);
        (self.since, self.doubt) = (now, None);
        self.expects_dialog = signal.kind == SignalKind::NeedsInput;
        match signal.kind {
            // Agents also say this when they clear or compact, which is no news about the turn.
            SignalKind::Ready if !is_first => {}
            SignalKind::Ready if self.in_turn => (self.doing, self.remark) = (Doing::Working, None),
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
            // It would erase the remark of the failure that ended the turn.
            SignalKind::Idle if self.doing == Doing::Idle => {}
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
        Some(Heard { conversation: told.conversation, prompt, answer: told.answer })
    }

    /// Takes in a look at the screen that began at `at`. It covers what fires no hook: a start-up
    /// dialog, an interrupt, an API error.
    pub fn look(&mut self, screen: &Screen, profile: &Profile, at: Timestamp) {
        let (means, remark) = profile.read_screen(screen).unwrap_or((Means::Unknown, None));
        let doing = match means {
            Means::Working => Doing::Working,
            Means::Idle => Doing::Idle,
            Means::NeedsInput => Doing::NeedsInput,
            Means::Unknown => Doing::Unknown,
        };
        self.expects_dialog &= at < self.since || doing != Doing::NeedsInput;
        if at < self.since || doing == Doing::Unknown || doing == self.doing {
            (self.doubt, self.doubted_screen) = (None, 0);
            return;
        }
        let mut hasher = DefaultHasher::new();
        screen.text.hash(&mut hasher);
        let is_still =
            std::mem::replace(&mut self.doubted_screen, hasher.finish()) == hasher.finish();
        let is_second_look = self.doubt.replace(doing) == Some(doing);
        let is_first_sight = self.doing == Doing::Unknown && profile.signals.is_empty();
        if is_first_sight && !is_second_look {
            self.since = at;
        }
        let silence = at.since(self.since);
        let awaits_ready = profile.sends(SignalKind::Ready) && !self.heard;
        let starts_silently =
            profile.sends(SignalKind::Prompted) && !profile.sends(SignalKind::Ready);
        let is_typing = screen.typed_at.is_some_and(|typed| at.since(typed) < TYPING_LAG);
        let believed = match doing {
            Doing::Working if self.expects_dialog && (silence < ASKING_LEAD || is_typing) => false,
            Doing::Idle if self.expects_turn && starts_silently => {
                is_second_look && silence >= SILENT_START_LEAD
            }
            Doing::Idle if self.expects_turn || awaits_ready => {
                is_second_look && silence >= START_LEAD
            }
            Doing::Idle if is_first_sight => silence >= DIALOG_LAG,
            _ if self.heard && silence < SIGNAL_LEAD => false,
            // A message typed into a dialog answers it, so one look is enough.
            Doing::NeedsInput => true,
            _ if !self.in_turn || self.doing == Doing::Unknown => true,
            // An agent may hide its spinner while its answer streams in.
            Doing::Idle if !is_still => false,
            _ => is_second_look && silence >= SIGNAL_LEAD,
        };
        if !believed {
            return;
        }
        (self.since, self.doubt, self.doubted_screen, self.expects_dialog) = (at, None, 0, false);
        if doing == Doing::Idle || (doing == Doing::Working && !profile.sends(SignalKind::Prompted))
        {
            self.enter(doing, remark);
        } else {
            // A dialog, or the spinner of an agent that would have told of a prompt, begins no turn.
            (self.doing, self.remark) = (doing, shortened(remark));
        }
    }

    /// The settling time has passed with no word from an agent that should have said it is ready.
    pub fn overdue(&mut self) {
        if self.doing == Doing::Unknown && self.doubt != Some(Doing::Idle) {
            self.doing = Doing::NeedsInput;
            self.remark =
                Some("it has not said that it is ready, and may be showing a dialog".to_owned());
        }
    }

    /// A message has reached the agent, and begins or joins a turn.
    pub fn took(&mut self, message: u64, begins_turn: bool, now: Timestamp) {
        self.answering = message;
        if begins_turn && self.doing == Doing::Idle {
            self.enter(Doing::Working, None);
            self.since = now;
        }
        if self.doing == Doing::Idle {
            self.answered = message;
        }
    }

    /// What a person should hear about the change from `before`.
    pub fn news(&self, before: &Self) -> Option<NoticeKind> {
        match self.doing {
            Doing::NeedsInput if before.doing != Doing::NeedsInput => Some(NoticeKind::NeedsInput),
            Doing::Idle if self.ended_turns > before.ended_turns => Some(NoticeKind::Finished),
            _ => None,
        }
    }

    fn enter(&mut self, doing: Doing, remark: Option<String>) {
        let was_in_turn = std::mem::replace(&mut self.in_turn, doing != Doing::Idle);
        if doing == Doing::Idle {
            self.ended_turns += u64::from(was_in_turn);
            (self.open_turns, self.answered) = (0, self.answering);
        }
        self.unseen = doing == Doing::Idle && (self.unseen || was_in_turn);
        (self.doing, self.remark, self.expects_turn) = (doing, shortened(remark), false);
    }
}

fn shortened(remark: Option<String>) -> Option<String> {
    remark.map(|remark| one_line(&remark, LONGEST_REMARK))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixture::at;

    fn signal(kind: SignalKind) -> Signal {
        Signal { launch: 2, kind, payload: String::new() }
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
    fn a_signal_of_an_earlier_launch_changes_nothing() {
        let mut activity = working();
        let stray = Signal { launch: 1, ..signal(SignalKind::Idle) };
        assert_eq!(activity.hear(&stray, &Profile::default(), at(5)), None);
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

    /// Looks at each of `screens`, a second apart, as a profile that sends `signals` reads them.
    /// A person presses a key before each screen that ends in `_`.
    fn seeing(mut activity: Activity, signals: &str, screens: &[&str]) -> Activity {
        let profile = format!(
            "signals = {signals}\nscreen = [{{means = 'idle', text = '>'}}, \
             {{means = 'working', text = 'busy'}}, {{means = 'needs_input', text = '(.*[?])'}}]"
        );
        let mut typed_at = None;
        for (second, text) in (3..).zip(screens) {
            typed_at = text.ends_with('_').then(|| at(second)).or(typed_at);
            let screen = Screen { text: (*text).to_owned(), typed_at, ..Screen::default() };
            activity.look(&screen, &toml::from_str(&profile).unwrap(), at(second));
        }
        activity
    }

    #[test]
    fn two_looks_at_a_still_and_idle_screen_end_a_turn_that_fired_no_hook() {
        let news = |screens| seeing(working(), "[]", screens).news(&working());
        assert_eq!([news(&[">"]), news(&["an >", "an answer >"])], [None; 2]);
        assert_eq!(news(&[">", ">"]), Some(NoticeKind::Finished));
    }

    #[test]
    fn a_dialog_that_was_signalled_and_is_drawn_late_is_not_taken_for_answered() {
        let asking = after(working(), &Profile::default(), &[SignalKind::NeedsInput]);
        let doing = |screens: &[&[&str]]| seeing(asking.clone(), "[]", &screens.concat()).doing;
        assert_eq!(doing(&[&["busy"; 7]]), Doing::NeedsInput);
        assert_eq!(doing(&[&["busy_"; 20], &["busy"; 2]]), Doing::NeedsInput);
        assert_eq!(doing(&[&["may I?", "busy_", "busy_"]]), Doing::Working);
        // It may have been answered between two looks.
        assert_eq!(doing(&[&["busy"; 8]]), Doing::Working);
        assert_eq!(doing(&[&["busy_"; 20], &["busy"; 3]]), Doing::Working);
    }

    #[test]
    fn a_start_up_dialog_needs_input_and_answering_it_finishes_nothing() {
        let dialog = seeing(Activity::launched(2, false, at(0)), "[]", &["trust this folder?"]);
        assert_eq!(
            (dialog.doing, dialog.remark.as_deref()),
            (Doing::NeedsInput, Some("trust this folder?"))
        );
        let ready = after(dialog.clone(), &Profile::default(), &[SignalKind::Ready]);
        assert_eq!((ready.doing, ready.news(&dialog), ready.unseen), (Doing::Idle, None, false));
    }

    #[test]
    fn the_first_prompt_of_an_agent_with_no_hooks_must_last_in_case_a_dialog_follows() {
        let doing = |screens| seeing(Activity::launched(2, false, at(0)), "[]", screens).doing;
        assert_eq!((doing(&[">"; 2]), doing(&[">"; 3])), (Doing::Unknown, Doing::Idle));
        assert_eq!(doing(&[">", "trust this folder?"]), Doing::NeedsInput);
    }

    #[test]
    fn a_spinner_at_start_up_is_no_turn_for_an_agent_that_tells_of_its_prompts() {
        let ended = |prompted, signals| {
            let screens = ["busy", ">", ">", ">"];
            seeing(Activity::launched(2, prompted, at(0)), signals, &screens).ended_turns
        };
        assert_eq!([ended(false, "['prompted']"), ended(true, "['prompted']")], [0, 0]);
        assert_eq!(ended(false, "[]"), 1);
    }

    #[test]
    fn an_agent_that_will_say_it_is_ready_is_taken_at_its_screen_only_after_a_while() {
        let doing =
            |screens| seeing(Activity::launched(2, false, at(0)), "['ready']", screens).doing;
        assert_eq!((doing(&[">"; 3]), doing(&[">"; 30])), (Doing::Unknown, Doing::Idle));
    }

    #[test]
    fn an_agent_that_is_slow_to_take_up_its_first_prompt_has_not_finished() {
        let ended = |screens| {
            seeing(Activity::launched(2, true, at(0)), "['prompted']", screens).ended_turns
        };
        assert_eq!((ended(&[">"; 40]), ended(&[">"; 80])), (0, 1));
    }

    #[test]
    fn a_failed_turn_keeps_its_remark_through_a_later_idle() {
        let failed = after(working(), &Profile::default(), &[SignalKind::Failed, SignalKind::Idle]);
        assert_eq!((failed.remark.is_some(), failed.ended_turns), (true, 1));
    }
}
