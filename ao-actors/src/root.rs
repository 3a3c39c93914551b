//! The root actor, which supervises the projects, and the task that keeps it running.

use std::{
    collections::VecDeque,
    panic::AssertUnwindSafe,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use ao_core::{
    Cause, Change, Error, ErrorCode, ProjectId, Result,
    ports::Repo,
    rules::{Draft, project::ProjectRecord},
};
use futures_util::FutureExt;
use ractor::{Actor, ActorProcessingErr, ActorRef, SupervisionEvent, concurrency::JoinHandle};

use crate::{
    mail::{Envelope, Mail, Reply, Ticket, post},
    project::{ProjectActor, ProjectOrder},
    shared::Shared,
    wards::Wards,
    watch,
};

#[derive(Debug)]
pub(crate) enum RootOrder {
    Project(ProjectId, ProjectOrder),
    AddProject(Repo, Option<ProjectId>, Reply<ProjectId>),
}

/// The way to the root. As a parent would, it keeps each order until that is taken, so none is lost
/// with a failed root's mailbox.
#[derive(Default)]
pub(crate) struct Door(Mutex<Option<Doorway>>);

struct Doorway {
    root: Myself,
    untaken: VecDeque<(Cause, Ticket<RootOrder>)>,
}

impl Door {
    /// Once the supervisor is stopping, the order is dropped, and so goes unanswered.
    pub(crate) fn deliver(&self, cause: Cause, order: RootOrder) {
        if let Some(Doorway { root, untaken }) = &mut *self.lock() {
            while untaken.pop_front_if(|(_, ticket)| ticket.is_taken()).is_some() {}
            let ticket = Ticket::new(order);
            untaken.push_back((cause.clone(), ticket.clone()));
            post(root, cause, Mail::Order(ticket));
        }
    }

    fn open(&self, root: &Myself) {
        let mut way = self.lock();
        let untaken = way.take().map(|old| old.untaken).unwrap_or_default();
        for (cause, ticket) in &untaken {
            post(root, cause.clone(), Mail::Order(ticket.clone()));
        }
        *way = Some(Doorway { root: root.clone(), untaken });
    }

    fn close(&self) {
        *self.lock() = None;
    }

    fn lock(&self) -> MutexGuard<'_, Option<Doorway>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

struct Root(Arc<Shared>);

type Myself = ActorRef<Envelope<RootOrder, ()>>;

#[ractor::actor(message = Envelope<RootOrder, ()>, state = Wards<ProjectActor, RootOrder, ()>)]
impl Root {
    async fn pre_start(&self, myself: Myself, (): ()) -> Result<Self::State, ActorProcessingErr> {
        Ok(Wards::new(self.0.clone(), myself))
    }

    async fn handle(
        &self,
        _: Myself,
        envelope: Self::Msg,
        projects: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        match envelope.open() {
            (cause, Mail::Order(ticket)) => match ticket.take() {
                Some(RootOrder::Project(id, order)) => projects.deliver(&id, cause, order).await,
                Some(RootOrder::AddProject(repo, id, reply)) => {
                    let added = self.add_project(repo, id, &cause).await;
                    projects.ensure_all(added.clone().ok()).await;
                    reply.send(added);
                }
                None => {}
            },
            (_, Mail::Look | Mail::Note(())) => {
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
        projects.supervise(event).await;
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
        let id = project_id(&self.0.records().project_records(), &repo, wanted)?;
        self.0.store.commit([Draft::project(&id, Change::ProjectAdded { repo }, cause)]).await?;
        Ok(id)
    }
}

/// The id that `repo` gets. A repo that was a project before gets its old id, and so its sessions, back.
pub(crate) fn project_id(
    projects: &[ProjectRecord],
    repo: &Repo,
    wanted: Option<ProjectId>,
) -> Result<ProjectId> {
    let is_this_repo = |project: &&ProjectRecord| project.repo.common_dir == repo.common_dir;
    if let Some(known) = projects.iter().filter(is_this_repo).find(|project| !project.removed) {
        return Err(Error::new(
            ErrorCode::PathAlreadyRegistered,
            format!("{} is the project {} already", repo.checkout.display(), known.id),
        )
        .hint(format!("nothing was changed; `ao project get {}` shows it", known.id)));
    }
    // A removed project's id stays its own while its sessions may still be restored.
    let holder = |id: &ProjectId| {
        projects.iter().find(|project| {
            project.id == *id
                && !is_this_repo(project)
                && (!project.removed || project.terminated > 0)
        })
    };
    let Some(wanted) = wanted else {
        let name = repo.checkout.file_name().unwrap_or_default().to_string_lossy();
        let plain = ProjectId::for_folder(name.strip_suffix(".git").unwrap_or(&name));
        let earlier = projects.iter().find(is_this_repo).map(|project| project.id.clone());
        return Ok(earlier
            .or_else(|| plain.candidates().find(|id| holder(id).is_none()))
            .unwrap_or(plain));
    };
    holder(&wanted).map_or(Ok(wanted.clone()), |other| {
        Err(Error::new(
            ErrorCode::NameInUse,
            format!("the id {wanted} belongs to {}", other.repo.checkout.display()),
        )
        .hint("choose another id"))
    })
}

/// Starts the root, and the task that looks after it until the supervisor stops.
pub(crate) async fn start(shared: &Arc<Shared>) -> Result<()> {
    let root = spawn(shared).await?;
    tokio::spawn(keep(shared.clone(), root));
    Ok(())
}

async fn spawn(shared: &Arc<Shared>) -> Result<(Myself, JoinHandle<()>)> {
    let spawned = Actor::spawn(None, Root(shared.clone()), ()).await;
    let (root, ended) = spawned.map_err(|error| {
        Error::new(ErrorCode::Internal, format!("the root actor did not start: {error}"))
            .hint("check that the tokio runtime is not shutting down")
    })?;
    post(&root, shared.started_by.clone(), Mail::Look);
    shared.wiring.root.open(&root);
    Ok((root, ended))
}

async fn keep(shared: Arc<Shared>, (mut root, mut ended): (Myself, JoinHandle<()>)) {
    let mut watchers = watch::start(&shared);
    while shared.wiring.stopping.run_until_cancelled(&mut ended).await.is_some() {
        tracing::error!("the root actor failed, and is started again");
        tokio::time::sleep(Duration::from_millis(20)).await;
        let Ok(again) = spawn(&shared).await else { break };
        (root, ended) = again;
    }
    shared.wiring.stopping.cancel();
    watchers.shutdown().await;
    shared.wiring.root.close();
    root.stop(None);
    let _ = root.wait(None).await;
    shared.quiesce().await;
    if let Ok(Err(error)) = AssertUnwindSafe(shared.runtime.release()).catch_unwind().await {
        tracing::warn!("{error}");
    }
    shared.store.close().await;
    shared.wiring.stopped.cancel();
}
