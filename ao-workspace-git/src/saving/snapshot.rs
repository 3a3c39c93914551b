//! The form in which work is saved.
//!
//! ```text
//! refs/ao/<session>/<n>   its tree is the worktree's files
//! ├─ first parent         HEAD, unless that was unborn
//! └─ last parent          the state commit, whose parents are all commits that the entry mentions
//!      manifest.json      a `Manifest`
//!      entry/             the repo's entry for the worktree, byte for byte
//!      index/             what was staged
//!      objects/           the other blobs and trees that the entry mentions
//! ```

use std::collections::BTreeSet;

use ao_core::{
    Error, Result,
    ports::{KeptKind, Saved},
};

use crate::{
    disk,
    git::{worktree_entry::Contents, *},
    session::Session,
};

pub(super) const MANIFEST: &str = "manifest.json";

/// What a restore needs besides the trees. Later releases must go on reading it.
#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Manifest {
    /// What the caller was told, without the ref and the commit.
    pub(crate) summary: Saved,
    pub(crate) head: Option<CommitId>,
    /// The branch that HEAD was on, which the agent may have changed.
    pub(crate) head_branch: Option<BranchName>,
    /// The commit against which the work is shown.
    pub(crate) fork: CommitId,
    /// The entry's name, which the `.git` files of submodules contain.
    pub(crate) entry_name: Option<String>,
    pub(crate) kept: Vec<(RepoPath, KeptKind)>,
    /// Folders that a checkout would not make.
    pub(crate) folders: Vec<RepoPath>,
    /// The mode of a plain file that `modes` does not list. Without it, the umask decides.
    pub(crate) usual_mode: Option<u32>,
    pub(crate) modes: Vec<(RepoPath, u32)>,
    /// The changed files whose bytes are exactly those of their blobs.
    pub(crate) verbatim: Vec<RepoPath>,
    /// Files in the tree that were not checked out, as in a sparse checkout. Sorted.
    pub(crate) absent: Vec<RepoPath>,
}

/// The usual mode of a folder or an executable, where `usual` is that of a plain file.
pub(super) fn executable_mode(usual: u32) -> u32 {
    usual | (usual & 0o444) >> 2
}

/// A snapshot that is about to be written.
pub(super) struct Draft<'a> {
    pub(super) session: &'a Session,
    pub(super) scratch: &'a Scratch<'a>,
    pub(super) head: Option<CommitId>,
    pub(super) files: ObjectId,
    pub(super) state_parents: BTreeSet<CommitId>,
    /// The `git fast-import` commands that build the state commit's tree.
    pub(super) state: Vec<u8>,
}

impl Draft<'_> {
    /// Returns the snapshot's commit and the state commit's tree. `git fast-import` writes both
    /// commits in one process, needs no identity, and runs no hook.
    pub(super) fn write(&self) -> Result<(CommitId, ObjectId)> {
        let commit = |mark, message: String, parents: Vec<&str>| {
            let from = parents.first().map(|it| format!("from {it}\n")).unwrap_or_default();
            let merges: String =
                parents.iter().skip(1).flat_map(|it| ["merge ", it, "\n"]).collect();
            let header =
                format!("commit refs/ao/new\nmark :{mark}\ncommitter ao <ao@localhost> now");
            format!("{header}\ndata {}\n{message}{from}{merges}deleteall\n", message.len())
        };
        // The random name makes each pack's name new, so a running gc cannot have it on its list.
        let (id, files, random) = (&self.session.site.session, &self.files, disk::unique_name());
        let parents = self.state_parents.iter().map(|it| &**it).collect();
        let state = commit(1, format!("Index and state of {id}\n\n{random}\n"), parents);
        let parents = self.head.as_deref().into_iter().chain([":1"]).collect();
        let work = commit(2, format!("Saved work of {id}\n"), parents);
        let work = format!("{work}M 040000 {files} \"\"\n\n");
        // Print the two ids. After `reset`, fast-import writes no ref.
        let end = b"get-mark :2\nls :1 \"\"\nreset refs/ao/new\n\ndone\n";
        let input = [state.as_bytes(), &self.state, work.as_bytes(), end].concat();
        let import = self.scratch.git(&["fast-import", "--quiet", "--done", "--date-format=now"]);
        let output = import.input(input).text()?;
        match output.split_whitespace().collect::<Vec<_>>()[..] {
            [commit, _, "tree", state, ..] => Ok((CommitId::new(commit), ObjectId::new(state))),
            _ => Err(failed(format!("git fast-import printed {output:?}"))),
        }
    }

    /// Copies the commit that [`Self::write`] gave into the repo, and points the ref `name` at it.
    pub(super) fn publish(&self, commit: &CommitId, name: &str) -> Result<()> {
        // Objects that the repo has are copied too: a running gc may be about to delete them.
        let list = list_objects(self.scratch.git(&["rev-list"]), self.session, commit)?;
        let hint = "run `git fsck` in the worktree, and mend or unstage what it reports";
        let objects = list.text().map_err(|error| error.hint(hint))?;
        let Session { repo, site, .. } = self.session;
        self.scratch.publish(&objects, site.session.as_str(), || repo.set_ref(name, commit))
    }
}

/// Makes `git rev-list` list the objects that a snapshot needs and no other branch holds. By
/// default a missing object is an error, unless this is a partial clone and its remote has it.
pub(super) fn list_objects(git: Command, session: &Session, snapshot: &str) -> Result<Command> {
    let list = git.skipping_broken_refs().args([
        "--objects",
        "--no-object-names",
        "--missing=allow-promisor",
    ]);
    let own = format!("--exclude={}", session.branch);
    let start = session.repo.refs.commit(&session.base_commit)?;
    Ok(list.args([snapshot, "--not", &own, "--branches", "--remotes"]).args(start.as_deref()))
}

/// Whether the repo has every object of a snapshot, which is given by its commit or its ref.
pub(crate) fn is_complete(session: &Session, snapshot: &str) -> Result<bool> {
    Ok(list_objects(session.repo.git(&["rev-list"]), session, snapshot)?.output()?.status.success())
}

/// The commit that holds `saved`. Its ref decides, because repairing a snapshot moves the ref.
pub(crate) fn commit_of(repo: &Repository, saved: &Saved) -> Result<CommitId> {
    if !saved.is_committed() {
        return Err(failed("the work is kept as plain files, because its repo had gone")
            .hint("restore the session first"));
    }
    Ok(repo.refs.target(&saved.reference)?.unwrap_or_else(|| CommitId::new(&saved.commit)))
}

fn missing(snapshot: &CommitId) -> Error {
    failed(format!("the snapshot {snapshot} is no longer in the repo"))
        .hint("fetch `refs/ao/*` from a copy of the repo, or go on with `ao spawn --branch`")
}

pub(super) fn state_commit(repo: &Repository, snapshot: &CommitId) -> Result<CommitId> {
    repo.refs.parent(snapshot, 2)?.or(repo.refs.parent(snapshot, 1)?).ok_or(missing(snapshot))
}

pub(crate) fn manifest(repo: &Repository, snapshot: &CommitId) -> Result<Manifest> {
    let spec = format!("{}:{MANIFEST}", state_commit(repo, snapshot)?);
    serde_json::from_slice(&read_blobs(repo, &[&spec])?.pop().ok_or(missing(snapshot))?)
        .map_err(|error| failed(format!("cannot read the snapshot {snapshot}: {error}")))
}

/// The files in one folder of the state commit.
pub(crate) fn state_folder(repo: &Repository, snapshot: &CommitId, folder: &str) -> Result<Files> {
    let tree = repo.refs.object_at(&state_commit(repo, snapshot)?, folder)?;
    tree.map_or(Ok(Files::new()), |tree| list_tree(repo, &["-r", &tree]))
}

pub(crate) fn entry_contents(repo: &Repository, snapshot: &CommitId) -> Result<Contents> {
    let files = state_folder(repo, snapshot, "entry")?;
    let blobs = read_blobs(repo, &Vec::from_iter(files.values().map(|item| &*item.id)))?;
    Ok(files.into_keys().zip(blobs).collect())
}
