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

use std::{
    collections::BTreeSet,
    time::{SystemTime, UNIX_EPOCH},
};

use ao_core::{
    Error, Result,
    ports::{KeptKind, Saved, Site},
};
use serde::{Deserialize, Serialize};

use crate::{
    git::command::failed,
    git::path::RepoPath,
    git::refs::{Files, Id},
    git::repository::Project,
    git::scratch::Scratch,
    git::worktree_entry::Contents,
    trash,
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
    pub(crate) kept: Vec<(RepoPath, KeptKind)>,
    pub(crate) folders: Vec<RepoPath>,
    /// The mode of a plain file that `modes` does not list. Without it, the umask decides.
    pub(crate) usual_mode: Option<u32>,
    pub(crate) modes: Vec<(RepoPath, u32)>,
    pub(crate) verbatim: Vec<RepoPath>,
    pub(crate) absent: Vec<RepoPath>,
}

/// The two commits of a snapshot, before they are written.
pub(crate) struct Commits<'a> {
    pub(crate) head: Option<&'a str>,
    /// The tree of the worktree's files.
    pub(crate) files: &'a str,
    /// The parents of the state commit.
    pub(crate) mentioned: BTreeSet<Id>,
    /// The `git fast-import` commands that build the state commit's tree.
    pub(crate) state: Vec<u8>,
}

impl Commits<'_> {
    /// Returns the snapshot's commit and the state's tree. `git fast-import` writes both commits
    /// in one process, needs no identity, and runs no hook.
    pub(crate) fn write(&self, scratch: &Scratch<'_>, site: &Site) -> Result<(Id, Id)> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let header = |mark, message: String, parents: Vec<&str>| {
            let verbs = std::iter::once("from").chain(std::iter::repeat("merge"));
            let parents: String =
                verbs.zip(parents).flat_map(|(verb, id)| [verb, " ", id, "\n"]).collect();
            let (by, length) = (format!("ao <ao@localhost> {now} +0000"), message.len());
            format!(
                "commit refs/ao/new\nmark :{mark}\ncommitter {by}\ndata {length}\n{message}{parents}deleteall\n"
            )
        };
        // The unique name makes each pack's name new, so a running gc cannot have it on its list.
        let message = format!("Index and state of {}\n\n{}\n", site.session, trash::unique_name());
        let state = header(1, message, self.mentioned.iter().map(Id::as_str).collect());
        let message = format!("Saved work of {}\n", site.session);
        let work = header(2, message, self.head.into_iter().chain([":1"]).collect());
        // After `reset`, fast-import writes no ref.
        let end = format!(
            "M 040000 {} \"\"\n\nget-mark :2\nls :1 \"\"\nreset refs/ao/new\n\ndone\n",
            self.files
        );
        let input = [state.as_bytes(), &self.state, work.as_bytes(), end.as_bytes()].concat();
        let output = scratch.git(&["fast-import", "--quiet", "--done"]).input(input).text()?;
        match output.split_whitespace().collect::<Vec<_>>()[..] {
            [commit, _, "tree", state, ..] => Ok((commit.to_owned(), state.to_owned())),
            _ => Err(failed(format!("git fast-import printed {output:?}"))),
        }
    }
}

impl Scratch<'_> {
    /// Copies a new snapshot into the repo, and points `reference` at it.
    pub(crate) fn publish_snapshot(
        &self,
        site: &Site,
        commit: &str,
        reference: &str,
    ) -> Result<()> {
        // Objects that the repo already has are copied too: a running gc may be about to take them.
        let list = self.project.list_own_objects(site, commit, "allow-promisor")?;
        let objects = self.git(&[]).args(list).bytes().map_err(|error| {
            error.hint("run `git fsck` in the worktree, and mend or unstage what it reports")
        })?;
        let set_ref = || self.project.set_ref(reference, Some(commit));
        self.publish(objects, site.session.as_str(), set_ref)
    }
}

fn has_gone(snapshot: &str) -> Error {
    failed(format!("the snapshot {snapshot} is no longer in the repo")).hint(
        "fetch `refs/ao/*` from a copy of the repo, or go on from the commits with `ao spawn --branch`",
    )
}

impl Project<'_> {
    /// The commit that holds `saved`. The ref decides, since a damaged snapshot is replaced.
    pub(crate) fn snapshot_of(&self, saved: &Saved) -> Result<Id> {
        if !saved.is_committed() {
            return Err(failed("the work is kept as plain files, because its repo had gone")
                .hint("restore the session first"));
        }
        Ok(self.store.target(&saved.reference)?.unwrap_or_else(|| saved.commit.clone()))
    }

    pub(crate) fn state_of(&self, snapshot: &str) -> Result<Id> {
        let parent = |number| self.store.commit(&format!("{snapshot}^{number}"));
        parent(2)?.or(parent(1)?).ok_or_else(|| has_gone(snapshot))
    }

    pub(crate) fn manifest(&self, snapshot: &str) -> Result<Manifest> {
        let spec = format!("{}:{MANIFEST}", self.state_of(snapshot)?);
        let json = self.read_blobs([spec.as_str()])?.pop().ok_or_else(|| has_gone(snapshot))?;
        serde_json::from_slice(&json)
            .map_err(|error| failed(format!("cannot read the snapshot {snapshot}: {error}")))
    }

    /// The files in one folder of the state commit.
    pub(crate) fn state_folder(&self, snapshot: &str, folder: &str) -> Result<Files> {
        let files = self.list_tree(&["-r", &self.state_of(snapshot)?, folder])?.into_iter();
        Ok(files
            .map(|(name, object)| (RepoPath::new(&name.0[folder.len() + 1..]), object))
            .collect())
    }

    pub(crate) fn entry_contents(&self, snapshot: &str) -> Result<Contents> {
        let files = self.state_folder(snapshot, "entry")?;
        let blobs = self.read_blobs(files.values().map(|object| object.id.as_str()))?;
        Ok(files.into_keys().zip(blobs).collect())
    }
}
