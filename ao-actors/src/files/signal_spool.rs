//! Agents' signals: files that a shell script leaves in one folder.
//!
//! They need no `ao` program and no running supervisor, and they never block the agent. A file is
//! named `<session>.<launch>.<kind>.<pid>`, and holds the payload.

use std::{
    fs::{self, DirEntry},
    path::Path,
    time::Duration,
};

use ao_core::{
    SessionId,
    ports::SignalBatch,
    rules::{activity::Signal, confinement::REFUSED},
    text::shell_word,
};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::watch;

use super::{data_folder::DataFolder, disk};

/// The folder is also read this often, in case the file watch misses a change.
const SLOW_CHECK: Duration = Duration::from_secs(5);
/// A machine can run out of file watches.
const CHECK_WITHOUT_WATCH: Duration = Duration::from_millis(200);
/// An actor reads this many at a time, so that it can take a kill between two batches.
const BATCH: usize = 2000;
/// A larger payload is not read. A batch also ends once its payloads add up to this.
const LARGEST_PAYLOAD: u64 = 4 << 20;

/// The script that `$AO_SIGNAL` names for one launch.
pub(crate) fn script(home: &DataFolder, session: &SessionId, launch: u32) -> String {
    let spool = shell_word(&home.signals().to_string_lossy());
    format!("#!/bin/sh\nspool={spool}\nlaunch={session}.{launch}\n{}", include_str!("signal.sh"))
}

/// Deletes the files of a batch. Call it once they are applied, so that a crash loses none.
pub(crate) fn discard(home: &DataFolder, files: &[String]) {
    files.iter().for_each(|name| drop(disk::remove(&home.signals().join(name))));
}

pub(crate) fn read(home: &DataFolder, session: &SessionId) -> SignalBatch {
    let mut files: Vec<_> = entries(home)
        .filter(|(id, _)| id == session)
        .filter_map(|(_, entry)| Some((entry.path(), entry.metadata().ok()?)))
        .collect();
    // File times are coarse, and within one tick the later hook has the higher pid.
    let pid = |path: &Path| path.extension().and_then(|pid| pid.to_str()?.parse::<u32>().ok());
    files.sort_by_cached_key(|(path, metadata)| (metadata.modified().ok(), pid(path)));
    let (mut batch, mut bytes) = (SignalBatch::default(), 0);
    for (path, metadata) in files {
        if batch.files.len() == BATCH || bytes >= LARGEST_PAYLOAD {
            batch.has_more = true;
            break;
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if let [_, launch, kind, _] = name.split('.').collect::<Vec<_>>()[..] {
            let is_readable = metadata.is_file() && metadata.len() <= LARGEST_PAYLOAD;
            let payload =
                if is_readable { fs::read(&path).unwrap_or_default() } else { Vec::new() };
            bytes += payload.len() as u64;
            let payload = String::from_utf8_lossy(&payload).into_owned();
            match (launch.parse(), kind.parse(), metadata.modified()) {
                _ if kind == REFUSED => batch.refused.extend(payload.try_into()),
                (Ok(launch), Ok(kind), Ok(at)) => {
                    batch.signals.push(Signal { launch, kind, payload, at: at.into() })
                }
                _ => {}
            }
        }
        batch.files.push(name);
    }
    batch
}

/// Every signal's file, with its session.
pub(crate) fn entries(home: &DataFolder) -> impl Iterator<Item = (SessionId, DirEntry)> {
    let entries = fs::read_dir(home.signals()).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        Some((entry.file_name().to_str()?.split('.').next()?.parse().ok()?, entry))
    })
}

/// A watch on the folder.
#[derive(Debug)]
pub(crate) struct Arrivals {
    changes: watch::Sender<()>,
    watcher: Option<RecommendedWatcher>,
}

pub(crate) struct Subscription {
    changes: watch::Receiver<()>,
    pause: Duration,
}

impl Arrivals {
    pub(crate) fn watch(home: &DataFolder) -> Self {
        let changes = watch::Sender::new(());
        let wake = changes.clone();
        let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            // Reading and removing the files are events too.
            if !event.is_ok_and(|event| event.kind.is_access() || event.kind.is_remove()) {
                wake.send_replace(());
            }
        });
        let watching = |mut it: RecommendedWatcher| {
            it.watch(&home.signals(), RecursiveMode::NonRecursive).map(|()| it)
        };
        Self { changes, watcher: watcher.and_then(watching).ok() }
    }

    pub(crate) fn subscribe(&self) -> Subscription {
        let pause = if self.watcher.is_some() { SLOW_CHECK } else { CHECK_WITHOUT_WATCH };
        Subscription { changes: self.changes.subscribe(), pause }
    }

    /// Has the subscribers read the folder again.
    pub(crate) fn wake(&self) {
        self.changes.send_replace(());
    }
}

impl Subscription {
    /// Returns when a signal may have arrived since the last call.
    pub(crate) async fn next(&mut self) {
        let _ = tokio::time::timeout(self.pause, self.changes.changed()).await;
    }
}
