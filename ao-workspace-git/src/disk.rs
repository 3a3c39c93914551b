//! File operations whose errors name the path.

use std::{
    ffi::OsStr,
    fs::{self, DirBuilder, DirEntry, Metadata, Permissions},
    io::{self, ErrorKind},
    os::unix::{fs::DirBuilderExt, prelude::*},
    path::{Component, Path, PathBuf},
};

use ao_core::{Error, Result, text::shell_word};
use rustix::fs::{Access, access};

pub(crate) trait IoContext<T>: Sized {
    /// Says what could not be done, and to which path.
    fn context(self, action: &str, path: &Path) -> Result<T>;
    /// Like `context`, but gives `None` if the path does not exist.
    fn optional(self, action: &str, path: &Path) -> Result<Option<T>>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn context(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::io(action, path, &error))
    }

    fn optional(self, action: &str, path: &Path) -> Result<Option<T>> {
        match self.as_ref().map_err(io::Error::kind) {
            Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
            _ => self.map(Some).context(action, path),
        }
    }
}

/// A file's ctime in seconds and nanoseconds. Unlike the modification time, no program can set it.
pub(crate) type ChangeTime = (i64, i64);

pub(crate) fn change_time(file: &Metadata) -> ChangeTime {
    (file.ctime(), file.ctime_nsec())
}

pub(crate) fn mode(file: &Metadata) -> u32 {
    file.mode() & 0o7777
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode)).context("set the mode of", path)
}

/// Does not follow a link at `path`.
pub(crate) fn metadata(path: &Path) -> Result<Option<Metadata>> {
    fs::symlink_metadata(path).optional("look at", path)
}

pub(crate) fn exists(path: &Path) -> Result<bool> {
    Ok(metadata(path)?.is_some())
}

/// Whether `path` is a folder, and not a link to one.
pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

pub(crate) fn can_enter(folder: &Path) -> bool {
    access(folder, Access::READ_OK | Access::EXEC_OK).is_ok()
}

pub(crate) fn belongs_to_another_user(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|it| it.uid() != rustix::process::geteuid().as_raw())
}

/// Whether `name` can be made in `root` without replacing anything or following a link.
pub(crate) fn is_free(root: &Path, name: &Path) -> bool {
    let found = |path| root.join(path).symlink_metadata();
    !name.ancestors().any(|path| found(path).is_ok_and(|it| path == name || !it.is_dir()))
}

pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    fs::read(path).optional("read", path)
}

/// A folder's entries, or none if it does not exist.
pub(crate) fn list(folder: &Path) -> Result<Vec<DirEntry>> {
    let items = fs::read_dir(folder).and_then(Iterator::collect);
    Ok(items.optional("list", folder)?.unwrap_or_default())
}

/// The folders among `items`, without links to folders.
pub(crate) fn folders(items: &[DirEntry]) -> impl Iterator<Item = &DirEntry> {
    items.iter().filter(|item| item.file_type().is_ok_and(|kind| kind.is_dir()))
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

/// Writes a shell script that git can run as a hook.
pub(crate) fn write_script(path: &Path, script: impl AsRef<[u8]>) -> Result<()> {
    let script = [b"#!/bin/sh\n", script.as_ref(), b"\n"].concat();
    if read(path)?.as_ref() != Some(&script) {
        write(path, script)?;
    }
    set_mode(path, 0o700)
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).context("move", from)
}

/// Renames, also where this user's folders are read-only. Returns `false` if `from` is on another
/// file system, or if it or its parent is another user's folder.
pub(crate) fn try_rename(from: &Path, to: &Path) -> Result<bool> {
    let mut renamed = fs::rename(from, to);
    if renamed.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
        // Moving a folder rewrites its `..` entry, so the folder itself must be writable too.
        let paths = [Some(from), from.parent(), to.parent()].into_iter().flatten();
        let mut before: Vec<_> = paths.filter_map(|it| Some((it, metadata(it).ok()??))).collect();
        before.retain(|(path, found)| found.is_dir() && set_mode(path, 0o700).is_ok());
        renamed = fs::rename(from, to);
        for (path, found) in before {
            set_mode(if path == from && renamed.is_ok() { to } else { path }, mode(&found))?;
        }
    }
    match renamed.as_ref().map_err(io::Error::kind) {
        Err(ErrorKind::PermissionDenied | ErrorKind::CrossesDevices) => Ok(false),
        _ => renamed.context("move", from).map(|()| true),
    }
}

pub(crate) fn delete_file(path: &Path) -> Result<()> {
    fs::remove_file(path).optional("delete", path).map(drop)
}

/// Deletes as much as it can of a file or folder.
pub(crate) fn delete_all(path: &Path) -> Result<()> {
    if !is_folder(path) {
        return delete_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        // Some tools make their caches read-only. For another user's folder this fails harmlessly.
        let _ = set_mode(path, 0o700);
        let items = list(path).unwrap_or_default();
        items.iter().map(|item| delete_all(&item.path())).fold(Ok(()), Result::and)?;
        fs::remove_dir(path).optional("delete", path).map(drop)
    })
}

pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    OsStr::from_bytes(&[path.as_os_str().as_bytes(), suffix.as_bytes()].concat()).into()
}

/// The path that git wrote as one line.
pub(crate) fn path_in(line: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(line.strip_suffix(b"\n").unwrap_or(line)))
}

/// The git directory that the `.git` in `folder` is, or names.
pub(crate) fn git_dir_of(folder: &Path) -> Option<PathBuf> {
    let link = fs::read(folder.join(".git")).unwrap_or_default();
    folder.join(link.strip_prefix(b"gitdir: ").map_or(".git".as_ref(), path_in)).canonicalize().ok()
}

/// `path` with each `..` taken against the name before it, whatever links there are.
pub(crate) fn normalised(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut whole, part| {
        match part {
            Component::ParentDir if whole.file_name().is_some() => _ = whole.pop(),
            Component::CurDir => {}
            part => whole.push(part),
        }
        whole
    })
}

/// `path` as one word of a shell command.
pub(crate) fn quoted(path: &Path) -> String {
    shell_word(&path.to_string_lossy())
}

/// `path` made absolute, with links resolved in all but its last name. It need not exist.
pub(crate) fn resolved(path: &Path) -> PathBuf {
    let Some((parent, name)) = path.parent().zip(path.file_name()) else { return path.to_owned() };
    Path::new(".").join(parent).canonicalize().unwrap_or_else(|_| resolved(parent)).join(name)
}

pub(crate) fn unique_name() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}
