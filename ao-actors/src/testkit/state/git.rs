//! What git would do to the worktrees in memory: making, saving and removing them.

use std::{collections::BTreeMap, path::Path};

use ao_core::{
    Error, ErrorCode, Result, SessionId,
    ports::{Kept, KeptKind, Removal, Saved, Site},
};

use super::{Files, Processes, SessionFiles, State, Tree};

const SECRETS: &str = ".env";
const CACHE: &str = "node_modules";

fn is_cached(name: &str) -> bool {
    name.split('/').next() == Some(CACHE)
}

/// What a commit would hold.
pub(crate) fn tracked(mut files: Files) -> Files {
    files.retain(|name, _| name != SECRETS && !is_cached(name));
    files
}

/// The paths at which two sets of files differ.
pub(crate) fn changed<'a>(old: &'a Files, new: &'a Files) -> Vec<&'a String> {
    let deleted = old.keys().filter(|name| !new.contains_key(*name));
    new.keys().filter(|name| old.get(*name) != new.get(*name)).chain(deleted).collect()
}

impl State {
    pub(crate) fn session_files(&mut self, site: &Site) -> &mut SessionFiles {
        self.sessions.entry(site.session.clone()).or_insert_with(|| SessionFiles {
            site: site.clone(),
            tree: None,
            snapshots: BTreeMap::new(),
            kept: Files::new(),
        })
    }

    pub(crate) fn tree(&self, session: &SessionId) -> Option<&Tree> {
        self.sessions.get(session)?.tree.as_ref()
    }

    pub(crate) fn whole_tree(&mut self, session: &SessionId) -> Option<&mut Tree> {
        self.sessions.get_mut(session)?.tree.as_mut().filter(|tree| tree.is_whole)
    }

    pub(crate) fn has_folder(&self, path: &Path) -> bool {
        self.repos.contains_key(path)
            || self.queues.contains_key(path)
            || self.sessions.values().any(|session_files| {
                session_files.tree.is_some() && session_files.site.path == path
            })
    }

    pub(crate) fn tip(&self, site: &Site) -> Option<String> {
        self.repos.get(&site.repo.checkout)?.branches.get(&site.branch).cloned()
    }

    /// The commit that the worktree is on, or would be made from.
    pub(crate) fn head(&self, site: &Site) -> String {
        self.tip(site).unwrap_or_else(|| site.base_commit.clone())
    }

    /// The worktree's files, or else its branch's.
    pub(crate) fn files(&self, site: &Site) -> Files {
        let tree = self.tree(&site.session);
        tree.map_or_else(|| self.history.files(&self.head(site)), |tree| tree.files.clone())
    }

    /// From the commit `since` to the saved work, or else to the worktree.
    pub(crate) fn diff(&self, site: &Site, saved: Option<&Saved>, since: &str) -> String {
        let old = self.history.files(since);
        let new =
            tracked(saved.map_or_else(|| self.files(site), |it| self.history.files(&it.commit)));
        let mut diff = String::new();
        for name in changed(&old, &new) {
            let [before, after] = [&old, &new].map(|files| -> Vec<&str> {
                files.get(name).iter().flat_map(|text| text.lines()).collect()
            });
            let counts = format!("-1,{} +1,{}", before.len(), after.len());
            diff += &format!(
                "diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ {counts} @@\n"
            );
            diff.extend(before.iter().map(|line| format!("-{line}\n")));
            diff.extend(after.iter().map(|line| format!("+{line}\n")));
        }
        diff
    }

    pub(crate) fn follow_base(&mut self, site: &Site) -> Option<String> {
        let (head, base) = (self.head(site), self.base_tip(&site.repo, &site.base).ok()?);
        let (old, new) = (self.history.files(&head), self.history.files(&base));
        let is_behind = self.history.ancestors(&base).contains(&head) && head == site.base_commit;
        let tree = self
            .whole_tree(&site.session)
            .filter(|tree| is_behind && tracked(tree.files.clone()) == old)?;
        tree.files.retain(|name, _| !old.contains_key(name));
        tree.files.extend(new);
        self.repos.get_mut(&site.repo.checkout)?.set_branch(&site.branch, Some(base.clone()));
        Some(base)
    }

    pub(crate) fn write(&mut self, session: &SessionId, name: &str, text: &str) -> bool {
        self.whole_tree(session).map(|tree| tree.files.insert(name.into(), text.into())).is_some()
    }

    /// Makes the branch and an empty folder, or changes nothing.
    pub(crate) fn begin_making(&mut self, site: &Site, saved: Option<&Saved>) -> Result<()> {
        if self.whole_tree(&site.session).is_some() {
            self.cancel_removal(site);
            return Ok(());
        }
        let refuse = |code, why| Err(Error::new(code, format!("the branch {} {why}", site.branch)));
        let saved_tip = saved.and_then(|saved| saved.tip.clone());
        if self.tip(site).zip(saved_tip.clone()).is_some_and(|(tip, saved)| tip != saved) {
            return refuse(ErrorCode::BranchMoved, "has moved since the work was saved");
        }
        let mut open = self.sessions.values().filter(|it| it.tree.is_some()).map(|it| &it.site);
        if open.any(|it| (&it.repo, &it.branch) == (&site.repo, &site.branch) && it != site) {
            return refuse(ErrorCode::BranchInUse, "is checked out elsewhere");
        }
        let start = saved_tip.unwrap_or_else(|| self.head(site));
        self.repo(&site.repo.checkout)?.set_branch(&site.branch, Some(start));
        self.session_files(site).tree = Some(Tree::default());
        Ok(())
    }

    pub(crate) fn finish_making(&mut self, site: &Site, saved: Option<&Saved>) -> Result<()> {
        let commit = saved.map_or_else(|| self.head(site), |saved| saved.commit.clone());
        let mut files = self.history.files(&commit);
        let SessionFiles { tree, snapshots, kept, .. } = self.session_files(site);
        if saved.is_some() && !snapshots.values().any(|snapshot| *snapshot == commit) {
            return Err(Error::new(ErrorCode::WorkspaceFailed, "the snapshot has been purged"));
        }
        if let Some(tree) = tree.as_mut().filter(|tree| !tree.is_whole) {
            files.append(kept);
            (tree.files, tree.is_whole) = (files, true);
        }
        Ok(())
    }

    pub(crate) fn save(&mut self, site: &Site, generation: u32, disposable: &[String]) -> Saved {
        let session = &site.session;
        self.cancel_removal(site);
        let is_alive = self.processes.get(session).and_then(Processes::live_pid).is_some();
        self.note_breach_if(is_alive, session, "its work was saved under a live agent");
        let is_half_made = self.tree(session).is_some_and(|tree| !tree.is_whole);
        self.note_breach_if(is_half_made, session, "a half-made worktree was saved");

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
        self.session_files(site).snapshots.insert(saved.reference.clone(), saved.commit.clone());
        saved
    }

    pub(crate) fn restore_discarded(&mut self, site: &Site, earlier: &Saved) {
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
    pub(crate) fn begin_removal(&mut self, site: &Site, saved: Option<&Saved>) {
        let SessionFiles { tree: Some(tree), kept, .. } = self.session_files(site) else { return };
        for name in saved.iter().flat_map(|saved| &saved.kept).map(|kept| &kept.path) {
            if let Some(text) = tree.files.remove(name) {
                kept.entry(name.clone()).or_insert(text);
            }
        }
    }

    pub(crate) fn cancel_removal(&mut self, site: &Site) {
        if let SessionFiles { tree: Some(Tree { files, is_whole: true, .. }), kept, .. } =
            self.session_files(site)
        {
            for (name, text) in std::mem::take(kept) {
                files.entry(name).or_insert(text);
            }
        }
    }

    pub(crate) fn remove(&mut self, site: &Site, saved: Option<&Saved>) -> Removal {
        let session = &site.session;
        let is_in_use = self.processes.get(session).is_some_and(|its| !its.pids().is_empty());
        self.note_breach_if(is_in_use, session, "its worktree was removed under a live process");
        let commit = saved.map_or_else(|| self.head(site), |saved| saved.commit.clone());
        let held = self.history.files(&commit);
        let Some(mut tree) = self.session_files(site).tree.take() else {
            return Removal::AlreadyGone;
        };
        tree.files.retain(|name, _| !is_cached(name));
        self.note_breach_if(
            tree.is_whole && tree.files != held,
            session,
            "unsaved work was removed",
        );
        Removal::Removed
    }
}
