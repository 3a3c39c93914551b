//! A temporary index and object folder, in which git can work without changing the repo.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use ao_core::Result;
use tempfile::TempDir;

use super::{command::*, ids::ObjectId, path::RepoPath, repository::Repository};
use crate::disk::{self, IoContext};

/// Where they are in the data folder. `TMPDIR` is not used, since it may be deleted at any time.
const FOLDER: &str = "scratch";

/// Overrides the settings that would hide files from git, or spend time on temporary objects.
#[rustfmt::skip]
const SETTINGS: &[&str] = &[
    "core.splitIndex=false", "core.sparseCheckout=false", "core.safecrlf=false", "core.fsync=none",
    "core.looseCompression=0", "pack.compression=1", "fastimport.unpackLimit=0", "pack.packSizeLimit=0",
    NO_HOOKS,
];

/// Its git reads the repo's objects, and writes new ones to a folder that is deleted on drop.
pub(crate) struct Scratch<'a> {
    pub(crate) repo: &'a Repository,
    /// By default the common directory.
    pub(crate) git_dir: PathBuf,
    /// By default the scratch folder itself.
    pub(crate) work_tree: PathBuf,
    folder: TempDir,
}

fn own_prefix() -> String {
    format!("{}-", std::process::id())
}

/// Deletes the scratch folders that an earlier process left in the data folder `home`.
pub(crate) fn delete_abandoned_scratch(home: &Path) -> Result<()> {
    let mut folders = disk::list(&home.join(FOLDER))?;
    folders.retain(|it| !it.file_name().to_string_lossy().starts_with(&own_prefix()));
    folders.iter().try_for_each(|it| disk::delete_all(&it.path()))
}

/// A temporary folder in the data folder `home`.
pub(crate) fn scratch_folder(home: &Path) -> Result<TempDir> {
    let parent = disk::resolved(&home.join(FOLDER));
    disk::make_private_folder(&parent)?;
    TempDir::with_prefix_in(own_prefix(), &parent).context("write in", &parent)
}

impl<'a> Scratch<'a> {
    pub(crate) fn new(repo: &'a Repository) -> Result<Self> {
        let folder = scratch_folder(&repo.operation.home)?;
        let objects = RepoPath::new(repo.common_dir.join("objects"));
        disk::write(&folder.path().join("objects/info/alternates"), objects.quoted_line())?;
        Ok(Self { repo, git_dir: repo.common_dir.clone(), work_tree: folder.path().into(), folder })
    }

    /// A path for a temporary file. `index` and `objects` are git's.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn git(&self, args: &[&str]) -> Command {
        let git = self.repo.operation.git_in(&self.git_dir, &self.work_tree, &[]);
        let git = git.settings(SETTINGS).args(args).env("GIT_INDEX_FILE", self.path("index"));
        git.env("GIT_OBJECT_DIRECTORY", self.path("objects"))
    }

    /// The blob ids of files, from `git hash-object` with `options`.
    pub(crate) fn hash(&self, options: &[&str], paths: &[&RepoPath]) -> Result<Vec<ObjectId>> {
        let input: Vec<_> = paths.iter().flat_map(|path| path.quoted_line()).collect();
        let hash = self.git(&["hash-object", "--stdin-paths"]).args(options).input(input);
        let ids = if paths.is_empty() { String::new() } else { hash.text()? };
        let ids: Vec<_> = ids.lines().map(ObjectId::new).collect();
        let incomplete = failed(format!("git hashed {} of {} files", ids.len(), paths.len()));
        if ids.len() == paths.len() { Ok(ids) } else { Err(incomplete) }
    }

    /// Copies the objects `ids`, one to a line, into the repo, and then runs `set_ref`. `by` names
    /// the caller, and only one call at a time may use that name.
    ///
    /// A `git gc --prune=now` first reads the refs and then deletes what they did not reach, so it
    /// can delete loose objects even after a new ref to them has been written and checked. It never
    /// deletes a pack that appeared after it began, or one with a `.keep` file. So the objects go
    /// into a pack that has a `.keep` file until their ref exists, as with `git fetch`.
    pub(crate) fn publish(
        &self,
        ids: &str,
        by: &str,
        set_ref: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let pack = self.git(&["pack-objects", "--quiet", "--window=0"]).args([self.path("pack")]);
        let name = format!("pack-{}", pack.input(format!("{ids}\n")).text()?);
        let folder = self.repo.common_dir.join("objects/pack");
        let note = format!("ao is saving {by}\n");
        // git finds a pack by its index, so that comes last.
        let drafts = ["pack", "idx"].map(|it| folder.join(format!("ao-{by}.{it}-draft")));
        let parts = [(format!("{name}.pack"), &drafts[0]), (format!("{name}.idx"), &drafts[1])];
        let published = (|| {
            disk::write(&folder.join(format!("{name}.keep")), &note)?;
            for (part, draft) in &parts {
                disk::delete_file(draft)?;
                let copied = fs::copy(self.path(part), draft);
                copied.and_then(|_| File::open(draft)?.sync_data()).context("write", draft)?;
            }
            parts.iter().try_for_each(|(part, draft)| disk::rename(draft, &folder.join(part)))?;
            File::open(&folder).and_then(|it| it.sync_all()).context("sync", &folder)?;
            set_ref()
        })();
        // This also finds the `.keep` file of an earlier call that crashed.
        let mut temporary: Vec<_> = disk::list(&folder)?.iter().map(fs::DirEntry::path).collect();
        temporary.retain(|it| it.extension().is_some_and(|extension| extension == "keep"));
        temporary.retain(|it| fs::read_to_string(it).is_ok_and(|text| text == note));
        temporary.iter().chain(&drafts).try_for_each(|it| disk::delete_file(it)).and(published)
    }
}
