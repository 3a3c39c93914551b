//! Acting on a session's worktree in a test.

use ao_core::SessionId;

use super::{
    state::{Files, Tree, tracked},
    world::World,
};

/// A session's worktree, as a person at its folder has it. An act does nothing, and returns `false`
/// or `None`, while the worktree is missing or half made.
#[derive(Clone, Debug)]
pub struct FakeWorktree {
    pub(super) world: World,
    pub(super) session: SessionId,
}

impl FakeWorktree {
    /// Its files, if it is there.
    pub fn files(&self) -> Option<Files> {
        self.world.read(|state| Some(state.tree(&self.session)?.files.clone()))
    }

    /// The refs that hold the session's saved work.
    pub fn snapshots(&self) -> Vec<String> {
        self.world.read(|state| {
            let session_files = state.sessions.get(&self.session);
            session_files
                .iter()
                .flat_map(|session_files| session_files.snapshots.keys().cloned())
                .collect()
        })
    }

    /// Writes a file.
    pub fn write(&self, name: &str, text: &str) -> bool {
        self.world.change(|state| state.write(&self.session, name, text))
    }

    /// Commits all that is not ignored to the session's branch. Returns the commit.
    pub fn commit(&self) -> Option<String> {
        self.world.change(|state| {
            let files = tracked(state.whole_tree(&self.session)?.files.clone());
            let site = state.sessions[&self.session].site.clone();
            let commit = state.history.commit(&[&state.head(&site)], files);
            state.repo(&site.repo.checkout).ok()?.set_branch(&site.branch, Some(commit.clone()));
            Some(commit)
        })
    }

    /// Merges the session's branch into its base, as a person would in the repo. A conflict stops it.
    pub fn merge(&self) -> bool {
        self.world.change(|state| {
            let session_files = state
                .sessions
                .get(&self.session)
                .filter(|session_files| session_files.tree.is_some());
            session_files
                .map(|session_files| session_files.site.clone())
                .is_some_and(|site| state.land(&site))
        })
    }

    /// Locks or unlocks it, as `git worktree lock` would.
    pub fn set_locked(&self, is_locked: bool) -> bool {
        let lock = |tree: &mut Tree| tree.is_locked = is_locked;
        self.world.change(|state| state.whole_tree(&self.session).map(lock).is_some())
    }

    /// Deletes the folder, as `rm -r` would.
    pub fn delete(&self) -> bool {
        self.world.change(|state| {
            let session_files = state.sessions.get_mut(&self.session);
            session_files
                .and_then(|session_files| session_files.tree.take_if(|tree| tree.is_whole))
                .is_some()
        })
    }
}
