//! Keeps what the agent is doing up to date, saves it, and announces what a person should hear.

use std::{collections::HashSet, time::Duration};

use ao_core::{
    Status, Timestamp, TurnEnd,
    agent::{Profile, SignalKind},
    ports::{Extent, Screen},
    rules::{
        activity::{Activity, Doing, Signal, SignalContent},
        backlog::finishing,
        status,
    },
};

use super::{news::News, stored_session::StoredSession};
use crate::{
    actors::background_task::BackgroundTask, clock::now, context::Context, files::signal_spool,
    mailbox::SessionRequest,
};

/// How often the screen is read while the agent starts.
const LOOK_STARTING: Duration = Duration::from_millis(250);

/// Shows readers what each agent was last doing, before its actor has started. A session that has
/// unread signals is left to its actor, since what was saved of it is out of date.
pub(crate) fn show_saved_activities(context: &Context) {
    let has_news: HashSet<_> = signal_spool::entries(context.home()).map(|(id, _)| id).collect();
    for record in context.records().active_where(|record| !has_news.contains(record.id())) {
        let activity = context.home().session(record.id()).activity();
        context.records().update_facts(record.id(), |facts| facts.activity = activity);
    }
}

pub(super) struct StatusTracker {
    activity: Activity,
    /// The value that the session's folder and its readers have.
    saved: Activity,
    /// When someone last used the agent's terminal in a way that sends no signal.
    touched_at: Timestamp,
    /// The time of the last change of phase that the status has followed.
    phase_since: Timestamp,
    /// The next look at the screen. Its result has the time at which it began.
    look: BackgroundTask<(Timestamp, Option<Screen>)>,
}

impl StatusTracker {
    pub(super) fn new(
        session: &StoredSession,
        look: BackgroundTask<(Timestamp, Option<Screen>)>,
    ) -> Self {
        let activity = session.folder().activity();
        let shows = session.recipe().is_ok_and(|it| activity.shows_shared_dialog(&it.profile));
        session.update_facts(|facts| {
            (facts.activity, facts.shows_shared_dialog) = (activity.clone(), shows)
        });
        let phase_since = activity.shown.map(|(_, since)| since).unwrap_or_default();
        Self {
            saved: activity.clone(),
            activity,
            touched_at: Timestamp::default(),
            phase_since,
            look,
        }
    }

    pub(super) fn activity(&self) -> &Activity {
        &self.activity
    }

    pub(super) fn touched_at(&self) -> Timestamp {
        self.touched_at
    }

    /// Whether the running agent is in a turn, or has yet to take up one that was cut off.
    pub(super) fn is_mid_turn(&self, session: &StoredSession) -> bool {
        session.is_running()
            && self.activity.launch == session.record().launch
            && (self.activity.is_mid_turn() || self.activity.last_turn_was(TurnEnd::CutOff))
    }

    pub(super) fn update(&mut self, session: &StoredSession, change: impl FnOnce(&mut Activity)) {
        let before = self.activity.clone();
        change(&mut self.activity);
        self.note_status_change(session, &before);
        self.announce_changes(session, &before);
        self.save(session);
    }

    /// Applies a signal. Readers see it after the next [`save`](Self::save).
    pub(super) fn apply_signal(
        &mut self,
        session: &StoredSession,
        signal: &Signal,
        profile: &Profile,
    ) -> Option<SignalContent> {
        let before = self.activity.clone();
        let content = self.activity.apply_signal(signal, profile, now())?;
        self.note_status_change(session, &before);
        Some(content)
    }

    /// Takes in what has changed in the record: a new status, or an agent that is gone.
    pub(super) fn follow_record(&mut self, session: &StoredSession) {
        let is_gone = !session.record().phase.is_launched();
        self.update(session, |activity| {
            if is_gone {
                activity.cut_off();
            }
        });
    }

    /// Has the screen of an idle agent watched for a while, since it may change with no signal.
    pub(super) fn watch_screen(&mut self) {
        self.touched_at = now();
    }

    /// `is_starting` says that the agent has been launched, and is not yet known to be up.
    pub(super) fn schedule_look(&mut self, session: &StoredSession, is_starting: bool) {
        let Ok(recipe) = session.recipe() else { return };
        let pause = match self.activity.next_look(&recipe.profile, self.touched_at, now()) {
            _ if self.look.is_running() => return,
            _ if is_starting && !recipe.profile.screen.is_empty() => LOOK_STARTING,
            Some(pause) if session.is_running() => pause,
            _ => return,
        };
        let (Ok(machine), seat) = (session.machine(), session.record().seat()) else { return };
        self.look.start(&session.own_signal(), async move {
            tokio::time::sleep(pause).await;
            (now(), machine.runtime().screen(&seat, Extent::Visible).await.ok().flatten())
        });
    }

    pub(super) async fn cancel_look(&mut self) {
        self.look.cancel().await;
    }

    /// Applies the scheduled look, if it has been made.
    pub(super) async fn conclude_look(&mut self, session: &StoredSession, is_starting: bool) {
        if let Some((at, Some(screen))) = self.look.take_result().await
            && (session.is_running() || is_starting)
        {
            self.apply_screen(session, &screen, at);
        }
    }

    /// Applies a look at the screen that began at `at`.
    pub(super) fn apply_screen(&mut self, session: &StoredSession, screen: &Screen, at: Timestamp) {
        let Ok(recipe) = session.recipe() else { return };
        let profile = &recipe.profile;
        // A person is attached.
        if screen.typed_at.is_some() {
            self.watch_screen();
        }
        // A message that the agent will not confirm begins its turn when the typing begins. Until
        // it has been typed in full, an idle screen is not the end of that turn.
        let sending = session.record().messages.sending;
        let is_typing = self.activity.doing == Doing::Working
            && sending.is_some_and(|it| it.is_raw || !profile.sends(SignalKind::Prompted));
        if !is_typing || profile.shows_dialog(screen) {
            self.update(session, |activity| activity.look(screen, profile, at));
        }
    }

    /// Tells a person and the orchestrator what has happened since `before`.
    pub(super) fn announce_changes(&mut self, session: &StoredSession, before: &Activity) {
        let record = session.record();
        if !record.phase.has_agent() {
            return;
        }
        let is_asked_elsewhere = self.note_shared_dialog(session, before);
        for (kind, message) in self.activity.notices(before) {
            let message = finishing::notice(record, self.activity.answer.as_deref(), kind, message);
            if let Some(message) = message.filter(|_| !is_asked_elsewhere) {
                let news = News { kind, cause: session.own_signal(), message };
                news.leave_for_orchestrator(session);
                self.save(session);
                news.publish(session);
            }
        }
    }

    /// Tells the sessions that show the same start-up dialog once this one is past it. Returns
    /// whether one of them is showing it too, so that a person has been asked already.
    fn note_shared_dialog(&mut self, session: &StoredSession, before: &Activity) -> bool {
        let (Ok(recipe), context) = (session.recipe(), session.context()) else { return false };
        let [showed, shows] =
            [before, &self.activity].map(|it| it.shows_shared_dialog(&recipe.profile));
        if showed == shows {
            return false;
        }
        session.update_facts(|facts| facts.shows_shared_dialog = shows);
        let mut asking = context.records().active_in(session.id().project());
        asking.retain(|other| {
            other.harness == session.record().harness
                && other.id() != session.id()
                && context.records().facts(other.id()).shows_shared_dialog
        });
        if showed && before.launch == self.activity.launch {
            self.activity.has_passed_shared_dialog = true;
            self.save(session);
            asking.iter().for_each(|other| {
                context.tell(other.id(), session.own_signal(), SessionRequest::Reconsider)
            });
        }
        shows && !asking.is_empty()
    }

    pub(super) fn save(&mut self, session: &StoredSession) {
        if self.activity != self.saved {
            self.saved = self.activity.clone();
            session.folder().save_activity(&self.activity);
            session.update_facts(|facts| facts.activity = self.activity.clone());
        }
    }

    fn note_status_change(&mut self, session: &StoredSession, before: &Activity) {
        let (activity, record) = (&mut self.activity, session.record());
        // A new launch starts from an empty activity.
        activity.shown = activity.shown.or(before.shown);
        let is_new_phase = std::mem::replace(&mut self.phase_since, record.since) < record.since;
        let at = if activity.changed_at > before.changed_at {
            activity.changed_at
        } else if is_new_phase {
            record.since
        } else {
            now()
        };
        session.context().records().observed(|seen| {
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
}
