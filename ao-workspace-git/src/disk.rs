//! File operations whose errors name the path.

use std::{
    ffi::OsStr,
    fs::{self, DirBuilder, DirEntry, Metadata, Permissions},
    io::{self, ErrorKind},
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, PermissionsExt},
    },
    path::{Path, PathBuf},
};

use ao_core::{Error, Result};
use rustix::fs::{Access, access};

pub(crate) trait IoContext<T> {
    /// Says what could not be done, and to what.
    fn context(self, action: &str, path: &Path) -> Result<T>;
    /// As `doing`, but a path that is not there is no failure.
    fn if_there(self, action: &str, path: &Path) -> Result<Option<T>>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn context(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(action, path, &error))
    }

    fn if_there(self, action: &str, path: &Path) -> Result<Option<T>> {
        match self {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            result => result.map(Some).context(action, path),
        }
    }
}

/// What is at `path` itself, not where a link there leads.
pub(crate) fn look(path: &Path) -> Result<Option<Metadata>> {
    fs::symlink_metadata(path).if_there("look at", path)
}

pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    fs::read(path).if_there("read", path)
}

/// A folder's entries, or none if it is not there.
pub(crate) fn list(folder: &Path) -> Result<Vec<DirEntry>> {
    Ok(fs::read_dir(folder)
        .and_then(Iterator::collect)
        .if_there("list", folder)?
        .unwrap_or_default())
}

pub(crate) fn make_folder(path: &Path) -> Result<()> {
    fs::create_dir_all(path).context("make", path)
}

pub(crate) fn make_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).context("make", path)
}

pub(crate) fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), make_folder)
}

pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    fs::write(path, bytes).context("write", path)
}

pub(crate) fn delete_file(path: &Path) -> Result<()> {
    fs::remove_file(path).if_there("delete", path).map(drop)
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub(crate) fn is_folder(item: &DirEntry) -> bool {
    item.file_type().is_ok_and(|kind| kind.is_dir())
}

pub(crate) fn can_enter(folder: &Path) -> bool {
    access(folder, Access::READ_OK | Access::EXEC_OK).is_ok()
}

/// Whether `name` can be made in `root` without replacing anything or following a link.
pub(crate) fn is_free(root: &Path, name: &Path) -> bool {
    let is_taken =
        |it| root.join(it).symlink_metadata().is_ok_and(|found| it == name || !found.is_dir());
    !name.ancestors().any(is_taken)
}

/// Renames, also where this user's folders are read-only. Returns `false` if `from` is on another
/// file system, or if it or its parent is another user's folder.
pub(crate) fn try_rename(from: &Path, to: &Path) -> Result<bool> {
    let mut renamed = fs::rename(from, to);
    if renamed.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        // Moving a folder rewrites its `..` entry, so the folder itself must be writable too.
        let folders = [Some(from), from.parent(), to.parent()].into_iter().flatten();
        let mut modes: Vec<_> =
            folders.filter_map(|it| Some((it, it.symlink_metadata().ok()?))).collect();
        modes.retain(|(it, found)| found.is_dir() && set_mode(it, 0o700).is_ok());
        renamed = fs::rename(from, to);
        for (folder, found) in modes {
            let folder = if folder == from && renamed.is_ok() { to } else { folder };
            fs::set_permissions(folder, found.permissions()).context("set the mode of", folder)?;
        }
    }
    match renamed {
        Err(e) if matches!(e.kind(), ErrorKind::PermissionDenied | ErrorKind::CrossesDevices) => {
            Ok(false)
        }
        result => result.context("move", from).map(|()| true),
    }
}

/// `path` as one word of a shell command.
pub(crate) fn quoted(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

/// `path`, with `suffix` after its last name.
pub(crate) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// The path that git wrote as one line.
pub(crate) fn path_in(line: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(line)))
}

/// `path` with links resolved in all but its last name. It need not exist.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) if parent.as_os_str().is_empty() => {
            Path::new(".").canonicalize().unwrap_or_default().join(name)
        }
        (Some(parent), Some(name)) => {
            parent.canonicalize().unwrap_or_else(|_| resolved(parent)).join(name)
        }
        _ => path.to_owned(),
    }
}

/// Makes a file seem newer than anything written so far.
pub(crate) fn postdate(path: &Path) -> Result<()> {
    let soon = std::time::SystemTime::now() + std::time::Duration::from_secs(2);
    fs::File::open(path).and_then(|file| file.set_modified(soon)).context("write", path)
}
