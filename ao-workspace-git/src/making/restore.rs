//! Making a worktree from its [snapshot](crate::saving::snapshot).

use std::{collections::BTreeMap, path::Path};

use ao_core::{Error, ErrorCode, Result};

use crate::{
    disk,
    git::path::listed,
    git::refs::Files,
    git::repository::Project,
    git::scratch::Scratch,
    git::worktree_entry as entry,
    ownership::{ChangeTime, Found, SessionWorktree},
    saving::modes,
    saving::snapshot::Manifest,
};

impl SessionWorktree<'_> {
    pub(crate) fn restore(
        &self,
        project: &Project<'_>,
        found: &Found,
        snapshot: &str,
    ) -> Result<ChangeTime> {
        let manifest = project.manifest(snapshot)?;
        let contents = project.entry_contents(snapshot)?;
        let stale = entry::find(self.site)?;
        self.missing_branches(project, &manifest, stale.as_deref())?;
        self.rescue(project, found, stale.as_deref())?;
        self.remove_unsaved(project, found)?;
        self.unregister(project, true)?;

        let lock = project.lock()?;
        for (branch, tip) in self.missing_branches(project, &manifest, None)? {
            project.create_branch(branch, tip)?;
        }
        self.found(Some(snapshot))?;
        let entry = project.register(self.site, manifest.entry_name.as_deref(), &contents)?;
        drop(lock);

        let mut files = project.list_tree(&["-r", snapshot])?;
        files.retain(|name, _| manifest.absent.binary_search(name).is_err());
        let folder = &self.site.path;
        if !entry.join("index").exists() && manifest.head.is_some() {
            self.job.git_on(&entry, folder, &["read-tree", "HEAD"]).bytes()?;
        }
        let scratch = Scratch::new(project, Some(&entry), Some(folder))?;
        check_out_files(&scratch, snapshot, &files)?;
        let checked_out = self.now()?;
        for name in &manifest.folders {
            disk::make_folder(&name.under(folder))?;
        }
        self.run_hook(project, &entry)?;
        rewrite_verbatim(&scratch, &manifest, &files)?;
        self.bring_back(&manifest, &entry)?;
        self.copy_included(project)?;
        modes::apply(&modes::saved(&manifest, &files), folder)?;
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
}

/// Writes some of a snapshot's files into the worktree.
pub(crate) fn check_out_files(scratch: &Scratch<'_>, snapshot: &str, files: &Files) -> Result<()> {
    scratch.git(&["read-tree", snapshot]).bytes()?;
    let checkout = scratch.git(&["checkout-index", "--force", "-z", "--stdin"]);
    checkout.input(listed(files.keys())).bytes().map(drop)
}

/// Undoes what a checkout or its hook changed in those of `files` that were stored unconverted.
pub(crate) fn rewrite_verbatim(
    scratch: &Scratch<'_>,
    manifest: &Manifest,
    files: &Files,
) -> Result<()> {
    let names: Vec<_> = manifest.verbatim.iter().filter(|name| files.contains_key(*name)).collect();
    for (name, written) in names.iter().zip(scratch.hash(&["--no-filters"], &names)?) {
        if let Some(saved) = files.get(*name).filter(|saved| saved.id != written) {
            let blob = scratch.git(&["cat-file", "blob", &saved.id]).bytes()?;
            disk::write(&name.under(&scratch.work_tree), blob)?;
        }
    }
    Ok(())
}
