//! A repo's entry for a worktree: the folder `worktrees/<name>` of gitrepository-layout(5).
//!
//! An entry is built elsewhere and renamed into place, so no git command ever sees half of one.
//! `git worktree add` builds it in place, which makes concurrent calls of it fail.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use ao_core::{Error, ErrorCode, Result, ports::Site};

use super::{command::*, ids::BranchName, path::RepoPath, refs::Refs, repository::Repository};
use crate::disk::{self, IoContext};

/// The folder of an entry that holds its submodules' repos.
pub(crate) const MODULES: &str = "modules";
/// The folder in which git-crypt keeps the keys of a checkout that is unlocked.
const CRYPT: &str = "git-crypt";
/// What an entry holds beside the worktree's state.
pub(crate) const NOT_STATE: [&str; 6] =
    ["gitdir", "commondir", "locked", "FETCH_HEAD", MODULES, CRYPT];
/// What a new entry takes over from the checkout in which it was asked for.
pub(crate) const TAKEN_OVER: [&str; 2] = ["info/sparse-checkout", "config.worktree"];
/// What the file `HEAD` holds if refs are in a reftable.
const REFTABLE_HEAD: &str = "ref: refs/heads/.invalid\n";

/// An entry's files, by their paths in it.
pub(crate) type Contents = std::collections::BTreeMap<RepoPath, Vec<u8>>;

pub(crate) fn all(common_dir: &Path) -> Result<impl Iterator<Item = PathBuf>> {
    Ok(disk::list(&common_dir.join("worktrees"))?.into_iter().map(|it| it.path()))
}

fn worktree_of(entry: &Path) -> Option<PathBuf> {
    let link = fs::read(entry.join("gitdir")).ok()?;
    Some(disk::resolved(entry.join(disk::path_in(&link)).parent()?))
}

/// The folders of the repo's linked worktrees.
pub(crate) fn folders(repo: &Repository) -> Result<Vec<PathBuf>> {
    Ok(all(&repo.common_dir)?.filter_map(|entry| worktree_of(&entry)).collect())
}

/// The entry for the worktree at `site`.
pub(crate) fn find(site: &Site) -> Result<Option<PathBuf>> {
    let (folder, session) = (disk::resolved(&site.path), site.session.as_str());
    let is_ours = |entry: &PathBuf| worktree_of(entry).as_ref() == Some(&folder);
    let usual = site.entry();
    if is_ours(&usual) {
        return Ok(Some(usual));
    }
    // `ao` names an entry after its session, and git after its folder. Either may add a number.
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let may_be =
        |it: &PathBuf| name(it).starts_with(session) || name(it).starts_with(&name(&folder));
    Ok(all(&site.repo.common_dir)?.filter(may_be).find(is_ours))
}

/// The entry for the worktree in `folder`, whatever it is called.
pub(crate) fn of_folder(common_dir: &Path, folder: &Path) -> Result<Option<PathBuf>> {
    let folder = Some(disk::resolved(folder));
    Ok(all(common_dir)?.find(|entry| worktree_of(entry) == folder))
}

/// Whether the `.git` file in `folder` points at `entry`.
pub(crate) fn is_linked(folder: &Path, entry: &Path) -> bool {
    let link = fs::read(folder.join(".git")).unwrap_or_default();
    let target = link.strip_prefix(b"gitdir: ").map(|path| folder.join(disk::path_in(path)));
    target.is_some_and(|target| disk::resolved(&target) == disk::resolved(entry))
}

pub(crate) fn link(folder: &Path, entry: &Path) -> Result<()> {
    disk::write(&folder.join(".git"), [b"gitdir: ", entry.as_os_str().as_bytes(), b"\n"].concat())
}

/// The worktree's state: HEAD, the index, logs, and any merge or rebase in progress.
pub(crate) fn contents(entry: &Path) -> Result<Contents> {
    let (mut contents, mut folders) = (Contents::new(), vec![RepoPath::default()]);
    while let Some(folder) = folders.pop() {
        for item in disk::list(&folder.under(entry))? {
            let (name, path) = (folder.join(item.file_name()), item.path());
            if NOT_STATE.iter().any(|it| it.as_bytes() == name.0) || name.0.ends_with(b".lock") {
                continue;
            } else if disk::is_folder(&path) {
                folders.push(name);
            } else if path.is_file() {
                contents.extend(disk::read(&path)?.map(|bytes| (name, bytes)));
            }
        }
    }
    Ok(contents)
}

/// Adds an entry for `site`, called `name` if that is free, and links the worktree's folder to it.
/// Unless `files` has a HEAD, it is on the site's branch. The caller holds [`Repository::lock`].
pub(crate) fn add(repo: &Repository, site: &Site, name: &str, files: &Contents) -> Result<PathBuf> {
    let (draft, dot_git) = (repo.own_path("draft"), site.path.join(".git"));
    disk::delete_all(&draft)?;
    disk::write(&draft.join("gitdir"), [dot_git.as_os_str().as_bytes(), b"\n"].concat())?;
    disk::write(&draft.join("commondir"), "../..\n")?;
    files.iter().try_for_each(|(path, bytes)| disk::write(&path.under(&draft), bytes))?;
    if repo.has_reftable() {
        disk::make_folder(&draft.join("reftable"))?;
    }
    if !draft.join("HEAD").exists() {
        initialise(repo, site, &draft)?;
    }
    copy_keys(repo, &draft)?;
    let list = repo.common_dir.join("worktrees");
    let (mut entry, mut number) = (list.join(name), 1);
    while disk::exists(&entry)? {
        number += 1;
        entry = list.join(format!("{}_{number}", site.session));
    }
    // `git worktree prune` deletes an entry that has no link yet, and the list if it is empty.
    link(&site.path, &entry)?;
    let add = || fs::create_dir_all(&list).and_then(|()| fs::rename(&draft, &entry));
    add().or_else(|_| add()).or_else(|_| add()).context("make", &entry)?;
    Ok(entry)
}

/// git-crypt looks for its keys in each worktree's own entry. They are copied and not linked,
/// because `git-crypt lock` in a worktree deletes them.
pub(crate) fn copy_keys(repo: &Repository, entry: &Path) -> Result<()> {
    let keys = Path::new(CRYPT).join("keys");
    for git_dir in [&repo.common_dir, &repo.checkout_git_dir()] {
        for key in disk::list(&git_dir.join(&keys))? {
            disk::make_private_folder(&entry.join(&keys))?;
            fs::copy(key.path(), entry.join(&keys).join(key.file_name()))
                .context("copy", &key.path())?;
        }
    }
    Ok(())
}

/// Sets HEAD, and copies the sparse patterns and settings of the spawner's checkout, as `git worktree add` does.
fn initialise(repo: &Repository, site: &Site, draft: &Path) -> Result<()> {
    let like = site
        .spawned_in
        .as_deref()
        .and_then(disk::git_dir_of)
        .unwrap_or_else(|| repo.checkout_git_dir());
    for name in TAKEN_OVER {
        if let Some(bytes) = disk::read(&like.join(name))? {
            disk::write(&draft.join(name), bytes)?;
        }
    }
    let config = draft.join("config.worktree");
    for key in ["core.bare", "core.worktree"].iter().map(Path::new).filter(|_| config.exists()) {
        // Status 5 means that the key was not set.
        repo.git(&["config", "--unset-all", "--file"]).args([&config, key]).accept(&[0, 5])?;
    }
    if repo.has_reftable() {
        disk::write(&draft.join("HEAD"), REFTABLE_HEAD)?;
    } else {
        // git appends to a reflog that exists even if `core.logAllRefUpdates` is off.
        disk::write(&draft.join("logs/HEAD"), "")?;
    }
    set_head(repo, draft, &BranchName::new(&site.branch))
}

/// Puts an entry that no other git is using on `branch`.
pub(crate) fn set_head(repo: &Repository, entry: &Path, branch: &BranchName) -> Result<()> {
    let head = &branch.to_ref();
    if repo.has_reftable() {
        let set =
            ["-c", NO_HOOKS, "-c", "core.logAllRefUpdates=true", "symbolic-ref", "HEAD", head];
        return repo.operation.git(entry, &set).run();
    }
    // A `git gc` may be reading it.
    disk::write(&entry.join("HEAD.new"), format!("ref: {head}\n"))?;
    disk::rename(&entry.join("HEAD.new"), &entry.join("HEAD"))
}

/// The git directory and folder of each worktree in which `branch` is checked out or being rebased.
pub(crate) fn users(repo: &Repository, branch: &BranchName) -> Result<Vec<(PathBuf, PathBuf)>> {
    let (Repository { checkout, common_dir, .. }, wanted) = (repo, branch.to_ref());
    let mut found = Vec::new();
    let main = (checkout != common_dir && repo.checkout_git_dir() == *common_dir)
        .then(|| common_dir.clone());
    for git_dir in main.into_iter().chain(all(common_dir)?) {
        let read = |name| text(&fs::read(git_dir.join(name)).unwrap_or_default());
        let head = match read("HEAD") {
            head if head == REFTABLE_HEAD => {
                Refs::open(&repo.operation, &git_dir).follow("HEAD")?
            }
            head => head.strip_prefix("ref: ").map(str::to_owned),
        };
        let rebased = ["rebase-merge/head-name", "rebase-apply/head-name"].map(read);
        if head.iter().chain(&rebased).any(|name| name.trim_end() == wanted) {
            let own = (git_dir == *common_dir).then(|| checkout.clone());
            found.extend(own.or_else(|| worktree_of(&git_dir)).map(|folder| (git_dir, folder)));
        }
    }
    Ok(found)
}

/// Fails if `branch` is in use in any worktree but that of the entry `own`.
pub(crate) fn check_free(repo: &Repository, branch: &BranchName, own: Option<&Path>) -> Result<()> {
    let mut all = users(repo, branch)?.into_iter();
    let Some((_, folder)) = all.find(|it| Some(&*it.0) != own) else { return Ok(()) };
    let message = format!("the branch {branch} is checked out in {}", folder.display());
    Err(Error::new(ErrorCode::BranchInUse, message).hint(if folder.exists() {
        "switch that checkout to another branch, then try again"
    } else {
        "that folder has gone: run `git worktree prune`, then try again"
    }))
}
