//! Agents' signals: files that a shell script leaves in one watched folder.
//!
//! They need no `ao` program and no running supervisor, and they never block the agent. A file is
//! named `<session>.<launch>.<kind>.<pid>`, and holds the payload.

use std::{
    collections::BTreeSet,
    fs::{self, DirEntry, Metadata},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use ao_core::{Cause, SessionId, rules::activity::Signal};
use notify::{RecursiveMode, Watcher};
use tokio::sync::Notify;

use crate::{
    home::{Home, blocking},
    session::Request,
    shared::Shared,
};

/// An actor reads this many at a time, so that a kill gets in between.
const BATCH: usize = 2000;
/// A larger payload is not read. A batch also ends once its payloads add up to this.
const LARGEST_PAYLOAD: u64 = 4 << 20;
/// The check behind the file watch, which a machine may have run out of.
const SLOW_CHECK: Duration = Duration::from_secs(5);
const CHECK_WITHOUT_WATCH: Duration = Duration::from_millis(200);

/// The script that `$AO_SIGNAL` names for one launch.
pub(crate) fn script(home: &Home, session: &SessionId, launch: u32) -> String {
    let spool = home.signals().to_string_lossy().replace('\'', r"'\''");
    format!("#!/bin/sh\nspool='{spool}'\nlaunch={session}.{launch}\n{}", include_str!("signal.sh"))
}

/// Some of a session's signals, oldest first.
#[derive(Debug, Default)]
pub(crate) struct Waiting {
    pub(crate) signals: Vec<Signal>,
    pub(crate) has_more: bool,
    files: Vec<PathBuf>,
}

impl Waiting {
    /// Call it once they are taken in, so that a crash loses none.
    pub(crate) fn discard(self) {
        self.files.iter().for_each(|file| drop(fs::remove_file(file)));
    }
}

pub(crate) fn read(home: &Home, session: &SessionId) -> Waiting {
    let mut files: Vec<_> = entries(home)
        .filter(|(id, _)| id == session)
        .filter_map(|(_, entry)| Some((entry.path(), entry.metadata().ok()?)))
        .collect();
    // File times are coarse, and within one tick the later hook has the higher pid.
    let pid = |path: &Path| path.extension().and_then(|pid| pid.to_str()?.parse::<u32>().ok());
    files.sort_by_cached_key(|(path, metadata)| (metadata.modified().ok(), pid(path)));
    let (mut waiting, mut bytes) = (Waiting::default(), 0);
    for (path, metadata) in files {
        if waiting.files.len() == BATCH || bytes >= LARGEST_PAYLOAD {
            waiting.has_more = true;
            break;
        }
        if let Some(signal) = signal(&path, &metadata) {
            bytes += signal.payload.len() as u64;
            waiting.signals.push(signal);
        }
        waiting.files.push(path);
    }
    waiting
}

fn signal(path: &Path, metadata: &Metadata) -> Option<Signal> {
    let [_, launch, kind, _] = path.file_name()?.to_str()?.split('.').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let is_readable = metadata.is_file() && metadata.len() <= LARGEST_PAYLOAD;
    let payload = if is_readable { fs::read(path).ok()? } else { Vec::new() };
    Some(Signal {
        launch: launch.parse().ok()?,
        kind: kind.parse().ok()?,
        payload: String::from_utf8_lossy(&payload).into_owned(),
        at: metadata.modified().ok()?.into(),
    })
}

fn entries(home: &Home) -> impl Iterator<Item = (SessionId, DirEntry)> {
    let entries = fs::read_dir(home.signals()).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        Some((entry.file_name().to_str()?.split('.').next()?.parse().ok()?, entry))
    })
}

pub(super) async fn watch(shared: Arc<Shared>) {
    let arrived = Arc::new(Notify::new());
    let wake = arrived.clone();
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Reading and removing the files are events too.
        if !event.is_ok_and(|event| event.kind.is_access() || event.kind.is_remove()) {
            wake.notify_one();
        }
    });
    let watcher = watcher.and_then(|mut watcher| {
        watcher.watch(&shared.home().signals(), RecursiveMode::NonRecursive).map(|()| watcher)
    });
    let pause = if watcher.is_ok() { SLOW_CHECK } else { CHECK_WITHOUT_WATCH };
    let asked = Arc::new(std::sync::Mutex::new(BTreeSet::new()));
    loop {
        let home = shared.home().clone();
        for id in blocking(move || entries(&home).map(|(id, _)| id).collect::<BTreeSet<_>>()).await
        {
            if shared.records().live_record(&id).is_none() {
                let unwanted = entries(shared.home()).filter(|(session, _)| *session == id);
                unwanted.for_each(|(_, entry)| drop(fs::remove_file(entry.path())));
            } else if asked.lock().is_ok_and(|mut asked| asked.insert(id.clone())) {
                // One request at a time for each session, however fast its signals come.
                let (shared, asked, arrived) = (shared.clone(), asked.clone(), arrived.clone());
                tokio::spawn(async move {
                    let heard = shared
                        .ask(&id, Cause::AgentSignal { session_id: id.clone() }, Request::Hear)
                        .await;
                    if asked.lock().is_ok_and(|mut asked| asked.remove(&id)) && heard.is_ok() {
                        arrived.notify_one();
                    }
                });
            }
        }
        let _ = tokio::time::timeout(pause, arrived.notified()).await;
    }
}
