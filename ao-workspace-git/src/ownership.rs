//! A session's folder, and the proof that `ao` made it.

use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

use ao_core::{
    Result,
    ports::{Presence, Site, Worktree},
};
use serde::{Deserialize, Serialize};

use crate::{
    disk::{self, IoContext},
    git::command::{Operation, failed},
    git::path::RepoPath,
    git::refs::Id,
    git::worktree_entry as entry,
    trash::Trash,
};

/// A file's change time, which no program can set: seconds and nanoseconds.
pub(crate) type ChangeTime = (i64, i64);

pub(crate) fn changed_at(file: &Metadata) -> ChangeTime {
    (file.ctime(), file.ctime_nsec())
}

/// How far a folder of `ao`'s has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    /// It is being made or removed, and holds nothing of value but this snapshot's kept files.
    Partial { snapshot: Option<Id> },
    /// It may hold work. A file that has not changed since this moment is as git checked it out.
    Whole { checked_out: ChangeTime },
    /// It was whole, and its kept files are being moved out. Those in `copied` are still in it.
    Removing { checked_out: ChangeTime, copied: Vec<RepoPath> },
}

/// The record of a folder that `ao` made. It lives in the data folder, so that it outlasts both
/// the worktree's `.git` file and the repo's entry.
#[derive(Serialize, Deserialize)]
struct OwnershipRecord {
    inode: u64,
    /// A deleted folder's inode number is soon used again.
    born: Option<SystemTime>,
    stage: Stage,
}

/// What is at a worktree's path.
pub(crate) enum Found {
    Nothing,
    Ours(Stage),
    Foreign(String),
}

/// One session's worktree, for one job.
pub(crate) struct SessionWorktree<'a> {
    pub(crate) job: &'a Operation,
    pub(crate) home: &'a Path,
    pub(crate) site: &'a Site,
    pub(crate) keep: &'a Path,
    pub(crate) trash: &'a Trash,
}

fn record_path(home: &Path, site: &Site) -> PathBuf {
    home.join("deeds").join(site.session.as_str())
}

fn read_record(home: &Path, site: &Site) -> Result<Option<OwnershipRecord>> {
    Ok(disk::read(&record_path(home, site))?
        .and_then(|record| serde_json::from_slice(&record).ok()))
}

fn find(home: &Path, site: &Site) -> Result<Found> {
    let Some(folder) = disk::look(&site.path)? else { return Ok(Found::Nothing) };
    let foreign = |what| Ok(Found::Foreign(format!("{} is {what}", site.path.display())));
    if !folder.is_dir() {
        return foreign(if folder.is_symlink() { "a symlink" } else { "not a folder" });
    }
    let record = read_record(home, site)?;
    if let Some(record) =
        record.filter(|it| (it.inode, it.born) == (folder.ino(), folder.created().ok()))
    {
        return Ok(Found::Ours(record.stage));
    }
    // A data folder that was copied has new inodes. Nothing is then assumed about its files.
    if entry::find(site)?.is_some_and(|entry| entry::is_linked(&site.path, &entry)) {
        return Ok(Found::Ours(Stage::Whole { checked_out: (0, 0) }));
    }
    foreign("a folder that ao did not make")
}

pub(crate) fn inspect(home: &Path, site: &Site) -> Result<Presence> {
    let entry = entry::find(site)?;
    let broken = |how| Presence::Foreign(format!("{} {how}", site.path.display()));
    Ok(match (find(home, site)?, entry) {
        // `make` redoes a half-made worktree.
        (Found::Nothing | Found::Ours(Stage::Partial { .. }), _) => Presence::Missing,
        (Found::Foreign(what), _) => Presence::Foreign(what),
        (_, None) => broken("is no longer a worktree of its repo"),
        (_, Some(entry)) if entry.join("locked").exists() => Presence::Locked,
        (_, Some(entry)) if entry::is_linked(&site.path, &entry) => Presence::Present,
        (_, Some(_)) => broken("has lost its .git file"),
    })
}

impl<'a> SessionWorktree<'a> {
    pub(crate) fn new(job: &'a Operation, trash: &'a Trash, worktree: &'a Worktree) -> Self {
        Self { job, home: &job.home, site: &worktree.site, keep: &worktree.keep, trash }
    }

    pub(crate) fn find(&self) -> Result<Found> {
        find(self.home, self.site)
    }

    /// Whether `ao` last left the worktree whole. If it has gone, someone else removed it.
    pub(crate) fn was_whole(&self) -> Result<bool> {
        Ok(read_record(self.home, self.site)?
            .is_some_and(|it| matches!(it.stage, Stage::Whole { .. })))
    }

    fn draft(&self) -> PathBuf {
        disk::beside(&self.site.path, ".ao-draft")
    }

    /// Makes the empty folder. It is never at its path without a record.
    pub(crate) fn found(&self, snapshot: Option<&str>) -> Result<()> {
        let draft = self.draft();
        disk::make_folder(&draft)?;
        self.write_record(&draft, Stage::Partial { snapshot: snapshot.map(str::to_owned) })?;
        fs::rename(&draft, &self.site.path).context("make", &self.site.path)
    }

    pub(crate) fn reach(&self, stage: Stage) -> Result<()> {
        self.write_record(&self.site.path, stage)
    }

    pub(crate) fn write_record(&self, folder: &Path, stage: Stage) -> Result<()> {
        let folder = fs::symlink_metadata(folder).context("look at", folder)?;
        let record = OwnershipRecord { inode: folder.ino(), born: folder.created().ok(), stage };
        let record = serde_json::to_vec(&record).map_err(|error| failed(error.to_string()))?;
        let path = record_path(self.home, self.site);
        let draft = disk::beside(&path, ".new");
        disk::write(&draft, record)?;
        fs::rename(&draft, &path).context("write", &path)
    }

    pub(crate) fn forget(&self) -> Result<()> {
        let draft = self.draft();
        fs::remove_dir(&draft).if_there("delete", &draft)?;
        disk::delete_file(&record_path(self.home, self.site))
    }

    /// The present moment, by the clock of the worktree's file system.
    pub(crate) fn now(&self) -> Result<ChangeTime> {
        let link = self.site.path.join(".git");
        let touched = fs::File::open(&link).and_then(|file| {
            file.set_modified(SystemTime::now())?;
            file.metadata()
        });
        Ok(changed_at(&touched.context("write", &link)?))
    }
}
