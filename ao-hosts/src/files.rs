//! File work that several modules share.

use std::{
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::Path,
};

use ao_core::{Error, ErrorCode, Result};

/// Runs file work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let broke = |error| Error::new(ErrorCode::Internal, format!("file work broke: {error}"));
    tokio::task::spawn_blocking(work).await.map_err(broke)?
}

pub(crate) fn make_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(|error| Error::io("make", path, &error))
}

/// Whether `path` is a folder, and no link to one.
pub(crate) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| found.is_dir())
}

/// Replaces a private file in one step.
pub(crate) fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(path);
    make_folder(folder)?;
    let replace = || {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(content.as_ref())?;
        Ok(draft.persist(path).map(drop)?)
    };
    replace().map_err(|error: io::Error| Error::io("write", path, &error))
}

/// Makes all that is at or below `path` outlast a power cut.
pub(crate) fn sync_all(path: &Path) {
    let entries = walkdir::WalkDir::new(path).follow_root_links(false).into_iter().flatten();
    // What cannot be opened has been written to the same disk, before the others.
    let plain = entries.filter(|it| !it.path_is_symlink());
    plain.for_each(|it| drop(File::open(it.path()).and_then(|file| file.sync_all())));
}

/// Moves what `from` holds into `to`, over the files that are there. Links in `to` stay as they are.
pub(crate) fn merge_into(from: &Path, to: &Path) -> Result<()> {
    let (Ok(found), false) = (from.symlink_metadata(), to.is_symlink()) else { return Ok(()) };
    let (mode, failed) = (found.permissions().mode(), |error| Error::io("move", from, &error));
    // Neither a folder nor what is in it can be moved without the right to write it.
    let is_read_only = found.is_dir() && mode & 0o200 == 0;
    if is_read_only {
        fs::set_permissions(from, Permissions::from_mode(mode | 0o200)).map_err(failed)?;
    }
    if found.is_dir() && is_folder(to) {
        let entries = fs::read_dir(from).map_err(|error| Error::io("list", from, &error))?;
        return entries
            .flatten()
            .try_for_each(|it| merge_into(&it.path(), &to.join(it.file_name())));
    }
    to.parent().map_or(Ok(()), make_folder)?;
    fs::rename(from, to).map_err(failed)?;
    if is_read_only { fs::set_permissions(to, found.permissions()).map_err(failed) } else { Ok(()) }
}

pub(crate) fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}
