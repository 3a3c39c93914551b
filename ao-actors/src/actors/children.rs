//! Supervises an actor's children. Each is started on demand, restarted with back-off, and sent
//! again any request that its predecessor did not take.
//!
//! The failure of an actor never ends a session. Nor does it stop its siblings or its parent, as it
//! would by default in ractor.

use std::{
    collections::HashMap,
    fmt::Display,
    hash::Hash,
    sync::Arc,
    time::{Duration, Instant},
};

use ao_core::{Cause, Error, ErrorCode};
use ractor::{Actor, ActorId, ActorRef, SupervisionEvent};

use crate::{
    context::Context,
    mailbox::{ActorMessage, Envelope, TakeOnce, send},
};

/// After this many failures in a row, the failure is reported, and the child is tried only once a minute.
const BUDGET: u32 = 8;
const FIRST_BACK_OFF: Duration = Duration::from_millis(10);
/// A child that lives this long starts with a new budget. It is also the pause after a spent one.
const HEALTHY: Duration = Duration::from_secs(60);

pub(crate) trait Child: Actor<Msg = Envelope<Self::Request>, Arguments = ()> {
    type Key: Clone + Eq + Hash + Display + Send + Sync + 'static;
    type Request: Send + 'static;

    fn new(context: Arc<Context>, key: Self::Key) -> Self;

    /// Why the child must be running though it has no request, if it must.
    fn reason_to_run(context: &Context, key: &Self::Key) -> Option<Cause>;

    /// Shows that the child's restart budget is spent.
    fn report_failure(context: &Context, key: &Self::Key, error: Error);
}

/// A child that has stopped or failed.
pub(crate) struct Ended {
    actor: ActorId,
    failure: Option<String>,
}

impl Ended {
    pub(crate) fn of(event: SupervisionEvent) -> Option<Self> {
        let (cell, failure) = match event {
            SupervisionEvent::ActorTerminated(cell, ..) => (cell, None),
            SupervisionEvent::ActorFailed(cell, failure) => (cell, Some(failure.to_string())),
            _ => return None,
        };
        Some(Self { actor: cell.get_id(), failure })
    }
}

struct Slot<C: Child> {
    actor: Option<ActorRef<C::Msg>>,
    pending: Vec<(Cause, TakeOnce<C::Request>)>,
    started: Instant,
    failures: u32,
    not_before: Instant,
}

pub(crate) struct Children<C: Child, R> {
    context: Arc<Context>,
    parent: ActorRef<Envelope<R>>,
    slots: HashMap<C::Key, Slot<C>>,
    keys: HashMap<ActorId, C::Key>,
}

impl<C: Child, R: Send + 'static> Children<C, R> {
    pub(crate) fn new(context: Arc<Context>, parent: ActorRef<Envelope<R>>) -> Self {
        Self { context, parent, slots: HashMap::new(), keys: HashMap::new() }
    }

    /// Passes a request on, and keeps it until it is taken.
    pub(crate) async fn deliver(&mut self, key: &C::Key, cause: Cause, request: C::Request) {
        let slot = self.slot(key);
        let request = TakeOnce::new(request);
        slot.pending.retain(|(_, request)| !request.is_taken());
        slot.pending.push((cause.clone(), request.clone()));
        if let Some(actor) = &slot.actor {
            return send(actor, cause, ActorMessage::Request(request));
        }
        if slot.failures > BUDGET {
            slot.not_before = Instant::now();
        }
        self.ensure(key).await;
    }

    /// Starts the child, if it is needed and is neither running nor backing off.
    pub(crate) async fn ensure(&mut self, key: &C::Key) {
        let (context, parent) = (self.context.clone(), self.parent.get_cell());
        let slot = self.slot(key);
        if slot.actor.is_some() || slot.not_before > Instant::now() {
            return;
        }
        slot.pending.retain(|(_, request)| !request.is_taken());
        let Some(cause) = slot
            .pending
            .first()
            .map(|(cause, _)| cause.clone())
            .or_else(|| C::reason_to_run(&context, key))
        else {
            self.slots.remove(key);
            return;
        };
        // It fails only when the parent is stopping, and the requests then go unanswered with it.
        let Ok((actor, _)) =
            Actor::spawn_linked(None, C::new(context, key.clone()), (), parent).await
        else {
            return;
        };
        // Requests go first, because a child with nothing to do stops when it reconciles.
        for (cause, request) in &slot.pending {
            send(&actor, cause.clone(), ActorMessage::Request(request.clone()));
        }
        send(&actor, cause, ActorMessage::Reconcile);
        let id = actor.get_id();
        (slot.actor, slot.started) = (Some(actor), Instant::now());
        self.keys.insert(id, key.clone());
    }

    /// Starts those of `keys`, and of the children that were backing off, that are due.
    pub(crate) async fn ensure_all(&mut self, keys: impl IntoIterator<Item = C::Key>) {
        let backing_off =
            self.slots.iter().filter(|(_, slot)| slot.actor.is_none()).map(|(key, _)| key.clone());
        for key in backing_off.chain(keys).collect::<Vec<_>>() {
            self.ensure(&key).await;
        }
    }

    /// Does nothing about an actor that is not one of these children.
    pub(crate) async fn supervise(&mut self, Ended { actor, failure }: &Ended) {
        let Some(key) = self.keys.remove(actor) else { return };
        let (context, parent) = (self.context.clone(), self.parent.clone());
        let slot = self.slot(&key);
        slot.actor = None;
        let Some(failure) = failure else {
            slot.failures = 0;
            return self.ensure(&key).await;
        };
        tracing::error!("the actor of {key} failed: {failure}");
        slot.failures = if slot.started.elapsed() >= HEALTHY { 1 } else { slot.failures + 1 };
        let pause = if slot.failures > BUDGET {
            HEALTHY
        } else {
            FIRST_BACK_OFF * (1 << (slot.failures - 1))
        };
        if slot.failures > BUDGET {
            slot.pending.clear();
            let error = Error::new(
                ErrorCode::Internal,
                format!("the supervision of {key} keeps failing: {failure}"),
            );
            C::report_failure(
                &context,
                &key,
                error.hint(
                    "nothing was ended; this is a fault in ao, and `ao restart` may clear it",
                ),
            );
        }
        slot.not_before = Instant::now() + pause;
        tokio::spawn(async move {
            tokio::time::sleep(pause).await;
            send(&parent, context.started_by.clone(), ActorMessage::Reconcile);
        });
    }

    /// Stops each child, and then waits for each. ractor's own way skips a child that was already
    /// told to stop, which the parent's exit would then kill in the middle of its work.
    pub(crate) async fn stop_all(&mut self) {
        let actors: Vec<_> = self.slots.drain().filter_map(|(_, slot)| slot.actor).collect();
        actors.iter().for_each(|actor| actor.stop(None));
        for actor in actors {
            let _ = actor.wait(None).await;
        }
    }

    fn slot(&mut self, key: &C::Key) -> &mut Slot<C> {
        let now = Instant::now();
        self.slots.entry(key.clone()).or_insert_with(|| Slot {
            actor: None,
            pending: Vec::new(),
            started: now,
            failures: 0,
            not_before: now,
        })
    }
}
