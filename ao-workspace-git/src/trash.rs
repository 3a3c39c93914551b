//! Deleting without making the caller wait: a rename now, and the rest in the background.

use std::{
    collections::HashSet,
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{SystemTime, UNIX_EPOCH},
};

use ao_core::{Error, ErrorCode, Result};
use parking_lot::Mutex;
use rustix::{
    fs::{Access, access},
    process::geteuid,
};

use crate::disk::{self, IoContext};

/// The extension of a link to something that could not be moved into the trash, because it is on
/// another file system or belongs to another user. That is renamed where it is instead.
const ELSEWHERE: &str = "elsewhere";
/// How its new name starts.
const DISCARDED: &str = ".ao-trash-";

#[derive(Clone, Debug)]
pub(crate) struct Trash {
    folder: PathBuf,
    /// The items that this process has tried to delete and could not.
    failed: Arc<Mutex<HashSet<PathBuf>>>,
}

impl Trash {
    pub(crate) fn of(home: &Path) -> Self {
        Self { folder: home.join("trash"), failed: Arc::default() }
    }

    /// Takes away whatever is at `path`, in one step.
    pub(crate) fn discard(&self, path: &Path) -> Result<()> {
        if disk::look(path)?.is_none() {
            return Ok(());
        }
        disk::make_private_folder(&self.folder)?;
        let name = unique_name();
        let mut item = self.folder.join(&name);
        if !disk::try_rename(path, &item)? {
            let aside = disk::resolved(path).with_file_name(format!("{DISCARDED}{name}"));
            item.set_extension(ELSEWHERE);
            symlink(&aside, &item).context("write", &item)?;
            fs::rename(path, aside).context("remove", path)?;
        }
        let trash = self.clone();
        let thread = thread::Builder::new().name("ao-trash".into());
        if let Err(error) = thread.spawn(move || trash.delete(&item)) {
            tracing::warn!(%error, "no thread could be started to empty the trash");
        }
        Ok(())
    }

    pub(crate) fn empty(&self) -> Result<()> {
        disk::list(&self.folder)?.iter().for_each(|item| drop(self.delete(&item.path())));
        Ok(())
    }

    /// The items that cannot be deleted. It does not wait for deletions that are under way: they
    /// are reported if they are bound to fail.
    pub(crate) fn leftovers(&self) -> Result<Vec<Error>> {
        let mut leftovers = Vec::new();
        for item in disk::list(&self.folder)?.iter().map(fs::DirEntry::path) {
            let (path, has_failed) = (contents_of(&item), self.failed.lock().contains(&item));
            let why = match foreign_folder(&path) {
                Some(folder) => format!("{} belongs to another user", folder.display()),
                None if has_failed => match self.delete(&item) {
                    Ok(()) => continue,
                    Err(error) => error.message,
                },
                None => continue,
            };
            let message = format!("{} cannot be deleted: {why}", path.display());
            let hint = format!("no session needs it; run `sudo rm -rf {}`", disk::quoted(&path));
            leftovers.push(Error::new(ErrorCode::WorkspaceFailed, message).hint(hint));
        }
        Ok(leftovers)
    }

    fn delete(&self, item: &Path) -> Result<()> {
        delete(&contents_of(item)).and_then(|()| delete(item)).inspect_err(|error| {
            tracing::warn!(%error, "an item stays in the trash");
            self.failed.lock().insert(item.to_owned());
        })
    }
}

pub(crate) fn unique_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    format!("{now}-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// Where the files of an item in the trash are.
fn contents_of(item: &Path) -> PathBuf {
    let is_link = item.extension().is_some_and(|extension| extension == ELSEWHERE);
    let is_discarded = |it: &PathBuf| {
        is_link && it.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DISCARDED))
    };
    fs::read_link(item).ok().filter(is_discarded).unwrap_or_else(|| item.to_owned())
}

/// A folder at or below `path` that belongs to another user, and that this one cannot empty.
fn foreign_folder(path: &Path) -> Option<PathBuf> {
    let found = path.symlink_metadata().ok().filter(|it| it.is_dir() && !geteuid().is_root())?;
    let items = disk::list(path);
    if found.uid() != geteuid().as_raw()
        && access(path, Access::WRITE_OK).is_err()
        && !items.as_ref().is_ok_and(Vec::is_empty)
    {
        return Some(path.to_owned());
    }
    items.ok()?.iter().filter(|it| disk::is_folder(it)).find_map(|it| foreign_folder(&it.path()))
}

/// Deletes as much of `path` as it can.
pub(crate) fn delete(path: &Path) -> Result<()> {
    if !disk::look(path)?.is_some_and(|found| found.is_dir()) {
        return disk::delete_file(path);
    }
    if fs::remove_dir_all(path).is_ok() {
        return Ok(());
    }
    // Some tools make their caches read-only. For another user's folder this fails harmlessly.
    let _ = disk::set_mode(path, 0o700);
    let items = disk::list(path).unwrap_or_default();
    let results: Vec<_> = items.iter().map(|item| delete(&item.path())).collect();
    results.into_iter().collect::<Result<()>>()?;
    fs::remove_dir(path).if_there("delete", path).map(drop)
}
