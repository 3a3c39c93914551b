//! Writing a snapshot's files into a worktree, with their exact bytes and modes.

use std::{collections::BTreeMap, path::Path};

use ao_core::Result;

use super::snapshot::{Manifest, executable_mode};
use crate::{disk, git::*};

pub(crate) fn check_out(scratch: &Scratch<'_>, snapshot: &CommitId, files: &Files) -> Result<()> {
    scratch.git(&["read-tree", snapshot]).run()?;
    let paths = join_paths(files.keys());
    scratch.git(&["checkout-index", "--force", "-z", "--stdin"]).input(paths).run()
}

/// Undoes what a checkout or its hook changed in those of `files` that were stored unconverted.
pub(crate) fn fix_verbatim(scratch: &Scratch<'_>, saved: &Manifest, files: &Files) -> Result<()> {
    let paths: Vec<_> = saved.verbatim.iter().filter(|path| files.contains_key(path)).collect();
    for (path, written) in paths.iter().zip(scratch.hash(&["--no-filters"], &paths)?) {
        if files[path].id != written {
            let blob = scratch.git(&["cat-file", "blob", &files[path].id]).bytes()?;
            disk::write(&path.under(&scratch.work_tree), blob)?;
        }
    }
    Ok(())
}

/// The saved modes of all `files` and folders. Since all are set, the umask has no effect.
pub(crate) fn modes(manifest: &Manifest, files: &Files) -> BTreeMap<RepoPath, u32> {
    let mut modes = BTreeMap::new();
    if let Some(usual) = manifest.usual_mode {
        let executable = executable_mode(usual);
        for (path, item) in files.iter().filter(|(_, it)| [FILE, EXECUTABLE].contains(&it.mode)) {
            modes.insert(path.clone(), if item.mode == FILE { usual } else { executable });
        }
        let parents = files.keys().flat_map(|it| it.path().ancestors().skip(1)).map(RepoPath::new);
        modes.extend(parents.chain(manifest.folders.clone()).map(|it| (it, executable)));
    }
    modes.extend(manifest.modes.iter().cloned());
    // Kept files are moved, so they still have their modes.
    manifest.kept.iter().for_each(|(path, _)| _ = modes.remove(path));
    modes
}

/// Sets each folder's mode after those of its contents, since it may deny access to them.
pub(crate) fn set_modes(root: &Path, modes: BTreeMap<RepoPath, u32>) -> Result<()> {
    for (path, mode) in modes.iter().rev().map(|(path, &mode)| (path.under(root), mode)) {
        if disk::metadata(&path)?.is_some_and(|it| !it.is_symlink() && disk::mode(&it) != mode) {
            disk::set_mode(&path, mode)?;
        }
    }
    Ok(())
}
