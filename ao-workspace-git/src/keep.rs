//! Moving what a commit cannot hold between a worktree and the session's own folder.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use ao_core::{
    Result,
    ports::{KeptKind, Saved},
};

use crate::{
    disk::{self, Doing},
    entry::MODULES,
    name::Name,
    place::{Place, Stage},
    project::Project,
    snapshot::Manifest,
    trash,
};

/// Where the repos of the worktree's submodules are kept.
const KEPT_MODULES: &str = ".git-modules";

/// `name` in `folder`, if it is there and the way to it passes through no link.
fn reach(folder: &Path, name: &Name) -> Result<Option<PathBuf>> {
    for above in name.path().ancestors().skip(1) {
        if !disk::look(&folder.join(above))?.is_some_and(|found| found.is_dir()) {
            return Ok(None);
        }
    }
    let path = name.under(folder);
    Ok(disk::look(&path)?.map(|_| path))
}

fn is_hollow(folder: &Path) -> Result<bool> {
    for item in disk::list(folder)? {
        if !item.file_type().is_ok_and(|kind| kind.is_dir()) || !is_hollow(&item.path())? {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Place<'_> {
    /// Moves the listed files out of the worktree, but for those that are kept already.
    pub(crate) fn keep_files(&self, manifest: &Manifest) -> Result<()> {
        for (name, _) in &manifest.kept {
            if let Some(path) = reach(&self.site.path, name)? {
                self.put_away(&path, name)?;
            }
        }
        Ok(())
    }

    pub(crate) fn keep_modules(&self, entry: &Path) -> Result<()> {
        let modules = reach(entry, &Name::new(MODULES))?;
        modules.map_or(Ok(()), |modules| self.put_away(&modules, &Name::new(KEPT_MODULES)))
    }

    fn put_away(&self, path: &Path, name: &Name) -> Result<()> {
        disk::make_private_folder(self.keep)?;
        let kept = name.under(self.keep);
        if disk::look(&kept)?.is_some() { Ok(()) } else { self.relocate(path, &kept) }
    }

    /// Moves kept files back, over whatever the checkout or its hook put in their places.
    pub(crate) fn bring_back(&self, manifest: &Manifest, entry: &Path) -> Result<()> {
        let files =
            manifest.kept.iter().map(|(name, _)| (name.clone(), name.under(&self.site.path)));
        for (name, path) in files.chain([(Name::new(KEPT_MODULES), entry.join(MODULES))]) {
            self.job.still_wanted()?;
            if let Some(kept) = reach(self.keep, &name)? {
                self.trash.discard(&path)?;
                self.relocate(&kept, &path)?;
            }
        }
        Ok(())
    }

    pub(crate) fn keep_whole(&self) -> Result<()> {
        self.clear_keep()?;
        self.relocate(&self.site.path, self.keep)
    }

    pub(crate) fn bring_back_whole(&self) -> Result<()> {
        let whole = || Stage::Whole { checked_out: (0, 0) };
        // The first deed holds across a rename, and the second after a copy.
        self.write_deed(self.keep, whole())?;
        self.relocate(self.keep, &self.site.path)?;
        self.reach(whole())
    }

    /// Leaves nothing in the folder that a later removal could take for a file already kept.
    pub(crate) fn clear_keep(&self) -> Result<()> {
        if is_hollow(self.keep)? {
            return self.trash.discard(self.keep);
        }
        let aside = disk::beside(self.keep, &format!("-{}", trash::unique_name()));
        tracing::warn!(folder = %aside.display(), "kept files that no snapshot asked for were set aside");
        fs::rename(self.keep, aside).doing("move", self.keep)
    }

    pub(crate) fn expire(&self, saved: &Saved) -> Result<()> {
        let exact =
            Project::open(self.job, &self.site.repo).and_then(|it| it.manifest(&saved.commit));
        // Secrets must expire though the repo has gone. `saved` spells all names that are text.
        let spelt = saved.kept.iter().map(|it| (Name::new(it.path.trim_end_matches('/')), it.kind));
        let kept = exact.map_or_else(|_| spelt.collect(), |manifest| manifest.kept);
        for (name, _) in kept.iter().filter(|(_, kind)| *kind == KeptKind::Ignored) {
            reach(self.keep, name)?.map_or(Ok(()), |kept| self.trash.discard(&kept))?;
        }
        Ok(())
    }

    /// Moves `from` to `to`. At every instant, each of the two is either whole or not there.
    pub(crate) fn relocate(&self, from: &Path, to: &Path) -> Result<()> {
        disk::make_parent(to)?;
        match trash::rename(from, to) {
            Err(error) if error.kind() == ErrorKind::CrossesDevices => {
                let draft = disk::resolved(&disk::beside(to, ".ao-draft"));
                self.trash.discard(&draft)?;
                let copy = self.job.program("cp", Path::new("/")).args(["-RPp", "--"]);
                copy.args([&disk::resolved(from), &draft]).bytes()?;
                fs::rename(&draft, to).doing("move", &draft)?;
                self.trash.discard(from)
            }
            result => result.doing("move", from),
        }
    }
}
