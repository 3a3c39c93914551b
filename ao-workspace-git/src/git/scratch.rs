//! A temporary index and object folder, in which git can work without changing the repo.

use std::{
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process,
};

use ao_core::Result;
use tempfile::TempDir;

use crate::{
    disk::{self, IoContext},
    git::command::{NO_HOOKS, Run},
    git::path::RepoPath,
    git::repository::Project,
    trash,
};

/// The folder of the data folder that holds them. `TMPDIR` may be deleted while a daemon runs.
const FOLDER: &str = "scratch";

/// Overrides the settings that would hide files from git, or spend time on temporary objects.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "core.splitIndex=false", "core.sparseCheckout=false", "core.safecrlf=false", "core.fsync=none",
    "core.looseCompression=0", "fastimport.unpackLimit=0", "pack.packSizeLimit=0", NO_HOOKS,
];

/// Its git reads the repo's objects, and writes new ones to a folder that is deleted on drop.
pub(crate) struct Scratch<'a> {
    pub(crate) project: &'a Project<'a>,
    git_dir: PathBuf,
    pub(crate) work_tree: PathBuf,
    folder: TempDir,
}

fn own_prefix() -> String {
    format!("{}-", process::id())
}

/// Deletes the scratch folders that an earlier process left in the data folder `home`.
pub(crate) fn delete_abandoned(home: &Path) -> Result<()> {
    let mut folders = disk::list(&home.join(FOLDER))?;
    folders.retain(|it| !it.file_name().as_bytes().starts_with(own_prefix().as_bytes()));
    folders.iter().try_for_each(|it| trash::delete(&it.path()))
}

impl<'a> Scratch<'a> {
    /// `entry` is the git directory of `work_tree`. The default for it is the common directory.
    pub(crate) fn new(
        project: &'a Project<'a>,
        entry: Option<&Path>,
        work_tree: Option<&Path>,
    ) -> Result<Self> {
        let parent = disk::resolved(&project.job.home.join(FOLDER));
        disk::make_private_folder(&parent)?;
        let folder = TempDir::with_prefix_in(own_prefix(), &parent).context("write in", &parent)?;
        let objects = RepoPath::new(project.repo.common_dir.join("objects").as_os_str().as_bytes());
        disk::write(&folder.path().join("objects/info/alternates"), objects.quoted_line())?;
        let git_dir = entry.unwrap_or(&project.repo.common_dir).to_owned();
        let work_tree = work_tree.unwrap_or(folder.path()).to_owned();
        Ok(Self { project, git_dir, work_tree, folder })
    }

    /// A path for a temporary file. `index` is the index.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn git(&self, args: &[&str]) -> Run<'a> {
        let settings = SETTINGS.iter().flat_map(|setting| ["-c", setting]);
        let args: Vec<_> = settings.chain(args.iter().copied()).collect();
        let git = self.project.job.git_on(&self.git_dir, &self.work_tree, &args);
        git.env("GIT_INDEX_FILE", self.path("index"))
            .env("GIT_OBJECT_DIRECTORY", self.path("objects"))
    }
}
