//! The slow work of an actor: tasks that it owns and can cancel.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use ao_core::{Cause, Timestamp};
use ractor::{ActorCell, ActorRef};
use tokio::sync::OwnedMutexGuard;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    clock::now,
    mailbox::{ActorMessage, Envelope, send},
};

/// Timers do not count the time that a laptop sleeps, so a long wait is checked against the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// What a task needs of its actor.
#[derive(Clone)]
pub(super) struct Spawner {
    actor: ActorCell,
    reconcile: Arc<dyn Fn(Cause) + Send + Sync>,
    /// Each task holds the actor's lock too, so it is free only once a failed actor's tasks are gone.
    _lock: Arc<OwnedMutexGuard<()>>,
}

impl Spawner {
    pub(super) fn new<R: Send + 'static>(
        actor: ActorRef<Envelope<R>>,
        lock: OwnedMutexGuard<()>,
    ) -> Self {
        Self {
            actor: actor.get_cell(),
            reconcile: Arc::new(move |cause| send(&actor, cause, ActorMessage::Reconcile)),
            _lock: Arc::new(lock),
        }
    }

    pub(super) fn task<T>(&self) -> BackgroundTask<T> {
        BackgroundTask { spawner: self.clone(), running: None }
    }

    pub(super) fn stop_actor(&self) {
        self.actor.stop(None);
    }
}

/// A place for one task at a time, whose result is a `T`.
pub(super) struct BackgroundTask<T> {
    spawner: Spawner,
    running: Option<(Arc<AtomicBool>, AbortOnDropHandle<T>)>,
}

/// Tells the actor that a task has ended, whether it returned, panicked or was cancelled.
struct NotifyOnDrop {
    spawner: Spawner,
    cause: Cause,
    has_ended: Arc<AtomicBool>,
}

impl Drop for NotifyOnDrop {
    fn drop(&mut self) {
        self.has_ended.store(true, Ordering::Release);
        (self.spawner.reconcile)(self.cause.clone());
    }
}

impl<T: Send + 'static> BackgroundTask<T> {
    /// Whether a task has been started, and its result has not been taken.
    pub(super) fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub(super) fn start(&mut self, cause: &Cause, work: impl Future<Output = T> + Send + 'static) {
        let has_ended = Arc::<AtomicBool>::default();
        let (spawner, cause) = (self.spawner.clone(), cause.clone());
        let notify = NotifyOnDrop { spawner, cause, has_ended: has_ended.clone() };
        // Unboxed, it would take its room twice: where it is captured, and where it is awaited.
        let work = Box::pin(work);
        let task = tokio::spawn(async move {
            let _notify = notify;
            work.await
        });
        self.running = Some((has_ended, AbortOnDropHandle::new(task)));
    }

    /// The task's result, if it has ended.
    pub(super) async fn take_result(&mut self) -> Option<T> {
        if self.has_ended() { self.join().await } else { None }
    }

    /// Waits for the task. Its panic becomes the actor's, whose parent then starts a new actor.
    pub(super) async fn join(&mut self) -> Option<T> {
        let (_, task) = self.running.take()?;
        task.await.map_err(|error| error.try_into_panic().map(std::panic::resume_unwind)).ok()
    }

    /// Returns once the task has stopped.
    pub(super) async fn cancel(&mut self) {
        if let Some((_, task)) = self.running.take() {
            task.abort();
            let _ = task.await;
        }
    }

    pub(super) fn has_ended(&self) -> bool {
        self.running.as_ref().is_some_and(|(has_ended, _)| has_ended.load(Ordering::Acquire))
    }
}

/// Has the actor reconcile at a given time.
pub(super) struct Alarm {
    task: BackgroundTask<()>,
    at: Option<Timestamp>,
}

impl Alarm {
    pub(super) fn new(task: BackgroundTask<()>) -> Self {
        Self { task, at: None }
    }

    pub(super) fn set(&mut self, at: Option<Timestamp>, cause: &Cause) {
        if std::mem::replace(&mut self.at, at) == at && !self.task.has_ended() {
            return;
        }
        self.task.running = None;
        if let Some(at) = at {
            let pause = at.since(now()).min(LONGEST_SLEEP) + Duration::from_millis(1);
            self.task.start(cause, tokio::time::sleep(pause));
        }
    }
}
