//! Caching the settings that belong in a repo's own `config` file, such as its remotes.
//!
//! Every session is checked whenever any branch moves, which must not start a process for each.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use ao_core::Result;

use crate::disk::{self, ChangeTime};

/// A change to the repo's own file is seen at once, and one to any other file after this long.
const MAX_AGE: Duration = Duration::from_secs(10);

/// Keys and values, the strongest last.
pub(super) type Config = Arc<[(String, String)]>;
/// The settings, when they were read, and the change time and length that the file had then.
type Entry = (Config, Instant, Option<(ChangeTime, u64)>);

#[derive(Default)]
pub(crate) struct ConfigCache(parking_lot::Mutex<HashMap<PathBuf, Entry>>);

impl ConfigCache {
    pub(super) fn get(&self, file: &Path, read: impl Fn() -> Result<Config>) -> Result<Config> {
        let version = file.metadata().ok().map(|it| (disk::change_time(&it), it.len()));
        let is_fresh = |entry: &&Entry| entry.1.elapsed() < MAX_AGE && entry.2 == version;
        if let Some((config, ..)) = self.0.lock().get(file).filter(is_fresh) {
            return Ok(config.clone());
        }
        let config = read()?;
        self.0.lock().insert(file.into(), (config.clone(), Instant::now(), version));
        Ok(config)
    }
}
