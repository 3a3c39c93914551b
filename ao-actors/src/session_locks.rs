//! The right to work on one session.
//!
//! It is kept outside the actors, because the child of a failed parent may still be in its stop
//! handler when its successor starts.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use ao_core::SessionId;
use parking_lot::Mutex;
use tokio::sync::{Mutex as AsyncMutex, OwnedMutexGuard};

#[derive(Debug, Default)]
pub(crate) struct SessionLocks(Mutex<HashMap<SessionId, Weak<AsyncMutex<()>>>>);

impl SessionLocks {
    pub(crate) async fn lock(&self, id: &SessionId) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.0.lock();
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
    pub(crate) async fn wait_for_all(&self) {
        let locks: Vec<_> = self.0.lock().values().filter_map(Weak::upgrade).collect();
        for lock in locks {
            drop(lock.lock().await);
        }
    }
}
