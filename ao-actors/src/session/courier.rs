//! Delivering the queued messages: in order, at most once, and never into a dialog.
//!
//! That a message is being sent is stored before its first key. One that a crash or a hung tmux
//! leaves in doubt is therefore shown as uncertain, and is not sent again.

use std::time::Duration;

use ao_core::{
    Cause, Change, Delivery, Message, Queued, Result, Timestamp,
    agent::SignalKind,
    ports::{Extent, Input, Screen, Typed},
    rules::{
        activity::Doing,
        messages::{self, Hold, PromptEnd, Step},
    },
};

use super::{
    Tending,
    chores::{self, Chore},
    typing::{Line, wait_while},
};
use crate::{clock::now, home::blocking};

/// How long an agent that is not busy may take to confirm a message.
const CONFIRM_WITHIN: Duration = Duration::from_secs(20);
/// How soon the screen is looked at again, when it held a message back.
const RETRY: Duration = Duration::from_secs(1);
/// An input box may be hidden for this long while the agent redraws its screen.
const REDRAW: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub(super) struct Progress {
    confirm_by: Option<Timestamp>,
    held: Option<Held>,
    /// The message that was pasted just as a dialog opened, and that has had no Enter.
    pasted: Option<Queued>,
    /// The latest message that is to be typed [anyway](Message::anyway).
    anyway_through: u64,
    /// The latest message for which a prompt was set aside.
    set_aside_for: u64,
}

/// What the screen showed to be in the way.
#[derive(Clone, Copy, Debug)]
struct Held {
    by: Hold,
    since: Timestamp,
    look_again_at: Timestamp,
}

#[derive(Debug)]
pub(super) enum Outcome {
    /// A look at the screen, and when it began.
    Looked(Timestamp, Result<Option<Screen>>),
    Typed(Queued, Result<Typed>),
    /// The text was pasted, and then the input box was not there for the Enter.
    Pasted(Queued),
    SetAside,
}

impl Tending {
    /// `with` is stored in the same write, just before.
    pub(super) async fn accept_message(
        &mut self,
        message: Message,
        cause: &Cause,
        with: Option<Change>,
    ) -> Result<()> {
        messages::accept(&self.record, &message)?;
        if message.anyway {
            let only_releases = messages::only_releases(&self.record, &message);
            self.courier.anyway_through = self.record.mailbag.last_id + u64::from(!only_releases);
            self.courier.held = None;
            if only_releases {
                return Ok(());
            }
        }
        let queued = self.enqueue(self.record.mailbag.entry(&message), message.text).await?;
        self.store_by(cause, with.into_iter().chain([queued])).await
    }

    pub(super) async fn inform(
        &mut self,
        text: String,
        cause: &Cause,
        with: Option<Change>,
    ) -> Result<()> {
        if !self.takes_automatic_messages() {
            return Ok(());
        }
        let mut message = Message::from(text);
        message.when_idle = true;
        self.accept_message(message, cause, with).await
    }

    pub(super) fn takes_automatic_messages(&self) -> bool {
        self.recipe.as_ref().is_ok_and(|recipe| recipe.profile.takes_automatic_messages())
    }

    /// Saves the text under the next number, and returns the change that puts it in the queue.
    pub(super) async fn enqueue(&self, mut message: Queued, text: String) -> Result<Change> {
        message.id = self.record.mailbag.last_id + 1;
        let folder = self.folder.clone();
        blocking(move || folder.save_message(message.id, &text)).await?;
        Ok(Change::MessageQueued { message })
    }

    pub(super) async fn look_at_messages(&mut self) -> Option<Timestamp> {
        let is_busy = self.chores.is_running(Chore::Courier);
        let sending = self.record.mailbag.sending;
        self.courier.pasted =
            self.courier.pasted.filter(|_| self.is_running() && sending.is_some());
        let mut alarm = None;
        if let Some(sending) = sending.filter(|_| !is_busy && self.courier.pasted.is_none()) {
            let may_confirm = self.is_running() && self.awaits_confirmation(sending);
            // A busy agent confirms a message only when it gets to it.
            self.courier.confirm_by = (!self.activity.is_mid_turn())
                .then(|| self.courier.confirm_by.unwrap_or(now() + CONFIRM_WITHIN));
            alarm = self.courier.confirm_by;
            if !may_confirm || alarm.is_some_and(|deadline| deadline <= now()) {
                let settled = self.settle(sending, Delivery::Uncertain).await;
                self.pause_on(settled);
                alarm = None;
            }
        }
        let mailbag = &self.record.mailbag;
        let has_next = mailbag.sending.is_none() && !mailbag.waiting.is_empty();
        let by_activity = self.held_by_activity();
        if by_activity.is_some() || !(has_next || self.courier.pasted.is_some()) {
            self.courier.held = None;
            self.show_hold(by_activity);
            return alarm;
        }
        let held = self.courier.held;
        let is_known = |held: &Held| held.by != Hold::HiddenInput || now() >= held.since + REDRAW;
        self.show_hold(held.filter(is_known).map(|held| held.by));
        let look_at = held.map(|held| held.look_again_at).filter(|at| *at > now());
        if look_at.is_none() && !is_busy {
            let (shared, seat) = (self.shared.clone(), self.record.seat());
            let reads_input = self.recipe.as_ref().is_ok_and(|it| it.profile.input.is_some());
            let extent = if reads_input { Extent::Styled } else { Extent::Visible };
            self.chores.start(Chore::Courier, &self.record.cause, async move {
                chores::Outcome::Courier(Outcome::Looked(now(), shared.screen(&seat, extent).await))
            });
        }
        look_at
    }

    fn show_hold(&mut self, hold: Option<Hold>) {
        // A new actor keeps what the last one found, until it has looked for itself.
        let mailbag = &self.record.mailbag;
        if hold.is_some()
            || mailbag.waiting.is_empty()
            || mailbag.sending.is_some()
            || self.is_anyway()
        {
            self.update_activity(|it| it.blocked_by = hold.filter(|hold| hold.needs_person()));
        }
        self.shared.records().note(self.id(), |facts| facts.held = hold.map(Hold::in_words));
    }

    fn hold(&mut self, by: Hold) {
        let since = self.courier.held.filter(|held| held.by == by).map_or(now(), |held| held.since);
        let pause = now().since(since).clamp(RETRY / 5, RETRY);
        self.courier.held = Some(Held { by, since, look_again_at: now() + pause });
    }

    pub(super) async fn conclude_delivery(&mut self, outcome: Outcome) -> Result<()> {
        match outcome {
            Outcome::Looked(at, Ok(Some(screen))) => {
                if self.record.reports {
                    self.hear().await;
                }
                if self.recipe.clone()?.profile.shows_dialog(&screen) {
                    self.conclude_look(at, Some(&screen));
                    self.watch_screen();
                }
                match self.courier.pasted {
                    Some(message) => self.finish_pasted(message, &screen).await,
                    None => self.type_next(&screen).await,
                }
            }
            Outcome::Looked(..) => {
                self.hold(Hold::Terminal);
                Ok(())
            }
            Outcome::SetAside => Ok(()),
            // The agent may have confirmed it before the typing returned.
            Outcome::Typed(message, _) | Outcome::Pasted(message)
                if self.record.mailbag.sending != Some(message) =>
            {
                Ok(())
            }
            Outcome::Pasted(message) => {
                self.courier.pasted = Some(message);
                Ok(())
            }
            Outcome::Typed(message, Ok(Typed::NoAgent)) => {
                self.hold(Hold::NoAgent);
                self.settle(message, Delivery::Queued).await
            }
            Outcome::Typed(message, _) if self.awaits_confirmation(message) => Ok(()),
            Outcome::Typed(message, typed) => {
                self.watch_screen();
                if self.activity.doing == Doing::Working {
                    // The agent gets its full time to look busy.
                    self.update_activity(|activity| activity.since = now());
                }
                let delivery =
                    if typed.is_ok() { Delivery::Delivered } else { Delivery::Uncertain };
                self.settle(message, delivery).await
            }
        }
    }

    async fn type_next(&mut self, screen: &Screen) -> Result<()> {
        let (Some(&message), None) = (self.record.mailbag.waiting.first(), self.held_by_activity())
        else {
            return Ok(());
        };
        let (recipe, anyway) = (self.recipe.clone()?, self.is_anyway());
        let Ok(text) = self.text_of(message) else {
            return self.settle(message, Delivery::Uncertain).await;
        };
        let (runtime, seat) = (self.shared.runtime.clone(), self.record.seat());
        let profile = &recipe.profile;
        match messages::next_step(screen, &self.activity, profile, message, &text, anyway, now()) {
            Step::Wait(hold) => self.hold(hold),
            // The keys would also bring the prompt back, so they are pressed once.
            Step::SetAside(..) if self.courier.set_aside_for == message.id => {
                self.hold(Hold::Draft)
            }
            Step::SetAside(keys, prompt) => {
                self.courier.set_aside_for = message.id;
                self.update_activity(|activity| activity.prompt_set_aside = Some(prompt));
                self.chores.start(Chore::Courier, &self.record.cause, async move {
                    if runtime.type_in(&seat, &Input::Keys(keys)).await.is_ok() {
                        let is_full = |screen: &Screen| {
                            recipe.profile.read_input(screen).is_some_and(|it| !it.is_empty())
                        };
                        wait_while(&*runtime, &seat, Extent::Styled, is_full).await;
                    }
                    chores::Outcome::Courier(Outcome::SetAside)
                });
            }
            Step::Type => {
                self.settle(message, Delivery::Sending).await?;
                self.courier.held = None;
                let is_unconfirmed = !self.awaits_confirmation(message);
                let begins_turn = is_unconfirmed && profile.reports() && !message.is_raw;
                self.update_activity(|activity| {
                    activity.blocked_by = None;
                    if begins_turn {
                        activity.last_prompt = Some(PromptEnd::of(&text));
                    }
                    // Before the typing, since a quick agent's turn may be over before that returns.
                    if is_unconfirmed {
                        activity.took(message.id, begins_turn, now());
                    }
                });
                self.chores.start(Chore::Courier, &self.record.cause, async move {
                    let line = Line { profile: &recipe.profile, message, text, anyway };
                    chores::Outcome::Courier(line.type_in(&*runtime, &seat).await)
                });
            }
        }
        Ok(())
    }

    /// Goes on with a message whose Enter was held back. Its text is either in the input box, or
    /// went to the dialog, which ignores a paste.
    async fn finish_pasted(&mut self, message: Queued, screen: &Screen) -> Result<()> {
        let (recipe, text) = (self.recipe.clone()?, self.text_of(message)?);
        let is_settled = |by| {
            self.courier.held.is_some_and(|held| held.by == by && now() >= held.since + REDRAW)
        };
        match recipe.profile.read_input(screen) {
            _ if recipe.profile.shows_dialog(screen) => self.hold(Hold::Dialog),
            None if !self.is_anyway() => self.hold(Hold::HiddenInput),
            Some(typed) if typed.is_empty() && !is_settled(Hold::Readiness) => {
                self.hold(Hold::Readiness);
            }
            Some(typed) if typed.is_empty() => {
                // Had a person sent it, an agent that confirms messages would have said so.
                let is_unsent = self.awaits_confirmation(message);
                let delivery = if is_unsent { Delivery::Queued } else { Delivery::Uncertain };
                self.courier.pasted = None;
                return self.settle(message, delivery).await;
            }
            Some(typed) if !PromptEnd::of(&text).is_shown_as(&typed) && !self.is_anyway() => {
                self.hold(Hold::Draft);
            }
            _ => {
                (self.courier.pasted, self.courier.held) = (None, None);
                let (runtime, seat) = (self.shared.runtime.clone(), self.record.seat());
                self.chores.start(Chore::Courier, &self.record.cause, async move {
                    let typed = runtime.type_in(&seat, &Input::Keys("\r".to_owned())).await;
                    chores::Outcome::Courier(Outcome::Typed(message, typed))
                });
            }
        }
        Ok(())
    }

    /// Whether a message has begun a turn in the agent's status, and has had no Enter yet.
    pub(super) fn is_typing_message(&self) -> bool {
        self.activity.doing == Doing::Working
            && self.record.mailbag.sending.is_some_and(|it| !self.awaits_confirmation(it))
    }

    fn is_anyway(&self) -> bool {
        let next = self.courier.pasted.or(self.record.mailbag.waiting.first().copied());
        next.is_some_and(|message| message.id <= self.courier.anyway_through)
    }

    /// The agent says that it took `prompt`.
    pub(super) async fn confirm(&mut self, prompt: &str) -> Result<()> {
        let sending =
            self.record.mailbag.sending.filter(|message| self.awaits_confirmation(*message));
        let Some(message) = sending.filter(|message| {
            self.text_of(*message).is_ok_and(|text| messages::confirms(prompt, &text))
        }) else {
            return Ok(());
        };
        self.activity.took(message.id, false, now());
        self.settle(message, Delivery::Confirmed).await
    }

    /// Lets a message that is being typed arrive whole, and be recorded, before the actor stops.
    pub(super) async fn finish_typing(&mut self) {
        if self.record.mailbag.sending.is_some()
            && let Some(chores::Outcome::Courier(typed @ Outcome::Typed(..))) =
                self.chores.finish(Chore::Courier).await
        {
            // If this fails, the next actor finds the message uncertain.
            let _ = self.conclude_delivery(typed).await;
        }
    }

    async fn settle(&mut self, message: Queued, delivery: Delivery) -> Result<()> {
        let cause = match delivery {
            Delivery::Confirmed => self.own_signal(),
            _ => self.record.mailbag.senders.get(&message.id).unwrap_or(&self.record.cause).clone(),
        };
        // First, or a reader would see an agent that is idle and has nothing left to do.
        if message.is_prompt && delivery == Delivery::Uncertain && self.is_running() {
            self.update_activity(|activity| activity.missed_first_prompt(now()));
        }
        self.store_by(&cause, [Change::MessageMoved { message_id: message.id, delivery }]).await?;
        self.courier.confirm_by = None;
        // The text of an uncertain message stays, for a person to send again.
        if matches!(delivery, Delivery::Delivered | Delivery::Confirmed) {
            self.folder.remove_message(message.id);
        }
        Ok(())
    }

    fn held_by_activity(&self) -> Option<Hold> {
        if self.courier.pasted.is_some() {
            return (self.activity.doing == Doing::NeedsInput).then_some(Hold::Dialog);
        }
        let (recipe, &message) =
            self.recipe.as_ref().ok().zip(self.record.mailbag.waiting.first())?;
        let anyway = self.is_anyway();
        messages::held_by_activity(&self.record, &self.activity, &recipe.profile, message, anyway)
    }

    fn awaits_confirmation(&self, message: Queued) -> bool {
        !message.is_raw
            && self.recipe.as_ref().is_ok_and(|recipe| recipe.profile.sends(SignalKind::Prompted))
    }

    fn text_of(&self, message: Queued) -> Result<String> {
        let text = self.folder.message(message.id)?;
        Ok(if message.is_raw {
            text
        } else {
            messages::as_text(&text, &self.recipe.clone()?.profile)
        })
    }
}
