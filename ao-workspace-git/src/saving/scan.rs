//! A walk through a worktree that gives each thing in it one fate: committed, kept or disposed of.

use std::{
    collections::HashSet,
    fs::{self, DirEntry, Metadata},
    io::ErrorKind,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use ao_core::{Result, ports::KeptKind};
use rustix::{
    fs::{Access, access},
    process::geteuid,
};

use crate::{
    disk::{self, IoContext, is_folder},
    git::command::Operation,
    git::index::Listing,
    git::path::RepoPath,
    git::refs::SUBMODULE,
    git::scratch::Scratch,
    ownership::{ChangeTime, changed_at},
    saving::modes,
};

/// An untracked file over this size is kept, so that it does not weigh on the repo.
pub(crate) const LARGEST_UNTRACKED: u64 = 16 << 20;

#[derive(Default)]
pub(crate) struct Scan {
    /// The tracked files and submodules that are there.
    pub(crate) present: HashSet<RepoPath>,
    /// The files and links for the commit that may not be as the index has them.
    pub(crate) suspects: Vec<(RepoPath, Metadata)>,
    pub(crate) kept: Vec<(RepoPath, KeptKind)>,
    pub(crate) disposed: Vec<RepoPath>,
    /// Folders that hold nothing, or nothing that a checkout would make them for.
    pub(crate) folders: Vec<RepoPath>,
    /// See [`crate::saving::modes`].
    pub(crate) usual_mode: Option<u32>,
    pub(crate) modes: Vec<(RepoPath, u32)>,
}

struct Walk<'a> {
    job: &'a Operation,
    root: &'a Path,
    listing: &'a Listing,
    disposable: &'a [String],
    checked_out: ChangeTime,
    /// The mode that most plain files have.
    usual: u32,
    survey: Scan,
}

/// A folder with nothing in it that git lists.
enum Unlisted {
    /// It holds only empty folders.
    Hollow,
    /// It can be kept in one piece.
    Plain,
    /// It holds a cache or a repo, so its parts have different fates.
    Mixed,
}

pub(crate) fn survey(
    scratch: &Scratch<'_>,
    listing: &Listing,
    disposable: &[String],
    checked_out: ChangeTime,
) -> Result<Scan> {
    let (job, root) = (scratch.project.job, &scratch.work_tree);
    // The `.git` file was written under the same umask as the checkout.
    let link =
        disk::look(&root.join(".git"))?.filter(Metadata::is_file).map(|it| it.mode() & 0o7777);
    let usual = link.map_or(0o644, |mode| mode & 0o666);
    let mut survey = Scan { usual_mode: Some(usual), ..Scan::default() };
    survey
        .modes
        .push((RepoPath::default(), fs::metadata(root).context("look at", root)?.mode() & 0o7777));
    survey.modes.extend(link.map(|mode| (RepoPath::new(".git"), mode)));
    let mut walk = Walk { job, root, listing, disposable, checked_out, usual, survey };
    walk.enter(&RepoPath::default(), &disk::list(root)?)?;
    walk.survey.disposed.sort();
    Ok(walk.survey)
}

fn has(items: &[DirEntry], name: &str) -> bool {
    items.iter().any(|item| item.file_name() == name)
}

fn is_repo(items: &[DirEntry]) -> bool {
    has(items, ".git") || ["HEAD", "objects", "refs"].iter().all(|name| has(items, name))
}

/// Whether `folder` is another user's and unreadable, so that it can be neither moved nor copied.
fn is_closed_to_us(folder: &Path) -> bool {
    !disk::can_enter(folder) && folder.metadata().is_ok_and(|it| it.uid() != geteuid().as_raw())
}

impl Walk<'_> {
    fn enter(&mut self, folder: &RepoPath, items: &[DirEntry]) -> Result<()> {
        self.job.check_cancelled()?;
        for item in items {
            let name = folder.child(item.file_name().as_bytes());
            let found = match item.metadata() {
                Ok(found) => found,
                // A diff is taken while the agent works.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) => return Err(error).context("look at", &item.path()),
            };
            if item.file_name() == ".git" {
                // The worktree's own link is made anew.
                if !folder.0.is_empty() || found.is_dir() {
                    self.survey.kept.push((name, KeptKind::Work));
                }
            } else if found.is_dir() {
                self.folder(name, &found)?;
            } else {
                self.file(name, found);
            }
        }
        Ok(())
    }

    fn file(&mut self, name: RepoPath, found: Metadata) {
        let tracked = self.listing.tracked(&name).is_some();
        let storable = found.is_file() || found.is_symlink();
        if !tracked && !self.listing.untracked.contains(&name) {
            let kind = if storable { KeptKind::Ignored } else { KeptKind::Work };
            return self.survey.kept.push((name, kind));
        }
        let suspect = !tracked
            || changed_at(&found) >= self.checked_out
            || self.listing.doubtful.contains(&name);
        if tracked {
            self.survey.present.insert(name.clone());
        }
        let unfit = || match found.is_symlink() {
            true => name.path().ends_with(".gitmodules"),
            false => access(name.under(self.root), Access::READ_OK).is_err(),
        };
        let unwelcome = !tracked && (found.len() > LARGEST_UNTRACKED || name.is_reserved());
        if !storable || unwelcome || suspect && unfit() {
            return self.survey.kept.push((name, KeptKind::Work));
        }
        let mode = found.mode() & 0o7777;
        let is_program = self.listing.tracked(&name).is_some_and(|it| it.mode & 0o100 != 0);
        let usual = if is_program { modes::executable(self.usual) } else { self.usual };
        if found.is_file() && (mode != usual || suspect && mode & 0o100 != 0) {
            self.survey.modes.push((name.clone(), mode));
        }
        if suspect {
            self.survey.suspects.push((name, found));
        }
    }

    fn folder(&mut self, name: RepoPath, found: &Metadata) -> Result<()> {
        let is_submodule = self.listing.tracked(&name).is_some_and(|it| it.mode == SUBMODULE);
        if is_submodule {
            self.survey.present.insert(name.clone());
        }
        let path = name.under(self.root);
        let items = match disk::list(&path) {
            Ok(items) if items.is_empty() || !is_submodule && disk::can_enter(&path) => items,
            _ if is_closed_to_us(&path)
                && self.is_named_cache(&name)
                && !self.listing.has_any_in(&name) =>
            {
                self.survey.disposed.push(name);
                return Ok(());
            }
            _ => return self.keep(name, KeptKind::Work),
        };
        if self.listing.has_any_in(&name) {
            self.survey
                .folders
                .extend(items.iter().all(|it| !self.is_tracked(&name, it)).then(|| name.clone()));
        } else if is_repo(&items) {
            return self.keep(name, KeptKind::Work);
        } else if self.is_cache(&name, &items) {
            self.rescue_repos(&name, &items);
            self.survey.disposed.push(name);
            return Ok(());
        } else if let Unlisted::Plain = self.judge(&name, &items) {
            return self.keep(name, KeptKind::Ignored);
        } else {
            self.survey.folders.push(name.clone());
        }
        self.enter(&name, &items)?;
        if found.mode() & 0o7777 != modes::executable(self.usual) {
            self.survey.modes.push((name, found.mode() & 0o7777));
        }
        Ok(())
    }

    fn keep(&mut self, name: RepoPath, kind: KeptKind) -> Result<()> {
        self.survey.kept.push((name, kind));
        Ok(())
    }

    fn is_tracked(&self, folder: &RepoPath, item: &DirEntry) -> bool {
        self.listing.staged.contains_key(&folder.child(item.file_name().as_bytes()))
    }

    fn is_cache(&self, folder: &RepoPath, items: &[DirEntry]) -> bool {
        !items.is_empty() && (has(items, "CACHEDIR.TAG") || self.is_named_cache(folder))
    }

    fn is_named_cache(&self, folder: &RepoPath) -> bool {
        let named = |cache: &String| match cache.trim_end_matches('/') {
            "" => false,
            cache => match cache.strip_prefix('/') {
                Some(from_root) => folder.path() == Path::new(from_root),
                None => folder.path().ends_with(cache),
            },
        };
        self.disposable.iter().any(named)
    }

    fn judge(&self, folder: &RepoPath, items: &[DirEntry]) -> Unlisted {
        let mut verdict = Unlisted::Hollow;
        for item in items {
            let name = folder.child(item.file_name().as_bytes());
            let inner = is_folder(item).then(|| disk::list(&item.path()).ok()).flatten();
            let part = match inner {
                Some(inner) if is_repo(&inner) || self.is_cache(&name, &inner) => Unlisted::Mixed,
                Some(inner) => self.judge(&name, &inner),
                None => Unlisted::Plain,
            };
            match part {
                Unlisted::Mixed => return part,
                Unlisted::Plain => verdict = part,
                Unlisted::Hollow => {}
            }
        }
        verdict
    }

    /// A repo inside a cache, such as an editable install, may hold the only copy of a commit.
    fn rescue_repos(&mut self, folder: &RepoPath, items: &[DirEntry]) {
        for item in items.iter().filter(|item| is_folder(item)) {
            let name = folder.child(item.file_name().as_bytes());
            match disk::list(&item.path()) {
                Ok(inner) if !is_repo(&inner) => self.rescue_repos(&name, &inner),
                Err(_) if is_closed_to_us(&item.path()) => {}
                _ => self.survey.kept.push((name, KeptKind::Work)),
            }
        }
    }
}
