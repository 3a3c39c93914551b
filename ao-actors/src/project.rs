//! The project actor. It routes orders to its sessions' actors, and is their breaker.

use std::{
    path::PathBuf,
    sync::{Arc, PoisonError},
};

use ao_core::{
    Birth, Breaker, Cause, Change, Error, ErrorCode, NoticeKind, ProjectId, Result, SessionId,
    rules::{
        Draft, breaker,
        guard::{self, Terms},
        project::Claims,
    },
    text::counted,
};
use ractor::{ActorProcessingErr, ActorRef, SupervisionEvent};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    clock::now,
    home::{self, Keep, blocking},
    mail::{Envelope, Mail, Reply},
    port_blocks,
    session::{Accepted, Request, SessionActor},
    shared::Shared,
    wards::{Child, Wards},
    watch,
};

#[derive(Debug)]
pub(crate) enum ProjectOrder {
    Session(SessionId, Request, Reply<Accepted>),
    Spawn(Box<Birth>, Reply<()>),
    Trust(String, Reply<()>),
    ResetBreaker(Reply<()>),
    Remove(Reply<()>),
}

pub(crate) struct ProjectActor {
    shared: Arc<Shared>,
    id: ProjectId,
}

pub(crate) struct Running {
    sessions: Wards<SessionActor, ProjectOrder, ()>,
    branch_watcher: Option<AbortOnDropHandle<()>>,
}

type Myself = ActorRef<Envelope<ProjectOrder, ()>>;

impl Child for ProjectActor {
    type Key = ProjectId;
    type Order = ProjectOrder;
    type Note = ();

    fn new(shared: Arc<Shared>, id: ProjectId) -> Self {
        Self { shared, id }
    }

    fn duty(shared: &Shared, id: &ProjectId) -> Option<Cause> {
        let is_needed = shared.records().project(id.as_str()).is_ok()
            || !shared.records().live_in(id).is_empty();
        is_needed.then(|| shared.started_by.clone())
    }

    fn mark(shared: &Shared, id: &ProjectId, error: Error) {
        shared
            .records()
            .live_in(id)
            .iter()
            .for_each(|record| SessionActor::mark(shared, record.id(), error.clone()));
    }
}

#[ractor::actor(message = Envelope<ProjectOrder, ()>, state = Running)]
impl ProjectActor {
    async fn pre_start(&self, myself: Myself, (): ()) -> Result<Running, ActorProcessingErr> {
        Ok(Running { sessions: Wards::new(self.shared.clone(), myself), branch_watcher: None })
    }

    async fn post_start(&self, _: Myself, _: &mut Running) -> Result<(), ActorProcessingErr> {
        self.shared.store.settle().await;
        Ok(())
    }

    async fn handle(
        &self,
        _: Myself,
        envelope: Self::Msg,
        running: &mut Running,
    ) -> Result<(), ActorProcessingErr> {
        match envelope.open() {
            (cause, Mail::Order(ticket)) => {
                if let Some(order) = ticket.take() {
                    self.carry_out(order, cause, running).await;
                }
            }
            (_, Mail::Look | Mail::Note(())) => {
                running.sessions.ensure_all(self.session_ids()).await
            }
        }
        self.watch_branches(running);
        Ok(())
    }

    async fn handle_supervisor_evt(
        &self,
        _: Myself,
        event: SupervisionEvent,
        running: &mut Running,
    ) -> Result<(), ActorProcessingErr> {
        running.sessions.supervise(event).await;
        Ok(())
    }

    async fn post_stop(&self, _: Myself, running: &mut Running) -> Result<(), ActorProcessingErr> {
        running.sessions.stop_all().await;
        Ok(())
    }
}

impl ProjectActor {
    async fn carry_out(&self, order: ProjectOrder, cause: Cause, running: &mut Running) {
        match order {
            ProjectOrder::Session(id, request, reply) => {
                match self.admit(&id, &request, &cause).await {
                    Ok(()) => running.sessions.deliver(&id, cause, (request, reply)).await,
                    Err(refusal) => reply.send(Err(refusal)),
                }
            }
            ProjectOrder::Spawn(birth, reply) => {
                let id = birth.site.session.clone();
                let stored = self.store_birth(birth, &cause).await;
                running.sessions.ensure(&id).await;
                reply.send(stored);
            }
            ProjectOrder::Trust(digest, reply) => reply.send(
                self.change(
                    Change::ProjectTrusted { digest },
                    "approve a project's commands",
                    &cause,
                )
                .await,
            ),
            ProjectOrder::ResetBreaker(reply) => {
                let reset = self.change(Change::BreakerReset, "reset a breaker", &cause).await;
                let reset = reset.and_then(|()| home::remove(&self.tally_file()));
                if reset.is_ok() {
                    self.session_ids()
                        .iter()
                        .for_each(|id| self.shared.tell(id, cause.clone(), Request::Reconsider));
                }
                reply.send(reset);
            }
            ProjectOrder::Remove(reply) => reply.send(self.remove(&cause).await),
        }
    }

    /// A removed project is not watched, and its id may go to another repo.
    fn watch_branches(&self, running: &mut Running) {
        if self.shared.records().project_record(&self.id).is_none_or(|project| project.removed) {
            running.branch_watcher = None;
        } else if running.branch_watcher.is_none() {
            let watcher = tokio::spawn(watch::branches(self.shared.clone(), self.id.clone()));
            running.branch_watcher = Some(AbortOnDropHandle::new(watcher));
        }
    }

    /// The breaker. Orders pass it one at a time, so any number at once are counted exactly.
    async fn admit(&self, id: &SessionId, request: &Request, cause: &Cause) -> Result<()> {
        let Some(record) = self.shared.records().live_record(id) else { return Ok(()) };
        request.check_while_terminating(&record, cause)?;
        let Some(terms) = request.ending_terms() else { return Ok(()) };
        let Some(counting) = breaker::counting(&record, cause, terms) else { return Ok(()) };
        // What the guard will refuse ends nothing, so it is not counted, and gets the guard's own answer.
        if guard::allow_ending(
            &record,
            cause,
            Terms { locked: self.shared.is_locked(&record).await, ..terms },
        )
        .is_err()
        {
            return Ok(());
        }
        let mut refusal = breaker::refusal(&self.id, counting);
        if !self
            .shared
            .records()
            .project_record(&self.id)
            .is_some_and(|project| project.open_breakers.contains(&counting))
        {
            if self.count(counting, id).await? {
                return Ok(());
            }
            self.shared
                .store
                .commit([Draft::project(
                    &self.id,
                    Change::BreakerOpened { breaker: counting },
                    cause,
                )])
                .await?;
            self.shared.announce(NoticeKind::BreakerOpened, &self.id, None, &refusal.message);
        }
        refusal.message = format!("{id} stays, as {refusal}");
        let verb = if matches!(request, Request::Send(_)) { "raw input" } else { "kill" };
        Err(self.shared.refuse(refusal, verb, |change| Draft::session(id, change, cause)).await)
    }

    /// Counts an ending, unless it is one too many. The count is on disk before the ending goes
    /// ahead, so that neither a restart nor a crash lets a sweep begin again.
    async fn count(&self, breaker: Breaker, id: &SessionId) -> Result<bool> {
        let (file, id) = (self.tally_file(), id.clone());
        let limit = self.shared.settings_or_default(&self.id).breaker;
        blocking(move || {
            let mut tally: breaker::Tally = home::read_json(&file)
                .map_err(|error| {
                    error.hint("run `ao project reset-breaker` to begin its count anew")
                })?
                .unwrap_or_default();
            let has_room = tally.admit(breaker, &id, limit, now());
            home::write_json(&file, &tally, Keep::Synced).map(|()| has_room)
        })
        .await
    }

    fn tally_file(&self) -> PathBuf {
        self.shared.home().project_file(&self.id, "breaker.json")
    }

    async fn store_birth(&self, mut birth: Box<Birth>, cause: &Cause) -> Result<()> {
        let records = self.shared.records();
        let _naming = self.shared.wiring.naming.lock().await;
        records.project(self.id.as_str())?;
        records.check(Claims::of_birth(&birth), &self.id, None)?;
        birth.port_base = port_blocks::choose(records, None)?;
        let id = birth.site.session.clone();
        self.shared
            .store
            .commit([Draft::session(&id, Change::SessionSpawned { session: birth }, cause)])
            .await?;
        self.shared.wiring.newborn.lock().unwrap_or_else(PoisonError::into_inner).push(id);
        Ok(())
    }

    async fn remove(&self, cause: &Cause) -> Result<()> {
        let _naming = self.shared.wiring.naming.lock().await;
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
        self.change(Change::ProjectRemoved, "remove a project", cause).await?;
        home::remove(&self.shared.home().project_file(&self.id, ""))
    }

    /// Stores a change to the project itself, which no agent may make.
    async fn change(&self, change: Change, verb: &str, cause: &Cause) -> Result<()> {
        let draft = |change| Draft::project(&self.id, change, cause);
        if let Err(refusal) = guard::not_an_agent(cause, verb) {
            return Err(self.shared.refuse(refusal, verb, draft).await);
        }
        self.shared.store.commit([draft(change)]).await.map(drop)
    }

    fn session_ids(&self) -> Vec<SessionId> {
        self.shared.records().live_in(&self.id).iter().map(|record| record.id().clone()).collect()
    }
}
