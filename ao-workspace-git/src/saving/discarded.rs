//! Bringing back saved work that a `teardown` command, such as `git clean`, has since discarded.

use std::collections::BTreeSet;

use ao_core::{Result, ports::Saved};

use super::{capture::*, extract, kept_files, snapshot};
use crate::{disk, git::*, ownership::Folder};

/// The paths that differ from `saved` because they are now missing, or as one of `older` has them.
fn discarded<'a>(now: &Files, saved: &'a Files, older: &[&'a Files]) -> BTreeSet<&'a RepoPath> {
    let is_older = |it| !now.contains_key(it) || older.iter().any(|old| now.get(it) == old.get(it));
    let paths = older.iter().flat_map(|old| old.keys()).chain(saved.keys());
    paths.filter(|&path| now.get(path) != saved.get(path) && is_older(path)).collect()
}

pub(crate) fn restore(folder: &Folder<'_>, earlier: &Saved) -> Result<()> {
    let (repo, root, state) = (folder.repo, folder.path, kept_files::cancel_removal(folder)?);
    if state.checked_out().is_none() || !earlier.is_committed() || !repo.exists()? {
        return Ok(());
    }
    let commit = snapshot::commit_of(repo, earlier)?;
    let (manifest, now) = (snapshot::manifest(repo, &commit)?, capture(folder, &[], Blobs::New)?);
    let head =
        manifest.head.as_ref().map_or(Ok(Files::new()), |it| list_tree(repo, &["-r", it]))?;
    let staged = snapshot::state_folder(repo, &commit, "index")?;
    let saved = list_tree(repo, &["-r", &commit])?;
    let same_head = now.manifest.head == manifest.head;

    let mut files = Files::new();
    for path in discarded(&now.files, &saved, &[&head, &staged]) {
        match saved.get(path) {
            // If HEAD has moved, a committed file may be missing because the new HEAD lacks it.
            item if !same_head && item == head.get(path) => {}
            None => disk::delete_file(&path.under(root))?,
            Some(_) if !now.files.contains_key(path) && !disk::is_free(root, path.path()) => {}
            Some(item) => _ = files.insert(path.clone(), item.clone()),
        }
    }
    if !files.is_empty() {
        extract::check_out(&now.scratch, &commit, &files)?;
        extract::fix_verbatim(&now.scratch, &manifest, &files)?;
        let mut modes = extract::modes(&manifest, &files);
        modes.retain(|path, _| files.contains_key(path));
        extract::set_modes(root, modes)?;
    }
    let Some(entry) = folder.session.entry()?.filter(|_| same_head) else { return Ok(()) };
    let mut paths = discarded(&now.index.staged, &staged, &[&head]);
    paths.retain(|path| !now.index.conflicts.contains_key(path));
    update_index(folder.git(&entry, &[]), &paths, &staged, &commit)
}
