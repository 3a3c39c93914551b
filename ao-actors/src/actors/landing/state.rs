//! The parts of a landing actor, and when they act.

use std::{sync::Arc, time::Duration};

use ao_core::{Cause, ProjectId, Result, Timestamp};

use super::{local::LocalLandings, orders::Orders, pulls::PullLandings};
use crate::{
    actors::background_task::{Alarm, BackgroundTask, Spawner},
    clock::now,
    context::Context,
    mailbox::LandingRequest,
    store::EventFilter,
};

/// How long to wait before trying again what failed and could not be stored.
const PAUSE: Duration = Duration::from_secs(2);

pub(crate) struct LandingState {
    context: Arc<Context>,
    project: ProjectId,
    orders: Orders,
    local: LocalLandings,
    pulls: PullLandings,
    /// Ends at the project's next event, which may be a kill, a stop or a restore.
    next_event: BackgroundTask<()>,
    alarm: Alarm,
    paused_until: Option<Timestamp>,
}

impl LandingState {
    pub(super) fn new(context: &Arc<Context>, project: &ProjectId, spawner: &Spawner) -> Self {
        let orders = Orders::new(context.clone(), project.clone());
        Self {
            context: context.clone(),
            project: project.clone(),
            local: LocalLandings::new(orders.clone(), spawner.task()),
            pulls: PullLandings::new(orders.clone(), spawner.clone()),
            next_event: spawner.task(),
            alarm: Alarm::new(spawner.task()),
            paused_until: None,
            orders,
        }
    }

    pub(super) async fn handle(&mut self, request: LandingRequest, cause: &Cause) {
        // A new order ends the pause, and must not be answered with an earlier failure.
        self.paused_until = None;
        self.context.records().update_queue(&self.project, |queue| queue.problem = None);
        match request {
            LandingRequest::Admit(new, reply) => reply.send(self.orders.admit(new, cause).await),
            LandingRequest::Cancel(id, reply) => reply.send(self.orders.cancel(&id, cause).await),
            LandingRequest::CleanUp(reply) => reply.send(self.local.remove_if_unused().await),
        }
    }

    pub(super) async fn reconcile(&mut self) {
        let (records, cause) = (self.context.records().clone(), self.context.started_by.clone());
        let seq = records.last_seq();
        if self.paused_until.is_none_or(|until| until <= now()) {
            let problem = self.advance().await.err();
            problem
                .iter()
                .for_each(|error| tracing::warn!("the landing queue of {}: {error}", self.project));
            self.paused_until = problem.as_ref().map(|_| now() + PAUSE);
            records.update_queue(&self.project, |queue| queue.problem = problem);
        }
        self.alarm.set(self.paused_until.or(self.pulls.next_look()), &cause);
        self.next_event.take_result().await;
        if !self.next_event.is_running() && !records.in_queue(&self.project).is_empty() {
            let mut events =
                records.follow(EventFilter::default().project(self.project.clone()).after(seq));
            self.next_event.start(&cause, async move { drop(events.next().await) });
        }
    }

    async fn advance(&mut self) -> Result<()> {
        let (pulls, local) = (self.pulls.reconcile().await, self.local.reconcile().await);
        pulls.and(local)
    }

    pub(super) async fn stop(mut self) {
        self.local.stop().await;
    }
}
