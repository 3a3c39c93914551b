//! The root actor, which supervises the projects, and the task that keeps it running.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use ao_core::{
    Cause, Change, Error, ErrorCode, ProjectId, Result,
    ports::Repo,
    rules::{NewEvent, project::choose_id},
};
use futures_util::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent, concurrency::JoinHandle};

use super::{
    children::{Children, Ended},
    project::ProjectActor,
};
use crate::{
    context::Context,
    mailbox::{ActorMessage, Envelope, RootRequest, send},
    watchers,
};

struct Root(Arc<Context>);

type Myself = ActorRef<Envelope<RootRequest>>;

#[ractor::actor(message = Envelope<RootRequest>, state = Children<ProjectActor, RootRequest>)]
impl Root {
    async fn pre_start(&self, myself: Myself, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(Children::new(self.0.clone(), myself))
    }

    async fn handle(
        &self,
        _: Myself,
        envelope: Self::Msg,
        projects: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        match envelope.open() {
            (cause, ActorMessage::Request(request)) => match request.take() {
                Some(RootRequest::Project(id, request)) => {
                    projects.deliver(&id, cause, request).await
                }
                Some(RootRequest::AddProject(repo, id, reply)) => {
                    let added = self.add_project(repo, id, &cause).await;
                    projects.ensure_all(added.clone().ok()).await;
                    reply.send(added);
                }
                None => {}
            },
            (_, ActorMessage::Reconcile) => {
                projects
                    .ensure_all(
                        self.0.records().project_records().into_iter().map(|project| project.id),
                    )
                    .await
            }
        }
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: Myself,
        event: SupervisionEvent,
        projects: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        if let Some(ended) = Ended::of(event) {
            projects.supervise(&ended).await;
        }
        Ok(())
    }

    async fn post_stop(
        &self,
        _: Myself,
        projects: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        projects.stop_all().await;
        Ok(())
    }
}

impl Root {
    async fn add_project(
        &self,
        repo: Repo,
        wanted: Option<ProjectId>,
        cause: &Cause,
    ) -> Result<ProjectId> {
        let id = choose_id(&self.0.records().project_records(), &repo, wanted)?;
        self.0.store.commit([NewEvent::project(&id, Change::ProjectAdded { repo }, cause)]).await?;
        Ok(id)
    }
}

/// Starts the root, and the task that looks after it until the supervisor stops.
pub(crate) async fn start(context: &Arc<Context>) -> Result<()> {
    let root = spawn(context).await?;
    tokio::spawn(keep_running(context.clone(), root));
    Ok(())
}

async fn spawn(context: &Arc<Context>) -> Result<(Myself, JoinHandle<()>)> {
    let spawned = Actor::spawn(None, Root(context.clone()), ()).await;
    let (root, ended) = spawned.map_err(|error| {
        Error::new(ErrorCode::Internal, format!("the root actor did not start: {error}"))
            .hint("check that the tokio runtime is not shutting down")
    })?;
    send(&root, context.started_by.clone(), ActorMessage::Reconcile);
    context.root.connect(&root);
    Ok((root, ended))
}

async fn keep_running(context: Arc<Context>, (mut root, mut ended): (Myself, JoinHandle<()>)) {
    let mut tasks = watchers::start(&context);
    while context.stopping.run_until_cancelled(&mut ended).await.is_some() {
        tracing::error!("the root actor failed, and is started again");
        tokio::time::sleep(Duration::from_millis(20)).await;
        let Ok(again) = spawn(&context).await else { break };
        (root, ended) = again;
    }
    context.stopping.cancel();
    tasks.shutdown().await;
    context.root.disconnect();
    root.stop(None);
    let _ = root.wait(None).await;
    context.locks.wait_for_all().await;
    if let Ok(Err(error)) = AssertUnwindSafe(context.runtime.release()).catch_unwind().await {
        tracing::warn!("{error}");
    }
    context.store.close().await;
    context.stopped.cancel();
}
