//! The data folder: its layout, its format's version, and its one owner.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    time::Duration,
};

use ao_core::{Error, ErrorCode, ProjectId, Result, SessionId};

use super::{
    disk::{Durability, make_folder, private, write},
    session_folder::SessionFolder,
};

/// The version of the journal and of the sessions' folders. The index has one of its own.
const FORMAT: u32 = 2;

#[derive(Clone, Debug)]
pub(crate) struct DataFolder(PathBuf);

impl DataFolder {
    /// An existing data folder, for reading. Nothing in it changes.
    pub(crate) fn find(path: &Path) -> Result<Self> {
        let home = Self(path.canonicalize().map_err(|error| Error::io("open", path, &error))?);
        let format = home.0.join("format");
        match fs::read_to_string(&format).map(|text| text.trim().parse::<u32>()) {
            Ok(Ok(version)) if version <= FORMAT => Ok(home),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(home),
            Err(error) => Err(Error::io("read", &format, &error)),
            Ok(_) => Err(Error::new(
                ErrorCode::FormatTooNew,
                format!(
                    "{} has a format that this release does not know (it knows {FORMAT})",
                    home.0.display()
                ),
            )
            .hint("install the release of ao that wrote it, or a later one")),
        }
    }

    /// Makes the folder if need be, and takes it. It is this process's until the file is dropped.
    pub(crate) fn take(path: &Path) -> Result<(Self, File)> {
        make_folder(path)?;
        let home = Self::find(path)?;
        if home.0.to_str().is_none() {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                format!("the path {} is not UTF-8", home.0.display()),
            )
            .hint("choose another data folder"));
        }
        let lock = home.lock()?;
        fs::set_permissions(&home.0, fs::Permissions::from_mode(0o700))
            .map_err(|error| Error::io("make private", &home.0, &error))?;
        // An older format needs no conversion, but its release cannot read what this one adds.
        let (format, version) = (home.0.join("format"), format!("{FORMAT}\n"));
        if !fs::read_to_string(&format).is_ok_and(|stored| stored == version) {
            write(&format, version.as_bytes(), Durability::Synced)?;
        }
        make_folder(&home.signals())?;
        Ok((home, lock))
    }

    fn lock(&self) -> Result<File> {
        let path = self.0.join("lock");
        let failed = |error: &io::Error| Error::io("lock", &path, error);
        let mut file = private().truncate(false).open(&path).map_err(|error| failed(&error))?;
        // A child that an earlier owner in this process has forked holds the lock until its exec.
        for _ in 0..20 {
            match file.try_lock() {
                Ok(()) => {
                    // The pid is only for the error below, so a full disk must not fail the lock.
                    let _ = file.set_len(0).and_then(|()| writeln!(file, "{}", std::process::id()));
                    return Ok(file);
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
                Err(TryLockError::Error(error)) => return Err(failed(&error)),
            }
        }
        let owner = fs::read_to_string(&path).ok().and_then(|pid| pid.trim().parse::<u32>().ok());
        let owner =
            owner.map_or_else(|| "another process".to_owned(), |pid| format!("process {pid}"));
        Err(Error::new(ErrorCode::HomeInUse, format!("{} is in use by {owner}", self.0.display()))
            .hint("stop that supervisor first, or use another data folder"))
    }

    /// Makes `program` the `ao` that agents find on their `PATH`, and returns the folder to put there.
    pub(crate) fn link_program(&self, program: &Path) -> Result<PathBuf> {
        let bin = self.0.join("bin");
        // `PATH` has no escape for a colon.
        if let Some(parent) = program.parent().filter(|_| bin.to_string_lossy().contains(':')) {
            return Ok(parent.to_owned());
        }
        let (link, temporary) = (bin.join("ao"), bin.join(".ao"));
        if link != program && fs::read_link(&link).ok().as_deref() != Some(program) {
            make_folder(&bin)?;
            let _ = fs::remove_file(&temporary);
            symlink(program, &temporary)
                .and_then(|()| fs::rename(&temporary, &link))
                .map_err(|error| Error::io("link", &link, &error))?;
        }
        Ok(bin)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.0.join("journal.jsonl")
    }

    pub(crate) fn index(&self) -> PathBuf {
        self.0.join("index")
    }

    pub(crate) fn signals(&self) -> PathBuf {
        self.0.join("signals")
    }

    /// The sessions' ledgers. Like their events, they outlast a purge.
    pub(crate) fn usage(&self) -> PathBuf {
        self.0.join("usage")
    }

    pub(crate) fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    pub(crate) fn worktree(&self, id: &SessionId) -> PathBuf {
        self.worktrees().join(id.project().as_str()).join(id.as_str())
    }

    pub(crate) fn project_file(&self, id: &ProjectId, name: &str) -> PathBuf {
        self.0.join("projects").join(id.as_str()).join(name)
    }

    /// The folder of the project's landing queue.
    pub(crate) fn landing(&self, id: &ProjectId) -> PathBuf {
        self.0.join("landing").join(id.as_str())
    }

    pub(crate) fn sessions(&self) -> PathBuf {
        self.0.join("sessions")
    }

    /// Holds a mark for each session whose folder may be there before its first event is.
    pub(crate) fn spawning(&self) -> PathBuf {
        self.0.join("spawning")
    }

    pub(crate) fn session(&self, id: &SessionId) -> SessionFolder {
        SessionFolder::new(self.sessions().join(id.as_str()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_owner_is_told_who_the_first_is() {
        let folder = tempfile::tempdir().unwrap();
        let first = DataFolder::take(folder.path()).unwrap();
        let refusal = DataFolder::take(folder.path()).unwrap_err();
        assert_eq!(refusal.code, ErrorCode::HomeInUse);
        assert!(refusal.message.ends_with(&format!("process {}", std::process::id())));
        drop(first);
        DataFolder::take(folder.path()).unwrap();
    }

    #[test]
    fn a_newer_format_is_refused_untouched() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("format"), format!("{}\n", FORMAT + 1)).unwrap();
        assert_eq!(DataFolder::take(folder.path()).unwrap_err().code, ErrorCode::FormatTooNew);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
