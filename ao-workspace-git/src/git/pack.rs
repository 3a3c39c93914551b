//! Moving new objects into the repo, safely against a `git gc --prune=now` that runs meanwhile.
//!
//! A gc first reads the refs and then deletes what they did not reach, so it can delete loose
//! objects even after a new ref to them has been written and checked. It never deletes a pack that
//! appeared after it began, or one with a `.keep` file. So objects are added as `git fetch` adds
//! them: in a pack that has a `.keep` file until their ref exists.

use std::{
    fs::{self, File},
    path::Path,
};

use ao_core::{Result, ports::Site};

use crate::{
    disk::{self, IoContext},
    git::refs::Id,
    git::repository::Project,
    git::scratch::Scratch,
};

impl Project<'_> {
    /// The `git rev-list` command for the objects that `snapshot` needs and no other branch holds.
    /// `missing` says what it does about objects that the repo lacks.
    pub(crate) fn list_own_objects(
        &self,
        site: &Site,
        snapshot: &str,
        missing: &str,
    ) -> Result<Vec<String>> {
        let (missing, own) = (format!("--missing={missing}"), format!("--exclude={}", site.branch));
        let list = ["rev-list", "--objects", "--no-object-names", &missing, snapshot];
        let others = ["--not", &own, "--branches", "--remotes"];
        let base = self.store.commit(&site.base_commit)?;
        let args = list.into_iter().chain(others).map(Id::from).chain(base);
        Ok(args.chain(["--".into()]).collect())
    }

    /// Whether the repo has every object that `snapshot` needs.
    pub(crate) fn is_complete(&self, site: &Site, snapshot: &str) -> Result<bool> {
        let list = self.list_own_objects(site, snapshot, "allow-promisor")?;
        Ok(self.git(&[]).args(list).output()?.status.success())
    }
}

impl Scratch<'_> {
    /// Copies `objects`, one id to a line, into the repo, and then runs `set_ref`.
    /// Only one call at a time may use the name `owner`.
    pub(crate) fn publish(
        &self,
        objects: Vec<u8>,
        owner: &str,
        set_ref: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let pack = self.git(&["pack-objects", "--quiet", "--window=0"]).args([self.path("pack")]);
        let name = format!("pack-{}", pack.input(objects).text()?);
        let folder = self.project.repo.common_dir.join("objects/pack");
        let file = |extension| folder.join(format!("{name}.{extension}"));
        let draft = |extension| folder.join(format!("ao-{owner}.{extension}-draft"));
        let note = format!("ao is saving {owner}\n");
        let published = (|| {
            disk::write(&file("keep"), &note)?;
            for extension in ["pack", "idx"] {
                copy_synced(&self.path(&format!("{name}.{extension}")), &draft(extension))?;
            }
            // git finds a pack by its index, so that comes last.
            for extension in ["pack", "idx"] {
                fs::rename(draft(extension), file(extension)).context("write", &file(extension))?;
            }
            File::open(&folder).and_then(|it| it.sync_all()).context("sync", &folder)?;
            set_ref()
        })();
        // This also finds the `.keep` file of an earlier call that crashed.
        for path in disk::list(&folder)?.iter().map(fs::DirEntry::path) {
            let is_keep = path.extension().is_some_and(|extension| extension == "keep");
            if is_keep && fs::read(&path).is_ok_and(|text| text == note.as_bytes())
                || ["pack", "idx"].map(draft).contains(&path)
            {
                disk::delete_file(&path)?;
            }
        }
        published
    }
}

fn copy_synced(from: &Path, to: &Path) -> Result<()> {
    disk::delete_file(to)?;
    fs::copy(from, to).and_then(|_| File::open(to)?.sync_data()).context("write", to)
}
