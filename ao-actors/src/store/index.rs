//! An ordered map of bytes: in sled, or in memory where sled cannot be had.
//!
//! sled's flush is not a sync, and damage to its files can be silent or end in a panic. So nothing
//! lives only here, and every failure has one answer: build it again from the journal.

use std::{
    collections::BTreeMap,
    fs,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    time::Duration,
};

pub(super) type Bytes = Vec<u8>;
/// Values to set, and with `None` to remove, all at once.
pub(super) type Batch = BTreeMap<Bytes, Option<Bytes>>;

/// The index cannot be trusted, for this reason.
#[derive(Debug)]
pub(super) struct IndexError(pub(super) String);

impl<E: std::error::Error> From<E> for IndexError {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

#[derive(Debug)]
pub(super) enum Index {
    Sled(sled::Db),
    Memory(BTreeMap<Bytes, Bytes>),
    Closed,
}

impl Default for Index {
    fn default() -> Self {
        Self::Memory(BTreeMap::new())
    }
}

/// A file that is there while the index must not be believed: from the start of an open to its end,
/// which covers an open that kills the process, and from a failure to the next rebuild.
#[derive(Debug)]
pub(super) struct DirtyMarker(PathBuf);

impl DirtyMarker {
    pub(super) fn of(index: &Path) -> Self {
        Self(index.with_extension("doubt"))
    }

    pub(super) fn is_set(&self) -> bool {
        self.0.exists()
    }

    pub(super) fn set(&self) {
        let _ = fs::write(&self.0, "");
    }

    pub(super) fn clear(&self) {
        let _ = fs::remove_file(&self.0);
    }
}

fn catching_panics<T>(call: impl FnOnce() -> sled::Result<T>) -> Result<T, IndexError> {
    Ok(catch_unwind(AssertUnwindSafe(call))
        .map_err(|_| IndexError("sled panicked".to_owned()))??)
}

impl Index {
    pub(super) fn open(path: &Path) -> Result<Self, IndexError> {
        let open = || {
            catching_panics(|| {
                sled::Config::new().path(path).cache_capacity(4 << 20).flush_every_ms(None).open()
            })
        };
        // sled's threads, or a child between fork and exec, may hold its lock a little past a close.
        for _ in 0..50 {
            match open() {
                Err(IndexError(why)) if why.contains("could not acquire lock") => {
                    std::thread::sleep(Duration::from_millis(4))
                }
                opened => return opened.map(Self::Sled),
            }
        }
        open().map(Self::Sled)
    }

    /// A new sled index at `path` with all that this one in memory holds.
    pub(super) fn copy_to(&self, path: &Path) -> Result<Self, IndexError> {
        let Self::Memory(map) = self else {
            return Err(IndexError("only an index in memory is copied".to_owned()));
        };
        crate::files::disk::remove(path)?;
        let mut copy = Self::open(path)?;
        let mut entries =
            map.iter().map(|(key, value)| (key.clone(), Some(value.clone()))).peekable();
        while entries.peek().is_some() {
            copy.apply(entries.by_ref().take(500).collect())?;
        }
        copy.flush().map(|()| copy)
    }

    pub(super) fn get(&self, key: &[u8]) -> Result<Option<Bytes>, IndexError> {
        match self {
            Self::Sled(db) => catching_panics(|| Ok(db.get(key)?.map(|value| value.to_vec()))),
            Self::Memory(map) => Ok(map.get(key).cloned()),
            Self::Closed => Err(closed()),
        }
    }

    /// `read` of each entry in the range, in order.
    pub(super) fn scan<T>(
        &self,
        keys: Range<Bytes>,
        mut read: impl FnMut(&[u8], &[u8]) -> T,
    ) -> Result<Vec<T>, IndexError> {
        self.collect(keys, false, usize::MAX, |key, value| Some(read(key, value)))
    }

    /// The first `most` values that `read` gives, going through the range forwards or `backwards`.
    pub(super) fn collect<T>(
        &self,
        keys: Range<Bytes>,
        backwards: bool,
        most: usize,
        mut read: impl FnMut(&[u8], &[u8]) -> Option<T>,
    ) -> Result<Vec<T>, IndexError> {
        match self {
            _ if keys.is_empty() => Ok(Vec::new()),
            Self::Sled(db) => catching_panics(|| {
                let entries = directed(db.range(keys), backwards);
                entries
                    .filter_map(|entry| entry.map(|(key, value)| read(&key, &value)).transpose())
                    .take(most)
                    .collect()
            }),
            Self::Memory(map) => Ok(directed(map.range(keys), backwards)
                .filter_map(|(key, value)| read(key, value))
                .take(most)
                .collect()),
            Self::Closed => Err(closed()),
        }
    }

    pub(super) fn apply(&mut self, changes: Batch) -> Result<(), IndexError> {
        match self {
            Self::Sled(db) => {
                let mut batch = sled::Batch::default();
                for (key, value) in changes {
                    match value {
                        Some(value) => batch.insert(key, value),
                        None => batch.remove(key),
                    }
                }
                catching_panics(|| db.apply_batch(batch))
            }
            Self::Memory(map) => {
                for (key, value) in changes {
                    match value {
                        Some(value) => map.insert(key, value),
                        None => map.remove(&key),
                    };
                }
                Ok(())
            }
            Self::Closed => Err(closed()),
        }
    }

    /// Never `flush_async`, which hangs every sled in the process under load.
    pub(super) fn flush(&self) -> Result<(), IndexError> {
        match self {
            Self::Sled(db) => catching_panics(|| db.flush().map(drop)),
            Self::Memory(_) | Self::Closed => Ok(()),
        }
    }

    pub(super) fn replace(&mut self, next: Self) {
        let old = std::mem::replace(self, next);
        let _ = catch_unwind(AssertUnwindSafe(|| drop(old)));
    }
}

fn directed<T>(
    mut entries: impl DoubleEndedIterator<Item = T>,
    backwards: bool,
) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || if backwards { entries.next_back() } else { entries.next() })
}

fn closed() -> IndexError {
    IndexError("it is closed".to_owned())
}
