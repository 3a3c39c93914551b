//! Reading and writing files that only the user may read.

use std::{
    fs::{self, DirBuilder, OpenOptions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::Path,
};

use ao_core::{Error, Result};
use serde::{Serialize, de::DeserializeOwned};

/// Whether a file must outlast a power cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Durability {
    Synced,
    Cached,
}

/// Options that write a file which only the user can read.
pub(crate) fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

pub(crate) fn make_folder(path: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(|error| Error::io("make", path, &error))
}

/// Replaces a private file in one step, making its folder if need be.
pub(crate) fn write(path: &Path, content: &[u8], durability: Durability) -> Result<()> {
    path.parent().map_or(Ok(()), make_folder)?;
    let temporary = path.with_file_name(format!(".{}", uuid::Uuid::new_v4().simple()));
    let replace = || {
        let mut file = private().open(&temporary)?;
        file.write_all(content)?;
        if durability == Durability::Synced {
            file.sync_data()?;
        }
        fs::rename(&temporary, path)
    };
    replace().map_err(|error| {
        let _ = fs::remove_file(&temporary);
        Error::io("write", path, &error)
    })
}

pub(crate) fn write_json(
    path: &Path,
    value: &impl Serialize,
    durability: Durability,
) -> Result<()> {
    write(
        path,
        &serde_json::to_vec(value).map_err(|error| Error::io("write", path, &error.into()))?,
        durability,
    )
}

/// `None` if there is no such file.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    match fs::read(path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::io("read", path, &error)),
    }
}

/// Removes a file or a folder that `ao` made. It may have gone already.
pub(crate) fn remove(path: &Path) -> Result<()> {
    let is_folder = path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    match if is_folder { fs::remove_dir_all(path) } else { fs::remove_file(path) } {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("remove", path, &error))
        }
        _ => Ok(()),
    }
}

/// Runs file work off the async threads. Its panic is the caller's.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and drops this task next.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The blocks in use under `root`. Links are not followed.
pub(crate) fn size(root: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(root).follow_root_links(false).into_iter().flatten();
    entries.filter_map(|it| it.metadata().ok()).map(|it| it.blocks() * 512).sum()
}
