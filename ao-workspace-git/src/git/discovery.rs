//! Finding the repo, and the checkout of it, that a path is in.

use std::path::{Path, PathBuf};

use ao_core::{Error, ErrorCode, Result, ports::Repo};

use super::{command::*, refs::Refs, remotes, repository::Repository, worktree_entry};
use crate::disk::{self, IoContext};

/// The repo that `path` is in.
pub(crate) fn discover(operation: &Operation, path: &Path) -> Result<Repo> {
    let folder = path.ancestors().take(2).find(|it| it.is_dir()).filter(|_| path.exists());
    let folder = folder.ok_or_else(|| {
        Error::new(ErrorCode::NotARepo, format!("{} does not exist", path.display()))
            .hint("give the path of a git repo")
    })?;
    let found = git2::Repository::open_ext(folder, git2::RepositoryOpenFlags::empty(), [""; 0]);
    let found = found.and_then(|it| {
        if it.is_worktree() { git2::Repository::open(it.commondir()) } else { Ok(it) }
    });
    let [common_dir, checkout] = match found {
        Ok(it) => [it.commondir(), it.workdir().unwrap_or(it.commondir())].map(Path::to_owned),
        Err(_) => discover_with_git(operation, folder)?,
    };
    let mut repo = Repo::default();
    repo.common_dir = common_dir.canonicalize().context("find", &common_dir)?;
    repo.checkout = checkout.canonicalize().context("find", &checkout)?;
    if repo.checkout == repo.common_dir
        && let Some(checkout) =
            checkout_of_bare(&Repository::new(operation.clone(), repo.clone()), folder)?
    {
        (repo.checkout, repo.is_linked) = (checkout, true);
    }
    let refs = Refs::open(operation, &repo.common_dir);
    if refs.target("HEAD")?.is_none() && refs.list("refs/heads/**")?.is_empty() {
        let message = format!("{} has no commit to start from", repo.checkout.display());
        return Err(Error::new(ErrorCode::NoCommits, message)
            .hint("make one: `git commit --allow-empty -m start`"));
    }
    Ok(repo)
}

fn discover_with_git(operation: &Operation, path: &Path) -> Result<[PathBuf; 2]> {
    let ask =
        |what| operation.git_from(path, &["rev-parse", "--path-format=absolute", what]).output();
    let (found, top) = (ask("--git-common-dir")?, ask("--show-toplevel")?);
    if !found.status.success() {
        let message = format!("{} is not in a git repo that can be used", path.display());
        return Err(Error::new(ErrorCode::NotARepo, message)
            .hint("go to a git repo, or make one with `git init`")
            .detail(text(&found.stderr).trim_end()));
    }
    let common = disk::path_in(&found.stdout);
    let is_main = top.status.success() && ask("--git-dir")?.stdout == found.stdout;
    let is_bare = operation
        .git(common, &["config", "--type=bool", "core.bare"])
        .optional()?
        .is_some_and(|it| it == "true");
    let above = common.parent().filter(|_| common.ends_with(".git") && !is_bare).unwrap_or(common);
    Ok([common, if is_main { disk::path_in(&top.stdout) } else { above }].map(Path::to_owned))
}

/// The user's worktree of the default branch, else the one that holds `folder`, else their first.
fn checkout_of_bare(repo: &Repository, folder: &Path) -> Result<Option<PathBuf>> {
    let default = remotes::default_branch(repo)?.or(repo.refs.current_branch()?);
    let on_default =
        default.map_or(Ok(Vec::new()), |branch| worktree_entry::users(repo, &branch))?;
    let mut any = worktree_entry::folders(repo)?;
    any.sort();
    let home = disk::resolved(&repo.operation.home);
    let mut candidates =
        on_default.into_iter().map(|(_, top)| top).chain(checkout_at(repo, folder)).chain(any);
    Ok(candidates.find(|top| top.is_dir() && !top.starts_with(&home)))
}

/// The top of the repo's checkout or worktree that holds `path`. A submodule or a nested repo is part of that.
pub(crate) fn checkout_at(repo: &Repository, path: &Path) -> Option<PathBuf> {
    let entries = repo.common_dir.join("worktrees");
    let is_top = |top: &&Path| {
        (*top == repo.checkout && repo.checkout != repo.common_dir)
            || disk::git_dir_of(top).is_some_and(|git_dir| git_dir.parent() == Some(&entries))
    };
    path.canonicalize()
        .unwrap_or_else(|_| disk::resolved(path))
        .ancestors()
        .find(is_top)
        .map(Path::to_owned)
}
