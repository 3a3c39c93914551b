//! Permission bits, of which git stores only whether a file is executable.
//!
//! A snapshot records the usual mode of a plain file, and lists the paths that differ from it. A
//! restore sets every mode, so the umask at either end has no effect.

use std::{
    collections::BTreeMap,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use ao_core::Result;

use crate::{
    disk::{self, IoContext},
    git::path::RepoPath,
    git::refs::{FILE, Files, PROGRAM},
    saving::snapshot::Manifest,
};

/// The usual mode of a folder or an executable, where `usual` is that of a plain file.
pub(crate) fn executable(usual: u32) -> u32 {
    usual | (usual & 0o444) >> 2
}

/// The saved modes of `files` and of the snapshot's folders.
pub(crate) fn saved(manifest: &Manifest, files: &Files) -> BTreeMap<RepoPath, u32> {
    let mut modes = BTreeMap::new();
    if let Some(usual) = manifest.usual_mode {
        for (name, object) in files.iter().filter(|(_, it)| [FILE, PROGRAM].contains(&it.mode)) {
            modes.insert(name.clone(), if object.mode == FILE { usual } else { executable(usual) });
        }
        let parents = files.keys().flat_map(|name| name.path().ancestors().skip(1));
        let parents = parents.map(|parent| RepoPath::new(parent.as_os_str().as_bytes()));
        modes.extend(parents.chain(manifest.folders.clone()).map(|it| (it, executable(usual))));
    }
    modes.extend(manifest.modes.iter().cloned());
    // Kept files are moved, so they still have their modes.
    for (name, _) in &manifest.kept {
        modes.remove(name);
    }
    modes
}

/// Sets each folder's mode after those of its contents, since it may deny access to them.
pub(crate) fn apply(modes: &BTreeMap<RepoPath, u32>, root: &Path) -> Result<()> {
    for (name, &mode) in modes.iter().rev() {
        let path = name.under(root);
        if disk::look(&path)?.is_some_and(|it| !it.is_symlink() && it.mode() & 0o7777 != mode) {
            disk::set_mode(&path, mode).context("set the mode of", &path)?;
        }
    }
    Ok(())
}
