//! A session's worktree folder, and the record which proves that `ao` made it.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use ao_core::{
    Result,
    ports::{Presence, Site},
};
use serde::{Deserialize, Serialize};

use crate::{
    disk::{self, ChangeTime, IoContext},
    git::*,
    session::Session,
    trash::Trash,
};

/// What is at a worktree's path.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum State {
    Missing,
    /// Something that `ao` did not make, as the text says.
    Foreign(String),
    /// A worktree that is being made. It holds nothing of value except this snapshot's kept files.
    Partial {
        snapshot: Option<CommitId>,
    },
    /// A worktree that may hold work. A file unchanged since this time is as git checked it out.
    Whole {
        checked_out: ChangeTime,
    },
    /// A whole worktree whose kept files are being moved out. Those in `copied` are still in it.
    Removing {
        checked_out: ChangeTime,
        copied: Vec<RepoPath>,
    },
}

impl State {
    /// A whole worktree in which any file may have changed.
    pub(crate) const UNKNOWN_FILES: Self = Self::Whole { checked_out: (0, 0) };

    pub(crate) fn is_ours(&self) -> bool {
        !matches!(self, Self::Missing | Self::Foreign(_))
    }

    /// When the worktree was checked out, if it may hold work.
    pub(crate) fn checked_out(&self) -> Option<ChangeTime> {
        match self {
            Self::Whole { checked_out } | Self::Removing { checked_out, .. } => Some(*checked_out),
            _ => None,
        }
    }
}

/// It is stored in the data folder, so that it outlasts the worktree's `.git` file and its entry.
#[derive(Serialize, Deserialize)]
struct OwnershipRecord {
    inode: u64,
    /// The folder's creation time, since a deleted folder's inode number is soon used again.
    born: Option<SystemTime>,
    stage: State,
}

fn record_path(home: &Path, site: &Site) -> PathBuf {
    home.join("deeds").join(site.session.as_str())
}

fn read_record(home: &Path, site: &Site) -> Result<Option<OwnershipRecord>> {
    Ok(disk::read(&record_path(home, site))?.and_then(|json| serde_json::from_slice(&json).ok()))
}

fn state(home: &Path, site: &Site) -> Result<State> {
    let Some(folder) = disk::metadata(&site.path)? else { return Ok(State::Missing) };
    let foreign = |what| State::Foreign(format!("{} is {what}", site.path.display()));
    let is_linked = |entry: PathBuf| worktree_entry::is_linked(&site.path, &entry);
    Ok(match read_record(home, site)? {
        _ if folder.is_symlink() => foreign("a symlink"),
        _ if !folder.is_dir() => foreign("not a folder"),
        Some(it) if (it.inode, it.born) == (folder.ino(), folder.created().ok()) => it.stage,
        // A data folder that was copied has new inodes, and new change times.
        _ if worktree_entry::find(site)?.is_some_and(is_linked) => State::UNKNOWN_FILES,
        _ => foreign("a folder that ao did not make"),
    })
}

pub(crate) fn inspect(home: &Path, site: &Site) -> Result<Presence> {
    let broken = |how| Presence::Foreign(format!("{} {how}", site.path.display()));
    Ok(match (state(home, site)?, worktree_entry::find(site)?) {
        // `make` starts a half-made worktree again.
        (State::Missing | State::Partial { .. }, _) => Presence::Missing,
        (State::Foreign(what), _) => Presence::Foreign(what),
        (_, None) => broken("is no longer a worktree of its repo"),
        (_, Some(entry)) if entry.join("locked").exists() => Presence::Locked,
        (_, Some(entry)) if worktree_entry::is_linked(&site.path, &entry) => Presence::Present,
        (_, Some(_)) => broken("has lost its .git file"),
    })
}

/// A session's worktree folder, opened for one operation.
pub(crate) struct Folder<'a> {
    pub(crate) session: &'a Session,
    pub(crate) repo: &'a Repository,
    pub(crate) path: &'a Path,
    /// The folder for the files that a commit cannot hold.
    pub(crate) keep: &'a Path,
    pub(crate) trash: &'a Trash,
}

impl Folder<'_> {
    pub(crate) fn git(&self, entry: &Path, args: &[&str]) -> Command {
        self.repo.operation.git_in(entry, self.path, args)
    }

    pub(crate) fn state(&self) -> Result<State> {
        state(&self.repo.operation.home, &self.session.site)
    }

    /// Whether `ao` last left the worktree whole, so that if it has gone, someone else removed it.
    pub(crate) fn was_whole(&self) -> Result<bool> {
        let record = read_record(&self.repo.operation.home, &self.session.site)?;
        Ok(record.is_some_and(|it| matches!(it.stage, State::Whole { .. })))
    }

    pub(crate) fn set_state(&self, state: State) -> Result<()> {
        self.write_record(self.path, state)
    }

    /// Records `folder` as the worktree, which it stays after a rename.
    pub(crate) fn write_record(&self, folder: &Path, stage: State) -> Result<()> {
        let folder = fs::symlink_metadata(folder).context("look at", folder)?;
        let record = OwnershipRecord { inode: folder.ino(), born: folder.created().ok(), stage };
        let path = record_path(&self.repo.operation.home, &self.session.site);
        let draft = disk::with_suffix(&path, ".new");
        disk::write(&draft, serde_json::to_vec(&record).map_err(|it| failed(it.to_string()))?)?;
        disk::rename(&draft, &path)
    }

    /// Makes the empty folder, which is never at its path without a record.
    pub(crate) fn create(&self, snapshot: Option<&CommitId>) -> Result<()> {
        let draft = disk::with_suffix(self.path, ".ao-draft");
        disk::make_folder(&draft)?;
        self.write_record(&draft, State::Partial { snapshot: snapshot.cloned() })?;
        disk::rename(&draft, self.path)
    }

    pub(crate) fn delete_record(&self) -> Result<()> {
        let draft = disk::with_suffix(self.path, ".ao-draft");
        fs::remove_dir(&draft).optional("delete", &draft)?;
        disk::delete_file(&record_path(&self.repo.operation.home, &self.session.site))
    }

    /// The time now, by the clock of the worktree's file system.
    pub(crate) fn now(&self) -> Result<ChangeTime> {
        let link = self.path.join(".git");
        let touched = fs::File::open(&link).and_then(|file| file.set_modified(SystemTime::now()));
        Ok(disk::change_time(&touched.and_then(|()| link.metadata()).context("write", &link)?))
    }
}
