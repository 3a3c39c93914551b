//! The port through which sessions get somewhere to work, and through which work is saved.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{BaseTip, Candidate, Head, Pushed, QueueSite};
use crate::{ChangeSize, Environment, Error, Permit, ProjectId, Result, SessionId};

/// Makes, saves, removes and remakes worktrees.
///
/// Calls that change one worktree never overlap, except with what a dropped future left running,
/// which the workspace must end or wait for. Calls for different worktrees, and reads, do overlap.
///
/// Any call's future may be dropped. That ends the programs that it started, and leaves nothing
/// that blocks the next call. A call that hangs holds up no read, and no call for another worktree,
/// except that moves of a base in one repo take turns.
#[async_trait]
#[auto_impl::auto_impl(Box, Arc)]
pub trait Workspace: fmt::Debug + Send + Sync + 'static {
    /// Checks that worktrees can be made, and names the tool and its version. A spawn calls this
    /// first, so a success should be remembered.
    async fn check(&self) -> Result<String>;

    /// The repo that `path` is in, from any of its worktrees. It must have a commit.
    ///
    /// # Errors
    ///
    /// [`NotARepo`](crate::ErrorCode::NotARepo) if there is none.
    async fn open(&self, path: &Path) -> Result<Repo>;

    /// Checks a spawn's branch, base and folder, and picks the commit to start from. It makes nothing,
    /// though it fetches them as the remote has them now. A fetch that fails is a warning.
    ///
    /// # Errors
    ///
    /// [`InvalidRef`](crate::ErrorCode::InvalidRef) if the base does not exist.
    async fn plan(&self, repo: &Repo, request: &BranchRequest) -> Result<Origin>;

    /// Checks that a session can take over the user's worktree that holds `path`, and says where its
    /// work began. It changes nothing there. The other calls must then accept it as the session's.
    async fn examine(&self, _repo: &Repo, path: &Path, _request: &BranchRequest) -> Result<Origin> {
        let message = format!("this workspace cannot take over {}", path.display());
        Err(Error::new(crate::ErrorCode::InvalidInput, message).hint("spawn a session instead"))
    }

    /// Claims for good the first id of `project`, from the number `first` up, that nobody has
    /// claimed in this repo and that no `ao/<id>/…` branch uses.
    async fn claim(&self, repo: &Repo, project: &ProjectId, first: u64) -> Result<SessionId>;

    /// Makes the worktree: as `saved` has it, with the kept files moved back, or else as the branch
    /// has it. A branch that is missing is made, at the saved tip or the base commit. Files that
    /// the project includes are copied in where no kept file is. It returns what the spawner should
    /// know, such as that a hook has failed.
    ///
    /// What an interrupted call left is redone, without losing a kept file that it had moved.
    /// If the branch has moved since `saved`, or is checked out elsewhere, nothing changes.
    ///
    /// # Errors
    ///
    /// [`BranchMoved`](crate::ErrorCode::BranchMoved) or
    /// [`BranchInUse`](crate::ErrorCode::BranchInUse) in those two cases, and
    /// [`NotARepo`](crate::ErrorCode::NotARepo) if the repo has gone. These three say that nothing
    /// was made, so a restore that meets one needs no teardown.
    ///
    /// If the repo has lost part of the snapshot, the first call fails and names the lost files.
    /// The next call restores the rest.
    async fn make(&self, worktree: &Worktree, saved: Option<&Saved>) -> Result<Vec<String>>;

    /// Whether the worktree is there. It is quick, and takes no lock.
    async fn inspect(&self, site: &Site) -> Presence;

    /// Commits HEAD, the index and the files to the session's ref number `generation`, and lists
    /// what must be kept beside that commit. When it returns, all of the commit is on disk and safe
    /// from garbage collection. The worktree is not changed. `disposable` names the ignored folders
    /// that are caches.
    ///
    /// It may be called again with the next generation, which is cheap if nothing has changed.
    /// Earlier generations stay until the purge. If the worktree has gone, it saves what git still
    /// holds of it.
    async fn save(
        &self,
        worktree: &Worktree,
        generation: u32,
        disposable: &[String],
    ) -> Result<Saved>;

    /// Writes again the uncommitted work in `earlier` that has since been deleted or reverted, as a
    /// teardown command such as `git clean` does. What has been added or changed otherwise stays.
    async fn restore_discarded(&self, _worktree: &Worktree, _earlier: &Saved) -> Result<()> {
        Ok(())
    }

    /// Moves the files that `saved` lists to [`Worktree::keep`], then removes the worktree, whole
    /// or half made, and the repo's entry for it. Files are deleted in the background.
    ///
    /// It fails, and removes nothing, if the snapshot is incomplete or a listed file can be neither
    /// moved nor copied. With no `saved`, no agent has ever run in the worktree.
    async fn remove(
        &self,
        permit: &Permit,
        worktree: &Worktree,
        saved: Option<&Saved>,
    ) -> Result<Removal>;

    /// Moves back what a [`remove`](Workspace::remove) that failed or was cut off had moved aside,
    /// so that the worktree is whole again and can be saved or worked in. If the worktree itself
    /// has been removed, nothing changes, and [`make`](Workspace::make) brings it back from `saved`.
    async fn cancel_removal(&self, _worktree: &Worktree, _saved: &Saved) -> Result<()> {
        Ok(())
    }

    /// Deletes the branch if `ao` made it and it is merged or has no commits of its own, and if its
    /// tip stays reachable. `merged_head` is a commit that a forge reported as merged.
    async fn retire_branch(
        &self,
        permit: &Permit,
        worktree: &Worktree,
        merged_head: Option<&str>,
    ) -> Result<BranchFate>;

    /// Deletes the kept files of the kind [`KeptKind::Ignored`]. `make` does without them.
    async fn expire(&self, worktree: &Worktree, saved: &Saved) -> Result<()>;

    /// Deletes all of a terminated session's snapshots and kept files. Its id stays claimed.
    async fn purge(&self, worktree: &Worktree) -> Result<()>;

    /// Finishes the deletions that an earlier supervisor began.
    async fn empty_trash(&self) -> Result<()>;

    /// What should have been deleted and cannot be, such as another user's files. Each error names
    /// the path, and its hint is the way to delete it.
    async fn leftovers(&self) -> Vec<Error> {
        Vec::new()
    }

    /// All of the session's work against its base as a unified diff: commits, uncommitted changes
    /// and untracked files. It reads `saved` if given, and else the worktree. Work that a diff
    /// cannot show, such as a nested repo, is named at the end. Nothing is written to the repo.
    async fn diff(&self, worktree: &Worktree, saved: Option<&Saved>) -> Result<String>;

    /// The same from the commit `since` on, for the files that the session has changed.
    async fn diff_since(
        &self,
        worktree: &Worktree,
        saved: Option<&Saved>,
        since: &str,
    ) -> Result<String>;

    /// The size of the session's own commits.
    async fn size(&self, site: &Site) -> Result<ChangeSize>;

    /// Fast-forwards a worktree that has no work of its own to its base, and returns the commit that
    /// it is then at. With work in it, it does nothing and returns `None`.
    async fn follow_base(&self, worktree: &Worktree) -> Result<Option<String>>;

    /// The newest commit of the base that the repo has, if the base is a branch. It fetches nothing.
    async fn newest_base(&self, _site: &Site) -> Result<Option<String>> {
        Ok(None)
    }

    /// Names what a set-up may read in a worktree at its `base_commit`: the tracked files that match
    /// `patterns`, or with none given the commit itself, and what it takes from the project's checkout.
    async fn setup_files(
        &self,
        _worktree: &Worktree,
        _patterns: Option<&[String]>,
    ) -> Result<super::SetupFiles> {
        Err(super::standby::no_standbys())
    }

    /// Moves a standby's worktree to the session's branch and `base_commit`, deletes the standby's
    /// branch, and copies the agent's own files. After a failure, the worktree is discarded.
    async fn take_standby(&self, _worktree: &Worktree, _from: &super::StandbyPlace) -> Result<()> {
        Err(super::standby::no_standbys())
    }

    /// Deletes a standby's worktree, in which no agent has run, with its `branch` and the session's.
    async fn discard_standby(&self, _worktree: &Worktree, _branch: &str) -> Result<()> {
        Err(super::standby::no_standbys())
    }

    /// Whether the worktree holds changes or untracked files that are in no commit.
    async fn is_dirty(&self, worktree: &Worktree) -> Result<bool>;

    /// Fetches the base if it has a remote, and says what to build on. A fetch that fails is no error.
    ///
    /// # Errors
    ///
    /// [`MergeRefused`](crate::ErrorCode::MergeRefused) if the base is no local branch, or if it
    /// and the remote's have diverged.
    async fn find_base(&self, repo: &Repo, queue: &QueueSite) -> Result<BaseTip>;

    /// Checks `start` out in the queue's worktree, making that if need be, and merges each head in
    /// turn. A head that does not merge is left out. No branch moves.
    ///
    /// Ignored files stay in the worktree, and so does what the set-up commands made. All else that
    /// an earlier candidate or its checks left there goes.
    async fn build_candidate(
        &self,
        repo: &Repo,
        queue: &QueueSite,
        start: &str,
        heads: &[Head],
    ) -> Result<Candidate>;

    /// Notes that the set-up commands have run in the queue's worktree. `setup` is a name for that
    /// run, which later candidates report. With `None`, it notes that they are about to run.
    async fn note_setup(&self, repo: &Repo, queue: &QueueSite, setup: Option<&str>) -> Result<()>;

    /// Moves the base to `to`, with the files of any checkout that is on it. It returns `false` if
    /// the base is not at `from`. It does all of that or none of it, even if the call is dropped or
    /// the process dies, and it changes no uncommitted work.
    ///
    /// # Errors
    ///
    /// [`UncommittedWork`](crate::ErrorCode::UncommittedWork) if such work is in the way.
    async fn move_base(&self, repo: &Repo, queue: &QueueSite, from: &str, to: &str)
    -> Result<bool>;

    /// Whether the base contains `commit`. It first waits for any move that is still under way.
    async fn base_contains(&self, repo: &Repo, queue: &QueueSite, commit: &str) -> Result<bool>;

    /// Removes the queue's worktree, and the repo's entry for it.
    async fn remove_queue(&self, repo: &Repo, queue: &QueueSite) -> Result<()>;

    /// For each of these sessions of one repo, what its commits conflict with: its base, by name,
    /// and others among them that have the same base, by id. Only what has moved is worked out anew.
    async fn conflicts(&self, sites: &[Site]) -> Result<Vec<Vec<String>>>;

    /// Pushes the session's branch under the name `to`. It replaces no commit that the branch never had.
    ///
    /// # Errors
    ///
    /// [`MergeRefused`](crate::ErrorCode::MergeRefused) if it has no commits of its own.
    async fn push(&self, worktree: &Worktree, to: &str) -> Result<Pushed>;

    /// Where the session's branch stands. It is cheap while neither it nor its base has moved.
    async fn branch(&self, site: &Site) -> Result<Branch>;

    /// How the session's commits relate to `commit`, which need not be in the repo.
    async fn compare(&self, site: &Site, commit: &str) -> Result<Comparison>;

    /// The URLs of the repo's remotes, as they are now, the one that branches are pushed to first.
    async fn remotes(&self, repo: &Repo) -> Result<Vec<String>>;

    /// Fetches from the base's remote, if there is one, with a time limit and no password prompt.
    async fn fetch(&self, repo: &Repo, env: &Environment) -> Result<()>;

    /// Waits until the repo's branches may have moved since the call that returned `seen`, and
    /// returns a new value for the next call. With 0 it returns at once.
    async fn branches_moved(&self, repo: &Repo, seen: u64) -> u64;
}

/// A repo. Its common directory is its identity.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Repo {
    /// The project's own checkout, with links resolved. For a bare repo it is the user's worktree of
    /// the default branch, or another of theirs, or else the repo itself.
    pub checkout: PathBuf,
    /// The directory that all its worktrees share, with links resolved.
    pub common_dir: PathBuf,
    /// Whether the checkout is a linked worktree of a bare repo.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_linked: bool,
}

impl Repo {
    /// What people call it: `app` for the checkout `app`, and for the bare repo `app.git` or `app/.bare`.
    pub fn name(&self) -> String {
        let is_bare = self.is_linked || self.checkout == self.common_dir;
        let folder = if is_bare { &self.common_dir } else { &self.checkout };
        let mut names = folder.iter().rev().map(|name| name.to_string_lossy());
        let name = names.find(|name| !is_bare || !name.starts_with('.')).unwrap_or_default();
        name.strip_suffix(".git").unwrap_or(&name).to_owned()
    }
}

/// The first part of the branches that `ao` names. The second is for a repo that has a branch `ao`.
pub const BRANCH_FOLDERS: [&str; 2] = ["ao", "ao-work"];

/// What a spawn asked for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BranchRequest {
    /// A branch to use if it exists, here or at the remote, or else to make.
    pub branch: Option<String>,
    /// A branch, tag or commit. The default is the remote's default branch, else the repo's main branch.
    pub base: Option<String>,
    /// Whether a fetch that is under way already is too old to share.
    pub must_fetch: bool,
    /// Whether to look for [`Origin::makers`].
    pub seeks_makers: bool,
    /// Where the spawner is. See [`Task::from`](crate::Task::from).
    pub from: Option<PathBuf>,
    /// See [`Task::cwd`](crate::Task::cwd).
    pub cwd: Option<PathBuf>,
    /// The spawner's environment, for a fetch.
    pub env: Environment,
}

/// Where a session starts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The base's name: a branch without its remote (`main`), or a tag or commit as given.
    pub base: String,
    /// The commit to start from.
    pub commit: String,
    /// Whether the requested branch exists here already, and so is not `ao`'s to delete.
    pub branch_exists: bool,
    /// Whether a fetch has failed, so that the remote may be ahead.
    pub is_stale: bool,
    /// What the spawner should know, such as a fetch that failed.
    pub warnings: Vec<String>,
    /// Which of the [`BRANCH_FOLDERS`] a new branch can be in, if not the first.
    pub branch_folder: Option<String>,
    /// See [`Site::cwd`].
    pub cwd: Option<PathBuf>,
    /// See [`Site::spawned_in`].
    pub spawned_in: Option<PathBuf>,
    /// The sessions that have made that commit in a sandbox or on a host, if they were sought.
    pub makers: Vec<SessionId>,
    /// The worktree to take over, from [`Workspace::examine`].
    pub existing: Option<ExistingWorktree>,
}

/// A worktree that the user has made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ExistingWorktree {
    /// Its top folder, with links resolved.
    pub path: PathBuf,
    /// The branch that it is on.
    pub branch: String,
    /// The name of the repo's entry for it.
    pub entry: String,
}

/// The names of a session's place. They are stored before anything is made. Only its base can change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Site {
    /// Whose it is. Snapshots are `refs/ao/<session>/<generation>`.
    pub session: SessionId,
    /// The repo.
    pub repo: Repo,
    /// The worktree's folder.
    pub path: PathBuf,
    /// The branch, without `refs/heads/`.
    pub branch: String,
    /// Whether `ao` makes the branch.
    pub owns_branch: bool,
    /// See [`Origin::base`].
    pub base: String,
    /// See [`Origin::commit`].
    pub base_commit: String,
    /// The last commit of another session's work that this branch was stacked on, and that has
    /// landed. Neither it nor `base_commit` is this session's work, though the base may lack both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<String>,
    /// The folder of the worktree in which the agent starts, if that is not the top.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cwd: Option<PathBuf>,
    /// The checkout that the spawner was in, if that is not the project's. The worktree is as sparse as that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spawned_in: Option<PathBuf>,
    /// For a worktree that was taken over from the user, the name of the repo's entry for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub adopted: Option<String>,
    /// Whether the worktree is in a sandbox, with a repo of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sandboxed: bool,
    /// The host that the worktree is on, unless that is this machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

impl Site {
    /// The site of a session that starts at `origin`.
    pub fn new(
        session: SessionId,
        repo: Repo,
        path: PathBuf,
        branch: String,
        origin: &Origin,
    ) -> Self {
        let (base, base_commit) = (origin.base.clone(), origin.commit.clone());
        Self {
            session,
            repo,
            path,
            branch,
            owns_branch: !origin.branch_exists,
            base,
            base_commit,
            inherited: None,
            cwd: origin.cwd.clone(),
            spawned_in: origin.spawned_in.clone(),
            adopted: origin.existing.as_ref().map(|it| it.entry.clone()),
            sandboxed: false,
            host: None,
        }
    }

    /// Whether the worktree is in a sandbox or on a host. Then `repo` gets copies of its commits,
    /// and nothing at `path` may be read or run from here.
    pub fn is_remote(&self) -> bool {
        self.sandboxed || self.host.is_some()
    }

    /// Where the agent starts.
    pub fn directory(&self) -> PathBuf {
        self.cwd.iter().fold(self.path.clone(), |top, folder| top.join(folder))
    }

    /// Where the repo's entry for the worktree is, unless its name was taken.
    pub fn entry(&self) -> PathBuf {
        self.repo
            .common_dir
            .join("worktrees")
            .join(self.adopted.as_deref().unwrap_or(self.session.as_str()))
    }
}

/// A site, with what is needed to work on it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Worktree {
    /// Its names.
    pub site: Site,
    /// The folder, outside the worktree, for files that a commit cannot hold. It may not exist yet.
    pub keep: PathBuf,
    /// Variables to add for the programs that the workspace runs. They include the session's
    /// marker, so that the runtime ends whatever a hook or a dead supervisor left running.
    pub env: Environment,
    /// The agent's own files and folders. Those that the project's checkout has and ignores are copied in.
    pub local_files: Vec<PathBuf>,
}

impl Worktree {
    /// The worktree at `site`.
    pub fn new(site: Site, keep: PathBuf, env: Environment) -> Self {
        Self { site, keep, env, local_files: Vec::new() }
    }
}

/// What is at a worktree's path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Presence {
    /// The worktree.
    Present,
    /// The user has locked the worktree, which counts as a pin.
    Locked,
    /// Nothing.
    Missing,
    /// Something that no agent should be started in, as the text says: a symlink, say.
    Foreign(String),
}

/// A session's saved work.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Saved {
    /// The ref that holds the snapshot.
    pub reference: String,
    /// The snapshot's commit. It is empty if the repo had gone, and all the work is then `kept`.
    pub commit: String,
    /// Where the session's branch stood, if it existed.
    pub tip: Option<String>,
    /// How many files differed from HEAD, untracked ones included.
    pub changed_files: usize,
    /// What is moved aside in place of being committed.
    pub kept: Vec<Kept>,
    /// The caches that go with the worktree, such as `node_modules/`.
    pub disposed: Vec<String>,
    /// What could not be saved because it had gone already, or another thing the user should know.
    pub note: Option<String>,
}

impl Saved {
    /// Whether there is a snapshot. There is none if the repo had gone.
    pub fn is_committed(&self) -> bool {
        !self.commit.is_empty()
    }
}

/// A file or folder that is moved aside.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Kept {
    /// Its path in the worktree, for people to read.
    pub path: String,
    /// Why it is kept.
    pub kind: KeptKind,
}

/// Why something is moved aside.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum KeptKind {
    /// A commit cannot hold it exactly. It stays until the session is purged.
    #[default]
    Work,
    /// It is ignored, so a commit should not hold it. It expires.
    Ignored,
}

/// What became of a worktree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Removal {
    /// It was removed.
    Removed,
    /// It had gone already, or was never made.
    AlreadyGone,
    /// Something that `ao` did not make is at its path, as the text says, and was left alone.
    Left(String),
}

/// What became of a branch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum BranchFate {
    /// It was deleted.
    Deleted,
    /// It had gone already, or was never made.
    AlreadyGone,
    /// It stays, for this reason: "it has 2 unmerged commits".
    Kept(String),
}

/// Where a session's branch stands.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Branch {
    /// Its commit, if it exists.
    pub tip: Option<String>,
    /// The ref (`main`, `origin/main`) that it was merged, squashed or rebased into. That needs
    /// commits of its own with a net change, and no commit in the worktree that the ref lacks.
    pub merged_into: Option<String>,
    /// The commit of its base: the local branch's, or a remote's that is ahead of that.
    pub base_tip: Option<String>,
    /// The names that the session's work may have at a forge: this branch, others that were checked
    /// out in its worktree or lie under `ao/<session>/`, and those they are pushed as. Never the base.
    pub names: Vec<String>,
}

/// How a session's commits relate to some commit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Comparison {
    /// Whether the commit is one that the session added to its starting point.
    pub is_ours: bool,
    /// How many of the session's commits, on its branch or at its HEAD, neither that commit nor the
    /// base contains. `None` if the repo does not have that commit.
    pub later: Option<usize>,
}
