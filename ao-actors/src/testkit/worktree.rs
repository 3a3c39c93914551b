//! Worktrees in memory, and what is saved of them.

use std::{collections::BTreeMap, path::Path};

use ao_core::{
    Error, ErrorCode, Result, SessionId,
    ports::{Kept, KeptKind, Removal, Saved, Site},
};

use super::{
    Files,
    agent::Processes,
    world::{State, World},
};

const SECRETS: &str = ".env";
const CACHE: &str = "node_modules";

/// All that the workspace holds for one session.
#[derive(Debug)]
pub(super) struct Place {
    pub(super) site: Site,
    pub(super) tree: Option<Tree>,
    /// Each snapshot's commit, by its ref.
    pub(super) snapshots: BTreeMap<String, String>,
    pub(super) kept: Files,
}

#[derive(Debug, Default)]
pub(super) struct Tree {
    pub(super) files: Files,
    pub(super) is_whole: bool,
    pub(super) is_locked: bool,
}

fn is_cached(name: &str) -> bool {
    name.split('/').next() == Some(CACHE)
}

/// What a commit would hold.
pub(super) fn tracked(mut files: Files) -> Files {
    files.retain(|name, _| name != SECRETS && !is_cached(name));
    files
}

/// The paths at which two sets of files differ.
pub(super) fn changed<'a>(old: &'a Files, new: &'a Files) -> Vec<&'a String> {
    let deleted = old.keys().filter(|name| !new.contains_key(*name));
    new.keys().filter(|name| old.get(*name) != new.get(*name)).chain(deleted).collect()
}

impl State {
    pub(super) fn place(&mut self, site: &Site) -> &mut Place {
        self.places.entry(site.session.clone()).or_insert_with(|| Place {
            site: site.clone(),
            tree: None,
            snapshots: BTreeMap::new(),
            kept: Files::new(),
        })
    }

    pub(super) fn tree(&self, session: &SessionId) -> Option<&Tree> {
        self.places.get(session)?.tree.as_ref()
    }

    fn whole_tree(&mut self, session: &SessionId) -> Option<&mut Tree> {
        self.places.get_mut(session)?.tree.as_mut().filter(|tree| tree.is_whole)
    }

    pub(super) fn has_folder(&self, path: &Path) -> bool {
        self.repos.contains_key(path)
            || self.places.values().any(|place| place.tree.is_some() && place.site.path == path)
    }

    pub(super) fn tip(&self, site: &Site) -> Option<String> {
        self.repos.get(&site.repo.checkout)?.branches.get(&site.branch).cloned()
    }

    /// The commit that the worktree is on, or would be made from.
    pub(super) fn head(&self, site: &Site) -> String {
        self.tip(site).unwrap_or_else(|| site.base_commit.clone())
    }

    /// The worktree's files, or else its branch's.
    pub(super) fn files(&self, site: &Site) -> Files {
        let tree = self.tree(&site.session);
        tree.map_or_else(|| self.history.files(&self.head(site)), |tree| tree.files.clone())
    }

    pub(super) fn write(&mut self, session: &SessionId, name: &str, text: &str) -> bool {
        self.whole_tree(session).map(|tree| tree.files.insert(name.into(), text.into())).is_some()
    }

    /// Makes the branch and an empty folder, or changes nothing.
    pub(super) fn begin_making(&mut self, site: &Site, saved: Option<&Saved>) -> Result<()> {
        if self.whole_tree(&site.session).is_some() {
            self.cancel_removal(site);
            return Ok(());
        }
        let refuse = |code, why| Err(Error::new(code, format!("the branch {} {why}", site.branch)));
        let saved_tip = saved.and_then(|saved| saved.tip.clone());
        if self.tip(site).zip(saved_tip.clone()).is_some_and(|(tip, saved)| tip != saved) {
            return refuse(ErrorCode::BranchMoved, "has moved since the work was saved");
        }
        let mut open = self.places.values().filter(|it| it.tree.is_some()).map(|it| &it.site);
        if open.any(|it| (&it.repo, &it.branch) == (&site.repo, &site.branch) && it != site) {
            return refuse(ErrorCode::BranchInUse, "is checked out elsewhere");
        }
        let start = saved_tip.unwrap_or_else(|| self.head(site));
        self.repo(&site.repo.checkout)?.set_branch(&site.branch, Some(start));
        self.place(site).tree = Some(Tree::default());
        Ok(())
    }

    pub(super) fn finish_making(&mut self, site: &Site, saved: Option<&Saved>) -> Result<()> {
        let commit = saved.map_or_else(|| self.head(site), |saved| saved.commit.clone());
        let mut files = self.history.files(&commit);
        let Place { tree, snapshots, kept, .. } = self.place(site);
        if saved.is_some() && !snapshots.values().any(|snapshot| *snapshot == commit) {
            return Err(Error::new(ErrorCode::WorkspaceFailed, "the snapshot has been purged"));
        }
        if let Some(tree) = tree.as_mut().filter(|tree| !tree.is_whole) {
            files.append(kept);
            (tree.files, tree.is_whole) = (files, true);
        }
        Ok(())
    }

    pub(super) fn save(&mut self, site: &Site, generation: u32, disposable: &[String]) -> Saved {
        let session = &site.session;
        self.cancel_removal(site);
        let is_alive = self.processes.get(session).and_then(Processes::live_pid).is_some();
        self.forbid(is_alive, session, "its work was saved under a live agent");
        let is_half_made = self.tree(session).is_some_and(|tree| !tree.is_whole);
        self.forbid(is_half_made, session, "a half-made worktree was saved");

        let (files, head) = (self.files(site), self.head(site));
        let work = tracked(files.clone());
        let mut saved = Saved::default();
        for name in changed(&work, &files) {
            if is_cached(name) && disposable.iter().any(|folder| folder == CACHE) {
                saved.disposed = vec![format!("{CACHE}/")];
            } else {
                let mut kept = Kept::default();
                (kept.path, kept.kind) = (name.clone(), KeptKind::Ignored);
                saved.kept.push(kept);
            }
        }
        saved.changed_files = changed(&self.history.files(&head), &work).len();
        (saved.reference, saved.tip) = (format!("refs/ao/{session}/{generation}"), self.tip(site));
        saved.commit = self.history.commit(&[&head], work);
        saved.note = self.tree(session).is_none().then(|| "the worktree had gone".to_owned());
        self.place(site).snapshots.insert(saved.reference.clone(), saved.commit.clone());
        saved
    }

    pub(super) fn restore_discarded(&mut self, site: &Site, earlier: &Saved) {
        let head = earlier.tip.as_ref().unwrap_or(&site.base_commit);
        let [head, saved] = [head, &earlier.commit].map(|commit| self.history.files(commit));
        let Some(Tree { files, .. }) = self.whole_tree(&site.session) else { return };
        for name in saved.keys().chain(head.keys()) {
            if files.get(name).is_none_or(|now| Some(now) == head.get(name)) {
                files.remove(name);
                files.extend(saved.get(name).map(|text| (name.clone(), text.clone())));
            }
        }
    }

    /// Moves the kept files out of the worktree.
    pub(super) fn begin_removal(&mut self, site: &Site, saved: Option<&Saved>) {
        let Place { tree: Some(tree), kept, .. } = self.place(site) else { return };
        for name in saved.iter().flat_map(|saved| &saved.kept).map(|kept| &kept.path) {
            if let Some(text) = tree.files.remove(name) {
                kept.entry(name.clone()).or_insert(text);
            }
        }
    }

    pub(super) fn cancel_removal(&mut self, site: &Site) {
        if let Place { tree: Some(Tree { files, is_whole: true, .. }), kept, .. } = self.place(site)
        {
            for (name, text) in std::mem::take(kept) {
                files.entry(name).or_insert(text);
            }
        }
    }

    pub(super) fn remove(&mut self, site: &Site, saved: Option<&Saved>) -> Removal {
        let session = &site.session;
        let is_in_use = self.processes.get(session).is_some_and(|its| !its.pids().is_empty());
        self.forbid(is_in_use, session, "its worktree was removed under a live process");
        let commit = saved.map_or_else(|| self.head(site), |saved| saved.commit.clone());
        let held = self.history.files(&commit);
        let Some(mut tree) = self.place(site).tree.take() else { return Removal::AlreadyGone };
        tree.files.retain(|name, _| !is_cached(name));
        self.forbid(tree.is_whole && tree.files != held, session, "unsaved work was removed");
        Removal::Removed
    }

    /// Merges the branch into its base. Where both have changed a file, that is a conflict.
    pub(super) fn land(&mut self, site: &Site) -> Result<String> {
        let refuse = |why: String| Error::new(ErrorCode::MergeRefused, why);
        let base = self.repo(&site.repo.checkout)?.branches.get(&site.base).cloned();
        let base = base.ok_or_else(|| refuse(format!("{} is not a branch", site.base)))?;
        let (head, history) = (self.head(site), &mut self.history);
        let shared = &history.ancestors(&base) & &history.ancestors(&head);
        let fork = shared.last().cloned().unwrap_or_default();
        if fork == head {
            return Ok(base);
        }
        let [old, new, mut files] = [&fork, &head, &base].map(|commit| history.files(commit));
        for name in changed(&old, &new) {
            let theirs = files.remove(name);
            if theirs.as_ref() != old.get(name) && theirs.as_ref() != new.get(name) {
                return Err(refuse(format!("{name} conflicts with {}", site.base)));
            }
            files.extend(new.get(name).map(|text| (name.clone(), text.clone())));
        }
        let merge = history.commit(&[&base, &head], files);
        self.repo(&site.repo.checkout)?.set_branch(&site.base, Some(merge.clone()));
        Ok(merge)
    }
}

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
            let place = state.places.get(&self.session);
            place.iter().flat_map(|place| place.snapshots.keys().cloned()).collect()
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
            let site = state.places[&self.session].site.clone();
            let commit = state.history.commit(&[&state.head(&site)], files);
            state.repo(&site.repo.checkout).ok()?.set_branch(&site.branch, Some(commit.clone()));
            Some(commit)
        })
    }

    /// Merges the session's branch into its base, as a person would in the repo. A conflict stops it.
    pub fn merge(&self) -> bool {
        self.world.change(|state| {
            let place = state.places.get(&self.session).filter(|place| place.tree.is_some());
            place.map(|place| place.site.clone()).is_some_and(|site| state.land(&site).is_ok())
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
            let place = state.places.get_mut(&self.session);
            place.and_then(|place| place.tree.take_if(|tree| tree.is_whole)).is_some()
        })
    }
}
