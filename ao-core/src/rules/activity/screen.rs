//! When to look at an agent's screen, and when to believe it.
//!
//! The screen covers what fires no hook: a start-up dialog, an interrupt, an API error. It also has
//! to agree before a turn counts as over.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use super::{Activity, Doing, TurnResult};
use crate::{
    Timestamp,
    agent::{Means, Profile, SignalKind},
    ports::Screen,
};

/// A signal outranks the screen for this long, since the screen may lag behind it.
const SIGNAL_LEAD: Duration = Duration::from_secs(2);
/// A new agent may look idle for this long before it is ready, or begins on its first prompt.
const START_LEAD: Duration = Duration::from_secs(20);
/// The same, for one whose first signal is that prompt. opencode takes 35 s on a busy machine.
const SILENT_START_LEAD: Duration = Duration::from_secs(75);
/// An agent on a busy machine may stand still for this long between a message and its work on it.
const MESSAGE_LEAD: Duration = Duration::from_secs(5);
/// A new agent may draw its prompt this long before a start-up dialog that takes its place.
const DIALOG_LAG: Duration = Duration::from_secs(2);
/// An agent that has signalled a dialog may look busy for this long before it draws it.
const ASKING_LEAD: Duration = Duration::from_secs(10);
/// And for this long after a person's key. Codex holds its dialog back until typing has paused for
/// a second, and tmux times keys to the second.
const TYPING_LAG: Duration = Duration::from_secs(3);
/// A busy screen that has not changed for this long no longer outweighs the signal of a turn's end.
const STALE_SCREEN: Duration = Duration::from_secs(10);
/// Subagents are taken to be gone after this long with no signal and no change on the screen.
const SILENT_SUBAGENT: Duration = Duration::from_secs(600);
/// An idle agent is watched for this long, since it may open a dialog soon after a turn or a command.
const WATCH_IDLE: Duration = Duration::from_secs(10);

/// The pauses between looks.
const LOOK_SOON: Duration = Duration::from_millis(150);
const LOOK_BUSY: Duration = Duration::from_millis(1200);
const LOOK_IDLE: Duration = Duration::from_secs(4);

/// What one look found.
struct Look {
    means: Means,
    remark: Option<String>,
    doing: Doing,
    at: Timestamp,
    /// Whether the look before it found the same `doing`, and was not believed.
    is_second: bool,
    /// For how long the screen has been the same, if the look before it found it so too.
    still_for: Option<Duration>,
    is_typing: bool,
    /// Whether the input box still holds the message that was typed for this turn.
    is_unsent: bool,
}

impl Activity {
    /// How long to wait before the next look, if one is needed. An agent that signals its turns is
    /// left alone while it is idle, except just after `touched_at`, when someone last used it.
    pub fn next_look(
        &self,
        profile: &Profile,
        touched_at: Timestamp,
        now: Timestamp,
    ) -> Option<Duration> {
        let silence = now.since(self.since);
        let signals_turns = profile.sends(SignalKind::Idle) && profile.sends(SignalKind::Prompted);
        match self.doing {
            Doing::Working if self.is_ending() => {
                let is_near = silence < SIGNAL_LEAD || self.unconfirmed == Some(Doing::Idle);
                let is_free = self.background.awaited(profile, now).is_none();
                Some(if is_near && is_free { LOOK_SOON } else { LOOK_BUSY })
            }
            _ if profile.screen.is_empty() => None,
            Doing::Unknown if self.has_signalled => Some(LOOK_SOON),
            Doing::Idle => match silence.min(now.since(touched_at)) {
                quiet if quiet < WATCH_IDLE => Some((quiet / 2).clamp(2 * LOOK_SOON, LOOK_IDLE)),
                _ => (!signals_turns).then_some(LOOK_IDLE),
            },
            Doing::Unknown | Doing::Working | Doing::NeedsInput => Some(LOOK_BUSY),
        }
    }

    /// Takes in a look at the screen that began at `at`.
    pub fn look(&mut self, screen: &Screen, profile: &Profile, at: Timestamp) {
        if at < self.since {
            return;
        }
        let (means, remark) = profile.read_screen(screen).unwrap_or((Means::Unknown, None));
        let doing = match means {
            Means::Working => Doing::Working,
            Means::Starting if self.is_loading(at) => Doing::Unknown,
            Means::Idle | Means::Failed | Means::Interrupted | Means::Starting => Doing::Idle,
            Means::NeedsInput => Doing::NeedsInput,
            // Where the screen says nothing, the signal stands.
            Means::Unknown if self.is_ending() || self.is_newly_ready() => Doing::Idle,
            Means::Unknown => Doing::Unknown,
        };
        self.expects_dialog &= doing != Doing::NeedsInput;
        self.is_yet_to_begin &= matches!(means, Means::Idle | Means::Starting | Means::Unknown);
        if doing == Doing::Unknown || (doing == self.doing && !self.is_ending()) {
            self.unconfirmed = None;
            return;
        }
        let mut hasher = DefaultHasher::new();
        (&screen.text, &screen.title).hash(&mut hasher);
        let is_second = self.unconfirmed.replace(doing) == Some(doing);
        let is_same =
            std::mem::replace(&mut self.unconfirmed_screen, hasher.finish()) == hasher.finish();
        if !(is_second && is_same) {
            self.unconfirmed_screen_at = at;
        }
        let still_for = (is_second && is_same).then(|| at.since(self.unconfirmed_screen_at));
        let is_typing = screen.typed_at.is_some_and(|typed| at.since(typed) < TYPING_LAG);
        let is_unsent = !profile.sends(SignalKind::Prompted)
            && means == Means::Idle
            && (profile.read_input(screen).zip(self.last_prompt.as_ref()))
                .is_some_and(|(typed, prompt)| prompt.is_shown_as(&typed));
        let look = Look { means, remark, doing, at, is_second, still_for, is_typing, is_unsent };
        if still_for.is_some_and(|still| still.min(at.since(self.since)) >= SILENT_SUBAGENT) {
            self.background.forget_subagents();
        }
        if self.is_ending() {
            self.look_for_end(look, profile);
        } else if self.believes(&look, profile) {
            self.accept(look, profile);
        }
    }

    /// Whether the agent has signalled the end of its turn, and looks have yet to confirm it.
    fn is_ending(&self) -> bool {
        self.signalled_end.is_some() && self.open_turns == 0 && self.doing == Doing::Working
    }

    fn is_loading(&mut self, at: Timestamp) -> bool {
        self.doing != Doing::Idle
            && !self.in_turn
            && at.since(*self.loading_since.get_or_insert(at)) < START_LEAD
    }

    fn is_newly_ready(&self) -> bool {
        self.has_signalled && self.doing == Doing::Unknown
    }

    fn look_for_end(&mut self, look: Look, profile: &Profile) {
        self.remark = self.background.awaited(profile, look.at);
        let silence = look.at.since(self.since);
        let is_over = match look.doing {
            _ if self.remark.is_some() => false,
            Doing::Working => look.still_for.is_some_and(|still| still >= STALE_SCREEN),
            // An agent may hide its spinner while its answer streams in.
            _ => look.still_for.is_some() || (look.is_second && look.is_typing),
        };
        // A screen that never stands still, and has not looked busy, has a clock or the like on it.
        let is_overdue = !self.was_busy_after_end && look.is_second && silence >= STALE_SCREEN;
        if self.remark.is_some() || (look.doing == Doing::Working && !is_over) {
            self.was_busy_after_end |= self.remark.is_some() || silence >= SIGNAL_LEAD;
        } else if is_over || is_overdue {
            let at = if self.was_busy_after_end { look.at } else { self.signalled_at };
            self.end_turn(self.result_by(&look, profile), at);
            (self.since, self.unconfirmed) = (look.at, None);
            if look.doing == Doing::NeedsInput {
                self.set(Doing::NeedsInput, look.remark, at);
            }
        }
    }

    fn believes(&mut self, look: &Look, profile: &Profile) -> bool {
        let is_first_sight = self.doing == Doing::Unknown && profile.signals.is_empty();
        if is_first_sight && !look.is_second {
            self.since = look.at;
        }
        let silence = look.at.since(self.since);
        let awaits_ready = profile.sends(SignalKind::Ready) && !self.has_signalled;
        let starts_silently =
            profile.sends(SignalKind::Prompted) && !profile.sends(SignalKind::Ready);
        match look.doing {
            Doing::Working if self.expects_dialog && (silence < ASKING_LEAD || look.is_typing) => {
                false
            }
            Doing::Idle if self.expects_turn && starts_silently => {
                look.is_second && silence >= SILENT_START_LEAD
            }
            Doing::Idle
                if self.expects_turn || awaits_ready || (self.in_turn && look.is_unsent) =>
            {
                look.is_second && silence >= START_LEAD
            }
            Doing::Idle if is_first_sight => silence >= DIALOG_LAG,
            Doing::Idle if self.is_newly_ready() => {
                look.is_second && (look.means != Means::Unknown || silence >= SIGNAL_LEAD)
            }
            // The screen has caught up with the signals before such an agent counts as idle.
            Doing::NeedsInput if !self.in_turn && profile.shows_work() => true,
            _ if self.has_signalled && silence < SIGNAL_LEAD => false,
            // A message typed into a dialog answers it, so one look is enough.
            Doing::NeedsInput => true,
            // A spinner moves. Text that the last turn left behind does not.
            Doing::Working if self.doing == Doing::Idle && profile.sends(SignalKind::Idle) => {
                look.is_second && look.still_for.is_none()
            }
            _ if !self.in_turn || self.doing == Doing::Unknown => true,
            // An agent may hide its spinner while its answer streams in.
            Doing::Idle if look.still_for.is_none() => false,
            Doing::Idle if self.is_yet_to_begin && profile.shows_work() => {
                look.still_for >= Some(MESSAGE_LEAD)
            }
            _ => look.is_second && silence >= SIGNAL_LEAD,
        }
    }

    fn accept(&mut self, look: Look, profile: &Profile) {
        (self.since, self.unconfirmed, self.expects_dialog) = (look.at, None, false);
        match look.doing {
            Doing::Idle if self.in_turn => {
                self.was_busy_after_end = true;
                let result = self.result_by(&look, profile);
                match self.background.awaited(profile, look.at) {
                    Some(waits_for) => {
                        self.set(Doing::Working, Some(waits_for), look.at);
                        (self.open_turns, self.signalled_end) = (0, Some(result));
                    }
                    None => self.end_turn(result, look.at),
                }
            }
            Doing::Idle => self.end_turn(TurnResult::FINISHED, look.at),
            Doing::Working if !profile.sends(SignalKind::Prompted) => {
                self.enter_turn(Doing::Working, look.remark, look.at);
            }
            // A dialog, or the spinner of an agent that would have told of a prompt, begins no turn.
            doing => self.set(doing, look.remark, look.at),
        }
    }

    /// How the turn ended, now that the screen shows that it is over.
    fn result_by(&self, look: &Look, profile: &Profile) -> TurnResult {
        let would_show_work = profile.shows_work() || !profile.signals.is_empty();
        match (look.means, &self.signalled_end) {
            (_, Some(signalled)) if self.open_turns == 0 => signalled.clone(),
            (Means::Failed, _) => TurnResult::failed(look.remark.as_deref(), profile),
            (Means::Interrupted, _) => TurnResult::interrupted(),
            (_, Some(signalled)) => signalled.clone(),
            _ if self.expects_turn && would_show_work => {
                TurnResult::never_begun("its first prompt")
            }
            _ if look.is_unsent => TurnResult::never_begun("the message in its input box"),
            // It would have signalled the end of a turn that it finished.
            _ if self.open_turns > 0 && profile.sends(SignalKind::Idle) => TurnResult {
                remark: look.remark.clone().or(TurnResult::interrupted().remark),
                ..TurnResult::interrupted()
            },
            _ => TurnResult { remark: look.remark.clone(), ..TurnResult::FINISHED },
        }
    }
}
