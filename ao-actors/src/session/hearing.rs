//! Hearing from the agent: its signals, and its screen where it has none to send.

use std::time::Duration;

use ao_core::{
    Cause, Change, NoticeKind, Result, Speaker, Timestamp, TranscriptEntry,
    agent::SignalKind,
    ports::{Extent, Screen},
    rules::activity::{Activity, Doing, Signal},
};

use super::{
    Request, Tending,
    chores::{Chore, Outcome},
};
use crate::{clock::now, home::blocking, watch};

/// How often the screen is read: while starting, during a turn, and between the turns of an agent
/// that has no hooks. An idle agent that has them costs nothing.
const LOOK_STARTING: Duration = Duration::from_millis(250);
const LOOK_BUSY: Duration = Duration::from_millis(1200);
const LOOK_IDLE: Duration = Duration::from_secs(4);

impl Tending {
    /// Takes in the signals that are waiting.
    pub(super) async fn hear(&mut self) {
        let (home, id) = (self.shared.home().clone(), self.id().clone());
        let waiting = blocking(move || watch::read_signals(&home, &id)).await;
        if waiting.signals.is_empty() && !waiting.has_more {
            return waiting.discard();
        }
        let before = self.activity.clone();
        let mut heard = Ok(());
        for signal in &waiting.signals {
            heard = heard.and(self.hear_one(signal).await);
        }
        self.keep_activity(&before);
        self.pause_on(heard);
        if waiting.has_more {
            self.shared.tell(self.id(), self.own_signal(), Request::Hear);
        }
        blocking(move || waiting.discard()).await;
    }

    async fn hear_one(&mut self, signal: &Signal) -> Result<()> {
        // Once the agent is dead, only something that it left behind can be speaking.
        let (Ok(recipe), true) = (self.recipe.clone(), self.record.phase.is_live()) else {
            return Ok(());
        };
        let before = self.activity.clone();
        let Some(heard) = self.activity.hear(signal, &recipe.profile, now()) else { return Ok(()) };
        if let Some(conversation) =
            heard.conversation.filter(|id| self.record.conversation.as_ref() != Some(id))
        {
            self.store_by(&self.own_signal(), [Change::ConversationChanged { conversation }])
                .await?;
        }
        for (speaker, text) in [(Speaker::User, &heard.prompt), (Speaker::Agent, &heard.answer)] {
            if let Some(text) = text.clone().filter(|text| !text.is_empty()) {
                self.folder.add_to_transcript(&TranscriptEntry::new(now(), speaker, text));
            }
        }
        if let Some(prompt) = heard.prompt {
            // First, or a reader would see an idle agent with no message on its way.
            self.keep_activity(&before);
            self.confirm(&prompt).await?;
        }
        self.tell_news(&before);
        Ok(())
    }

    pub(super) fn look_at_screen(&mut self) {
        let Ok(recipe) = &self.recipe else { return };
        let pause = match self.activity.doing {
            _ if recipe.profile.screen.is_empty() || self.chores.is_running(Chore::Screen) => {
                return;
            }
            _ if self.start.is_launched() => LOOK_STARTING,
            _ if !self.is_running() => return,
            Doing::Idle
                if recipe.profile.sends(SignalKind::Idle)
                    && recipe.profile.sends(SignalKind::Prompted) =>
            {
                return;
            }
            Doing::Idle => LOOK_IDLE,
            Doing::Unknown | Doing::Working | Doing::NeedsInput => LOOK_BUSY,
        };
        let (runtime, seat) = (self.shared.runtime.clone(), self.record.seat());
        self.chores.start(Chore::Screen, &self.own_signal(), async move {
            tokio::time::sleep(pause).await;
            Outcome::Screen(now(), runtime.screen(&seat, Extent::Visible).await.ok().flatten())
        });
    }

    pub(super) fn conclude_look(&mut self, at: Timestamp, screen: Option<&Screen>) {
        if let (Ok(recipe), Some(screen), true) =
            (self.recipe.clone(), screen, self.is_running() || self.start.is_launched())
        {
            self.update_activity(|activity| activity.look(screen, &recipe.profile, at));
        }
    }

    pub(super) fn update_activity(&mut self, change: impl FnOnce(&mut Activity)) {
        let before = self.activity.clone();
        change(&mut self.activity);
        self.keep_activity(&before);
        self.tell_news(&before);
    }

    fn keep_activity(&self, before: &Activity) {
        if self.activity != *before {
            self.folder.save_activity(&self.activity);
            self.shared.records().note(self.id(), |facts| facts.activity = self.activity.clone());
        }
    }

    fn tell_news(&self, before: &Activity) {
        let Some(kind) = self.activity.news(before).filter(|_| self.record.phase.is_live()) else {
            return;
        };
        let message = match (kind, &self.activity.remark) {
            (NoticeKind::NeedsInput, Some(asks)) => format!("it needs input: {asks}"),
            (NoticeKind::NeedsInput, None) => "it needs input".to_owned(),
            (_, remark) => remark.clone().unwrap_or_else(|| "it finished its turn".to_owned()),
        };
        self.announce(kind, &self.own_signal(), &message);
    }

    pub(super) fn is_mid_turn(&self) -> bool {
        self.is_running()
            && self.activity.launch == self.record.launch
            && self.activity.is_mid_turn()
    }

    pub(super) fn own_signal(&self) -> Cause {
        Cause::AgentSignal { session_id: self.id().clone() }
    }
}
