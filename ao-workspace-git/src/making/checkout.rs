//! Making a worktree from its branch, or handing over to a restore.

use std::path::PathBuf;

use ao_core::{Error, ErrorCode, Result, ports::Saved};

use super::{hook, plan::create_branch, restore};
use crate::{
    disk::{self, ChangeTime},
    git::*,
    included_files,
    ownership::{Folder, State},
    saving::{kept_files, remove, repair, snapshot},
    submodules,
};

/// `local` are the agent's own files. Returns warnings.
pub(crate) fn make(
    folder: &Folder<'_>,
    saved: Option<&Saved>,
    local: &[PathBuf],
) -> Result<Vec<String>> {
    let (repo, state) = (folder.repo.require()?, kept_files::cancel_removal(folder)?);
    let (checked_out, mut warnings) = match (&state, saved) {
        (State::Whole { .. }, _) => return relink(folder).and(Ok(Vec::new())),
        (State::Foreign(what), _) => {
            return Err(failed(what).hint("move it out of the way, then try again"));
        }
        (_, Some(saved)) if saved.is_committed() => {
            let commit = snapshot::commit_of(repo, saved)?;
            if !snapshot::is_complete(folder.session, &commit)? {
                return Err(repair::repair(folder.session, &saved.reference, &commit)?);
            }
            restore::restore(folder, &state, &commit, local)?
        }
        (State::Partial { snapshot: Some(commit) }, _) => {
            restore::restore(folder, &state, commit, local)?
        }
        // The repo had gone when the work was saved, so the whole folder was kept.
        (_, Some(saved)) if !saved.kept.is_empty() => {
            return kept_files::bring_back_whole(folder)
                .and_then(|()| relink(folder))
                .and(Ok(Vec::new()));
        }
        _ => check_out(folder, &state, local)?,
    };
    warnings.extend(kept_files::clear(folder)?);
    folder.set_state(State::Whole { checked_out }).and(Ok(warnings))
}

/// Links a whole worktree to its repo again, if it has lost its link or its entry.
fn relink(folder: &Folder<'_>) -> Result<()> {
    if disk::metadata(&folder.path.join(".git"))?.is_some_and(|link| !link.is_file()) {
        return Ok(());
    }
    match folder.session.entry()? {
        Some(entry) if worktree_entry::is_linked(folder.path, &entry) => Ok(()),
        Some(entry) => worktree_entry::link(folder.path, &entry),
        None => folder.git(&add_entry(folder)?, &["read-tree", "HEAD"]).run(),
    }
}

fn check_out(
    folder: &Folder<'_>,
    state: &State,
    local: &[PathBuf],
) -> Result<(ChangeTime, Vec<String>)> {
    remove::make_way(folder, state)?;
    let entry = match folder.session.entry()? {
        // The entry of a folder that was deleted by hand still has its HEAD and its staged work.
        Some(entry) => {
            folder.create(None)?;
            worktree_entry::link(folder.path, &entry)?;
            disk::delete_file(&entry.join("index.lock")).and(Ok(entry))?
        }
        None => add_entry(folder)?,
    };
    let from_index = ["checkout-index", "--all", "--force", "--index"];
    let from_head = ["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"];
    // By default git writes one file at a time. With 0, it has a worker for each core.
    let workers = folder.repo.setting("checkout.workers")?.unwrap_or("0");
    let git = folder.git(&entry, &["-c", &format!("checkout.workers={workers}")]);
    let git =
        git.args(if entry.join("index").exists() { from_index.as_slice() } else { &from_head });
    let hooks_path = hook::find_during(folder.repo, || git.run())?;
    let checked_out = folder.now()?;
    let mut warnings = submodules::check_out(folder.repo, folder.path, |_| true)?;
    included_files::copy(folder.repo, folder.path, local, hooks_path.as_deref())?;
    warnings.extend(hook::run(folder, hooks_path)?);
    Ok((checked_out, warnings))
}

/// Adds a new entry to the repo, first making the branch and the folder if they are missing.
fn add_entry(folder: &Folder<'_>) -> Result<PathBuf> {
    let Folder { session, repo, .. } = folder;
    let (site, branch) = (&session.site, &session.branch);
    let (upstreams, _lock) = (remotes::tips(repo, branch)?, repo.lock()?);
    if repo.tip(branch)?.is_some() {
        worktree_entry::check_free(repo, branch, None)?;
    } else {
        let gone = format!("the commit {} is no longer in the repo", site.base_commit);
        let gone = Error::new(ErrorCode::InvalidRef, gone).hint("fetch it, or spawn a new session");
        create_branch(repo, branch, &session.last_tip()?.ok_or(gone)?)?;
        if let Some((remote, _)) = upstreams.first() {
            for (key, value) in [("remote", remote), ("merge", &branch.to_ref())] {
                repo.git(&["config", "--local", &format!("branch.{branch}.{key}"), value]).run()?;
            }
        }
    }
    if !disk::exists(folder.path)? {
        folder.create(None)?;
    }
    worktree_entry::add(repo, site, site.session.as_str(), &Default::default())
}
