//! Getting a snapshot onto the disk, so that a power cut cannot take it after its worktree.
//!
//! Neither git nor git2 syncs loose objects or refs by default, and neither says which it wrote.

use std::{
    fs::{DirEntry, File},
    path::{Path, PathBuf},
    thread,
    time::{Duration, SystemTime},
};

use ao_core::Result;

use crate::disk::{self, Doing};

/// How far file times may lag behind the clock.
const CLOCK_LAG: Duration = Duration::from_millis(20);
/// Syncs that wait together share a trip to the disk.
const AT_ONCE: usize = 16;

/// Syncs the ref `reference`, and the objects that were added to the repo after `began`.
pub(crate) fn sync(common_dir: &Path, reference: &str, began: SystemTime) -> Result<()> {
    let is_new = |item: &DirEntry| {
        let born = item.metadata().and_then(|found| match found.is_dir() {
            true => found.modified(),
            false => found.created().or_else(|_| found.modified()),
        });
        born.is_ok_and(|born| born + CLOCK_LAG >= began)
    };
    let mut folders = disk::list(&common_dir.join("objects"))?;
    folders.retain(is_new);
    let mut paths = vec![common_dir.join(reference)];
    for folder in folders.iter().map(DirEntry::path).chain([common_dir.join("reftable")]) {
        paths.extend(disk::list(&folder)?.iter().filter(|it| is_new(it)).map(DirEntry::path));
    }
    thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(AT_ONCE));
        let syncs: Vec<_> = shares.map(|share| scope.spawn(|| sync_each(share))).collect();
        syncs.into_iter().try_for_each(|sync| {
            sync.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

fn sync_each(paths: &[PathBuf]) -> Result<()> {
    for path in paths {
        // What has gone was packed, and git does sync packs.
        if let Some(file) = File::open(path).if_there("open", path)? {
            file.sync_data().doing("sync", path)?;
        }
    }
    Ok(())
}
