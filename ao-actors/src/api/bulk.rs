//! Orders for many sessions: a plan first, and then only what the plan listed.

use std::{collections::HashSet, sync::Arc};

use ao_core::{
    Action, Cause, Change, Error, Left, Plan, Result, SessionId, Sweep,
    agent::COMMAND,
    rules::{
        NewEvent, bulk,
        lifecycle::{self, Order},
        record::{Checkout, Record},
    },
};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::sync::Semaphore;

use super::{Session, Supervisor, handle::run_detached};

/// How many sessions are worked on at once. Most of that time is waiting, for a grace period or a
/// settling time, so it is well above the number of cores.
const AT_ONCE: u32 = 32;
/// How many [light](share) sessions take the place of one other.
const LIGHT_PER_PLACE: u32 = 4;

impl Supervisor {
    /// What the order would do now, and which sessions the guard would spare. Nothing changes.
    pub async fn plan(&self, sweep: &Sweep, cause: &Cause) -> Result<Plan> {
        let mut plan = Plan::default();
        for (record, refusal) in self.select(sweep, cause).await? {
            let session = self.records().describe(&record);
            match refusal {
                None => plan.sessions.push(session),
                Some(refusal) => plan.skipped.push(Left::new(session, refusal)),
            }
        }
        Ok(plan)
    }

    /// Carries the order out for those of the `confirmed` sessions that it still applies to, and
    /// for no others. The whole list is stored first. One session's failure does not stop the rest.
    pub async fn carry_out(
        &self,
        sweep: Sweep,
        confirmed: Vec<SessionId>,
        cause: Cause,
    ) -> Result<Plan> {
        let this = self.clone();
        run_detached(
            async move { this.sweep(&sweep, &confirmed.into_iter().collect(), &cause).await },
        )
        .await
    }

    async fn sweep(
        &self,
        sweep: &Sweep,
        confirmed: &HashSet<SessionId>,
        cause: &Cause,
    ) -> Result<Plan> {
        if !is_restore(sweep) {
            self.forbid_agents(cause, &format!("{} sessions in bulk", sweep.action.trigger()))
                .await?;
        }
        let mut selected = self.select(sweep, cause).await?;
        selected.retain(|(record, refusal)| refusal.is_some() || confirmed.contains(record.id()));
        let sessions: Vec<SessionId> = selected
            .iter()
            .filter(|(_, refusal)| refusal.is_none())
            .map(|(record, _)| record.id().clone())
            .collect();
        let trigger = sweep.action.trigger();
        let refusals = selected.iter().filter_map(|(record, refusal)| {
            Some(NewEvent::session(
                record.id(),
                Change::OrderRefused { order: trigger.to_owned(), error: refusal.clone()? },
                cause,
            ))
        });
        let ordered = (!sessions.is_empty()).then(|| NewEvent {
            project: sweep.project.clone(),
            ..NewEvent::global(Change::BulkOrdered { trigger: trigger.to_owned(), sessions }, cause)
        });
        self.context.store.commit(ordered.into_iter().chain(refusals).collect::<Vec<_>>()).await?;

        // No queued spawn may take a place under `max_running` that is free only in mid-sweep. So
        // those are the first to be ended, and the last to be restored.
        let (first, last): (Vec<_>, Vec<_>) =
            selected.into_iter().partition(|(record, _)| record.is_unadmitted != is_restore(sweep));
        let places = &Semaphore::new((AT_ONCE * LIGHT_PER_PLACE) as usize);
        let mut results = Vec::new();
        for round in [first, last] {
            let each = round.into_iter().map(|(record, refusal)| async move {
                let _place = places.acquire_many(share(sweep, &record)).await;
                self.sweep_one(sweep, record, refusal, cause).await
            });
            results.extend(FuturesUnordered::from_iter(each).collect::<Vec<_>>().await);
        }
        results.sort_by(|(a, _), (b, _)| a.id().cmp(b.id()));
        let mut done = Plan::default();
        for (before, result) in results {
            let session =
                self.records().describe(&self.records().record(before.id()).unwrap_or(before));
            match result {
                Ok(()) => done.sessions.push(session),
                Err(error) if error.code.is_refusal() => {
                    done.skipped.push(Left::new(session, error))
                }
                Err(error) => done.failed.push(Left::new(session, error)),
            }
        }
        Ok(done)
    }

    async fn sweep_one(
        &self,
        sweep: &Sweep,
        record: Arc<Record>,
        refusal: Option<Error>,
        cause: &Cause,
    ) -> (Arc<Record>, Result<()>) {
        let session = Session { context: self.context.clone(), id: record.id().clone() };
        let order = bulk::order(sweep, &record, false);
        let result = match (refusal, &sweep.action) {
            (Some(refusal), _) => Err(refusal),
            (None, Action::Restore(restore) | Action::RestoreSince(_, restore))
                if !matches!(order, Order::Sleep(_)) =>
            {
                let mut restore = restore.clone();
                restore.undo = bulk::is_undo(&sweep.action);
                session.restore_with(restore, cause.clone()).await.map(drop)
            }
            (None, _) => session.order_and_wait(order, cause.clone()).await,
        };
        (record, result)
    }

    /// The sessions that the order is for, each with the guard's refusal if it has one.
    async fn select(
        &self,
        sweep: &Sweep,
        cause: &Cause,
    ) -> Result<Vec<(Arc<Record>, Option<Error>)>> {
        if let Some(project) = sweep
            .project
            .as_ref()
            .filter(|project| self.records().project_record(project).is_none())
        {
            self.records().project(project.as_str())?;
        }
        let mut records = self.records().active();
        if let Some((from, to)) = bulk::terminated_between(&sweep.action) {
            records.extend(self.records().terminated_between(from, to)?);
        }
        records.retain(|record| bulk::selects(sweep, record, self.records().is_restarting(record)));
        records.sort_by(|a, b| a.id().cmp(b.id()));
        records.dedup_by(|a, b| a.id() == b.id());
        let mut selected = Vec::new();
        for record in records {
            let order = bulk::order(
                sweep,
                &record,
                !is_restore(sweep) && self.context.is_locked(&record).await,
            );
            let refusal = lifecycle::decide(&record, order, cause)
                .err()
                .filter(|error| error.code.is_refusal());
            selected.push((record, refusal));
        }
        Ok(selected)
    }
}

fn is_restore(sweep: &Sweep) -> bool {
    matches!(sweep.action, Action::Restore(_) | Action::RestoreSince(..))
}

/// A plain command that has its worktree is light to restore: nearly all of that is its settling
/// time. An agent is busy until it is up.
fn share(sweep: &Sweep, record: &Record) -> u32 {
    let is_light =
        is_restore(sweep) && record.harness == COMMAND && record.checkout == Checkout::Ready;
    if is_light { 1 } else { LIGHT_PER_PLACE }
}
