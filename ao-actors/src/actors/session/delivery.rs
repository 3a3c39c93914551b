//! Delivers the queued messages: in order, at most once, and never into a dialog.
//!
//! That a message is being sent is stored before its first key. If a crash or a hung tmux leaves it
//! unknown whether the message arrived, it is shown as uncertain, and is not sent again.

use std::time::Duration;

use ao_core::{
    Cause, Change, Delivery, Message, Queued, Result, Timestamp,
    agent::{Means, SignalKind},
    ports::{Extent, Input, Screen, Typed},
    rules::{
        activity::Doing,
        messages::{self, TypingStep},
        prompt_text::{self, PromptEnd},
        typing_blockers::Blocker,
    },
};

use super::{
    queueing,
    status_tracker::StatusTracker,
    stored_session::StoredSession,
    typing::{MessageToType, Outcome, wait_while},
};
use crate::{actors::background_task::BackgroundTask, clock::now};

/// How long an agent that is not busy may take to confirm a message.
const CONFIRM_WITHIN: Duration = Duration::from_secs(20);
/// How soon the screen is looked at again, when it held a message back.
const RETRY: Duration = Duration::from_secs(1);
/// An input box may be hidden for this long while the agent redraws its screen.
const REDRAW: Duration = Duration::from_secs(2);

pub(super) struct MessageDelivery {
    /// A look at the screen, or the typing that follows it.
    task: BackgroundTask<Outcome>,
    confirm_by: Option<Timestamp>,
    blocked: Option<Blocked>,
    /// The message that may have had no Enter, because a dialog opened or the last actor crashed.
    pasted: Option<Queued>,
    /// The message that the last actor left half sent, for an agent whose screen can tell the rest.
    cut_off: Option<Queued>,
    /// The latest message that is to be typed [anyway](Message::anyway).
    anyway_through: u64,
    /// The latest message for which a prompt was set aside.
    set_aside_for: u64,
}

/// What the screen showed to be in the way.
#[derive(Clone, Copy, Debug)]
struct Blocked {
    by: Blocker,
    since: Timestamp,
    look_again_at: Timestamp,
}

impl MessageDelivery {
    pub(super) fn new(session: &StoredSession, task: BackgroundTask<Outcome>) -> Self {
        let has_input_box = session.recipe().is_ok_and(|recipe| recipe.profile.input.is_some());
        let cut_off = session
            .record()
            .messages
            .sending
            .filter(|message| has_input_box && awaits_confirmation(session, *message));
        Self {
            task,
            confirm_by: None,
            blocked: None,
            pasted: cut_off,
            cut_off,
            anyway_through: 0,
            set_aside_for: 0,
        }
    }

    /// Queues a message that a caller has sent.
    pub(super) async fn accept(
        &mut self,
        session: &mut StoredSession,
        message: Message,
        cause: &Cause,
    ) -> Result<()> {
        let only_releases = messages::only_releases(session.record(), &message);
        if message.anyway {
            self.anyway_through = session.record().messages.last_id + u64::from(!only_releases);
            self.blocked = None;
        }
        if only_releases { Ok(()) } else { queueing::add(session, message, cause, None).await }
    }

    pub(super) async fn take_outcome(&mut self) -> Option<Outcome> {
        self.task.take_result().await
    }

    /// Lets a message that is being typed arrive whole, and be recorded, before the actor stops.
    pub(super) async fn stop(&mut self, session: &mut StoredSession, status: &mut StatusTracker) {
        if session.record().messages.sending.is_some()
            && let Some(typed @ Outcome::Typed(..)) = self.task.join().await
        {
            // If this fails, the next actor finds the message uncertain.
            let _ = self.conclude(session, status, typed).await;
        }
        self.task.cancel().await;
    }

    /// Begins on the next message if it can, and returns the time at which to be called again.
    pub(super) async fn reconcile(
        &mut self,
        session: &mut StoredSession,
        status: &mut StatusTracker,
    ) -> Option<Timestamp> {
        let is_busy = self.task.is_running();
        let sending = session.record().messages.sending;
        self.pasted = self.pasted.filter(|_| session.is_running() && sending.is_some());
        let mut alarm = None;
        if let Some(sending) = sending.filter(|_| !is_busy && self.pasted.is_none()) {
            let may_confirm = session.is_running() && awaits_confirmation(session, sending);
            // A busy agent confirms a message only when it gets to it.
            self.confirm_by = (!status.activity().is_mid_turn())
                .then(|| self.confirm_by.unwrap_or(now() + CONFIRM_WITHIN));
            alarm = self.confirm_by;
            if !may_confirm || alarm.is_some_and(|deadline| deadline <= now()) {
                let stored =
                    self.store_delivery(session, status, sending, Delivery::Uncertain).await;
                session.pause_on(stored);
                alarm = None;
            }
        }
        let queue = &session.record().messages;
        let has_next = queue.sending.is_none() && !queue.waiting.is_empty();
        let by_activity = self.blocked_by_activity(session, status);
        if by_activity.is_some() || !(has_next || self.pasted.is_some()) {
            self.blocked = None;
            self.show_blocker(session, status, by_activity);
            return alarm;
        }
        let blocked = self.blocked;
        let is_known = |blocked: &Blocked| {
            blocked.by != Blocker::HiddenInput || now() >= blocked.since + REDRAW
        };
        self.show_blocker(session, status, blocked.filter(is_known).map(|blocked| blocked.by));
        let look_at = blocked.map(|blocked| blocked.look_again_at).filter(|at| *at > now());
        if look_at.is_none() && !is_busy {
            let (context, record) = (session.context().clone(), session.record().clone());
            let reads_input = session.recipe().is_ok_and(|it| it.profile.input.is_some());
            let extent = if reads_input { Extent::Styled } else { Extent::Visible };
            self.task.start(&session.record().cause, async move {
                Outcome::Looked(now(), context.screen(&record, extent).await)
            });
        }
        look_at
    }

    fn show_blocker(
        &self,
        session: &StoredSession,
        status: &mut StatusTracker,
        blocker: Option<Blocker>,
    ) {
        // A new actor keeps what the last one found, until it has looked for itself.
        let queue = &session.record().messages;
        if blocker.is_some()
            || queue.waiting.is_empty()
            || queue.sending.is_some()
            || self.is_anyway(session)
        {
            status.update(session, |it| it.blocked_by = blocker.filter(|it| it.needs_person()));
        }
        session.update_facts(|facts| facts.message_waits_for = blocker.map(Blocker::in_words));
    }

    fn block(&mut self, by: Blocker) {
        let since =
            self.blocked.filter(|blocked| blocked.by == by).map_or(now(), |blocked| blocked.since);
        let pause = now().since(since).clamp(RETRY / 5, RETRY);
        self.blocked = Some(Blocked { by, since, look_again_at: now() + pause });
    }

    pub(super) async fn conclude(
        &mut self,
        session: &mut StoredSession,
        status: &mut StatusTracker,
        outcome: Outcome,
    ) -> Result<()> {
        match outcome {
            Outcome::Looked(at, Ok(Some(screen))) => {
                if session.recipe()?.profile.shows_dialog(&screen) {
                    status.apply_screen(session, &screen, at);
                    status.watch_screen();
                }
                match self.pasted {
                    Some(message) => self.finish_pasted(session, status, message, &screen).await,
                    None => self.type_next(session, status, &screen).await,
                }
            }
            Outcome::Looked(..) => {
                self.block(Blocker::Terminal);
                Ok(())
            }
            Outcome::SetAside => Ok(()),
            // The agent may have confirmed it before the typing returned.
            Outcome::Typed(message, _) | Outcome::Pasted(message)
                if session.record().messages.sending != Some(message) =>
            {
                Ok(())
            }
            Outcome::Pasted(message) => {
                self.pasted = Some(message);
                Ok(())
            }
            Outcome::Typed(message, Ok(Typed::NoAgent)) => {
                self.block(Blocker::NoAgent);
                self.store_delivery(session, status, message, Delivery::Queued).await
            }
            Outcome::Typed(message, _) if awaits_confirmation(session, message) => Ok(()),
            Outcome::Typed(message, typed) => {
                status.watch_screen();
                if status.activity().doing == Doing::Working {
                    // The agent gets its full time to look busy.
                    status.update(session, |activity| activity.since = now());
                }
                let delivery =
                    if typed.is_ok() { Delivery::Delivered } else { Delivery::Uncertain };
                self.store_delivery(session, status, message, delivery).await
            }
        }
    }

    async fn type_next(
        &mut self,
        session: &mut StoredSession,
        status: &mut StatusTracker,
        screen: &Screen,
    ) -> Result<()> {
        let (Some(&message), None) =
            (session.record().messages.waiting.first(), self.blocked_by_activity(session, status))
        else {
            return Ok(());
        };
        let (recipe, anyway) = (session.recipe()?, self.is_anyway(session));
        let Ok(text) = text_of(session, message) else {
            return self.store_delivery(session, status, message, Delivery::Uncertain).await;
        };
        let (machine, seat) = (session.machine()?, session.record().seat());
        let profile = &recipe.profile;
        match messages::next_step(screen, status.activity(), profile, message, &text, anyway, now())
        {
            TypingStep::Wait(blocker) => self.block(blocker),
            // The keys would also bring the prompt back, so they are pressed once.
            TypingStep::SetAside(..) if self.set_aside_for == message.id => {
                self.block(Blocker::Draft)
            }
            TypingStep::SetAside(keys, prompt) => {
                self.set_aside_for = message.id;
                status.update(session, |activity| activity.prompt_set_aside = Some(prompt));
                self.task.start(&session.record().cause, async move {
                    if machine.runtime().type_in(&seat, &Input::Keys(keys)).await.is_ok() {
                        let is_full = |screen: &Screen| {
                            recipe.profile.read_input(screen).is_some_and(|it| !it.is_empty())
                        };
                        wait_while(machine.runtime(), &seat, Extent::Styled, is_full).await;
                    }
                    Outcome::SetAside
                });
            }
            TypingStep::Type => {
                self.store_delivery(session, status, message, Delivery::Sending).await?;
                self.blocked = None;
                let is_unconfirmed = !awaits_confirmation(session, message);
                let begins_turn = is_unconfirmed && profile.reports() && !message.is_raw;
                status.update(session, |activity| {
                    activity.blocked_by = None;
                    if begins_turn {
                        activity.last_prompt = Some(PromptEnd::of(&text));
                    }
                    // Before the typing, since a quick agent's turn may be over before that returns.
                    if is_unconfirmed {
                        activity.message_arrived(message.id, begins_turn, now());
                    }
                });
                self.task.start(&session.record().cause, async move {
                    let line = MessageToType { profile: &recipe.profile, message, text, anyway };
                    line.type_in(machine.runtime(), &seat).await
                });
            }
        }
        Ok(())
    }

    /// Goes on with a message that may have had no Enter. Its text is in the input box, or went to a
    /// dialog, which ignores a paste, or was never typed.
    async fn finish_pasted(
        &mut self,
        session: &mut StoredSession,
        status: &mut StatusTracker,
        message: Queued,
        screen: &Screen,
    ) -> Result<()> {
        let (recipe, text) = (session.recipe()?, text_of(session, message)?);
        let is_settled = |by| {
            self.blocked.is_some_and(|blocked| blocked.by == by && now() >= blocked.since + REDRAW)
        };
        let is_busy = status.activity().is_mid_turn()
            || matches!(recipe.profile.read_screen(screen), Some((Means::Working, _)));
        match recipe.profile.read_input(screen) {
            _ if recipe.profile.shows_dialog(screen) => self.block(Blocker::Dialog),
            None if !self.is_anyway(session) => self.block(Blocker::HiddenInput),
            // A busy agent may have it, and confirm it when it gets to it.
            Some(typed) if typed.is_empty() && is_busy && self.cut_off == Some(message) => {
                (self.pasted, self.blocked) = (None, None)
            }
            Some(typed) if typed.is_empty() && !is_settled(Blocker::Readiness) => {
                self.block(Blocker::Readiness);
            }
            Some(typed) if typed.is_empty() => {
                // Had a person sent it, an agent that confirms messages would have said so.
                let is_unsent = awaits_confirmation(session, message);
                let delivery = if is_unsent { Delivery::Queued } else { Delivery::Uncertain };
                (self.pasted, self.cut_off) = (None, None);
                return self.store_delivery(session, status, message, delivery).await;
            }
            Some(typed)
                if !PromptEnd::of(&text).is_shown_as(&typed) && !self.is_anyway(session) =>
            {
                self.block(Blocker::Draft);
            }
            _ => {
                (self.pasted, self.blocked) = (None, None);
                let (machine, seat) = (session.machine()?, session.record().seat());
                self.task.start(&session.record().cause, async move {
                    let typed =
                        machine.runtime().type_in(&seat, &Input::Keys("\r".to_owned())).await;
                    Outcome::Typed(message, typed)
                });
            }
        }
        Ok(())
    }

    fn is_anyway(&self, session: &StoredSession) -> bool {
        let next = self.pasted.or(session.record().messages.waiting.first().copied());
        next.is_some_and(|message| message.id <= self.anyway_through)
    }

    /// The agent says that it took `prompt`.
    pub(super) async fn confirm(
        &mut self,
        session: &mut StoredSession,
        status: &mut StatusTracker,
        prompt: &str,
    ) -> Result<()> {
        let sending = session
            .record()
            .messages
            .sending
            .filter(|message| awaits_confirmation(session, *message));
        let Some(message) = sending.filter(|message| {
            text_of(session, *message).is_ok_and(|text| prompt_text::confirms(prompt, &text))
        }) else {
            return Ok(());
        };
        // First, or a reader would see an idle agent with no message on its way.
        status.update(session, |activity| activity.message_arrived(message.id, false, now()));
        self.store_delivery(session, status, message, Delivery::Confirmed).await
    }

    async fn store_delivery(
        &mut self,
        session: &mut StoredSession,
        status: &mut StatusTracker,
        message: Queued,
        delivery: Delivery,
    ) -> Result<()> {
        let cause = match delivery {
            Delivery::Confirmed => session.own_signal(),
            _ => session
                .record()
                .messages
                .senders
                .get(&message.id)
                .unwrap_or(&session.record().cause)
                .clone(),
        };
        // First, or a reader would see an agent that is idle and has nothing left to do.
        if message.is_prompt && delivery == Delivery::Uncertain && session.is_running() {
            status.update(session, |activity| activity.missed_first_prompt(now()));
        }
        session
            .store_by(&cause, [Change::MessageMoved { message_id: message.id, delivery }])
            .await?;
        self.confirm_by = None;
        // The text of an uncertain message stays, for a person to send again.
        if matches!(delivery, Delivery::Delivered | Delivery::Confirmed) {
            session.folder().remove_message(message.id);
        }
        Ok(())
    }

    fn blocked_by_activity(
        &self,
        session: &StoredSession,
        status: &StatusTracker,
    ) -> Option<Blocker> {
        if self.pasted.is_some() {
            return (status.activity().doing == Doing::NeedsInput).then_some(Blocker::Dialog);
        }
        let (recipe, &message) =
            session.recipe().ok().zip(session.record().messages.waiting.first())?;
        let anyway = self.is_anyway(session);
        messages::blocked_by_activity(
            session.record(),
            status.activity(),
            &recipe.profile,
            message,
            anyway,
        )
    }
}

fn awaits_confirmation(session: &StoredSession, message: Queued) -> bool {
    !message.is_raw
        && session.recipe().is_ok_and(|recipe| recipe.profile.sends(SignalKind::Prompted))
}

fn text_of(session: &StoredSession, message: Queued) -> Result<String> {
    let text = session.folder().message(message.id)?;
    Ok(if message.is_raw { text } else { messages::as_text(&text, &session.recipe()?.profile) })
}
