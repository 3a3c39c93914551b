//! Bringing back saved work that a `teardown` command, such as `git clean`, has since discarded.

use std::collections::BTreeSet;

use ao_core::{Result, ports::Saved};

use crate::{
    disk,
    git::path::RepoPath,
    git::refs::{self as store, Files},
    git::repository::{self as project, Project},
    git::scratch::Scratch,
    git::worktree_entry as entry,
    making::restore::{check_out_files, rewrite_verbatim},
    ownership::{Found, SessionWorktree, Stage},
    saving::capture::{Blobs, Source},
    saving::modes,
};

/// The paths that differ from `saved` because they are now missing, or as one of `older` has them.
fn discarded<'a>(now: &Files, saved: &'a Files, older: &[&'a Files]) -> BTreeSet<&'a RepoPath> {
    let is_discarded = |name: &&RepoPath| {
        let now = now.get(*name);
        now != saved.get(*name) && (now.is_none() || older.iter().any(|it| now == it.get(*name)))
    };
    older.iter().flat_map(|it| it.keys()).chain(saved.keys()).filter(is_discarded).collect()
}

impl SessionWorktree<'_> {
    pub(crate) fn restore_discarded(&self, earlier: &Saved) -> Result<()> {
        let (root, found) = (&self.site.path, self.cancel_removal()?);
        let Found::Ours(Stage::Whole { checked_out }) = found else { return Ok(()) };
        if !earlier.is_committed() || project::has_gone(&self.site.repo)? {
            return Ok(());
        }
        let project = Project::open(self.job, &self.site.repo)?;
        let (snapshot, entry) = (&earlier.commit, entry::find(self.site)?);
        let (manifest, entry) = (project.manifest(snapshot)?, entry.as_deref());
        let head = manifest.head.as_deref();
        let same_head = match entry {
            Some(entry) => store::open(self.job, entry).target("HEAD")?.as_deref() == head,
            None => true,
        };
        let source = Source { entry, head, checked_out: Some(checked_out), disposable: &[] };
        let scratch = Scratch::new(&project, entry, Some(root))?;
        let now = source.capture(&scratch, Blobs::New)?;
        let head =
            head.map(|head| project.list_tree(&["-r", head])).transpose()?.unwrap_or_default();
        let saved = project.list_tree(&["-r", snapshot])?;
        let staged = project.state_folder(snapshot, "index")?;

        let mut files = Files::new();
        // If HEAD has moved, a committed file may be missing only because the new HEAD lacks it.
        let is_work = |name: &&RepoPath| same_head || saved.get(*name) != head.get(*name);
        for name in discarded(&now.files, &saved, &[&head, &staged]).into_iter().filter(is_work) {
            match saved.get(name) {
                None => disk::delete_file(&name.under(root))?,
                Some(object)
                    if now.files.contains_key(name) || disk::is_free(root, name.path()) =>
                {
                    files.insert(name.clone(), object.clone());
                }
                Some(_) => {}
            }
        }
        if !files.is_empty() {
            check_out_files(&scratch, snapshot, &files)?;
            rewrite_verbatim(&scratch, &manifest, &files)?;
            let mut modes = modes::saved(&manifest, &files);
            modes.retain(|name, _| files.contains_key(name));
            modes::apply(&modes, root)?;
        }

        let Some(entry) = entry.filter(|_| same_head) else { return Ok(()) };
        let mut names = discarded(&now.listing.staged, &staged, &[&head]);
        names.retain(|name| !now.listing.conflicts.contains_key(*name));
        if !names.is_empty() {
            let git = self.job.git_on(entry, root, &["update-index", "-z", "--index-info"]);
            git.input(crate::git::index::index_info(names, &staged, snapshot.len())).bytes()?;
        }
        Ok(())
    }
}
