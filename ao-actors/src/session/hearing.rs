//! Hearing from the agent: its signals, and its screen where it has none to send.

use std::time::Duration;

use ao_core::{
    Cause, Change, Result, Speaker, Status, Timestamp, TranscriptEntry,
    ports::{Extent, Screen},
    rules::{
        activity::{Activity, Signal},
        status,
    },
};

use super::{
    Request, Tending,
    chores::{Chore, Outcome},
};
use crate::{clock::now, home::blocking, watch};

/// How often the screen is read while the agent starts.
const LOOK_STARTING: Duration = Duration::from_millis(250);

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
        // The signals may call for a look sooner than the one that is planned.
        if self.activity.signalled_end.is_some() || self.activity.doing != before.doing {
            self.chores.cancel(Chore::Screen).await;
        }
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
        self.note_status_change(&before);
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
        let pause = match self.activity.next_look(&recipe.profile, self.touched_at, now()) {
            _ if self.chores.is_running(Chore::Screen) => return,
            _ if self.start.is_launched() && !recipe.profile.screen.is_empty() => LOOK_STARTING,
            Some(pause) if self.is_running() => pause,
            _ => return,
        };
        let (runtime, seat) = (self.shared.runtime.clone(), self.record.seat());
        self.chores.start(Chore::Screen, &self.own_signal(), async move {
            tokio::time::sleep(pause).await;
            Outcome::Screen(now(), runtime.screen(&seat, Extent::Visible).await.ok().flatten())
        });
    }

    /// Has the screen of an idle agent watched for a while, since it may change with no signal.
    pub(super) fn watch_screen(&mut self) {
        self.touched_at = now();
    }

    pub(super) fn conclude_look(&mut self, at: Timestamp, screen: Option<&Screen>) {
        let (Ok(recipe), Some(screen)) = (self.recipe.clone(), screen) else { return };
        // A person is attached.
        if screen.typed_at.is_some() {
            self.watch_screen();
        }
        // Until a message has been typed in full, an idle screen is not the end of its turn.
        let is_early = self.is_typing_message() && !recipe.profile.shows_dialog(screen);
        if !is_early && (self.is_running() || self.start.is_launched()) {
            self.update_activity(|activity| activity.look(screen, &recipe.profile, at));
        }
    }

    pub(super) fn update_activity(&mut self, change: impl FnOnce(&mut Activity)) {
        let before = self.activity.clone();
        change(&mut self.activity);
        self.note_status_change(&before);
        self.keep_activity(&before);
        self.tell_news(&before);
    }

    /// Notes the time of a change of status that did not come from the agent.
    pub(super) fn track_status(&mut self) {
        self.update_activity(|_| ());
    }

    fn note_status_change(&mut self, before: &Activity) {
        let (activity, record) = (&mut self.activity, &*self.record);
        // A new launch starts from an empty activity.
        activity.shown = activity.shown.or(before.shown);
        let at = if activity.changed_at > before.changed_at { activity.changed_at } else { now() };
        self.shared.records().seen(|seen| {
            // A new supervisor has yet to learn whether the branch is merged.
            let may_be_merged = matches!(activity.shown, Some((Status::Merged, _)))
                && activity.doing == before.doing
                && !seen.branches.contains_key(record.id());
            if let Some(facts) = seen.facts.get(record.id())
                && !may_be_merged
                && record.phase.report().is_none()
            {
                status::track(activity, record, facts, seen.runtime_problem.is_some(), at);
            }
        });
    }

    fn keep_activity(&self, before: &Activity) {
        if self.activity != *before {
            self.folder.save_activity(&self.activity);
            self.shared.records().note(self.id(), |facts| facts.activity = self.activity.clone());
        }
    }

    fn tell_news(&self, before: &Activity) {
        if self.record.phase.is_live() {
            for (kind, message) in self.activity.news(before) {
                self.announce(kind, &self.own_signal(), &message);
            }
        }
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
