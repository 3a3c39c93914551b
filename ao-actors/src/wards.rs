//! A parent's children: started on demand, restarted with back-off, and never left without an order
//! that was meant for them.
//!
//! An actor's death is never a session's death. A child that fails takes no sibling and no parent
//! with it, which is not ractor's default.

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
    mail::{Envelope, Mail, Ticket, post},
    shared::Shared,
};

/// After this many failures in a row, the child is marked, and tried again only now and then.
const BUDGET: u32 = 8;
const FIRST_BACK_OFF: Duration = Duration::from_millis(10);
/// A child that lives this long starts with a new budget. It is also the pause after a spent one.
const HEALTHY: Duration = Duration::from_secs(60);

pub(crate) trait Child:
    Actor<Msg = Envelope<Self::Order, Self::Note>, Arguments = ()>
{
    type Key: Clone + Eq + Hash + Display + Send + Sync + 'static;
    type Order: Send + 'static;
    type Note: Send + 'static;

    fn new(shared: Arc<Shared>, key: Self::Key) -> Self;

    /// Why the child must be running though it has no order, if it must.
    fn duty(shared: &Shared, key: &Self::Key) -> Option<Cause>;

    /// Shows that the child's restart budget is spent.
    fn mark(shared: &Shared, key: &Self::Key, error: Error);
}

struct Ward<C: Child> {
    actor: Option<ActorRef<C::Msg>>,
    untaken: Vec<(Cause, Ticket<C::Order>)>,
    started: Instant,
    failures: u32,
    not_before: Instant,
}

pub(crate) struct Wards<C: Child, O, N> {
    shared: Arc<Shared>,
    parent: ActorRef<Envelope<O, N>>,
    wards: HashMap<C::Key, Ward<C>>,
    keys: HashMap<ActorId, C::Key>,
}

impl<C: Child, O: Send + 'static, N: Send + 'static> Wards<C, O, N> {
    pub(crate) fn new(shared: Arc<Shared>, parent: ActorRef<Envelope<O, N>>) -> Self {
        Self { shared, parent, wards: HashMap::new(), keys: HashMap::new() }
    }

    /// Passes an order on, and keeps it until it is taken.
    pub(crate) async fn deliver(&mut self, key: &C::Key, cause: Cause, order: C::Order) {
        let ward = self.ward(key);
        let ticket = Ticket::new(order);
        ward.untaken.retain(|(_, ticket)| !ticket.is_taken());
        ward.untaken.push((cause.clone(), ticket.clone()));
        if let Some(actor) = &ward.actor {
            return post(actor, cause, Mail::Order(ticket));
        }
        if ward.failures > BUDGET {
            ward.not_before = Instant::now();
        }
        self.ensure(key).await;
    }

    /// Starts the child, if it is needed and is neither running nor backing off.
    pub(crate) async fn ensure(&mut self, key: &C::Key) {
        let (shared, parent) = (self.shared.clone(), self.parent.get_cell());
        let ward = self.ward(key);
        if ward.actor.is_some() || ward.not_before > Instant::now() {
            return;
        }
        ward.untaken.retain(|(_, ticket)| !ticket.is_taken());
        let Some(cause) =
            ward.untaken.first().map(|(cause, _)| cause.clone()).or_else(|| C::duty(&shared, key))
        else {
            self.wards.remove(key);
            return;
        };
        // It fails only when the parent is stopping, and the orders then go unanswered with it.
        let Ok((actor, _)) =
            Actor::spawn_linked(None, C::new(shared, key.clone()), (), parent).await
        else {
            return;
        };
        // Orders first: a child with nothing to do stops at its first look.
        for (cause, ticket) in &ward.untaken {
            post(&actor, cause.clone(), Mail::Order(ticket.clone()));
        }
        post(&actor, cause, Mail::Look);
        let id = actor.get_id();
        (ward.actor, ward.started) = (Some(actor), Instant::now());
        self.keys.insert(id, key.clone());
    }

    /// Starts those of `keys`, and of the children that were backing off, that are due.
    pub(crate) async fn ensure_all(&mut self, keys: impl IntoIterator<Item = C::Key>) {
        let resting =
            self.wards.iter().filter(|(_, ward)| ward.actor.is_none()).map(|(key, _)| key.clone());
        for key in resting.chain(keys).collect::<Vec<_>>() {
            self.ensure(&key).await;
        }
    }

    pub(crate) async fn supervise(&mut self, event: SupervisionEvent) {
        let (cell, failure) = match event {
            SupervisionEvent::ActorTerminated(cell, ..) => (cell, None),
            SupervisionEvent::ActorFailed(cell, failure) => (cell, Some(failure)),
            _ => return,
        };
        let Some(key) = self.keys.remove(&cell.get_id()) else { return };
        let (shared, parent) = (self.shared.clone(), self.parent.clone());
        let ward = self.ward(&key);
        ward.actor = None;
        let Some(failure) = failure else {
            ward.failures = 0;
            return self.ensure(&key).await;
        };
        tracing::error!("the actor of {key} failed: {failure}");
        ward.failures = if ward.started.elapsed() >= HEALTHY { 1 } else { ward.failures + 1 };
        let pause = if ward.failures > BUDGET {
            HEALTHY
        } else {
            FIRST_BACK_OFF * (1 << (ward.failures - 1))
        };
        if ward.failures > BUDGET {
            ward.untaken.clear();
            let error = Error::new(
                ErrorCode::Internal,
                format!("the supervision of {key} keeps failing: {failure}"),
            );
            C::mark(
                &shared,
                &key,
                error.hint(
                    "nothing was ended; this is a fault in ao, and `ao restart` may clear it",
                ),
            );
        }
        ward.not_before = Instant::now() + pause;
        tokio::spawn(async move {
            tokio::time::sleep(pause).await;
            post(&parent, shared.started_by.clone(), Mail::Look);
        });
    }

    /// Stops each child, and then waits for each. ractor's own way skips a child that was already
    /// told to stop, which the parent's exit would then kill in the middle of its work.
    pub(crate) async fn stop_all(&mut self) {
        let actors: Vec<_> = self.wards.drain().filter_map(|(_, ward)| ward.actor).collect();
        actors.iter().for_each(|actor| actor.stop(None));
        for actor in actors {
            let _ = actor.wait(None).await;
        }
    }

    fn ward(&mut self, key: &C::Key) -> &mut Ward<C> {
        let now = Instant::now();
        self.wards.entry(key.clone()).or_insert_with(|| Ward {
            actor: None,
            untaken: Vec::new(),
            started: now,
            failures: 0,
            not_before: now,
        })
    }
}
