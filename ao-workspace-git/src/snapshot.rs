//! The form in which work is saved.
//!
//! ```text
//! refs/ao/<session>/<n>   its tree is the worktree's files
//! ├─ first parent         HEAD, unless that was unborn
//! └─ last parent          the state, whose parents are all commits that the entry mentions
//!      manifest.json      a `Manifest`
//!      entry/             the repo's entry for the worktree, byte for byte
//!      index/             what was staged
//!      objects/           the other blobs and trees that the entry mentions
//! ```

use std::time::{SystemTime, UNIX_EPOCH};

use ao_core::{
    Result,
    ports::{KeptKind, Saved},
};
use serde::{Deserialize, Serialize};

use crate::{
    entry::Contents,
    job::failed,
    name::Name,
    project::Project,
    store::{Id, Kind},
};

pub(crate) const MANIFEST: &str = "manifest.json";

/// What a restore needs beyond the trees. Later releases must go on reading it.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Manifest {
    /// What the caller was told, less the ref and the commit.
    pub(crate) summary: Saved,
    pub(crate) head: Option<Id>,
    /// The branch that HEAD was on, which the agent may have changed.
    pub(crate) head_branch: Option<String>,
    /// The commit that the session's work is measured against.
    pub(crate) fork: Id,
    /// The entry's name, which submodules' links spell out.
    pub(crate) entry_name: Option<String>,
    pub(crate) entry_files: Vec<(Name, Id)>,
    pub(crate) kept: Vec<(Name, KeptKind)>,
    pub(crate) folders: Vec<Name>,
    pub(crate) modes: Vec<(Name, u32)>,
    pub(crate) verbatim: Vec<Name>,
    pub(crate) absent: Vec<Name>,
}

impl Project<'_> {
    pub(crate) fn manifest(&self, snapshot: &str) -> Result<Manifest> {
        if snapshot.is_empty() {
            return Err(failed("the work is kept as plain files, because its repo had gone")
                .hint("restore the session first"));
        }
        for state in ["^2", "^1"] {
            if let Some((blob, _)) = self.store.find(&format!("{snapshot}{state}:{MANIFEST}"))? {
                return serde_json::from_slice(&self.store.read(&blob)?).map_err(|error| {
                    failed(format!("cannot read the snapshot {snapshot}: {error}"))
                });
            }
        }
        Err(failed(format!("the snapshot {snapshot} is no longer in the repo"))
            .hint("if you have a copy of the repo, fetch `refs/ao/*` from it"))
    }

    pub(crate) fn entry_contents(&self, manifest: &Manifest) -> Result<Contents> {
        manifest
            .entry_files
            .iter()
            .map(|(name, id)| Ok((name.clone(), self.store.read(id)?)))
            .collect()
    }

    /// A commit by `ao` itself, which needs no git identity and runs no hook.
    pub(crate) fn write_commit<'a>(
        &self,
        tree: &str,
        parents: impl IntoIterator<Item = &'a Id>,
        subject: &str,
    ) -> Result<Id> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let parents: String = parents.into_iter().flat_map(|id| ["parent ", id, "\n"]).collect();
        let by = format!("ao <ao@localhost> {now} +0000");
        let commit = format!("tree {tree}\n{parents}author {by}\ncommitter {by}\n\n{subject}\n");
        self.store.write(Kind::Commit, commit.as_bytes())
    }
}
