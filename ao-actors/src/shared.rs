//! What the actors, watchers and handles of one supervisor share.

use std::{
    collections::HashMap,
    fmt,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use ao_core::{
    Cause, Change, Error, ErrorCode, Notice, NoticeKind, ProjectId, Result, SessionId,
    ports::{Extent, Forge, Marker, Presence, Runtime, Screen, Seat, Workspace, Worktree},
    rules::{Draft, record::Record, status},
    settings::Settings,
};
use tokio::sync::{Mutex as AsyncMutex, Notify, OwnedMutexGuard, oneshot};
use tokio_util::sync::CancellationToken;

use crate::{
    clock::now,
    config::{Config, Loaded},
    environments::DefaultEnvironments,
    home::Home,
    mail::Reply,
    pending_restores::PendingRestores,
    project::ProjectOrder,
    root::{Door, RootOrder},
    session::{Accepted, Request},
    store::{Records, Store, shut_down},
};

pub(crate) type Listener = Box<dyn Fn(Notice) + Send + Sync>;

pub(crate) struct Shared {
    pub(crate) store: Store,
    pub(crate) runtime: Arc<dyn Runtime>,
    pub(crate) workspace: Arc<dyn Workspace>,
    pub(crate) forge: Option<Arc<dyn Forge>>,
    pub(crate) config: Config,
    pub(crate) environments: DefaultEnvironments,
    /// The folder that holds the `ao` program.
    pub(crate) bin: Option<PathBuf>,
    pub(crate) listener: Option<Listener>,
    pub(crate) permits: &'static ao_core::rules::guard::PermitIssuer,
    pub(crate) started_by: Cause,
    pub(crate) started_at: ao_core::Timestamp,
    pub(crate) wiring: Wiring,
}

#[derive(Default)]
pub(crate) struct Wiring {
    pub(crate) root: Door,
    pub(crate) stopping: CancellationToken,
    pub(crate) stopped: CancellationToken,
    /// Held from the check that a name, a branch or a block of ports is free until it is stored.
    pub(crate) naming: AsyncMutex<()>,
    /// Held while queued sessions are admitted.
    pub(crate) admitting: AsyncMutex<()>,
    /// Asks the forge watcher not to wait for its next round.
    pub(crate) poll_soon: Notify,
    /// Sessions that this supervisor has stored and whose first actor has yet to start.
    pub(crate) newborn: Mutex<Vec<SessionId>>,
    pub(crate) pending_restores: PendingRestores,
    locks: Mutex<HashMap<SessionId, Weak<AsyncMutex<()>>>>,
}

impl fmt::Debug for Shared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").field("home", self.home()).finish_non_exhaustive()
    }
}

impl Shared {
    pub(crate) fn records(&self) -> &Records {
        self.store.records()
    }

    pub(crate) fn home(&self) -> &Home {
        self.records().home()
    }

    /// Sends the root an order, and returns at once.
    pub(crate) fn tell_root(&self, cause: Cause, order: RootOrder) {
        self.wiring.root.deliver(cause, order);
    }

    pub(crate) async fn ask_project<T>(
        &self,
        id: &ProjectId,
        cause: Cause,
        order: impl FnOnce(Reply<T>) -> ProjectOrder,
    ) -> Result<T> {
        let (reply, answer) = Reply::channel();
        self.tell_root(cause, RootOrder::Project(id.clone(), order(reply)));
        self.answer(answer).await
    }

    /// Returns once the session's actor has taken the request, and has stored what follows from it.
    pub(crate) async fn ask(
        &self,
        id: &SessionId,
        cause: Cause,
        request: Request,
    ) -> Result<Accepted> {
        self.ask_project(id.project(), cause, |reply| {
            ProjectOrder::Session(id.clone(), request, reply)
        })
        .await
    }

    /// Like [`ask`](Self::ask), for a watcher or an actor, which must not wait for an actor.
    pub(crate) fn tell(&self, id: &SessionId, cause: Cause, request: Request) {
        self.tell_root(
            cause,
            RootOrder::Project(
                id.project().clone(),
                ProjectOrder::Session(id.clone(), request, Reply::channel().0),
            ),
        );
    }

    pub(crate) async fn answer<T>(&self, answer: oneshot::Receiver<Result<T>>) -> Result<T> {
        answer.await.unwrap_or_else(|_| {
            if self.wiring.stopping.is_cancelled() {
                return Err(shut_down());
            }
            Err(Error::new(ErrorCode::Internal, "an actor failed while it held that order")
                .hint("`ao log` shows whether it took effect; it is safe to give it again"))
        })
    }

    /// Stores a refusal of the guard's or a breaker's. Other errors pass through.
    pub(crate) async fn refuse(
        &self,
        error: Error,
        order: &str,
        draft: impl FnOnce(Change) -> Draft,
    ) -> Error {
        if error.code.is_refusal() {
            // The order is refused whether or not that can be written down.
            let _ = self
                .store
                .commit([draft(Change::OrderRefused {
                    order: order.to_owned(),
                    error: error.clone(),
                })])
                .await;
        }
        error
    }

    pub(crate) fn announce(
        &self,
        kind: NoticeKind,
        project: &ProjectId,
        session: Option<&SessionId>,
        message: &str,
    ) -> Notice {
        let notice = status::notice(kind, project, session, message, now());
        self.listener.iter().for_each(|listener| listener(notice.clone()));
        notice
    }

    /// The right to work on one session. It lives outside the actors, because a failed parent's
    /// child may still be in its stop handler when the next one starts.
    pub(crate) async fn lock(&self, id: &SessionId) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.wiring.locks.lock().unwrap_or_else(PoisonError::into_inner);
            if locks.len() == locks.capacity() {
                locks.retain(|_, lock| lock.strong_count() > 0);
            }
            let lock = locks.get(id).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(id.clone(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }

    /// Waits until nothing works on any session.
    pub(crate) async fn quiesce(&self) {
        let locks: Vec<_> = self
            .wiring
            .locks
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .values()
            .filter_map(Weak::upgrade)
            .collect();
        for lock in locks {
            drop(lock.lock().await);
        }
    }

    pub(crate) fn settings(&self, project: &ProjectId) -> Result<Loaded> {
        match self.records().project_record(project) {
            Some(record) => self.config.project(&record),
            None => self.config.fleet().map(|settings| Loaded { settings, unapproved: None }),
        }
    }

    /// For what must go on though a settings file is broken, such as a kill.
    pub(crate) fn settings_or_default(&self, project: &ProjectId) -> Arc<Settings> {
        self.settings(project)
            .map(|loaded| loaded.settings)
            .or_else(|_| self.config.fleet())
            .unwrap_or_default()
    }

    /// The terminal's content. A runtime knows only of the typing of a person who is attached.
    pub(crate) async fn screen(&self, seat: &Seat, extent: Extent) -> Result<Option<Screen>> {
        let mut screen = self.runtime.screen(seat, extent).await?;
        if let Some(screen) = &mut screen {
            screen.typed_at = screen.typed_at.max(self.records().facts(&seat.session).typed_at);
        }
        Ok(screen)
    }

    pub(crate) fn worktree(&self, record: &Record) -> Worktree {
        let folder = self.home().session(record.id());
        let mut env = folder.variables().unwrap_or_default().inherited;
        env.set(Marker::VARIABLE, record.marker.as_str());
        Worktree::new(record.site.clone(), folder.kept(), env)
    }

    /// Whether the user has locked the session's worktree, which counts as a pin.
    pub(crate) async fn is_locked(&self, record: &Record) -> bool {
        record.phase.report().is_none()
            && self.workspace.inspect(&record.site).await == Presence::Locked
    }
}
