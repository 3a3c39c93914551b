//! Deletion off the caller's time: a rename now, the rest in the background.

use std::{
    fs,
    io::{self, ErrorKind},
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::{SystemTime, UNIX_EPOCH},
};

use ao_core::Result;

use crate::disk::{self, Doing};

/// The extension of a link to something that was discarded on another file system.
const ELSEWHERE: &str = "elsewhere";
/// How the name of that something starts.
const DISCARDED: &str = ".ao-trash-";

#[derive(Clone, Debug)]
pub(crate) struct Trash(PathBuf);

impl Trash {
    pub(crate) fn of(home: &Path) -> Self {
        Self(home.join("trash"))
    }

    /// Takes away whatever is at `path`, in one step.
    pub(crate) fn discard(&self, path: &Path) -> Result<()> {
        if disk::look(path)?.is_none() {
            return Ok(());
        }
        disk::make_private_folder(&self.0)?;
        let name = unique_name();
        let mut item = self.0.join(&name);
        let mut elsewhere = None;
        match rename(path, &item) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                let aside = disk::resolved(path).with_file_name(format!("{DISCARDED}{name}"));
                item.set_extension(ELSEWHERE);
                symlink(&aside, &item).doing("write", &item)?;
                rename(path, elsewhere.insert(aside))
            }
            result => result,
        }
        .doing("remove", path)?;
        let background = thread::Builder::new().name("ao-trash".into()).spawn(move || {
            if let Err(error) = elsewhere.iter().chain([&item]).try_for_each(|it| delete(it)) {
                tracing::warn!(%error, "the trash keeps an item until it is next emptied");
            }
        });
        if let Err(error) = background {
            tracing::warn!(%error, "no thread could be started to empty the trash");
        }
        Ok(())
    }

    pub(crate) fn empty(&self) -> Result<()> {
        // One item that will not go must not shelter the others.
        let results: Vec<_> = disk::list(&self.0)?.iter().map(|i| delete_item(&i.path())).collect();
        results.into_iter().collect()
    }
}

pub(crate) fn unique_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    format!("{now}-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// Renames, also out of a read-only folder, and also a folder that is read-only itself.
pub(crate) fn rename(from: &Path, to: &Path) -> io::Result<()> {
    match fs::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let found = fs::symlink_metadata(from)?;
            let parent = from.parent().ok_or(error)?;
            let parents = fs::metadata(parent)?.permissions();
            disk::set_mode(parent, 0o700)?;
            if found.is_dir() {
                disk::set_mode(from, 0o700)?;
            }
            let renamed = fs::rename(from, to);
            if found.is_dir() {
                fs::set_permissions(if renamed.is_ok() { to } else { from }, found.permissions())?;
            }
            fs::set_permissions(parent, parents)?;
            renamed
        }
        result => result,
    }
}

fn delete_item(item: &Path) -> Result<()> {
    if item.extension().is_some_and(|extension| extension == ELSEWHERE)
        && let Ok(aside) = fs::read_link(item)
        && aside.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DISCARDED))
    {
        delete(&aside)?;
    }
    delete(item)
}

fn delete(path: &Path) -> Result<()> {
    match disk::look(path)? {
        Some(found) if found.is_dir() => {
            if fs::remove_dir_all(path).is_ok() {
                return Ok(());
            }
            // Some tools make their caches read-only.
            disk::set_mode(path, 0o700).if_there("delete", path)?;
            disk::list(path)?.iter().try_for_each(|entry| delete(&entry.path()))?;
            fs::remove_dir(path).if_there("delete", path).map(drop)
        }
        Some(_) => disk::delete_file(path),
        None => Ok(()),
    }
}
