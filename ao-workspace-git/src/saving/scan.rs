//! Walking a worktree to decide what is committed, what is kept, and what is a cache to delete.

use std::{
    collections::HashSet,
    fs::{DirEntry, Metadata},
    path::Path,
};

use ao_core::{Result, ports::KeptKind};
use rustix::fs::{Access, access};

use super::snapshot::{Manifest, executable_mode};
use crate::{
    disk::{self, ChangeTime, IoContext},
    git::*,
};

/// An untracked file over this size is kept, so that it does not make the repo large.
pub(super) const LARGEST_UNTRACKED: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Scan {
    /// The tracked files and submodules that exist.
    pub(super) present: HashSet<RepoPath>,
    /// The files and links to commit that may differ from the index.
    pub(super) to_hash: Vec<(RepoPath, Metadata)>,
    /// The kept files, caches, folders and modes.
    pub(super) manifest: Manifest,
}

#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    pub(super) operation: &'a Operation,
    pub(super) root: &'a Path,
    pub(super) index: &'a Index,
    /// The names of the ignored folders that are caches.
    pub(super) caches: &'a [String],
    /// A tracked file that has not changed since then is trusted to be as git says.
    pub(super) checked_out: ChangeTime,
}

/// What a folder holds, if it has nothing tracked or untracked. It counts as its greatest part.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Ignored {
    EmptyFolders,
    /// The folder can be kept in one piece.
    Files,
    /// Its parts have to be treated separately.
    CacheOrRepo,
}

fn has(items: &[DirEntry], name: &str) -> bool {
    items.iter().any(|item| item.file_name() == name)
}

fn is_repo(items: &[DirEntry]) -> bool {
    has(items, ".git") || ["HEAD", "objects", "refs"].iter().all(|name| has(items, name))
}

/// Whether a folder can be neither moved nor copied.
fn is_inaccessible(folder: &Path) -> bool {
    !disk::can_enter(folder) && disk::belongs_to_another_user(folder)
}

impl Scanner<'_> {
    pub(super) fn scan(&self) -> Result<Scan> {
        let mut scan = Scan::default();
        // The `.git` file was written under the same umask as the checkout.
        let link = disk::metadata(&self.root.join(".git"))?.filter(Metadata::is_file);
        scan.manifest.usual_mode = Some(link.as_ref().map_or(0o644, |it| disk::mode(it) & 0o666));
        for (path, found) in [("", disk::metadata(self.root)?), (".git", link)] {
            scan.manifest.modes.extend(found.map(|it| (RepoPath::new(path), disk::mode(&it))));
        }
        self.contents(&RepoPath::default(), &disk::list(self.root)?, &mut scan)?;
        scan.manifest.summary.disposed.sort();
        Ok(scan)
    }

    fn contents(&self, folder: &RepoPath, items: &[DirEntry], scan: &mut Scan) -> Result<()> {
        self.operation.check_cancelled()?;
        for item in items {
            let path = folder.join(item.file_name());
            // A diff is taken while the agent works, so a file may have gone since it was listed.
            let Some(found) = item.metadata().optional("look at", &item.path())? else { continue };
            let kept = match (item.file_name() == ".git", found.is_dir()) {
                // A restore writes the worktree's own `.git` file anew.
                (true, is_dir) => (is_dir || !folder.0.is_empty()).then_some(KeptKind::Work),
                (false, true) => self.folder(&path, disk::mode(&found), scan)?,
                (false, false) => self.file(&path, found, scan),
            };
            scan.manifest.kept.extend(kept.map(|kind| (path, kind)));
        }
        Ok(())
    }

    /// Returns why the file is kept, if it is.
    fn file(&self, path: &RepoPath, found: Metadata, scan: &mut Scan) -> Option<KeptKind> {
        let tracked = self.index.tracked(path);
        let is_storable = found.is_file() || found.is_symlink();
        if tracked.is_some() {
            scan.present.insert(path.clone());
        } else if !self.index.untracked.contains(path) {
            return Some(if is_storable { KeptKind::Ignored } else { KeptKind::Work });
        } else if found.len() > LARGEST_UNTRACKED || path.is_reserved() {
            return Some(KeptKind::Work);
        }
        let is_recent = disk::change_time(&found) >= self.checked_out;
        let may_differ = tracked.is_none() || is_recent || self.index.modified.contains(path);
        let git_refuses = || match found.is_symlink() {
            true => path.path().ends_with(".gitmodules"),
            false => access(path.under(self.root), Access::READ_OK).is_err(),
        };
        if !is_storable || may_differ && git_refuses() {
            return Some(KeptKind::Work);
        }
        let (mode, usual) = (disk::mode(&found), scan.manifest.usual_mode.unwrap_or_default());
        let is_executable = tracked.is_some_and(|it| it.mode == EXECUTABLE);
        let usual = if is_executable { executable_mode(usual) } else { usual };
        if found.is_file() && (mode != usual || may_differ && mode & 0o100 != 0) {
            scan.manifest.modes.push((path.clone(), mode));
        }
        scan.to_hash.extend(may_differ.then(|| (path.clone(), found)));
        None
    }

    /// Returns why the whole folder is kept, if it is.
    fn folder(&self, path: &RepoPath, mode: u32, scan: &mut Scan) -> Result<Option<KeptKind>> {
        let is_submodule = self.index.tracked(path).is_some_and(|it| it.mode == SUBMODULE);
        scan.present.extend(is_submodule.then(|| path.clone()));
        let (folder, is_ignored) = (path.under(self.root), !self.index.has_any_in(path));
        let items = match disk::list(&folder) {
            Ok(items) if items.is_empty() || !is_submodule && disk::can_enter(&folder) => items,
            _ if is_ignored && self.has_cache_name(path) && is_inaccessible(&folder) => {
                scan.manifest.summary.disposed.push(format!("{path}/"));
                return Ok(None);
            }
            _ => return Ok(Some(KeptKind::Work)),
        };
        if is_ignored && is_repo(&items) {
            return Ok(Some(KeptKind::Work));
        } else if is_ignored && self.is_cache(path, &items) {
            keep_repos_in_cache(path, &items, &mut scan.manifest);
            scan.manifest.summary.disposed.push(format!("{path}/"));
            return Ok(None);
        } else if is_ignored && self.classify(path, &items) == Ignored::Files {
            return Ok(Some(KeptKind::Ignored));
        }
        if !items.iter().any(|it| self.index.staged.contains_key(&path.join(it.file_name()))) {
            scan.manifest.folders.push(path.clone());
        }
        if Some(mode) != scan.manifest.usual_mode.map(executable_mode) {
            scan.manifest.modes.push((path.clone(), mode));
        }
        self.contents(path, &items, scan).and(Ok(None))
    }

    fn is_cache(&self, folder: &RepoPath, items: &[DirEntry]) -> bool {
        !items.is_empty() && (has(items, "CACHEDIR.TAG") || self.has_cache_name(folder))
    }

    fn has_cache_name(&self, folder: &RepoPath) -> bool {
        let names = self.caches.iter().map(|name| name.trim_end_matches('/'));
        names.filter(|name| !name.is_empty()).any(|name| match name.strip_prefix('/') {
            Some(from_root) => folder.path() == Path::new(from_root),
            None => folder.path().ends_with(name),
        })
    }

    fn classify(&self, folder: &RepoPath, items: &[DirEntry]) -> Ignored {
        let parts = disk::folders(items).map(|item| {
            let path = folder.join(item.file_name());
            match disk::list(&item.path()) {
                Ok(inner) if is_repo(&inner) || self.is_cache(&path, &inner) => {
                    Ignored::CacheOrRepo
                }
                Ok(inner) => self.classify(&path, &inner),
                Err(_) => Ignored::Files,
            }
        });
        let files = (disk::folders(items).count() < items.len()).then_some(Ignored::Files);
        parts.chain(files).max().unwrap_or(Ignored::EmptyFolders)
    }
}

/// A repo inside a cache, such as an editable install, may hold the only copy of a commit.
fn keep_repos_in_cache(folder: &RepoPath, items: &[DirEntry], manifest: &mut Manifest) {
    for item in disk::folders(items) {
        let path = folder.join(item.file_name());
        match disk::list(&item.path()) {
            Ok(inner) if !is_repo(&inner) => keep_repos_in_cache(&path, &inner, manifest),
            Err(_) if is_inaccessible(&item.path()) => {}
            _ => manifest.kept.push((path, KeptKind::Work)),
        }
    }
}
