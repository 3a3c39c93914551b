//! Giving a standby's worktree to a session, or discarding it.

use std::{os::unix::fs::MetadataExt, path::PathBuf};

use ao_core::{
    Result,
    ports::{SetupFiles, StandbyPlace},
};
use sha2::{Digest, Sha256};

use super::plan::create_branch;
use crate::{
    disk,
    git::*,
    included_files,
    ownership::{Folder, State},
    saving::remove,
    session::Session,
};

/// See [`Workspace::setup_files`](ao_core::ports::Workspace::setup_files).
pub(crate) fn setup_files(session: &Session, patterns: Option<&[String]>) -> Result<SetupFiles> {
    let (repo, commit, mut files) =
        (session.repo.require()?, &session.base_commit, SetupFiles::default());
    files.tracked = match patterns {
        None => commit.to_string(),
        Some(patterns) => {
            // These decide how every file is checked out, and which are ignored.
            let all = patterns.iter().map(String::as_str).chain([".gitattributes", ".gitignore"]);
            let empty = if commit.len() == 40 { EMPTY_TREES[0] } else { EMPTY_TREES[1] };
            let list = repo.git(&["diff-tree", "-r", "-z", empty, commit, "--"]);
            format!("{:x}", Sha256::digest(list.args(all.flat_map(pathspecs)).bytes()?))
        }
    };
    let mut hasher = Sha256::new();
    let git_dir = repo.checkout_git_dir();
    for name in worktree_entry::TAKEN_OVER {
        hasher.update(format!("{:?}\0", disk::read(&git_dir.join(name))?));
    }
    hasher.update(format!("{:?}\0", repo.flag("core.sparsecheckout")?));
    // No worktree has this path, so no hook is left out for being there already.
    let (nowhere, hooks_path) = (repo.own_path("nowhere"), repo.setting("core.hookspath")?);
    for path in included_files::find(repo, &nowhere, &[], hooks_path)?.iter().flatten() {
        let file = disk::metadata(&path.under(&repo.checkout))?;
        hasher.update(format!(
            "{path} {:?}\0",
            file.map(|it| (it.ino(), it.len(), disk::change_time(&it)))
        ));
    }
    files.included = format!("{:x}", hasher.finalize());
    Ok(files)
}

/// The id of the tree with no files, by SHA-1 and by SHA-256. Every git knows it.
const EMPTY_TREES: [&str; 2] = [
    "4b825dc642cb6eb9a060e54bf8d69288fbee4904",
    "6ef19b41225c5369f1c104d45d8d85efa9b057b53b14b4b9b939dd74decc5321",
];

/// As in `.gitignore`, a pattern with no inner slash matches in any folder, and a folder stands for all in it.
fn pathspecs(pattern: &str) -> [String; 2] {
    let pattern = pattern.trim_start_matches("./").trim_end_matches('/');
    let (start, rest) =
        (if pattern.contains('/') { "" } else { "**/" }, pattern.trim_start_matches('/'));
    ["", "/**"].map(|end| format!(":(glob){start}{rest}{end}"))
}

/// `local` are the agent's own files.
pub(crate) fn take(folder: &Folder<'_>, from: &StandbyPlace, local: &[PathBuf]) -> Result<()> {
    let (session, repo) = (folder.session, folder.repo.require()?);
    let (branch, commit, to) =
        (BranchName::new(&from.branch), CommitId::new(&from.commit), &session.base_commit);
    let (State::Whole { .. }, Some(entry), Some(own)) =
        (folder.state()?, session.entry()?, session.worktree_refs()?)
    else {
        return Err(failed("it has gone"));
    };
    if own.current_branch()?.as_ref() != Some(&branch)
        || own.target("HEAD")?.as_ref() != Some(&commit)
    {
        return Err(failed("its HEAD has moved"));
    } else if commit != *to {
        let changes = repo.git(&["diff-tree", "-r", &commit, to]).text()?;
        if changes.lines().any(|line| line.split(' ').take(2).any(|mode| mode.ends_with("160000")))
        {
            return Err(failed("a submodule has moved"));
        }
        // This keeps what the set-up has changed, and fails if the base has changed that too.
        folder.git(&entry, &["-c", NO_HOOKS, "read-tree", "-m", "-u", &commit, to]).run()?;
    }
    let lock = repo.lock()?;
    if branch == session.branch {
        repo.update_ref(&branch.to_ref(), &[], &[to])?;
    } else {
        create_branch(repo, &session.branch, to)?;
        worktree_entry::set_head(repo, &entry, &session.branch)?;
        repo.update_ref(&branch.to_ref(), &[], &["-d"])?;
    }
    drop(lock);
    included_files::copy_agents_own(repo, folder.path, local)
}

pub(crate) fn discard(folder: &Folder<'_>, branch: &str) -> Result<()> {
    remove::remove(folder, None)?;
    delete_branches(folder.repo, &[branch, &folder.session.branch])
}

pub(crate) fn delete_branches(repo: &Repository, names: &[&str]) -> Result<()> {
    for branch in names.iter().map(|name| BranchName::new(*name)) {
        if repo.exists()? && repo.tip(&branch)?.is_some() {
            let _lock = repo.lock()?;
            worktree_entry::check_free(repo, &branch, None)?;
            repo.update_ref(&branch.to_ref(), &[], &["-d"])?;
        }
    }
    Ok(())
}
