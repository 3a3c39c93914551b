//! The session actor. It owns one worktree and one terminal.
//!
//! After every message it looks at the stored record and does what that calls for, so a new actor
//! carries on wherever a dead one was. Anything slow is a [chore](chores), which a kill can cancel.
//! Its stop handler, in [`teardown`], is the only code that ends a live agent or removes a worktree.

mod chores;
mod courier;
mod endings;
mod feedback;
mod hearing;
mod news;
mod orders;
mod start;
mod teardown;
mod typing;

use std::{
    sync::{Arc, PoisonError},
    time::Duration,
};

use ao_core::{
    Cause, Change, Error, Result, SessionId, Timestamp,
    rules::{
        Draft,
        activity::Activity,
        recipe::{Places, Recipe},
        record::{Phase, Record},
        steps::{self, Step},
    },
};
use chores::{Chore, Chores, Finished, Outcome};
pub(crate) use endings::note_restart_budget;
pub(crate) use orders::{Accepted, Request};
use ractor::{ActorProcessingErr, ActorRef};

use crate::{
    clock::now,
    folder::Folder,
    mail::{Envelope, Mail, Reply},
    shared::Shared,
    wards::Child,
};

/// How long to wait before trying again what failed and could not even be stored.
const PAUSE: Duration = Duration::from_secs(2);

type Order = (Request, Reply<Accepted>);
type Myself = ActorRef<Envelope<Order, Finished>>;

pub(crate) struct SessionActor {
    shared: Arc<Shared>,
    id: SessionId,
}

/// The state of an actor that holds its session's lock.
pub(crate) struct Tending {
    shared: Arc<Shared>,
    myself: Myself,
    record: Arc<Record>,
    folder: Folder,
    /// Only a start needs it, so a session whose recipe is lost can still be ended.
    recipe: Result<Arc<Recipe>>,
    activity: Activity,
    chores: Chores,
    /// The step that [`Chore::Step`] is working on.
    step: Option<Step>,
    start: start::Progress,
    courier: courier::Progress,
    ending: endings::Progress,
    /// When someone last used the agent's terminal in a way that sends no signal.
    touched_at: Timestamp,
    paused_until: Option<Timestamp>,
}

impl Child for SessionActor {
    type Key = SessionId;
    type Order = Order;
    type Note = Finished;

    fn new(shared: Arc<Shared>, id: SessionId) -> Self {
        Self { shared, id }
    }

    fn duty(shared: &Shared, id: &SessionId) -> Option<Cause> {
        shared.records().live_record(id).map(|record| record.cause.clone())
    }

    fn mark(shared: &Shared, id: &SessionId, error: Error) {
        shared.records().note(id, |facts| facts.trouble = Some(error));
    }
}

// The state is `None` until the lock is had, and for a session that does not exist.
#[ractor::actor(message = Envelope<Order, Finished>, state = Option<Tending>)]
impl SessionActor {
    async fn pre_start(&self, _: Myself, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(None)
    }

    async fn post_start(
        &self,
        myself: Myself,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let lock = self.shared.lock(&self.id).await;
        self.shared.store.settle().await;
        if let Ok(record) = self.shared.records().record(&self.id) {
            let tending = state.insert(Tending::new(
                self.shared.clone(),
                myself.clone(),
                record,
                Chores::new(myself, lock),
            ));
            if tending.record.reports && tending.record.phase.is_live() {
                tending.hear().await;
            }
            let news = tending.read_news().await;
            tending.pause_on(news);
        }
        Ok(())
    }

    async fn handle(
        &self,
        myself: Myself,
        envelope: Self::Msg,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (cause, mail) = envelope.open();
        let Some(tending) = state else {
            if let (Mail::Order(ticket), Err(error)) =
                (mail, self.shared.records().record(&self.id))
            {
                ticket.take().into_iter().for_each(|(_, reply)| reply.send(Err(error.clone())));
            }
            myself.stop(None);
            return Ok(());
        };
        let mut answer = None;
        match mail {
            Mail::Order(ticket) => {
                if let Some((request, reply)) = ticket.take() {
                    answer = Some((reply, tending.take(request, &cause).await));
                }
            }
            Mail::Note(finished) => {
                if let Some(outcome) = tending.chores.collect(finished).await {
                    tending.conclude(outcome).await;
                }
            }
            Mail::Look => {}
        }
        tending.look().await;
        answer.into_iter().for_each(|(reply, answer)| reply.send(answer));
        Ok(())
    }

    async fn post_stop(
        &self,
        _: Myself,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        // Taken, since ractor hands the state to the parent, and the lock must not go with it.
        if let Some(tending) = state.take() {
            tending.leave().await;
        }
        Ok(())
    }
}

impl Tending {
    fn new(shared: Arc<Shared>, myself: Myself, record: Arc<Record>, chores: Chores) -> Self {
        let id = record.id();
        let folder = shared.home().session(id);
        let activity = folder.activity();
        let is_newborn = shared
            .wiring
            .newborn
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extract_if(.., |born| born == id)
            .count()
            > 0;
        let paused_until = shared.records().facts(id).trouble.map(|_| now() + PAUSE);
        shared.records().note(id, |facts| facts.activity = activity.clone());
        Self {
            recipe: folder.recipe().map(Arc::new),
            start: start::Progress::new(&record, is_newborn),
            courier: courier::Progress::default(),
            ending: endings::Progress::default(),
            touched_at: Timestamp::default(),
            step: None,
            shared,
            myself,
            record,
            folder,
            activity,
            chores,
            paused_until,
        }
    }

    fn id(&self) -> &SessionId {
        self.record.id()
    }

    /// Does what the record calls for. Each part may ask to be looked at again at some time.
    async fn look(&mut self) {
        if self.paused_until.is_some_and(|until| until <= now()) {
            self.resume();
        }
        let mut alarms = Vec::new();
        if self.paused_until.is_none() {
            self.look_for_start().await;
            alarms.extend(self.look_at_ending().await);
            alarms.extend(self.look_at_messages().await);
            self.look_at_screen();
        }
        self.track_status();
        let step = match self.paused_until {
            Some(_) => Step::Rest,
            None => self.start.adjust(steps::next(&self.record, now())),
        };
        if self.step != Some(step) {
            if self.chores.is_running(Chore::Step) {
                self.start.abandon(self.step);
            }
            self.chores.cancel(Chore::Step).await;
            self.step = Some(step);
            self.begin(step);
        }
        alarms.extend(self.paused_until);
        alarms.extend(if let Step::Wait(until) = step { Some(until) } else { None });
        self.chores.set_alarm(alarms.into_iter().min(), &self.record.cause);
    }

    async fn conclude(&mut self, outcome: Outcome) {
        let concluded = match outcome {
            Outcome::Step(result) => {
                self.step = None;
                self.conclude_step(result).await
            }
            Outcome::Courier(result) => self.conclude_delivery(result).await,
            Outcome::Screen(at, screen) => {
                self.conclude_look(at, screen.as_ref());
                Ok(())
            }
            Outcome::Ending(verdict) => {
                self.conclude_ending(verdict);
                Ok(())
            }
            Outcome::Alarm => Ok(()),
        };
        self.pause_on(concluded);
    }

    /// Shows a failure that the journal cannot, and holds the session's work back for a moment.
    fn pause_on(&mut self, result: Result<()>) {
        if let Err(error) = result {
            tracing::warn!("{}: {error}", self.id());
            self.shared.records().note(self.id(), |facts| facts.trouble = Some(error));
            self.paused_until = Some(now() + PAUSE);
        }
    }

    fn resume(&mut self) {
        self.paused_until = None;
        self.shared.records().note(self.id(), |facts| facts.trouble = None);
    }

    async fn store(&mut self, drafts: impl IntoIterator<Item = Draft>) -> Result<()> {
        self.shared.store.commit(drafts.into_iter().collect::<Vec<_>>()).await?;
        self.record = self.shared.records().record(self.id())?;
        Ok(())
    }

    async fn store_by(
        &mut self,
        cause: &Cause,
        changes: impl IntoIterator<Item = Change>,
    ) -> Result<()> {
        let drafts: Vec<_> =
            changes.into_iter().map(|change| Draft::session(self.id(), change, cause)).collect();
        self.store(drafts).await
    }

    /// Stores a consequence, which keeps the cause that began it.
    async fn store_result(&mut self, change: Change) -> Result<()> {
        self.store_by(&self.record.cause.clone(), [change]).await
    }

    fn places(&self) -> Places {
        let home = self.shared.home().path().to_owned();
        Places {
            home,
            bin: self.shared.bin.clone(),
            state: self.folder.state(),
            signal: self.folder.signal_script(self.record.launch + 1),
            ..Places::default()
        }
    }

    fn is_running(&self) -> bool {
        self.record.phase == Phase::Running
    }
}
