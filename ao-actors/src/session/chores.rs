//! The slow work of a session actor: tasks that it owns and can cancel.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ao_core::{Cause, Timestamp, ports::Screen};
use tokio::sync::OwnedMutexGuard;
use tokio_util::task::AbortOnDropHandle;

use super::{Myself, courier, endings, start};
use crate::{
    clock::now,
    mail::{Mail, post},
};

/// Timers do not count the time that a laptop sleeps, so a long wait is checked against the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// At most one of each runs at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Chore {
    /// The next step of a start, or the watch for the agent's exit.
    Step,
    Courier,
    Screen,
    Ending,
    Alarm,
}

#[derive(Debug)]
pub(super) enum Outcome {
    Step(start::Outcome),
    Courier(courier::Outcome),
    /// A look at the screen, and when it began.
    Screen(Timestamp, Option<Screen>),
    Ending(endings::Verdict),
    Alarm,
}

/// Word that a chore has ended, by returning or by a panic.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Finished {
    chore: Chore,
    serial: u64,
}

pub(super) struct Chores {
    myself: Myself,
    /// Each chore holds it too, so it is free only once a failed actor's chores are gone.
    lock: Arc<OwnedMutexGuard<()>>,
    running: HashMap<Chore, (u64, AbortOnDropHandle<Outcome>)>,
    serial: u64,
    alarm: Option<Timestamp>,
}

struct Herald {
    actor: Myself,
    cause: Cause,
    finished: Finished,
    _lock: Arc<OwnedMutexGuard<()>>,
}

impl Drop for Herald {
    fn drop(&mut self) {
        post(&self.actor, self.cause.clone(), Mail::Note(self.finished));
    }
}

impl Chores {
    pub(super) fn new(myself: Myself, lock: OwnedMutexGuard<()>) -> Self {
        Self { myself, lock: Arc::new(lock), running: HashMap::new(), serial: 0, alarm: None }
    }

    pub(super) fn is_running(&self, chore: Chore) -> bool {
        self.running.contains_key(&chore)
    }

    pub(super) fn start(
        &mut self,
        chore: Chore,
        cause: &Cause,
        work: impl Future<Output = Outcome> + Send + 'static,
    ) {
        self.serial += 1;
        let finished = Finished { chore, serial: self.serial };
        let herald = Herald {
            actor: self.myself.clone(),
            cause: cause.clone(),
            finished,
            _lock: self.lock.clone(),
        };
        let task = tokio::spawn(async move {
            let _herald = herald;
            work.await
        });
        self.running.insert(chore, (self.serial, AbortOnDropHandle::new(task)));
    }

    /// The outcome of a chore that has ended, unless it was cancelled.
    pub(super) async fn collect(&mut self, finished: Finished) -> Option<Outcome> {
        self.running.get(&finished.chore).filter(|(serial, _)| *serial == finished.serial)?;
        self.finish(finished.chore).await
    }

    /// Waits for a chore. Its panic becomes the actor's, whose parent starts a new one.
    pub(super) async fn finish(&mut self, chore: Chore) -> Option<Outcome> {
        let (_, task) = self.running.remove(&chore)?;
        if chore == Chore::Alarm {
            self.alarm = None;
        }
        task.await.map_err(|error| error.try_into_panic().map(std::panic::resume_unwind)).ok()
    }

    /// Returns once the chore has stopped.
    pub(super) async fn cancel(&mut self, chore: Chore) {
        if let Some((_, task)) = self.running.remove(&chore) {
            task.abort();
            let _ = task.await;
        }
    }

    pub(super) async fn cancel_all(&mut self) {
        for chore in self.running.keys().copied().collect::<Vec<_>>() {
            self.cancel(chore).await;
        }
    }

    pub(super) fn set_alarm(&mut self, at: Option<Timestamp>, cause: &Cause) {
        if std::mem::replace(&mut self.alarm, at) == at {
            return;
        }
        let Some(at) = at else { return drop(self.running.remove(&Chore::Alarm)) };
        self.start(Chore::Alarm, cause, async move {
            tokio::time::sleep(at.since(now()).min(LONGEST_SLEEP) + Duration::from_millis(1)).await;
            Outcome::Alarm
        });
    }
}
