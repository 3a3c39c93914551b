//! Answers that are kept for a while.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

/// A map whose entries expire, so that it holds only what was lately asked for.
pub(crate) struct Cache<K, V> {
    lifetime: Duration,
    entries: Mutex<HashMap<K, (Instant, V)>>,
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub(crate) fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::default() }
    }

    pub(crate) fn get(&self, key: &K) -> Option<V> {
        let entries = lock(&self.entries);
        entries.get(key).filter(|(put, _)| put.elapsed() < self.lifetime).map(|(_, v)| v.clone())
    }

    pub(crate) fn put(&self, key: K, value: V) {
        let mut entries = lock(&self.entries);
        if entries.len() == entries.capacity() {
            entries.retain(|_, (put, _)| put.elapsed() < self.lifetime);
        }
        entries.insert(key, (Instant::now(), value));
    }

    /// `fetch` is awaited only if nothing is kept. An error is not kept.
    pub(crate) async fn get_or_fetch<E>(
        &self,
        key: K,
        fetch: impl Future<Output = Result<V, E>>,
    ) -> Result<V, E> {
        if let Some(value) = self.get(&key) {
            return Ok(value);
        }
        let value = fetch.await?;
        self.put(key, value.clone());
        Ok(value)
    }

    pub(crate) fn forget(&self, is_stale: impl Fn(&K, &V) -> bool) {
        lock(&self.entries).retain(|key, (_, value)| !is_stale(key, value));
    }
}

/// No lock here guards a change of several steps, so a poisoned one is still sound.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
