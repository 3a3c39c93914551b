//! The repo's entry for a worktree: the folder `worktrees/<name>` of gitrepository-layout(5).
//!
//! Entries are built aside and renamed into the list, and renamed out of it. So no git command
//! ever meets half of one, which is how concurrent `git worktree add` calls fail.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use ao_core::{
    Error, ErrorCode, Result,
    ports::{Repo, Site},
};

use crate::{
    disk::{self, IoContext},
    git::command::{NO_HOOKS, text},
    git::path::RepoPath,
    git::refs as store,
    git::repository::{Project, branch_ref},
};

/// The folder of an entry that holds its submodules' repos.
pub(crate) const MODULES: &str = "modules";
/// What the file `HEAD` holds where refs are in a reftable.
const REFTABLE_HEAD: &str = "ref: refs/heads/.invalid\n";

/// An entry's files, by their paths in it.
pub(crate) type Contents = Vec<(RepoPath, Vec<u8>)>;

fn all(repo: &Repo) -> Result<Vec<PathBuf>> {
    Ok(disk::list(&repo.common_dir.join("worktrees"))?.iter().map(fs::DirEntry::path).collect())
}

/// The worktree that `entry` is for.
fn folder_of(entry: &Path) -> Option<PathBuf> {
    let link = fs::read(entry.join("gitdir")).ok()?;
    Some(disk::resolved(entry.join(disk::path_in(&link)).parent()?))
}

/// The entry for the worktree at `site`.
pub(crate) fn find(site: &Site) -> Result<Option<PathBuf>> {
    let folder = disk::resolved(&site.path);
    let is_ours = |entry: &PathBuf| folder_of(entry).as_ref() == Some(&folder);
    let usual = site.repo.common_dir.join("worktrees").join(site.session.as_str());
    if is_ours(&usual) {
        return Ok(Some(usual));
    }
    // git names an entry after its folder, and `ao` after its session.
    let starts =
        [site.session.as_str().as_bytes(), folder.file_name().unwrap_or_default().as_bytes()];
    let may_be = |entry: &PathBuf| {
        let name = entry.file_name().unwrap_or_default().as_bytes();
        starts.iter().any(|start| name.starts_with(start))
    };
    Ok(all(&site.repo)?.into_iter().filter(may_be).find(is_ours))
}

/// Whether the `.git` file in `folder` leads to `entry`.
pub(crate) fn is_linked(folder: &Path, entry: &Path) -> bool {
    fs::read(folder.join(".git")).is_ok_and(|link| {
        let target = link.strip_prefix(b"gitdir: ").map(|path| folder.join(disk::path_in(path)));
        target.is_some_and(|target| disk::resolved(&target) == disk::resolved(entry))
    })
}

pub(crate) fn link(folder: &Path, entry: &Path) -> Result<()> {
    disk::write(&folder.join(".git"), [b"gitdir: ", entry.as_os_str().as_bytes(), b"\n"].concat())
}

/// All that makes up the worktree's state: HEAD, the index, logs, a merge or rebase in progress.
pub(crate) fn contents(entry: &Path) -> Result<Contents> {
    const NOT_STATE: [&str; 5] = ["gitdir", "commondir", "locked", "FETCH_HEAD", MODULES];
    let (mut contents, mut folders) = (Vec::new(), vec![RepoPath::default()]);
    while let Some(folder) = folders.pop() {
        for item in disk::list(&folder.under(entry))? {
            let name = folder.child(item.file_name().as_bytes());
            if NOT_STATE.iter().any(|it| it.as_bytes() == name.0) || name.0.ends_with(b".lock") {
                continue;
            }
            let path = item.path();
            if item.file_type().context("look at", &path)?.is_dir() {
                folders.push(name);
            } else if path.is_file() {
                contents.extend(disk::read(&path)?.map(|bytes| (name, bytes)));
            }
        }
    }
    Ok(contents)
}

impl Project<'_> {
    /// Adds an entry for `site` and links its folder to it. The caller holds [`Self::lock`].
    ///
    /// With no `contents` it is on the site's branch, and has no index yet.
    pub(crate) fn register(
        &self,
        site: &Site,
        former_name: Option<&str>,
        contents: &Contents,
    ) -> Result<PathBuf> {
        let draft = self.own_path("draft");
        fs::remove_dir_all(&draft).if_there("delete", &draft)?;
        let dot_git = disk::resolved(&site.path).join(".git");
        disk::write(&draft.join("gitdir"), [dot_git.as_os_str().as_bytes(), b"\n"].concat())?;
        disk::write(&draft.join("commondir"), "../..\n")?;
        for (name, bytes) in contents {
            disk::write(&name.under(&draft), bytes)?;
        }
        let head = branch_ref(&site.branch);
        let reftable = self.has_reftable();
        let is_new = !contents.iter().any(|(name, _)| name.0 == b"HEAD");
        if is_new {
            let line = if reftable { REFTABLE_HEAD.to_owned() } else { format!("ref: {head}\n") };
            disk::write(&draft.join("HEAD"), line)?;
            self.inherit_settings(&draft)?;
        }
        if reftable {
            disk::make_folder(&draft.join("reftable"))?;
        }
        if reftable && is_new {
            self.job.git(&draft, &["-c", NO_HOOKS, "symbolic-ref", "HEAD", &head]).bytes()?;
        }

        let list = self.repo.common_dir.join("worktrees");
        let mut entry = list.join(former_name.unwrap_or(site.session.as_str()));
        let mut tries = 1;
        while disk::look(&entry)?.is_some() {
            tries += 1;
            entry = list.join(format!("{}_{tries}", site.session));
        }
        // The link comes first, or `git worktree prune` could take the entry for a stale one.
        link(&site.path, &entry)?;
        // And that command deletes the list whenever it is empty.
        let add = || fs::create_dir_all(&list).and_then(|()| fs::rename(&draft, &entry));
        add().or_else(|_| add()).or_else(|_| add()).context("make", &entry)?;
        Ok(entry)
    }

    pub(crate) fn has_reftable(&self) -> bool {
        self.repo.common_dir.join("reftable").is_dir()
    }

    /// Passes on the checkout's sparse patterns and own settings, as `git worktree add` does.
    fn inherit_settings(&self, draft: &Path) -> Result<()> {
        for name in ["info/sparse-checkout", "config.worktree"] {
            if let Some(bytes) = disk::read(&self.repo.common_dir.join(name))? {
                disk::write(&draft.join(name), bytes)?;
            }
        }
        let config = draft.join("config.worktree");
        for key in ["core.bare", "core.worktree"].iter().filter(|_| config.exists()) {
            // It fails if the key is not set.
            let git = self.job.git(&self.repo.common_dir, &["config", "--file"]);
            git.args([&config]).args(["--unset-all", key]).output()?;
        }
        Ok(())
    }

    /// The git dir and the folder of the worktree, other than that of the entry `except`, in which
    /// `branch` is checked out or is being rebased.
    pub(crate) fn holder(
        &self,
        branch: &str,
        except: Option<&Path>,
    ) -> Result<Option<(PathBuf, PathBuf)>> {
        let Repo { checkout, common_dir, .. } = self.repo;
        let wanted = branch_ref(branch);
        let own = (checkout != common_dir).then(|| common_dir.clone());
        for git_dir in own.into_iter().chain(all(self.repo)?) {
            let line = |name| text(&fs::read(git_dir.join(name)).unwrap_or_default());
            let head = match line("HEAD") {
                head if head == REFTABLE_HEAD => store::open(self.job, &git_dir).follow("HEAD")?,
                head => head.strip_prefix("ref: ").map(str::to_owned),
            };
            let rebased = ["rebase-merge/head-name", "rebase-apply/head-name"].map(line);
            if Some(git_dir.as_path()) != except
                && head.iter().chain(&rebased).any(|held| held.trim_end() == wanted)
            {
                let folder = if git_dir == *common_dir {
                    Some(checkout.clone())
                } else {
                    folder_of(&git_dir)
                };
                if let Some(folder) = folder {
                    return Ok(Some((git_dir, folder)));
                }
            }
        }
        Ok(None)
    }

    pub(crate) fn require_free(&self, branch: &str, except: Option<&Path>) -> Result<()> {
        let Some((_, folder)) = self.holder(branch, except)? else { return Ok(()) };
        let message = format!("the branch {branch} is checked out in {}", folder.display());
        Err(Error::new(ErrorCode::BranchInUse, message).hint(if folder.exists() {
            "switch that checkout to another branch, then try again"
        } else {
            "that folder has gone: run `git worktree prune`, then try again"
        }))
    }
}
