//! Agents' signals: files that a shell script leaves in one folder.
//!
//! They need no `ao` program and no running supervisor, and they never block the agent. A file is
//! named `<session>.<launch>.<kind>.<pid>`, and holds the payload.

use std::{
    fs::{self, DirEntry, Metadata},
    path::{Path, PathBuf},
};

use ao_core::{SessionId, rules::activity::Signal};

use super::data_folder::DataFolder;

/// An actor reads this many at a time, so that it can take a kill between two batches.
const BATCH: usize = 2000;
/// A larger payload is not read. A batch also ends once its payloads add up to this.
const LARGEST_PAYLOAD: u64 = 4 << 20;

/// The script that `$AO_SIGNAL` names for one launch.
pub(crate) fn script(home: &DataFolder, session: &SessionId, launch: u32) -> String {
    let spool = home.signals().to_string_lossy().replace('\'', r"'\''");
    format!("#!/bin/sh\nspool='{spool}'\nlaunch={session}.{launch}\n{}", include_str!("signal.sh"))
}

/// Some of a session's signals, oldest first.
#[derive(Debug, Default)]
pub(crate) struct Batch {
    pub(crate) signals: Vec<Signal>,
    pub(crate) has_more: bool,
    files: Vec<PathBuf>,
}

impl Batch {
    /// Deletes the files. Call it once they are applied, so that a crash loses none.
    pub(crate) fn discard(self) {
        self.files.iter().for_each(|file| drop(fs::remove_file(file)));
    }
}

pub(crate) fn read(home: &DataFolder, session: &SessionId) -> Batch {
    let mut files: Vec<_> = entries(home)
        .filter(|(id, _)| id == session)
        .filter_map(|(_, entry)| Some((entry.path(), entry.metadata().ok()?)))
        .collect();
    // File times are coarse, and within one tick the later hook has the higher pid.
    let pid = |path: &Path| path.extension().and_then(|pid| pid.to_str()?.parse::<u32>().ok());
    files.sort_by_cached_key(|(path, metadata)| (metadata.modified().ok(), pid(path)));
    let (mut batch, mut bytes) = (Batch::default(), 0);
    for (path, metadata) in files {
        if batch.files.len() == BATCH || bytes >= LARGEST_PAYLOAD {
            batch.has_more = true;
            break;
        }
        if let Some(signal) = signal(&path, &metadata) {
            bytes += signal.payload.len() as u64;
            batch.signals.push(signal);
        }
        batch.files.push(path);
    }
    batch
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

/// Every signal's file, with its session.
pub(crate) fn entries(home: &DataFolder) -> impl Iterator<Item = (SessionId, DirEntry)> {
    let entries = fs::read_dir(home.signals()).into_iter().flatten().flatten();
    entries.filter_map(|entry| {
        Some((entry.file_name().to_str()?.split('.').next()?.parse().ok()?, entry))
    })
}
