//! Removing a worktree once its work is saved, and purging the saved work.

use ao_core::{
    Result,
    ports::{Removal, Saved},
};

use super::{capture::*, kept_files, save, snapshot};
use crate::{
    disk::{self, ChangeTime, IoContext},
    git::*,
    ownership::*,
    session::*,
};

pub(crate) fn remove(folder: &Folder<'_>, saved: Option<&Saved>) -> Result<Removal> {
    let state = kept_files::cancel_removal(folder)?;
    let has_repo = folder.repo.exists()? && saved.is_none_or(Saved::is_committed);
    match (&state, saved) {
        (State::Missing | State::Foreign(_), _) => {}
        // With no repo to hold any of the work, the whole folder is kept.
        (_, Some(_)) if !has_repo => {
            kept_files::clear(folder)?;
            kept_files::relocate(folder, folder.path, folder.keep)?;
        }
        (_, None) if !has_repo => folder.trash.discard(folder.path)?,
        (&State::Whole { checked_out }, Some(saved)) => {
            // After a failure the worktree is made whole again, for whoever mends the cause.
            let removed = discard_saved(folder, checked_out, saved);
            removed.inspect_err(|_| drop(kept_files::cancel_removal(folder)))?;
        }
        _ => discard_unused(folder, &state)?,
    }
    if has_repo {
        saved.map_or(Ok(()), |_| kept_files::keep_submodules(folder))?;
        remove_entry(folder)?;
    }
    folder.delete_record()?;
    Ok(match state {
        State::Missing => Removal::AlreadyGone,
        State::Foreign(what) => Removal::Left(what),
        _ => Removal::Removed,
    })
}

/// Checks the snapshot, moves out the files that it lists as kept, and discards the folder.
fn discard_saved(folder: &Folder<'_>, checked_out: ChangeTime, saved: &Saved) -> Result<()> {
    if !snapshot::is_complete(folder.session, &saved.reference)? {
        return Err(failed(format!("{} no longer holds all of the work", saved.reference))
            .hint("try again, which saves the work anew"));
    }
    kept_files::clear(folder)?;
    folder.set_state(State::Removing { checked_out, copied: Vec::new() })?;
    if !saved.kept.is_empty() {
        let copied = kept_files::move_out(folder, &snapshot::commit_of(folder.repo, saved)?)?;
        folder.set_state(State::Removing { checked_out, copied: copied.clone() })?;
        kept_files::copy_out(folder, &copied)?;
    }
    folder.repo.operation.check_cancelled()?;
    folder.trash.discard(folder.path)
}

/// Discards a folder in which no agent has run, after moving out any kept files again.
fn discard_unused(folder: &Folder<'_>, state: &State) -> Result<()> {
    if let State::Partial { snapshot: Some(snapshot) } = state {
        kept_files::copy_out(folder, &kept_files::move_out(folder, snapshot)?)?;
    }
    folder.trash.discard(folder.path)
}

/// Prepares for a new worktree, by discarding a half-made one.
pub(crate) fn make_way(folder: &Folder<'_>, state: &State) -> Result<()> {
    if state.is_ours() {
        return discard_unused(folder, state);
    }
    // A worktree that was deleted by hand leaves its staged work in its entry. That is saved now,
    // because the entry would be removed unsaved if making the new worktree failed.
    if folder.session.entry()?.is_some_and(|entry| entry.join("index").exists()) {
        let name = format!("rescued-{:.12}", disk::unique_name());
        let name = session_ref(&folder.session.site.session, name);
        save::write(folder, capture(folder, &[], Blobs::New)?, &name, None)?;
    }
    Ok(())
}

pub(crate) fn remove_entry(folder: &Folder<'_>) -> Result<()> {
    // Sent straight to a trash on another file system, it would stay in git's list for a while.
    let unlisted = folder.repo.own_path(&format!("removed-{}", folder.session.site.session));
    folder.trash.discard(&unlisted)?;
    if let Some(entry) = folder.session.entry()? {
        let _lock = folder.repo.lock()?;
        std::fs::rename(&entry, &unlisted).optional("remove", &entry)?;
    }
    folder.trash.discard(&unlisted)
}

pub(crate) fn purge(folder: &Folder<'_>) -> Result<()> {
    let (repo, id) = (folder.repo, &folder.session.site.session);
    let names = if repo.exists()? { repo.refs.list(&session_ref(id, "**"))? } else { Vec::new() };
    for name in names.iter().filter(|name| **name != session_ref(id, CLAIM)) {
        let _lock = repo.lock()?;
        repo.update_ref(name, &[], &["-d"])?;
    }
    folder.trash.discard(&disk::with_suffix(folder.keep, kept_files::ASIDE))?;
    folder.trash.discard(folder.keep)
}
