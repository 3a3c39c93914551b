//! Noticing that branches have moved, with one file watcher for all repos.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::{sync::watch, time};

/// How often a repo that cannot be watched is reported as changed.
const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// How long to wait for the rest of a burst of changes, such as a fetch makes.
const SETTLE: Duration = Duration::from_millis(50);

/// The folders of a common directory in which branches are stored. `refs/ao` is left out: it has a
/// folder for every session there has ever been.
const FOLDERS: [(&str, RecursiveMode); 5] = [
    ("", RecursiveMode::NonRecursive),
    ("refs", RecursiveMode::NonRecursive),
    ("refs/heads", RecursiveMode::Recursive),
    ("refs/remotes", RecursiveMode::Recursive),
    ("reftable", RecursiveMode::NonRecursive),
];

#[derive(Default)]
pub(crate) struct RefWatcher {
    /// For each common directory, a count that grows with each change.
    counts: Arc<Mutex<HashMap<PathBuf, watch::Sender<u64>>>>,
    /// The folders being watched. The watcher's thread takes out those that are deleted.
    watched: Arc<Mutex<HashSet<PathBuf>>>,
    watcher: Mutex<Option<RecommendedWatcher>>,
}

fn moves_branches(event: &Event, common_dir: &Path) -> bool {
    let stores = ["packed-refs", "refs/heads", "refs/remotes", "reftable"];
    let paths = event.paths.iter().filter(|path| path.extension().is_none_or(|it| it != "lock"));
    let mut paths = paths.filter_map(|path| path.strip_prefix(common_dir).ok());
    paths.any(|path| stores.iter().any(|store| path.starts_with(store)))
}

impl RefWatcher {
    pub(crate) async fn moved(self: Arc<Self>, common_dir: &Path, seen: u64) -> u64 {
        let first = watch::Sender::new(1);
        let count = self.counts.lock().entry(common_dir.to_owned()).or_insert(first).clone();
        let mut changes = count.subscribe();
        if seen != 0 {
            let is_watched = self.clone().watch(common_dir).await;
            let change = async { changes.wait_for(|&count| count != seen).await.is_ok() };
            if is_watched {
                change.await;
            } else if time::timeout(POLL_INTERVAL, change).await.is_err() {
                count.send_modify(|count| *count += 1);
            }
            time::sleep(SETTLE).await;
        }
        // New folders are watched before the caller reads the refs, so that no change is missed.
        self.watch(common_dir).await;
        *changes.borrow()
    }

    /// Starts to watch any of the repo's folders that is new. Returns whether all are watched.
    async fn watch(self: Arc<Self>, common_dir: &Path) -> bool {
        let common_dir = common_dir.to_owned();
        let result = tokio::task::spawn_blocking(move || self.try_watch(&common_dir)).await;
        let log = |error: &notify::Error| tracing::debug!(%error, "branches are polled instead");
        result.is_ok_and(|watched| watched.inspect_err(log).is_ok())
    }

    fn try_watch(&self, common_dir: &Path) -> notify::Result<()> {
        let mut slot = self.watcher.lock();
        let watcher = match &mut *slot {
            Some(watcher) => watcher,
            None => slot.insert(self.start()?),
        };
        for (name, mode) in FOLDERS {
            let folder: PathBuf = common_dir.join(name).components().collect();
            if (name.is_empty() || folder.is_dir()) && !self.watched.lock().contains(&folder) {
                watcher.watch(&folder, mode)?;
                self.watched.lock().insert(folder);
            }
        }
        Ok(())
    }

    fn start(&self) -> notify::Result<RecommendedWatcher> {
        let (counts, watched) = (self.counts.clone(), self.watched.clone());
        notify::recommended_watcher(move |event: notify::Result<Event>| {
            // After an error or lost events, any repo may have changed.
            let event = event.ok().filter(|event| !event.need_rescan());
            match &event {
                Some(event) if event.kind.is_access() => return,
                Some(it) if it.kind.is_remove() => watched.lock().retain(|p| !it.paths.contains(p)),
                _ => {}
            }
            for (common_dir, count) in counts.lock().iter() {
                if event.as_ref().is_none_or(|event| moves_branches(event, common_dir)) {
                    count.send_modify(|count| *count += 1);
                }
            }
        })
    }
}
