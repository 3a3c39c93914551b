//! Measuring the disk that sessions hold.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use ao_core::SessionId;
use serde::{Deserialize, Serialize};

use super::Supervisor;
use crate::files::blocking;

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
        let records = self.records().clone();
        blocking(move || {
            // By their folders: the records of a long history would take more memory than all else.
            let measure = |folder: PathBuf| {
                let session_id: SessionId = folder.file_name()?.to_str()?.parse().ok()?;
                let is_spawning = || records.home().spawning().join(session_id.as_str()).exists();
                let is_terminated = !is_spawning() && records.active_record(&session_id).is_none();
                is_terminated.then(|| DiskUse {
                    session_id,
                    worktree_bytes: 0,
                    saved_bytes: size(&folder),
                })
            };
            let mut all: Vec<_> =
                children(&records.home().sessions()).filter_map(measure).collect();
            all.sort_by(|a, b| a.session_id.cmp(&b.session_id));
            all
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

/// The blocks in use under `root`. Links are not followed.
fn size(root: &Path) -> u64 {
    let (mut bytes, mut pending) = (0, vec![root.to_owned()]);
    while let Some(path) = pending.pop() {
        if let Ok(metadata) = path.symlink_metadata() {
            bytes += metadata.blocks() * 512;
            pending.extend(metadata.is_dir().then(|| children(&path)).into_iter().flatten());
        }
    }
    bytes
}
