//! The parts of a session actor, and the order in which they act.

use ao_core::{
    Cause, ErrorCode, Result,
    rules::{guard::Terms, lifecycle::Order, record::Phase, sleep, steps::Step},
};

use super::{
    delivery::MessageDelivery, done, endings::Endings, feedback, follow_up::FollowUp, meter::Meter,
    news, orders, related_sessions, remote::RemoteWatch, restore, retries::Retries, review,
    signals::Signals, sleep::Sleep, startup::Startup, status_tracker::StatusTracker,
    stored_session::StoredSession, switching, teardown,
};
use crate::{
    actors::background_task::{Alarm, Spawner},
    mailbox::{Accepted, SessionRequest},
};

/// The state of an actor that holds its session's lock.
pub(crate) struct SessionState {
    session: StoredSession,
    status: StatusTracker,
    startup: Startup,
    delivery: MessageDelivery,
    endings: Endings,
    follow_up: FollowUp,
    meter: Meter,
    remote: RemoteWatch,
    retries: Retries,
    signals: Signals,
    sleep: Sleep,
    alarm: Alarm,
    spawner: Spawner,
}

impl SessionState {
    pub(super) fn new(session: StoredSession, spawner: Spawner) -> Self {
        Self {
            status: StatusTracker::new(&session, spawner.task()),
            startup: Startup::new(&session, spawner.task()),
            delivery: MessageDelivery::new(&session, spawner.task()),
            endings: Endings::new(spawner.task()),
            follow_up: FollowUp::new(spawner.task()),
            meter: Meter::new(spawner.task()),
            remote: RemoteWatch::new(spawner.task()),
            retries: Retries::new(spawner.task()),
            signals: Signals::default(),
            sleep: Sleep::new(spawner.task()),
            alarm: Alarm::new(spawner.task()),
            session,
            spawner,
        }
    }

    /// Reads the signals that arrived while the session had no actor.
    pub(super) async fn catch_up(&mut self) {
        let record = self.session.record();
        // A remote machine says so itself, once it answers.
        if record.reports && record.phase.has_agent() && !record.site.is_remote() {
            self.read_signals().await;
        }
    }

    /// Takes in the events that the landing actor has stored for the session.
    pub(super) fn refresh(&mut self) {
        self.session.refresh();
    }

    pub(super) async fn handle(
        &mut self,
        request: SessionRequest,
        cause: &Cause,
    ) -> Result<Accepted> {
        let session = &mut self.session;
        match request {
            SessionRequest::Order(order) => self.order(order, cause).await?,
            SessionRequest::Restore(terms, _pending) => {
                restore::order(session, &terms, cause).await?
            }
            SessionRequest::End => {
                self.read_signals().await;
                if Endings::is_still_due(&self.session, &self.status, cause) {
                    self.order(Order::Terminate(Terms::default()), cause).await?;
                }
            }
            SessionRequest::Switch(switch, handover) => {
                self.read_signals().await;
                switching::order(&mut self.session, &switch, handover, cause).await?;
            }
            SessionRequest::Rename(name) => orders::rename(session, name, cause).await?,
            SessionRequest::Send(message) => {
                orders::allow_message(session, &message, cause).await?;
                self.delivery.accept(session, message, cause).await?;
            }
            SessionRequest::Done(report) => {
                // The prompt of this very turn must not take it back.
                self.read_signals().await;
                done::order(&mut self.session, report, cause).await?;
            }
            SessionRequest::Comment { path, line, text } => {
                review::add_comment(session, path, line, text, cause).await?
            }
            SessionRequest::Review(text) => review::send(session, text, cause).await?,
            SessionRequest::FollowOthers => {
                related_sessions::follow(session, cause).await?;
                self.endings.reconsider();
            }
            SessionRequest::ReadNews => {}
            SessionRequest::ReadSignals => self.read_signals().await,
            SessionRequest::MarkSeen => {
                self.status.update(session, |activity| activity.unseen = false);
                self.status.watch_screen();
            }
            SessionRequest::Reconsider => self.endings.reconsider(),
            SessionRequest::Observation(seen, occasion) => {
                if feedback::store_observation(session, &seen, occasion, cause).await? {
                    self.endings.reconsider();
                }
                feedback::pass_on(session, self.status.activity(), &seen, cause).await?;
            }
            SessionRequest::GiveUpHost => orders::give_up_host(session, cause).await?,
            SessionRequest::Store(change) => session.store_by(cause, [change]).await?,
        }
        let seq = self.session.context().records().last_seq();
        Ok(Accepted { record: self.session.record().clone(), seq })
    }

    async fn order(&mut self, mut order: Order, cause: &Cause) -> Result<()> {
        if let Order::Suspend { mid_turn, .. } = &mut order {
            self.read_signals().await;
            *mid_turn = self.status.is_mid_turn(&self.session);
        }
        if matches!(order, Order::Sleep(_)) && self.session.is_running() {
            self.read_signals().await;
            sleep::allow(
                self.session.record(),
                self.status.activity(),
                &self.session.recipe()?.profile,
            )?;
        }
        let is_ending = order.terms_mut().is_some();
        orders::store(&mut self.session, order, cause).await?;
        self.endings.reconsider();
        // A repeated order skips the pause after a failure, and the back-off of a stuck teardown.
        if is_ending {
            self.session.resume();
            if matches!(self.session.record().phase, Phase::Terminating(_)) {
                self.spawner.stop_actor();
            }
        }
        Ok(())
    }

    /// Acts on the result of one background task. Each task sends the actor a message of its own.
    pub(super) async fn conclude_finished_task(&mut self) {
        let concluded = if let Some(outcome) = self.startup.take_outcome().await {
            if outcome.depends_on_signals() {
                // Its machine has just answered. If it does not again, the step is repeated.
                self.session.update_facts(|facts| facts.unreachable = None);
                match self
                    .signals
                    .read(&mut self.session, &mut self.status, &mut self.delivery)
                    .await
                {
                    Err(error) if error.code == ErrorCode::HostUnreachable => {
                        return self.session.pause_on(Err(error));
                    }
                    _ => {}
                }
            }
            self.startup.conclude(&mut self.session, &mut self.status, outcome).await
        } else if let Some(outcome) = self.delivery.take_outcome().await {
            if outcome.depends_on_signals() && self.session.record().reports {
                self.read_signals().await;
            }
            self.delivery.conclude(&mut self.session, &mut self.status, outcome).await
        } else {
            self.status.conclude_look(&self.session, self.startup.is_launched()).await;
            self.endings.conclude_check(&self.session, &mut self.status).await;
            Ok(())
        };
        self.session.pause_on(concluded);
    }

    /// Does what the record calls for. Each part may ask to be called again at some time.
    pub(super) async fn reconcile(&mut self) {
        let has_news = self.remote.take_news().await && !self.session.is_unreachable();
        if has_news || self.sleep.has_result() || self.retries.has_result() {
            self.read_signals().await;
        }
        let Self {
            session,
            status,
            startup,
            delivery,
            endings,
            follow_up,
            meter,
            retries,
            sleep,
            ..
        } = self;
        let mut alarms = Vec::new();
        let is_unreachable = session.is_unreachable();
        if is_unreachable && session.record().messages.pending() > 0 {
            session.update_facts(|facts| facts.message_waits_for = Some("its machine to answer"));
        }
        if !session.is_paused() && !is_unreachable && !session.record().is_standby {
            startup.finish_if_up(session, status).await;
            alarms.extend(meter.reconcile(session, status).await);
            alarms.extend(endings.reconcile(session, status).await);
            let retried = retries.reconcile(session, status, meter.last()).await;
            let activity = status.activity();
            let results = [
                retried.map(|alarm| alarms.extend(alarm)),
                switching::finish(session, activity).await,
                if has_news || !session.record().site.is_remote() {
                    done::take_note(session).await
                } else {
                    Ok(())
                },
                related_sessions::pass_answered_dialog(session, activity).await,
                feedback::pass_on_landing_failure(session, activity).await,
            ];
            results.into_iter().for_each(|result| session.pause_on(result));
            alarms.extend(follow_up.reconcile(session, activity).await);
            if !follow_up.is_following_base() {
                let queued = news::queue_for_orchestrator(session, activity).await;
                session.pause_on(queued);
            }
            let slept = sleep.reconcile(session, status).await;
            session.pause_on(slept.map(|alarm| alarms.extend(alarm)));
            alarms.extend(delivery.reconcile(session, status).await);
            status.schedule_look(session, startup.is_launched());
        }
        status.follow_record(session);
        match startup.run_next_step(session).await {
            Step::StopActor => self.spawner.stop_actor(),
            Step::Wait(until) => alarms.push(until),
            _ => {}
        }
        self.remote.reconcile(session).await;
        alarms.extend(session.paused_until());
        self.alarm.set(alarms.into_iter().min(), &session.record().cause);
    }

    /// The stop handler. The teardown begins only when no other work on the session is left.
    pub(super) async fn stop(mut self) {
        self.delivery.stop(&mut self.session, &mut self.status).await;
        self.startup.cancel().await;
        self.status.cancel_look().await;
        self.endings.cancel().await;
        self.meter.cancel().await;
        self.remote.cancel().await;
        self.retries.cancel().await;
        self.sleep.cancel().await;
        self.follow_up.stop().await;
        teardown::carry_out_intent(&mut self.session).await;
    }

    async fn read_signals(&mut self) {
        if !self.session.is_unreachable() {
            // The watch on its machine says when that answers again.
            let _ =
                self.signals.read(&mut self.session, &mut self.status, &mut self.delivery).await;
        }
    }
}
