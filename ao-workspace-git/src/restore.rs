//! Making a worktree from its [snapshot](crate::snapshot).

use std::{collections::BTreeMap, path::Path};

use ao_core::{Error, ErrorCode, Result};

use crate::{
    disk::{self, Doing},
    entry,
    index::Bench,
    name::listed,
    place::{Found, Moment, Place},
    project::Project,
    snapshot::Manifest,
};

impl Place<'_> {
    pub(crate) fn restore(
        &self,
        project: &Project<'_>,
        found: &Found,
        snapshot: &str,
    ) -> Result<Moment> {
        let manifest = project.manifest(snapshot)?;
        let contents = project.entry_contents(&manifest)?;
        let stale = entry::find(self.site)?;
        self.missing_branches(project, &manifest, stale.as_deref())?;
        self.rescue(project, found, stale.as_deref())?;
        self.remove_folder(project, found, None)?;
        self.unregister(project, true)?;

        let lock = project.lock()?;
        for (branch, tip) in self.missing_branches(project, &manifest, None)? {
            project.create_branch(branch, tip)?;
        }
        self.found(Some(snapshot))?;
        let entry = project.register(self.site, manifest.entry_name.as_deref(), &contents)?;
        drop(lock);

        let checked_out = self.write_files(project, &entry, snapshot, &manifest)?;
        self.bring_back(&manifest, &entry)?;
        self.copy_included()?;
        for (name, mode) in &manifest.modes {
            let path = name.under(&self.site.path);
            if disk::look(&path)?.is_some_and(|found| !found.is_symlink()) {
                disk::set_mode(&path, *mode).doing("set the mode of", &path)?;
            }
        }
        // Or every `git status` that may not write the index would reread every file.
        let refresh = ["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"];
        self.job.git_on(&entry, &self.site.path, &refresh).output()?;
        Ok(checked_out)
    }

    /// The branches to make again. Fails if one that is there cannot be used as it was.
    fn missing_branches<'m>(
        &'m self,
        project: &Project<'_>,
        manifest: &'m Manifest,
        own_entry: Option<&Path>,
    ) -> Result<Vec<(&'m str, &'m str)>> {
        let mut saved = BTreeMap::new();
        let no_entry = manifest.head.as_ref().filter(|_| manifest.entry_name.is_none());
        saved
            .extend(manifest.summary.tip.as_ref().or(no_entry).map(|tip| (&self.site.branch, tip)));
        saved.extend(manifest.head_branch.as_ref().zip(manifest.head.as_ref()));
        let mut missing = Vec::new();
        for (branch, was) in saved {
            match project.tip(branch)? {
                None => missing.push((branch.as_str(), was.as_str())),
                Some(tip) if tip == *was => project.require_free(branch, own_entry)?,
                Some(tip) => {
                    let message = format!(
                        "the branch {branch} has moved from {was:.7} to {tip:.7} since the work was saved"
                    );
                    return Err(Error::new(ErrorCode::BranchMoved, message).hint(format!(
                        "keep its commits under another name with `git branch -m {branch} NEW-NAME`, then try again"
                    )));
                }
            }
        }
        Ok(missing)
    }

    fn write_files(
        &self,
        project: &Project<'_>,
        entry: &Path,
        snapshot: &str,
        manifest: &Manifest,
    ) -> Result<Moment> {
        let (scratch, folder) = (disk::scratch()?, &self.site.path);
        let bench =
            Bench { job: self.job, git_dir: entry, folder, index: &scratch.path().join("index") };
        if !entry.join("index").exists() && manifest.head.is_some() {
            self.job.git_on(entry, folder, &["read-tree", "HEAD"]).bytes()?;
        }
        bench.git(&["read-tree", snapshot]).bytes()?;
        let files = bench.list(false)?.staged;
        let present = files.keys().filter(|name| manifest.absent.binary_search(name).is_err());
        bench
            .git(&["checkout-index", "--force", "-z", "--stdin"])
            .input(listed(present))
            .bytes()?;
        let checked_out = self.now()?;
        for name in &manifest.folders {
            disk::make_folder(&name.under(folder))?;
        }
        self.run_hook(project, entry)?;

        // A checkout may convert what was never converted on its way in, and a hook may edit it.
        let verbatim: Vec<_> = manifest.verbatim.iter().collect();
        for (name, written) in verbatim.iter().zip(bench.hash(&["--no-filters"], &verbatim)?) {
            if let Some(saved) = files.get(*name).filter(|saved| saved.id != written) {
                disk::write(&name.under(folder), project.store.read(&saved.id)?)?;
            }
        }
        Ok(checked_out)
    }
}
