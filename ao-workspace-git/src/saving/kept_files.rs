//! Moving what a commit cannot hold between a worktree and the session's own folder.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ao_core::{
    Result,
    ports::{KeptKind, Saved},
};
use rustix::process::geteuid;

use crate::{
    disk::{self, IoContext},
    git::command::failed,
    git::path::RepoPath,
    git::repository::Project,
    git::worktree_entry::MODULES,
    ownership::{Found, SessionWorktree, Stage},
    saving::snapshot::Manifest,
    trash,
};

/// Where the repos of the worktree's submodules are kept.
const KEPT_MODULES: &str = ".git-modules";
/// The suffix of the folder for kept files that have no place in the worktree any more.
const ASIDE: &str = "-aside";
/// The suffix of a copy that is not yet complete.
const DRAFT: &str = ".ao-draft";

/// Moves the contents of `kept` into `folder`, except where something new has taken their place.
fn move_back(kept: &Path, folder: &Path) -> Result<()> {
    for item in disk::list(kept)? {
        let path = folder.join(item.file_name());
        match disk::look(&path)? {
            None => drop(disk::try_rename(&item.path(), &path)?),
            Some(found) if found.is_dir() && disk::is_folder(&item) => {
                move_back(&item.path(), &path)?
            }
            Some(_) => {}
        }
    }
    Ok(())
}

/// `name` in `folder`, if it is there and the way to it passes through no link.
fn reach(folder: &Path, name: &RepoPath) -> Result<Option<PathBuf>> {
    for above in name.path().ancestors().skip(1) {
        if !disk::look(&folder.join(above))?.is_some_and(|found| found.is_dir()) {
            return Ok(None);
        }
    }
    let path = name.under(folder);
    Ok(disk::look(&path)?.map(|_| path))
}

fn is_hollow(folder: &Path) -> bool {
    disk::list(folder)
        .is_ok_and(|items| items.iter().all(|it| disk::is_folder(it) && is_hollow(&it.path())))
}

impl SessionWorktree<'_> {
    /// Moves the listed files out of the worktree, except those that are kept already. Returns the
    /// ones that cannot be moved and have to be copied.
    pub(crate) fn move_out(&self, manifest: &Manifest) -> Result<Vec<RepoPath>> {
        let mut unmovable = Vec::new();
        for (name, _) in &manifest.kept {
            self.job.check_cancelled()?;
            if let Some(path) = reach(&self.site.path, name)?
                && let Some(kept) = self.make_room(name)?
                && !disk::try_rename(&path, &kept)?
            {
                unmovable.push(name.clone());
            }
        }
        Ok(unmovable)
    }

    pub(crate) fn copy_out(&self, names: &[RepoPath]) -> Result<()> {
        names
            .iter()
            .try_for_each(|name| self.copy(&name.under(&self.site.path), &name.under(self.keep)))
    }

    pub(crate) fn keep_modules(&self, entry: &Path) -> Result<()> {
        if let Some(modules) = reach(entry, &RepoPath::new(MODULES))?
            && let Some(kept) = self.make_room(&RepoPath::new(KEPT_MODULES))?
        {
            self.relocate(&modules, &kept)?;
        }
        Ok(())
    }

    /// The path at which `name` is to be kept, unless it is kept already.
    fn make_room(&self, name: &RepoPath) -> Result<Option<PathBuf>> {
        let kept = name.under(self.keep);
        disk::make_private_folder(kept.parent().unwrap_or(self.keep))?;
        Ok(disk::look(&kept)?.is_none().then_some(kept))
    }

    /// Undoes a removal that has not yet taken the folder, and says what is at the worktree's path.
    pub(crate) fn cancel_removal(&self) -> Result<Found> {
        let found = self.find()?;
        let Found::Ours(Stage::Removing { checked_out, copied }) = found else { return Ok(found) };
        for copy in copied.iter().map(|name| name.under(self.keep)) {
            self.trash.discard(&disk::beside(&copy, DRAFT))?;
            self.trash.discard(&copy)?;
        }
        move_back(self.keep, &self.site.path)?;
        self.clear_keep()?;
        self.reach(Stage::Whole { checked_out })?;
        Ok(Found::Ours(Stage::Whole { checked_out }))
    }

    /// Moves kept files back, over whatever the checkout or its hook put in their places.
    pub(crate) fn bring_back(&self, manifest: &Manifest, entry: &Path) -> Result<()> {
        let files =
            manifest.kept.iter().map(|(name, _)| (name.clone(), name.under(&self.site.path)));
        for (name, path) in files.chain([(RepoPath::new(KEPT_MODULES), entry.join(MODULES))]) {
            self.job.check_cancelled()?;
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
        // The first record holds across a rename, and the second after a copy.
        self.write_record(self.keep, whole())?;
        self.relocate(self.keep, &self.site.path)?;
        self.reach(whole())
    }

    /// Leaves nothing in the folder that a later removal could take for a file already kept.
    pub(crate) fn clear_keep(&self) -> Result<()> {
        if is_hollow(self.keep) {
            return self.trash.discard(self.keep);
        }
        let aside = disk::beside(self.keep, ASIDE).join(trash::unique_name());
        disk::make_parent(&aside)?;
        tracing::warn!(folder = %aside.display(), "kept files that no snapshot asked for were set aside");
        fs::rename(self.keep, aside).context("move", self.keep)
    }

    pub(crate) fn expire(&self, saved: &Saved) -> Result<()> {
        let exact = Project::open(self.job, &self.site.repo)
            .and_then(|it| it.manifest(&it.snapshot_of(saved)?));
        // Secrets must expire though the repo has gone. `saved` spells all names that are text.
        let spelt =
            saved.kept.iter().map(|it| (RepoPath::new(it.path.trim_end_matches('/')), it.kind));
        let kept = exact.map_or_else(|_| spelt.collect(), |manifest| manifest.kept);
        for (name, _) in kept.iter().filter(|(_, kind)| *kind == KeptKind::Ignored) {
            reach(self.keep, name)?.map_or(Ok(()), |kept| self.trash.discard(&kept))?;
        }
        Ok(())
    }

    /// Discards the kept files, and any that [`Self::clear_keep`] set aside.
    pub(crate) fn discard_kept(&self) -> Result<()> {
        self.trash.discard(&disk::beside(self.keep, ASIDE))?;
        self.trash.discard(self.keep)
    }

    /// Moves `from` to `to`. At every instant, each of the two is either whole or not there.
    pub(crate) fn relocate(&self, from: &Path, to: &Path) -> Result<()> {
        disk::make_parent(to)?;
        if disk::try_rename(from, to)? {
            return Ok(());
        }
        self.copy(from, to)?;
        self.trash.discard(from)
    }

    fn copy(&self, from: &Path, to: &Path) -> Result<()> {
        let draft = disk::resolved(&disk::beside(to, DRAFT));
        self.trash.discard(&draft)?;
        let cp = self.job.program("cp", Path::new("/")).args(["-RPp", "--"]);
        let output = cp.args([&disk::resolved(from), &draft]).output()?;
        if output.status.success() {
            return fs::rename(&draft, to).context("move", &draft);
        }
        self.trash.discard(&draft)?;
        let chown =
            format!("sudo chown -R {} {}", geteuid().as_raw(), disk::quoted(&self.site.path));
        Err(failed(format!("{} can be neither moved nor copied", from.display()))
            .hint(format!("delete it, or if it is another user's, run `{chown}`; then try again"))
            .detail(output.stderr.trim_end()))
    }
}
