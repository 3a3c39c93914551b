//! Noticing that branches have moved, with one file watcher for all repos.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use notify::{Event, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::{sync::watch, time};

use crate::locked;

/// How often a repo that cannot be watched is said to have moved.
const UNWATCHED_PACE: Duration = Duration::from_secs(5);
/// How long a burst of changes, such as a fetch makes, gets to end.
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

/// For each common directory, a count that grows with each change.
type Counts = Arc<Mutex<HashMap<PathBuf, watch::Sender<u64>>>>;

#[derive(Debug, Default)]
pub(crate) struct Watch {
    counts: Counts,
    /// The folders being watched. The watcher's thread takes out those that are deleted.
    watched: Arc<Mutex<HashSet<PathBuf>>>,
    watcher: Mutex<Option<RecommendedWatcher>>,
}

fn holds_branches(common_dir: &Path, path: &Path) -> bool {
    let stores = ["packed-refs", "refs/heads", "refs/remotes", "reftable"];
    path.extension().is_none_or(|extension| extension != "lock")
        && path
            .strip_prefix(common_dir)
            .is_ok_and(|path| stores.iter().any(|it| path.starts_with(it)))
}

impl Watch {
    pub(crate) async fn moved(self: Arc<Self>, common_dir: &Path, seen: u64) -> u64 {
        let count = locked(&self.counts)
            .entry(common_dir.to_owned())
            .or_insert_with(|| watch::Sender::new(1))
            .clone();
        let mut changes = count.subscribe();
        if seen != 0 {
            let is_watched = self.clone().arm(common_dir).await;
            let change = async { changes.wait_for(|&count| count != seen).await.is_ok() };
            if is_watched {
                change.await;
            } else if time::timeout(UNWATCHED_PACE, change).await.is_err() {
                count.send_modify(|count| *count += 1);
            }
            time::sleep(SETTLE).await;
        }
        // Before the caller looks, so that nothing falls between its look and its next call.
        self.arm(common_dir).await;
        *changes.borrow()
    }

    /// Watches those of the repo's folders that are new. Returns whether all are watched.
    async fn arm(self: Arc<Self>, common_dir: &Path) -> bool {
        let common_dir = common_dir.to_owned();
        let armed = tokio::task::spawn_blocking(move || self.try_arm(&common_dir)).await;
        if let Ok(Err(error)) = &armed {
            tracing::debug!(%error, "branches are checked on a timer");
        }
        matches!(armed, Ok(Ok(())))
    }

    fn try_arm(&self, common_dir: &Path) -> notify::Result<()> {
        let mut slot = locked(&self.watcher);
        let watcher = match &mut *slot {
            Some(watcher) => watcher,
            None => slot.insert(self.start()?),
        };
        for (name, mode) in FOLDERS {
            let folder: PathBuf = common_dir.join(name).components().collect();
            if (name.is_empty() || folder.is_dir()) && !locked(&self.watched).contains(&folder) {
                watcher.watch(&folder, mode)?;
                locked(&self.watched).insert(folder);
            }
        }
        Ok(())
    }

    fn start(&self) -> notify::Result<RecommendedWatcher> {
        let (counts, watched) = (self.counts.clone(), self.watched.clone());
        notify::recommended_watcher(move |event: notify::Result<Event>| {
            // Without an event to go by, any repo may have changed.
            let event = event.ok().filter(|event| !event.need_rescan());
            if let Some(event) = &event {
                if event.kind.is_access() {
                    return;
                }
                if event.kind.is_remove() {
                    locked(&watched).retain(|folder| !event.paths.contains(folder));
                }
            }
            for (common_dir, count) in locked(&counts).iter() {
                let concerns =
                    |it: &Event| it.paths.iter().any(|path| holds_branches(common_dir, path));
                if event.as_ref().is_none_or(concerns) {
                    count.send_modify(|count| *count += 1);
                }
            }
        })
    }
}
