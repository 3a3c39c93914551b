//! The landing actor's callbacks.

use std::sync::Arc;

use ao_core::{Cause, Error, ProjectId};
use ractor::{ActorProcessingErr, ActorRef};

use super::{queue_folder::QueueFolder, state::LandingState};
use crate::{
    actors::{background_task::Spawner, children::Child},
    context::Context,
    mailbox::{ActorMessage, Envelope, LandingRequest},
};

pub(crate) struct LandingActor {
    context: Arc<Context>,
    project: ProjectId,
}

type Myself = ActorRef<Envelope<LandingRequest>>;

impl Child for LandingActor {
    type Key = ProjectId;
    type Request = LandingRequest;

    fn new(context: Arc<Context>, project: ProjectId) -> Self {
        Self { context, project }
    }

    /// A queue that has a folder may have processes that a crash has left.
    fn reason_to_run(context: &Context, project: &ProjectId) -> Option<Cause> {
        let is_needed = context.home().landing(project).exists()
            || !context.records().in_queue(project).is_empty();
        is_needed.then(|| context.started_by.clone())
    }

    fn report_failure(context: &Context, project: &ProjectId, error: Error) {
        context.records().update_queue(project, |queue| queue.problem = Some(error));
    }
}

// The state is `None` until the actor has the queue's lock.
#[ractor::actor(message = Envelope<LandingRequest>, state = Option<LandingState>)]
impl LandingActor {
    async fn pre_start(&self, _: Myself, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(None)
    }

    async fn post_start(
        &self,
        myself: Myself,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let lock = self.context.locks.lock(&QueueFolder::seat_id(&self.project)).await;
        self.context.store.flush().await;
        *state = Some(LandingState::new(&self.context, &self.project, &Spawner::new(myself, lock)));
        Ok(())
    }

    async fn handle(
        &self,
        _: Myself,
        envelope: Self::Msg,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let Some(state) = state else { return Ok(()) };
        match envelope.open() {
            (cause, ActorMessage::Request(request)) => {
                if let Some(request) = request.take() {
                    state.handle(request, &cause).await;
                }
            }
            (_, ActorMessage::Reconcile) => {}
        }
        state.reconcile().await;
        Ok(())
    }

    async fn post_stop(
        &self,
        _: Myself,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        if let Some(state) = state.take() {
            state.stop().await;
        }
        Ok(())
    }
}
