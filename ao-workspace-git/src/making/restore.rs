//! Making a worktree from its [snapshot].

use std::{collections::BTreeMap, path::PathBuf};

use ao_core::{Error, ErrorCode, Result};

use super::{hook, plan::create_branch};
use crate::{
    disk::{self, ChangeTime},
    git::*,
    included_files,
    mirror::home_refs,
    ownership::{Folder, State},
    saving::{extract, kept_files, remove, snapshot, snapshot::Manifest},
    session::Session,
    submodules,
};

/// Returns the time of the checkout, and warnings.
pub(super) fn restore(
    folder: &Folder<'_>,
    state: &State,
    commit: &CommitId,
    local: &[PathBuf],
) -> Result<(ChangeTime, Vec<String>)> {
    let Folder { session, repo, path, .. } = *folder;
    let manifest = snapshot::manifest(repo, commit)?;
    let contents = snapshot::entry_contents(repo, commit)?;
    // Refuse before anything is changed. The branches are checked again under the lock.
    lost_branches(session, &manifest)?;
    remove::make_way(folder, state)?;
    kept_files::keep_submodules(folder)?;
    remove::remove_entry(folder)?;

    let lock = repo.lock()?;
    for (branch, tip) in lost_branches(session, &manifest)? {
        create_branch(repo, &branch, &tip)?;
    }
    folder.create(Some(commit))?;
    let name = manifest.entry_name.as_deref().unwrap_or(session.site.session.as_str());
    let entry = worktree_entry::add(repo, &session.site, name, &contents)?;
    drop(lock);

    if !entry.join("index").exists() && manifest.head.is_some() {
        folder.git(&entry, &["read-tree", "HEAD"]).run()?;
    }
    let mut files = list_tree(repo, &["-r", commit])?;
    files.retain(|path, _| manifest.absent.binary_search(path).is_err());
    let mut scratch = Scratch::new(repo)?;
    (scratch.git_dir, scratch.work_tree) = (entry.clone(), path.into());
    let hooks_path = hook::find_during(repo, || extract::check_out(&scratch, commit, &files))?;
    let checked_out = folder.now()?;
    manifest.folders.iter().try_for_each(|it| disk::make_folder(&it.under(path)))?;
    let mut warnings = Vec::from_iter(hook::run(folder, hooks_path.clone())?);
    extract::fix_verbatim(&scratch, &manifest, &files)?;
    kept_files::bring_back(folder, &manifest, &entry)?;
    // The files of a submodule with no changes may have expired.
    let has_expired = |it: &RepoPath| {
        manifest.kept.iter().any(|(kept, _)| kept == it) && !it.under(path).join(".git").exists()
    };
    warnings.extend(submodules::check_out(repo, path, has_expired)?);
    warnings.extend(home_refs::note_on_side_refs(session)?);
    included_files::copy(repo, path, local, hooks_path.as_deref())?;
    extract::set_modes(path, extract::modes(&manifest, &files))?;
    // Otherwise every `git status` that may not write the index would read every file again.
    let refresh = ["update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh"];
    folder.git(&entry, &refresh).output().and(Ok((checked_out, warnings)))
}

/// The branches to make again. Fails if one that exists has moved, or is in use elsewhere.
fn lost_branches(session: &Session, manifest: &Manifest) -> Result<Vec<(BranchName, CommitId)>> {
    let head_without_entry = manifest.head.clone().filter(|_| manifest.entry_name.is_none());
    let tip = manifest.summary.tip.as_ref().map(CommitId::new).or(head_without_entry);
    let mut saved = BTreeMap::from_iter(tip.map(|tip| (session.branch.clone(), tip)));
    saved.extend(manifest.head_branch.clone().zip(manifest.head.clone()));
    let (repo, entry, mut missing) = (&session.repo, session.entry()?, Vec::new());
    for (branch, was) in saved {
        match repo.tip(&branch)? {
            None => missing.push((branch, was)),
            Some(tip) if tip == was => worktree_entry::check_free(repo, &branch, entry.as_deref())?,
            Some(tip) => return Err(branch_moved(&branch, &was, &tip)),
        }
    }
    Ok(missing)
}

pub(crate) fn branch_moved(branch: &BranchName, was: &str, tip: &str) -> Error {
    let message =
        format!("the branch {branch} has moved from {was:.7} to {tip:.7} since the work was saved");
    Error::new(ErrorCode::BranchMoved, message).hint(format!(
        "keep its commits under another name with `git branch -m {branch} NEW-NAME`, then try again"
    ))
}
