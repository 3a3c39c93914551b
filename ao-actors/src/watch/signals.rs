//! Agents' signals: files that a shell script leaves in one watched folder.
//!
//! They need no `ao` program and no running supervisor, and they never block the agent. A file is
//! named `<session>.<launch>.<kind>.<pid>`, and holds the payload.

use std::{
    collections::BTreeSet,
    fs::{self, DirEntry, File},
    io::Read,
    path::PathBuf,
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
    let mut files: Vec<_> =
        entries(home).filter(|(id, _)| id == session).map(|(_, entry)| entry).collect();
    // File times are coarse, and within one tick the later hook has the higher pid.
    let pid = |entry: &DirEntry| {
        entry.path().extension().and_then(|pid| pid.to_str()?.parse::<u32>().ok())
    };
    files.sort_by_cached_key(|entry| {
        (entry.metadata().and_then(|metadata| metadata.modified()).ok(), pid(entry))
    });
    let has_more = files.len() > BATCH;
    files.truncate(BATCH);
    Waiting {
        signals: files.iter().filter_map(signal).collect(),
        has_more,
        files: files.iter().map(DirEntry::path).collect(),
    }
}

fn signal(entry: &DirEntry) -> Option<Signal> {
    let name = entry.file_name().into_string().ok()?;
    let [_, launch, kind, _] = name.split('.').collect::<Vec<_>>()[..] else {
        return None;
    };
    let mut payload = Vec::new();
    File::open(entry.path()).ok()?.take(LARGEST_PAYLOAD).read_to_end(&mut payload).ok()?;
    Some(Signal {
        launch: launch.parse().ok()?,
        kind: kind.parse().ok()?,
        payload: String::from_utf8_lossy(&payload).into_owned(),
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
                read(shared.home(), &id).discard();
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
