//! The project actor. It routes requests to its sessions' actors and its landing actor, and counts endings for the breaker.

use std::{path::PathBuf, sync::Arc};

use ao_core::{
    Breaker, Cause, Change, Error, ErrorCode, NewSession, NoticeKind, ProjectId, Result, SessionId,
    rules::{
        NewEvent, breaker,
        guard::{self, Terms},
        project::Claims,
    },
    text::counted,
};
use ractor::{ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio_util::task::AbortOnDropHandle;

use super::{
    children::{Child, Children, Ended},
    landing::LandingActor,
    port_blocks,
    session::SessionActor,
};
use crate::{
    clock::now,
    context::Context,
    files::{Durability, blocking, disk},
    mailbox::{ActorMessage, Envelope, ProjectRequest, Reply, SessionRequest},
    watchers,
};

pub(crate) struct ProjectActor {
    context: Arc<Context>,
    id: ProjectId,
}

pub(crate) struct ProjectState {
    sessions: Children<SessionActor, ProjectRequest>,
    landing: Children<LandingActor, ProjectRequest>,
    branch_watcher: Option<AbortOnDropHandle<()>>,
}

type Myself = ActorRef<Envelope<ProjectRequest>>;

impl Child for ProjectActor {
    type Key = ProjectId;
    type Request = ProjectRequest;

    fn new(context: Arc<Context>, id: ProjectId) -> Self {
        Self { context, id }
    }

    fn reason_to_run(context: &Context, id: &ProjectId) -> Option<Cause> {
        let is_needed = context.records().project(id.as_str()).is_ok()
            || !context.records().with_standbys(|it| it.id().project() == id).is_empty()
            || LandingActor::reason_to_run(context, id).is_some();
        is_needed.then(|| context.started_by.clone())
    }

    fn report_failure(context: &Context, id: &ProjectId, error: Error) {
        LandingActor::report_failure(context, id, error.clone());
        context
            .records()
            .active_in(id)
            .iter()
            .for_each(|record| SessionActor::report_failure(context, record.id(), error.clone()));
    }
}

#[ractor::actor(message = Envelope<ProjectRequest>, state = ProjectState)]
impl ProjectActor {
    async fn pre_start(&self, myself: Myself, (): ()) -> Result<ProjectState, ActorProcessingErr> {
        Ok(ProjectState {
            sessions: Children::new(self.context.clone(), myself.clone()),
            landing: Children::new(self.context.clone(), myself),
            branch_watcher: None,
        })
    }

    async fn post_start(&self, _: Myself, _: &mut ProjectState) -> Result<(), ActorProcessingErr> {
        self.context.store.flush().await;
        Ok(())
    }

    async fn handle(
        &self,
        _: Myself,
        envelope: Self::Msg,
        state: &mut ProjectState,
    ) -> Result<(), ActorProcessingErr> {
        match envelope.open() {
            (cause, ActorMessage::Request(request)) => {
                if let Some(request) = request.take() {
                    self.carry_out(request, cause, state).await;
                }
            }
            (_, ActorMessage::Reconcile) => {
                let all = self.context.records().with_standbys(|it| *it.id().project() == self.id);
                state.sessions.ensure_all(all.iter().map(|it| it.id().clone())).await;
                state.landing.ensure(&self.id).await;
            }
        }
        self.watch_branches(state);
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: Myself,
        event: SupervisionEvent,
        state: &mut ProjectState,
    ) -> Result<(), ActorProcessingErr> {
        if let Some(ended) = Ended::of(event) {
            state.sessions.supervise(&ended).await;
            state.landing.supervise(&ended).await;
        }
        Ok(())
    }

    async fn post_stop(
        &self,
        _: Myself,
        state: &mut ProjectState,
    ) -> Result<(), ActorProcessingErr> {
        tokio::join!(state.sessions.stop_all(), state.landing.stop_all());
        Ok(())
    }
}

impl ProjectActor {
    async fn carry_out(&self, request: ProjectRequest, cause: Cause, state: &mut ProjectState) {
        match request {
            ProjectRequest::Session(id, request, reply) => {
                match self.pass_breaker(&id, &request, &cause).await {
                    Ok(()) => state.sessions.deliver(&id, cause, (request, reply)).await,
                    Err(refusal) => reply.send(Err(refusal)),
                }
            }
            ProjectRequest::Landing(request) => {
                state.landing.deliver(&self.id, cause, request).await
            }
            ProjectRequest::Spawn(spawned, reply) => {
                let ids: Vec<_> = spawned.iter().map(|it| it.site.session.clone()).collect();
                let taken = spawned.iter().filter(|it| it.standby_branch.is_some());
                let taken: Vec<_> = taken.map(|it| it.site.session.clone()).collect();
                let stored = self.store_spawns(spawned, &cause).await;
                for id in taken {
                    let request = (SessionRequest::ReadNews, Reply::channel().0);
                    state.sessions.deliver(&id, cause.clone(), request).await;
                }
                state.sessions.ensure_all(ids).await;
                reply.send(stored);
            }
            ProjectRequest::Trust(digest, reply) => reply.send(
                self.change(
                    Change::ProjectTrusted { digest },
                    "approve a project's commands",
                    &cause,
                )
                .await,
            ),
            ProjectRequest::ResetBreaker(reply) => {
                let reset = self.change(Change::BreakerReset, "reset a breaker", &cause).await;
                let reset = reset.and_then(|()| disk::remove(&self.tally_file()));
                if reset.is_ok() {
                    self.session_ids().iter().for_each(|id| {
                        self.context.tell(id, cause.clone(), SessionRequest::Reconsider)
                    });
                }
                reply.send(reset);
            }
            ProjectRequest::Remove(reply) => reply.send(self.remove(&cause).await),
        }
    }

    /// A removed project is not watched, and its id may go to another repo.
    fn watch_branches(&self, state: &mut ProjectState) {
        if self.context.records().project_record(&self.id).is_none_or(|project| project.removed) {
            state.branch_watcher = None;
        } else if state.branch_watcher.is_none() {
            let watcher = tokio::spawn(watchers::branches(self.context.clone(), self.id.clone()));
            state.branch_watcher = Some(AbortOnDropHandle::new(watcher));
        }
    }

    /// Counts the request if it is an ending. Requests pass one at a time, so the count is exact.
    async fn pass_breaker(
        &self,
        id: &SessionId,
        request: &SessionRequest,
        cause: &Cause,
    ) -> Result<()> {
        let Some(record) = self.context.records().active_record(id) else { return Ok(()) };
        request.check_while_terminating(&record, cause)?;
        let Some(terms) = request.ending_terms() else { return Ok(()) };
        let Some(counting) = breaker::counting(&record, cause, terms) else { return Ok(()) };
        // What the guard will refuse ends nothing, so it is not counted, and gets the guard's own answer.
        if guard::allow_ending(
            &record,
            cause,
            Terms { locked: self.context.is_locked(&record).await, ..terms },
        )
        .is_err()
        {
            return Ok(());
        }
        let mut refusal = breaker::refusal(&self.id, counting);
        if !self
            .context
            .records()
            .project_record(&self.id)
            .is_some_and(|project| project.open_breakers.contains(&counting))
        {
            if self.count(counting, id).await? {
                return Ok(());
            }
            self.context
                .store
                .commit([NewEvent::project(
                    &self.id,
                    Change::BreakerOpened { breaker: counting },
                    cause,
                )])
                .await?;
            self.context.announce(NoticeKind::BreakerOpened, &self.id, None, &refusal.message);
        }
        refusal.message = format!("{id} stays, as {refusal}");
        let verb = if matches!(request, SessionRequest::Send(_)) { "raw input" } else { "kill" };
        Err(self.context.refuse(refusal, verb, |change| NewEvent::session(id, change, cause)).await)
    }

    /// Counts an ending, unless it is one too many. The count is on disk before the ending goes
    /// ahead, so that neither a restart nor a crash lets a sweep begin again.
    async fn count(&self, breaker: Breaker, id: &SessionId) -> Result<bool> {
        let (file, id) = (self.tally_file(), id.clone());
        let limit = self.context.settings_or_default(&self.id).breaker;
        blocking(move || {
            let mut tally: breaker::Tally = disk::read_json(&file)
                .map_err(|error| {
                    error.hint("run `ao project reset-breaker` to begin its count anew")
                })?
                .unwrap_or_default();
            let has_room = tally.admit(breaker, &id, limit, now());
            disk::write_json(&file, &tally, Durability::Synced).map(|()| has_room).map_err(
                |mut error| {
                    error.code = ErrorCode::StoreFailed;
                    error
                },
            )
        })
        .await
    }

    fn tally_file(&self) -> PathBuf {
        self.context.home().project_file(&self.id, "breaker.json")
    }

    async fn store_spawns(&self, mut spawned: Vec<NewSession>, cause: &Cause) -> Result<()> {
        let records = self.context.records();
        let _naming = self.context.naming.lock().await;
        records.project(self.id.as_str())?;
        spawned.iter().try_for_each(|it| records.check(Claims::of_spawn(it), &self.id, None))?;
        spawned
            .iter()
            .filter_map(|it| it.site.host.as_ref())
            .try_for_each(|it| records.host(it).map(drop))?;
        let starting: Vec<_> =
            spawned.iter_mut().filter(|it| !it.queued && it.port_base == 0).collect();
        let blocks = port_blocks::choose_many(records, starting.len())?;
        starting.into_iter().zip(blocks).for_each(|(it, port_base)| it.port_base = port_base);
        let new = spawned.iter().filter(|it| it.standby_branch.is_none());
        let ids: Vec<_> = new.map(|it| it.site.session.clone()).collect();
        let event = |session: NewSession| {
            let (id, session) = (session.site.session.clone(), Box::new(session));
            let change = match cause {
                Cause::Standby => Change::StandbySpawned { session },
                _ => Change::SessionSpawned { session },
            };
            NewEvent::session(&id, change, cause)
        };
        self.context.store.commit(spawned.into_iter().map(event).collect::<Vec<_>>()).await?;
        self.context.just_spawned.lock().extend(ids);
        Ok(())
    }

    async fn remove(&self, cause: &Cause) -> Result<()> {
        let _naming = self.context.naming.lock().await;
        let left: Vec<String> = self.session_ids().iter().map(SessionId::to_string).collect();
        if !left.is_empty() && guard::not_an_agent(cause, "").is_ok() {
            return Err(Error::new(
                ErrorCode::WrongState,
                format!(
                    "{} still has {}: {}",
                    self.id,
                    counted(left.len(), "session"),
                    left.join(", ")
                ),
            )
            .hint("end them first; pinned ones need --force"));
        }
        if let Some(record) = self.context.records().in_queue(&self.id).first() {
            let id = record.id();
            return Err(Error::new(
                ErrorCode::WrongState,
                format!("{id} is still in the landing queue of {}", self.id),
            )
            .hint(format!("wait for it, or run `ao merge --cancel {id}`")));
        }
        self.change(Change::ProjectRemoved, "remove a project", cause).await?;
        disk::remove(&self.context.home().project_file(&self.id, ""))
    }

    /// Stores a change to the project itself, which no agent may make.
    async fn change(&self, change: Change, verb: &str, cause: &Cause) -> Result<()> {
        let event = |change| NewEvent::project(&self.id, change, cause);
        if let Err(refusal) = guard::not_an_agent(cause, verb) {
            return Err(self.context.refuse(refusal, verb, event).await);
        }
        self.context.store.commit([event(change)]).await.map(drop)
    }

    fn session_ids(&self) -> Vec<SessionId> {
        self.context
            .records()
            .active_in(&self.id)
            .iter()
            .map(|record| record.id().clone())
            .collect()
    }
}
