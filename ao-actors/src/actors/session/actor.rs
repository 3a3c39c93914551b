//! The session actor's callbacks.

use std::sync::Arc;

use ao_core::{Cause, Error, SessionId};
use ractor::{ActorProcessingErr, ActorRef};

use super::{state::SessionState, stored_session::StoredSession};
use crate::{
    actors::background_task::Spawner,
    actors::children::Child,
    context::Context,
    mailbox::{Accepted, ActorMessage, Envelope, Reply, SessionRequest},
};

pub(crate) struct SessionActor {
    context: Arc<Context>,
    id: SessionId,
}

type Myself = ActorRef<Envelope<(SessionRequest, Reply<Accepted>)>>;

impl Child for SessionActor {
    type Key = SessionId;
    type Request = (SessionRequest, Reply<Accepted>);

    fn new(context: Arc<Context>, id: SessionId) -> Self {
        Self { context, id }
    }

    fn reason_to_run(context: &Context, id: &SessionId) -> Option<Cause> {
        context.records().active_record(id).map(|record| record.cause.clone())
    }

    fn report_failure(context: &Context, id: &SessionId, error: Error) {
        context.records().update_facts(id, |facts| facts.trouble = Some(error));
    }
}

// The work of each callback is boxed, or an idle actor would hold the memory of the largest.
// The state is `None` until the actor has the session's lock, and if the session does not exist.
#[ractor::actor(message = Envelope<(SessionRequest, Reply<Accepted>)>, state = Option<SessionState>)]
impl SessionActor {
    async fn pre_start(&self, _: Myself, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(None)
    }

    async fn post_start(
        &self,
        myself: Myself,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let lock = self.context.locks.lock(&self.id).await;
        self.context.store.flush().await;
        if let Ok(record) = self.context.records().record(&self.id) {
            let session = StoredSession::new(self.context.clone(), record);
            let state = state.insert(SessionState::new(session, Spawner::new(myself, lock)));
            Box::pin(state.catch_up()).await;
        }
        Ok(())
    }

    async fn handle(
        &self,
        myself: Myself,
        envelope: Self::Msg,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (cause, request) = match envelope.open() {
            (cause, ActorMessage::Request(request)) => (cause, request.take()),
            (cause, ActorMessage::Reconcile) => (cause, None),
        };
        state.iter_mut().for_each(SessionState::refresh);
        match (state, request) {
            (Some(state), Some((request, reply))) => {
                let answer = Box::pin(state.handle(request, &cause)).await;
                Box::pin(state.reconcile()).await;
                reply.send(answer);
            }
            (Some(state), None) => {
                Box::pin(state.conclude_finished_task()).await;
                Box::pin(state.reconcile()).await;
            }
            (None, request) => {
                let missing = self.context.records().record(&self.id).err();
                if let Some(((_, reply), error)) = request.zip(missing) {
                    reply.send(Err(error));
                }
                myself.stop(None);
            }
        }
        Ok(())
    }

    async fn post_stop(
        &self,
        _: Myself,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        // ractor passes the final state to the parent. Take it out first, so that the session's
        // lock is released here.
        if let Some(state) = state.take() {
            Box::pin(state.stop()).await;
        }
        Ok(())
    }
}
