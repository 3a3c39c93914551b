//! Measuring the disk that sessions hold.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use ao_core::SessionId;
use serde::{Deserialize, Serialize};

use super::Supervisor;
use crate::files::{blocking, disk::size};

/// The disk that one session holds, outside the repo.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct DiskUse {
    /// The session.
    pub session_id: SessionId,
    /// Its worktree. Only [`Supervisor::doctor`] measures this.
    pub worktree_bytes: u64,
    /// Its own folder: kept files, scrollback and the like.
    pub saved_bytes: u64,
}

impl Supervisor {
    /// The disk that each terminated session's saved files hold.
    pub async fn disk_use(&self) -> Vec<DiskUse> {
        self.largest_disk_use(usize::MAX).await.0
    }

    /// The same for the `count` sessions that hold the most, and the bytes of all the others together.
    pub async fn largest_disk_use(&self, count: usize) -> (Vec<DiskUse>, u64) {
        let records = self.records().clone();
        blocking(move || {
            // By their folders: the records of a long history would take more memory than all else.
            let measure = |folder: PathBuf| {
                let id: SessionId = folder.file_name()?.to_str()?.parse().ok()?;
                let is_spawning = || records.home().spawning().join(id.as_str()).exists();
                (records.active_record(&id).is_none() && !is_spawning())
                    .then(|| (size(&folder), id))
            };
            let (mut largest, mut others) = (BTreeSet::new(), 0);
            for measured in children(&records.home().sessions()).filter_map(measure) {
                largest.insert(measured);
                if largest.len() > count {
                    others += largest.pop_first().map_or(0, |(bytes, _)| bytes);
                }
            }
            let describe =
                |(saved_bytes, session_id)| DiskUse { session_id, worktree_bytes: 0, saved_bytes };
            let mut all: Vec<_> = largest.into_iter().map(describe).collect();
            all.sort_by(|a, b| a.session_id.cmp(&b.session_id));
            (all, others)
        })
        .await
    }

    pub(super) fn active_disk_use(&self) -> Vec<DiskUse> {
        let measure = |id: &SessionId, worktree| DiskUse {
            session_id: id.clone(),
            worktree_bytes: size(worktree),
            saved_bytes: size(self.context.home().session(id).path()),
        };
        self.records()
            .active()
            .iter()
            .map(|record| {
                measure(
                    record.id(),
                    if record.site.host.is_some() { "".as_ref() } else { &record.site.path },
                )
            })
            .collect()
    }
}

pub(super) fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
