//! Deleting without making the caller wait: a rename now, and the rest in the background.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use ao_core::{Error, Result};
use parking_lot::Mutex;
use rustix::fs::{Access, access};

use crate::{
    disk::{self, IoContext},
    git::failed,
};

/// The extension of a link to something that could not be moved into the trash, because it is on
/// another file system or belongs to another user. That thing is renamed where it is instead.
const ELSEWHERE: &str = "elsewhere";
/// How its new name starts.
const DISCARDED: &str = ".ao-trash-";

#[derive(Clone)]
pub(crate) struct Trash {
    folder: PathBuf,
    /// The items that this process has tried to delete and could not.
    failures: Arc<Mutex<HashSet<PathBuf>>>,
}

impl Trash {
    pub(crate) fn new(home: &Path) -> Self {
        Self { folder: home.join("trash"), failures: Arc::default() }
    }

    /// Takes away whatever is at `path`, in one step.
    pub(crate) fn discard(&self, path: &Path) -> Result<()> {
        if !disk::exists(path)? {
            return Ok(());
        }
        disk::make_private_folder(&self.folder)?;
        let name = disk::unique_name();
        let mut item = self.folder.join(&name);
        if !disk::try_rename(path, &item)? {
            let renamed = disk::resolved(path).with_file_name(format!("{DISCARDED}{name}"));
            item.set_extension(ELSEWHERE);
            std::os::unix::fs::symlink(&renamed, &item).context("write", &item)?;
            disk::rename(path, &renamed)?;
        }
        let (trash, thread) = (self.clone(), std::thread::Builder::new().name("ao-trash".into()));
        if let Err(error) = thread.spawn(move || trash.delete(&item)) {
            tracing::warn!(%error, "no thread could be started to empty the trash");
        }
        Ok(())
    }

    pub(crate) fn empty(&self) -> Result<()> {
        disk::list(&self.folder)?.iter().for_each(|item| drop(self.delete(&item.path())));
        Ok(())
    }

    /// The items that cannot be deleted. It does not wait for a deletion that is under way, but
    /// reports it if it is certain to fail.
    pub(crate) fn leftovers(&self) -> Result<Vec<Error>> {
        let report = |item: PathBuf| {
            let (path, has_failed) = (files_of(&item), self.failures.lock().contains(&item));
            let why = match undeletable_folder(&path) {
                Some(folder) => format!("{} belongs to another user", folder.display()),
                None => has_failed.then(|| self.delete(&item))?.err()?.message,
            };
            let hint = format!("no session needs it; run `sudo rm -rf {}`", disk::quoted(&path));
            Some(failed(format!("{} cannot be deleted: {why}", path.display())).hint(hint))
        };
        Ok(disk::list(&self.folder)?.iter().filter_map(|item| report(item.path())).collect())
    }

    fn delete(&self, item: &Path) -> Result<()> {
        let deleted = disk::delete_all(&files_of(item)).and_then(|()| disk::delete_all(item));
        deleted.inspect_err(|error| {
            tracing::warn!(%error, "an item stays in the trash");
            self.failures.lock().insert(item.to_owned());
        })
    }
}

/// Where the files of an item in the trash are.
fn files_of(item: &Path) -> PathBuf {
    let target = item.extension().filter(|it| *it == ELSEWHERE).and(fs::read_link(item).ok());
    let is_discarded = |name: &std::ffi::OsStr| name.to_string_lossy().starts_with(DISCARDED);
    target.filter(|it| it.file_name().is_some_and(is_discarded)).unwrap_or_else(|| item.into())
}

/// A folder at or below `path` that belongs to another user, and that this user cannot empty.
fn undeletable_folder(path: &Path) -> Option<PathBuf> {
    let items = disk::is_folder(path).then(|| disk::list(path))?;
    let is_locked = disk::belongs_to_another_user(path) && access(path, Access::WRITE_OK).is_err();
    if is_locked && !items.as_ref().is_ok_and(Vec::is_empty) {
        return Some(path.to_owned());
    }
    disk::folders(&items.ok()?).find_map(|folder| undeletable_folder(&folder.path()))
}
