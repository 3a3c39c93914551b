//! Takes orders through their pull requests. The forge's own checks and rules are the gate.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use ao_core::{
    Change, Error, ErrorCode, Result, Timestamp,
    ports::{Checks, Forge, PullRequest, PullState},
    rules::landing::{
        failures,
        pull_gate::{self, Gate},
        state::{Pending, Stage},
    },
};

use super::orders::{Entry, Orders};
use crate::{
    actors::background_task::{BackgroundTask, Spawner},
    clock::now,
    context::Context,
    watchers,
};

/// How long a forge gets to work out whether a pull request can be merged, and how often it is asked.
const TIME_TO_DECIDE: Duration = Duration::from_secs(10);
const ASK_AGAIN: Duration = Duration::from_millis(500);

pub(super) struct PullLandings {
    orders: Orders,
    spawner: Spawner,
    /// By the number of the order.
    looks: HashMap<u64, Look>,
}

/// The latest look at one pull request. It is never cancelled, because it may be merging.
struct Look {
    task: BackgroundTask<Vec<Change>>,
    /// The order, as it was when the look began.
    pending: Pending,
    next_at: Timestamp,
}

impl PullLandings {
    pub(super) fn new(orders: Orders, spawner: Spawner) -> Self {
        Self { orders, spawner, looks: HashMap::new() }
    }

    pub(super) fn next_look(&self) -> Option<Timestamp> {
        self.looks.values().filter(|look| !look.task.is_running()).map(|look| look.next_at).min()
    }

    pub(super) async fn reconcile(&mut self) -> Result<()> {
        let context = self.orders.context.clone();
        for entry in self.orders.pending() {
            if let Some(look) = self.looks.get_mut(&entry.pending.seq)
                && let Some(changes) = look.task.take_result().await
            {
                look.next_at = now() + watchers::poll_interval(&context);
                if !changes.is_empty() {
                    self.orders.store(changes.into_iter().map(|change| (&entry, change))).await?;
                    context.poll_soon.notify_one();
                }
            }
        }
        let mut earlier = std::mem::take(&mut self.looks);
        for entry in self.orders.pending() {
            let Some(pull) = entry.pending.order.pull.clone() else { continue };
            let (seq, pending) = (entry.pending.seq, entry.pending.clone());
            let is_current = |look: &Look| {
                look.task.is_running()
                    || (look.next_at > now() && look.pending.interruption == pending.interruption)
            };
            let look = earlier.remove(&seq).filter(is_current).unwrap_or_else(|| {
                let (mut task, context) = (self.spawner.task(), context.clone());
                task.start(&pending.cause, async move { advance(&context, &entry, &pull).await });
                Look { task, pending: pending.clone(), next_at: now() }
            });
            self.looks.insert(seq, look);
        }
        Ok(())
    }
}

/// Takes the order as far as it can go now. With no changes, it is looked at again later.
async fn advance(context: &Context, entry: &Entry, pull: &PullRequest) -> Vec<Change> {
    let Entry { record, pending } = entry;
    let checks_may_come = pending.order.is_automatic
        && now().since(pending.at) < watchers::poll_interval(context).saturating_mul(2);
    let attempt =
        async { Attempt { forge: context.forge()?, entry, pull, checks_may_come }.run().await };
    attempt.await.unwrap_or_else(|error| {
        // The forge may be merging it, or an earlier supervisor may have merged it.
        let is_unknown = pending.stage == Stage::Scheduled
            || ((pending.at < context.started_at || pending.order.is_automatic)
                && pending.withdrawn_by().is_none()
                && error.code == ErrorCode::ForgeFailed);
        if is_unknown && error.code != ErrorCode::PrNotFound {
            tracing::warn!("{}: {error}", record.id());
            return Vec::new();
        }
        vec![failures::obstructed(record, error)]
    })
}

struct Attempt<'a> {
    forge: Arc<dyn Forge>,
    entry: &'a Entry,
    /// As it was when the order was given.
    pull: &'a PullRequest,
    /// Whether it was pushed so recently that its checks may not have been announced yet.
    checks_may_come: bool,
}

impl Attempt<'_> {
    async fn run(&self) -> Result<Vec<Change>> {
        let Entry { record, pending } = self.entry;
        let (forge, method) = (&self.forge, pending.order.method);
        // This is read first, because a merge also ends the schedule.
        let is_scheduled =
            pending.stage == Stage::Scheduled && forge.is_merge_scheduled(self.pull).await?;
        let (pull, gate) = self.look().await?;
        let failure = match (gate, pending.withdrawn_by()) {
            (Gate::Merged, _) => return Ok(self.merged(pull)),
            (_, Some(by)) => failures::withdrawn(record, by),
            (Gate::Shut(error), None) if !is_scheduled || error.code == ErrorCode::HeadMoved => {
                failed(error)
            }
            _ if is_scheduled => return Ok(Vec::new()),
            _ if pending.stage == Stage::Scheduled => failed(pull_gate::unscheduled(&pull)),
            (Gate::Open, None) if self.checks_may_come && pull.checks == Checks::None => {
                return Ok(Vec::new());
            }
            (Gate::Open | Gate::NotYet(_), None) if forge.schedule_merge(&pull, method).await? => {
                return Ok(vec![Change::MergeScheduled]);
            }
            (Gate::Open, None) => return self.merge(pull).await,
            (Gate::NotYet(_) | Gate::Undecided(_), None) if pending.order.is_automatic => {
                return Ok(Vec::new());
            }
            (Gate::Shut(error) | Gate::NotYet(error) | Gate::Undecided(error), None) => {
                failed(error)
            }
        };
        // A crash may have come between the scheduling and its event.
        let may_be_scheduled = is_scheduled || pending.withdrawn_by().is_some();
        if may_be_scheduled && pull.state == PullState::Open {
            forge.cancel_scheduled_merge(&pull).await?;
        }
        Ok(vec![failure])
    }

    async fn look(&self) -> Result<(PullRequest, Gate)> {
        let (pending, began) = (&self.entry.pending, Instant::now());
        let needs_decision = pending.stage == Stage::Waiting && pending.withdrawn_by().is_none();
        loop {
            let pull = self.forge.pull_request(&self.pull.repo, self.pull.number).await?;
            match pull_gate::gate(&pending.order, &pull) {
                Gate::Undecided(_) if needs_decision && began.elapsed() < TIME_TO_DECIDE => {
                    tokio::time::sleep(ASK_AGAIN).await
                }
                gate => return Ok((pull, gate)),
            }
        }
    }

    async fn merge(&self, pull: PullRequest) -> Result<Vec<Change>> {
        let merged = self.forge.merge(&pull, self.entry.pending.order.method).await;
        fail::fail_point!("after:merge_pull");
        let Err(error) = merged else { return Ok(self.merged(pull)) };
        // Only the answer may have been lost.
        match self.look().await {
            Ok((pull, Gate::Merged)) => Ok(self.merged(pull)),
            Err(_) if error.code == ErrorCode::ForgeFailed => {
                Ok(vec![failed(pull_gate::unknown(&pull, &error))])
            }
            _ => Err(error),
        }
    }

    fn merged(&self, mut pull: PullRequest) -> Vec<Change> {
        let record = &self.entry.record;
        let made = Change::MergeMade { target: pull.url.clone(), commit: pull.head.clone() };
        pull.state = PullState::Merged;
        // An active session is updated by the next poll, because it may have another open pull request.
        let seen = record.phase.report().and_then(|_| record.pulls.change_for(pull));
        [made].into_iter().chain(seen).collect()
    }
}

/// The forge's own feedback tells the agent of a failed check or a conflict.
fn failed(error: Error) -> Change {
    Change::LandingFailed { error, is_at_fault: false }
}
