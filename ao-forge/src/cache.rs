//! Keeps replies for a while, to save requests.

use std::{collections::HashMap, hash::Hash, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

/// A map whose entries expire.
pub(crate) struct Cache<K, V> {
    lifetime: Duration,
    entries: Mutex<HashMap<K, (Instant, V)>>,
}

impl<K: Eq + Hash, V: Clone> Cache<K, V> {
    pub(crate) fn new(lifetime: Duration) -> Self {
        Self { lifetime, entries: Mutex::default() }
    }

    pub(crate) fn get(&self, key: &K) -> Option<V> {
        let entries = self.entries.lock();
        entries.get(key).filter(|(put, _)| put.elapsed() < self.lifetime).map(|(_, v)| v.clone())
    }

    pub(crate) fn put(&self, key: K, value: V) {
        let mut entries = self.entries.lock();
        if entries.len() == entries.capacity() {
            entries.retain(|_, (put, _)| put.elapsed() < self.lifetime);
        }
        entries.insert(key, (Instant::now(), value));
    }

    /// `fetch` is awaited only if there is no entry. Errors are not cached.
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
        self.entries.lock().retain(|key, (_, value)| !is_stale(key, value));
    }
}
