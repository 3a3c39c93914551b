//! Delivering the queued messages: in order, at most once, and never into a dialog.
//!
//! That a message is being sent is stored before its first key. One that a crash or a hung tmux
//! leaves in doubt is therefore shown as uncertain, and is not sent again.

use std::time::Duration;

use ao_core::{
    Cause, Change, Delivery, Error, ErrorCode, Message, Queued, Result, Timestamp,
    agent::{Profile, SignalKind},
    ports::{Extent, Input, Runtime, Screen, Seat, Typed},
    rules::messages,
};

use super::{
    Tending,
    chores::{self, Chore},
};
use crate::{clock::now, home::blocking};

/// How long an agent that is not busy may take to confirm a message.
const CONFIRM_WITHIN: Duration = Duration::from_secs(20);
/// How soon the screen is looked at again, when it held a message back.
const RETRY: Duration = Duration::from_secs(1);
/// How long a busy agent may take to show a paste, and how often that is looked for.
const SHOW_WITHIN: Duration = Duration::from_secs(10);
const GLANCE: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct Progress {
    confirm_by: Option<Timestamp>,
    /// What the screen showed to be in the way, and when to look again.
    held: Option<(&'static str, Timestamp)>,
}

#[derive(Debug)]
pub(super) enum Outcome {
    Looked(Result<Option<Screen>>),
    Typed(Queued, Result<Typed>),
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
        let mut alarm = None;
        if let Some(sending) =
            self.record.mailbag.sending.filter(|_| !self.chores.is_running(Chore::Courier))
        {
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
        self.courier.held = self.courier.held.filter(|(_, until)| *until > now());
        let held = self.held_by_activity().or(self.courier.held.map(|(why, _)| why));
        self.shared.records().note(self.id(), |facts| facts.held = held);
        let mailbag = &self.record.mailbag;
        if !mailbag.waiting.is_empty()
            && mailbag.sending.is_none()
            && held.is_none()
            && !self.chores.is_running(Chore::Courier)
        {
            let (shared, seat) = (self.shared.clone(), self.record.seat());
            self.chores.start(Chore::Courier, &self.record.cause, async move {
                chores::Outcome::Courier(Outcome::Looked(
                    shared.screen(&seat, Extent::Visible).await,
                ))
            });
        }
        alarm.or(self.courier.held.map(|(_, until)| until))
    }

    pub(super) async fn conclude_delivery(&mut self, outcome: Outcome) -> Result<()> {
        match outcome {
            Outcome::Looked(screen) => self.type_next(screen.ok().flatten()).await,
            // The agent may have confirmed it before the typing returned.
            Outcome::Typed(message, _) if self.record.mailbag.sending != Some(message) => Ok(()),
            Outcome::Typed(message, Ok(Typed::NoAgent)) => {
                self.courier.held = Some(("the agent, which is not there", now() + RETRY));
                self.settle(message, Delivery::Queued).await
            }
            Outcome::Typed(message, _) if self.awaits_confirmation(message) => Ok(()),
            Outcome::Typed(message, typed) => {
                self.settle(
                    message,
                    if typed.is_ok() { Delivery::Delivered } else { Delivery::Uncertain },
                )
                .await
            }
        }
    }

    async fn type_next(&mut self, screen: Option<Screen>) -> Result<()> {
        if self.record.reports {
            self.hear().await;
        }
        let (Some(&message), None) = (self.record.mailbag.waiting.first(), self.held_by_activity())
        else {
            return Ok(());
        };
        let recipe = self.recipe.clone()?;
        let held = screen.map_or(Some("the terminal to answer"), |screen| {
            messages::held_by_screen(&screen, &self.activity, &recipe.profile, message, now())
        });
        if let Some(why) = held {
            self.courier.held = Some((why, now() + RETRY));
            return Ok(());
        }
        let Ok(text) = self.text_of(message) else {
            return self.settle(message, Delivery::Uncertain).await;
        };
        self.settle(message, Delivery::Sending).await?;
        if !self.awaits_confirmation(message) {
            // Before the typing, since a quick agent's turn may be over before that returns.
            let begins_turn = recipe.profile.reports() && !message.is_raw;
            self.update_activity(|activity| activity.took(message.id, begins_turn, now()));
        }
        let (runtime, seat) = (self.shared.runtime.clone(), self.record.seat());
        self.chores.start(Chore::Courier, &self.record.cause, async move {
            let typed = type_line(&*runtime, &seat, &recipe.profile, text, message.is_raw).await;
            chores::Outcome::Courier(Outcome::Typed(message, typed))
        });
        Ok(())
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
        self.store_by(&cause, [Change::MessageMoved { message_id: message.id, delivery }]).await?;
        self.courier.confirm_by = None;
        // The text of an uncertain message stays, for a person to send again.
        if matches!(delivery, Delivery::Delivered | Delivery::Confirmed) {
            self.folder.remove_message(message.id);
        }
        Ok(())
    }

    fn held_by_activity(&self) -> Option<&'static str> {
        let (recipe, message) =
            self.recipe.as_ref().ok().zip(self.record.mailbag.waiting.first())?;
        messages::held_by_activity(&self.record, &self.activity, &recipe.profile, *message)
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

/// Enter answers a dialog, and one may open at any time. So where dialogs can be seen, the screen
/// gets a last look between the text and its Enter.
async fn type_line(
    runtime: &dyn Runtime,
    seat: &Seat,
    profile: &Profile,
    text: String,
    is_raw: bool,
) -> Result<Typed> {
    let is_keys = is_raw && text.contains(|c: char| c.is_control() && c != '\n' && c != '\t');
    let (delay, looks) = (profile.paste_delay.0, !is_raw && !profile.screen.is_empty());
    if !text.is_empty() {
        if delay.is_zero() && !is_keys && !looks {
            return runtime.type_in(seat, &Input::Line(text)).await;
        }
        let input = if is_keys { Input::Keys(text.clone()) } else { Input::Paste(text.clone()) };
        if runtime.type_in(seat, &input).await? == Typed::NoAgent {
            return Ok(Typed::NoAgent);
        }
        if !delay.is_zero() && !is_keys && !profile.screen.is_empty() {
            // The delay must pass for the agent, which on a busy machine reads the paste late. One
            // that reads Enter along with it takes that for a new line, and sends nothing.
            tokio::time::timeout(SHOW_WITHIN, await_paste(runtime, seat, profile, &text))
                .await
                .ok();
        }
        tokio::time::sleep(delay).await;
    }
    if looks
        && runtime
            .screen(seat, Extent::Visible)
            .await?
            .is_some_and(|screen| profile.shows_dialog(&screen))
    {
        return Err(Error::new(
            ErrorCode::WrongState,
            "a dialog opened while the message was typed",
        ));
    }
    runtime.type_in(seat, &Input::Keys("\r".to_owned())).await
}

async fn await_paste(runtime: &dyn Runtime, seat: &Seat, profile: &Profile, pasted: &str) {
    while let Ok(Some(screen)) = runtime.screen(seat, Extent::Visible).await
        && messages::awaits_paste(&screen, profile, pasted)
    {
        tokio::time::sleep(GLANCE).await;
    }
}
