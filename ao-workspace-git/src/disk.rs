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

pub(crate) trait Doing<T> {
    /// Says what could not be done, and to what.
    fn doing(self, action: &str, path: &Path) -> Result<T>;
    /// As `doing`, but a path that is not there is no failure.
    fn if_there(self, action: &str, path: &Path) -> Result<Option<T>>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(action, path, &error))
    }

    fn if_there(self, action: &str, path: &Path) -> Result<Option<T>> {
        match self {
            Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                Ok(None)
            }
            result => result.map(Some).doing(action, path),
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
    fs::create_dir_all(path).doing("make", path)
}

pub(crate) fn make_private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).doing("make", path)
}

pub(crate) fn make_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), make_folder)
}

pub(crate) fn write(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    make_parent(path)?;
    fs::write(path, bytes).doing("write", path)
}

pub(crate) fn delete_file(path: &Path) -> Result<()> {
    fs::remove_file(path).if_there("delete", path).map(drop)
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// A folder for a temporary index, which goes when this is dropped.
pub(crate) fn scratch() -> Result<tempfile::TempDir> {
    tempfile::tempdir().doing("make", Path::new("a temporary folder"))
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
    fs::File::open(path).and_then(|file| file.set_modified(soon)).doing("write", path)
}
