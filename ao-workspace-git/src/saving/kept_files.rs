//! Moving what a commit cannot hold between a worktree and the session's own folder.

use std::path::{Path, PathBuf};

use ao_core::{
    Result,
    ports::{KeptKind, Saved},
};

use super::snapshot::{self, Manifest};
use crate::{disk, git::*, ownership::*};

/// Where the repos of the worktree's submodules are kept.
const SUBMODULES: &str = ".git-modules";
/// The suffix of the folder for kept files whose place in the worktree has been taken.
pub(super) const ASIDE: &str = "-aside";
/// The suffix of a copy that is not yet complete.
const DRAFT: &str = ".ao-draft";

/// `path` in `folder`, if it exists and none of the folders above it is a link.
fn locate(folder: &Path, path: &RepoPath) -> Result<Option<PathBuf>> {
    let is_direct = path.path().ancestors().skip(1).all(|it| disk::is_folder(&folder.join(it)));
    Ok((is_direct && disk::exists(&path.under(folder))?).then(|| path.under(folder)))
}

/// Makes the folders above where `path` is to be kept. Returns `None` if it is kept already.
fn destination(folder: &Folder<'_>, path: &RepoPath) -> Result<Option<PathBuf>> {
    let kept = path.under(folder.keep);
    disk::make_private_folder(kept.parent().unwrap_or(folder.keep))?;
    Ok((!disk::exists(&kept)?).then_some(kept))
}

/// Moves the kept files out of the worktree. Returns those that have to be copied instead.
pub(super) fn move_out(folder: &Folder<'_>, snapshot: &CommitId) -> Result<Vec<RepoPath>> {
    let mut unmovable = Vec::new();
    for (path, _) in snapshot::manifest(folder.repo, snapshot)?.kept {
        folder.repo.operation.check_cancelled()?;
        if let Some(from) = locate(folder.path, &path)?
            && let Some(to) = destination(folder, &path)?
            && !disk::try_rename(&from, &to)?
        {
            unmovable.push(path);
        }
    }
    Ok(unmovable)
}

pub(super) fn copy_out(folder: &Folder<'_>, paths: &[RepoPath]) -> Result<()> {
    paths.iter().try_for_each(|it| copy(folder, &it.under(folder.path), &it.under(folder.keep)))
}

pub(crate) fn keep_submodules(folder: &Folder<'_>) -> Result<()> {
    if let Some(entry) = folder.session.entry()?
        && let Some(from) = locate(&entry, &RepoPath::new(worktree_entry::MODULES))?
        && let Some(to) = destination(folder, &RepoPath::new(SUBMODULES))?
    {
        relocate(folder, &from, &to)?;
    }
    Ok(())
}

/// Moves kept files back, replacing whatever the checkout or its hook put in their places. A repo that had
/// taken the place of the worktree's own `.git` stays, for [`clear`] to set aside.
pub(crate) fn bring_back(folder: &Folder<'_>, manifest: &Manifest, entry: &Path) -> Result<()> {
    let files = manifest.kept.iter().filter(|(path, _)| path.path() != ".git");
    let files = files.map(|(path, _)| (path.clone(), path.under(folder.path)));
    let submodules = (RepoPath::new(SUBMODULES), entry.join(worktree_entry::MODULES));
    for (path, to) in files.chain([submodules]) {
        folder.repo.operation.check_cancelled()?;
        if let Some(from) = locate(folder.keep, &path)? {
            folder.trash.discard(&to)?;
            relocate(folder, &from, &to)?;
        }
    }
    Ok(())
}

/// Moves back a worktree that was kept whole because its repo had gone.
pub(crate) fn bring_back_whole(folder: &Folder<'_>) -> Result<()> {
    // The first record stays valid if the folder is renamed. The second is for a copy.
    folder.write_record(folder.keep, State::UNKNOWN_FILES)?;
    relocate(folder, folder.keep, folder.path)?;
    folder.set_state(State::UNKNOWN_FILES)
}

/// Undoes a removal that has not yet taken the worktree, and returns the state after that.
pub(crate) fn cancel_removal(folder: &Folder<'_>) -> Result<State> {
    if let State::Removing { checked_out, copied } = folder.state()? {
        for copy in copied.iter().map(|path| path.under(folder.keep)) {
            folder.trash.discard(&disk::with_suffix(&copy, DRAFT))?;
            folder.trash.discard(&copy)?;
        }
        move_contents(folder.keep, folder.path)?;
        clear(folder)?;
        folder.set_state(State::Whole { checked_out })?;
    }
    folder.state()
}

/// Moves the contents of one folder into another, except where their place is taken.
fn move_contents(from: &Path, to: &Path) -> Result<()> {
    for (from, to) in disk::list(from)?.iter().map(|it| (it.path(), to.join(it.file_name()))) {
        if !disk::exists(&to)? {
            disk::try_rename(&from, &to)?;
        } else if disk::is_folder(&from) && disk::is_folder(&to) {
            move_contents(&from, &to)?;
        }
    }
    Ok(())
}

/// Leaves nothing that a later removal could take for a file that is kept already. Returns a warning if
/// there was any.
pub(crate) fn clear(folder: &Folder<'_>) -> Result<Option<String>> {
    fn has_no_files(folder: &Path) -> bool {
        let is_empty =
            |item: &std::fs::DirEntry| disk::is_folder(&item.path()) && has_no_files(&item.path());
        disk::list(folder).is_ok_and(|items| items.iter().all(is_empty))
    }
    if has_no_files(folder.keep) {
        return folder.trash.discard(folder.keep).and(Ok(None));
    }
    let aside = disk::with_suffix(folder.keep, ASIDE).join(disk::unique_name());
    let warning = format!("kept files that have no place were set aside in {}", aside.display());
    tracing::warn!("{warning}");
    disk::make_parent(&aside)
        .and_then(|()| disk::rename(folder.keep, &aside))
        .and(Ok(Some(warning)))
}

pub(crate) fn expire(folder: &Folder<'_>, saved: &Saved) -> Result<()> {
    let exact =
        snapshot::commit_of(folder.repo, saved).and_then(|it| snapshot::manifest(folder.repo, &it));
    // Secrets must expire even if the repo has gone. `saved` has every path that is valid UTF-8.
    let summary =
        saved.kept.iter().map(|it| (RepoPath::new(it.path.trim_end_matches('/')), it.kind));
    let kept = exact.map_or_else(|_| summary.collect(), |manifest| manifest.kept);
    for (path, _) in kept.iter().filter(|(_, kind)| *kind == KeptKind::Ignored) {
        locate(folder.keep, path)?.map_or(Ok(()), |kept| folder.trash.discard(&kept))?;
    }
    Ok(())
}

/// Moves `from` to `to`. At every instant, each of the two is either complete or absent.
pub(super) fn relocate(folder: &Folder<'_>, from: &Path, to: &Path) -> Result<()> {
    disk::make_parent(to)?;
    if !disk::try_rename(from, to)? {
        copy(folder, from, to)?;
        folder.trash.discard(from)?;
    }
    Ok(())
}

fn copy(folder: &Folder<'_>, from: &Path, to: &Path) -> Result<()> {
    let draft = disk::resolved(&disk::with_suffix(to, DRAFT));
    folder.trash.discard(&draft)?;
    let cp = folder.repo.operation.program("cp", Path::new("/")).args(["-RPp", "--"]);
    let output = cp.args([&disk::resolved(from), &draft]).output()?;
    if output.status.success() {
        return disk::rename(&draft, to);
    }
    folder.trash.discard(&draft)?;
    let (user, worktree) = (rustix::process::geteuid().as_raw(), disk::quoted(folder.path));
    let chown = format!("sudo chown -R {user} {worktree}");
    Err(failed(format!("{} can be neither moved nor copied", from.display()))
        .hint(format!("delete it, or if it is another user's, run `{chown}`; then try again"))
        .detail(text(&output.stderr).trim_end()))
}
