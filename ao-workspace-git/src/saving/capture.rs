//! Reading a worktree's files into git objects, without changing the worktree or the repo.

use std::{
    collections::BTreeSet,
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use ao_core::{Result, ports::KeptKind};

use super::{scan::*, snapshot::Manifest};
use crate::{
    disk::{self, IoContext},
    git::*,
    ownership::Folder,
};

/// Which blobs a capture writes.
#[derive(Clone, Copy)]
pub(super) enum Blobs {
    /// Those that the index does not name.
    New,
    /// Those of all files that may have changed, in case the repo has lost a staged one.
    All,
}

pub(super) struct Capture<'a> {
    /// Holds the new objects, and a copy of the index.
    pub(super) scratch: Scratch<'a>,
    pub(super) index: Index,
    /// The files, as `git add` would store them.
    pub(super) files: Files,
    pub(super) manifest: Manifest,
    /// The paths at which the index differs from HEAD.
    staged_changes: BTreeSet<RepoPath>,
    hashed: Vec<RepoPath>,
    /// The paths in the index that have no file.
    gone: Vec<RepoPath>,
}

/// If the worktree has gone, this captures its index, or failing that its last commit.
pub(super) fn capture<'a>(
    folder: &Folder<'a>,
    caches: &[String],
    blobs: Blobs,
) -> Result<Capture<'a>> {
    let Folder { session, repo, path: root, .. } = *folder;
    let (head, checked_out) = (session.head()?, folder.state()?.checked_out());
    let mut scratch = Scratch::new(repo)?;
    let (entry, copy) = (session.entry()?, scratch.path("index"));
    scratch.git_dir = entry.clone().unwrap_or(scratch.git_dir);
    match entry.as_ref().map_or(Ok(None), |entry| disk::read(&entry.join("index")))? {
        Some(index) => disk::write(&copy, index)?,
        None => scratch.git(&["read-tree", head.as_deref().unwrap_or("--empty")]).run()?,
    }
    postdate_index(&scratch)?;
    let mut options: &[&str] = &[];
    if checked_out.is_some() {
        (scratch.work_tree, options) =
            (root.into(), &["--modified", "--others", "--exclude-standard"]);
    }
    let index = Index::read(scratch.git(&[]), options)?;
    let diff =
        scratch.git(&["diff-index", "--cached", "-z", "--name-only", "--ignore-submodules=none"]);
    let staged_changes = match &head {
        Some(head) => split_paths(&diff.args([head, "--"]).bytes()?).collect(),
        None => index.staged.keys().cloned().collect(),
    };
    let mut files = index.staged.clone();
    for (path, side) in &index.conflicts {
        // A file that conflicts with a folder cannot be in the same tree as that folder.
        if files.range(path.descendants()).next().is_none() {
            files.insert(path.clone(), side.clone());
        }
    }

    let mut scan = Scan::default();
    if let Some(checked_out) = checked_out {
        let scanner =
            Scanner { operation: &repo.operation, root, index: &index, caches, checked_out };
        scan = scanner.scan()?;
        // Under new attributes, any file may be checked out differently.
        let mut attributes =
            scan.to_hash.iter().filter(|it| it.0.path().ends_with(".gitattributes"));
        if attributes.any(|(_, found)| disk::change_time(found) >= checked_out) {
            scan = Scanner { checked_out: (0, 0), ..scanner }.scan()?;
        }
    }
    let Scan { present, to_hash, mut manifest } = scan;
    let absent = index.skipped.iter().filter(|it| !present.contains(it) && !index.is_shadowed(it));
    (manifest.head, manifest.absent) = (head, absent.cloned().collect());
    let is_gone = |path: &RepoPath| {
        checked_out.is_some()
            && !present.contains(path)
            && manifest.absent.binary_search(path).is_err()
    };
    let gone = files.extract_if(.., |path, _| is_gone(path)).map(|(path, _)| path).collect();
    let hashed = to_hash.iter().map(|(path, _)| path.clone()).collect();
    let mut capture = Capture { scratch, index, files, manifest, staged_changes, hashed, gone };
    let (links, plain): (Vec<_>, Vec<_>) = to_hash.into_iter().partition(|it| it.1.is_symlink());
    capture.add_links(links.into_iter().map(|(path, _)| path).collect())?;
    capture.add_files(plain, blobs)?;
    // If the file system ignores case or accents, git may spell a file's name differently from the
    // folder. The scan then takes that file for an ignored one, which must not expire.
    let mut listed = capture.index.staged.keys().chain(&capture.index.untracked);
    if repo.flag("core.ignorecase")? == Some(true)
        && listed.any(|path| !capture.files.contains_key(path) && path.under(root).is_file())
    {
        capture.manifest.kept.iter_mut().for_each(|(_, kind)| *kind = KeptKind::Work);
    }
    if let Some(entry) = &entry {
        capture.let_clean_submodules_expire(folder, entry)?;
    }
    capture.manifest.kept.sort_by(|one, other| one.0.cmp(&other.0));
    Ok(capture)
}

/// git reads every file that is as new as the index, which after a checkout is most of them, both to
/// compare it and each time that it writes the index. A later time on the copy prevents that, and
/// the scan's change times catch what git then misses.
fn postdate_index(scratch: &Scratch<'_>) -> Result<()> {
    let (copy, later) = (scratch.path("index"), SystemTime::now() + Duration::from_secs(2));
    fs::File::open(&copy).and_then(|file| file.set_modified(later)).context("write", &copy)
}

impl Capture<'_> {
    /// The files of a submodule with no changes are no work, since its repo is kept with the entry.
    fn let_clean_submodules_expire(&mut self, folder: &Folder<'_>, entry: &Path) -> Result<()> {
        for (path, kind) in &mut self.manifest.kept {
            let is_submodule =
                self.index.staged.get(path).is_some_and(|item| item.mode == SUBMODULE);
            if is_submodule
                && disk::git_dir_of(&path.under(folder.path))
                    .is_some_and(|it| it.starts_with(entry))
            {
                let status = [
                    "--literal-pathspecs",
                    "status",
                    "--porcelain",
                    "--untracked-files=normal",
                    "--ignore-submodules=none",
                    "--",
                ];
                let changes = folder.git(entry, &status).args([path.path()]).output()?;
                if changes.status.success() && changes.stdout.is_empty() {
                    *kind = KeptKind::Ignored;
                }
            }
        }
        Ok(())
    }

    fn add_links(&mut self, links: Vec<RepoPath>) -> Result<()> {
        // `git hash-object` follows links, so it is given files that hold their targets.
        let mut targets = Vec::new();
        for (number, link) in links.iter().map(|it| it.under(&self.scratch.work_tree)).enumerate() {
            let file = self.scratch.path(&format!("link-{number}"));
            disk::write(&file, RepoPath::new(fs::read_link(&link).context("read", &link)?).0)?;
            targets.push(RepoPath::new(file));
        }
        let ids = self.scratch.hash(&["--no-filters", "-w"], &Vec::from_iter(&targets))?;
        let items = ids.into_iter().map(|id| TreeItem { mode: LINK, id });
        self.files.extend(links.into_iter().zip(items));
        Ok(())
    }

    fn add_files(&mut self, files: Vec<(RepoPath, fs::Metadata)>, blobs: Blobs) -> Result<()> {
        let (scratch, paths) = (&self.scratch, Vec::from_iter(files.iter().map(|(path, _)| path)));
        let raw = match blobs {
            Blobs::New => scratch.hash(&["--no-filters"], &paths)?,
            Blobs::All => scratch.hash(&["--no-filters", "-w"], &paths)?,
        };
        let differs = |path, raw: &ObjectId| self.files.get(path).is_none_or(|it| it.id != *raw);
        let new: Vec<_> =
            paths.iter().zip(&raw).filter(|it| differs(it.0, it.1)).map(|it| *it.0).collect();
        // A filter that is broken or missing must not prevent saving.
        let stored =
            scratch.hash(&["-w"], &new).or_else(|_| scratch.hash(&["--no-filters", "-w"], &new))?;
        let mut stored = new.into_iter().zip(stored).peekable();

        let trusts_modes = scratch.repo.flag("core.filemode")? != Some(false);
        let mut converted = vec![];
        for ((path, found), raw) in files.iter().zip(raw) {
            let id =
                stored.next_if(|(next, _)| *next == path).map_or_else(|| raw.clone(), |it| it.1);
            let mode = match self.files.get(path).map(|item| item.mode) {
                Some(mode @ (FILE | EXECUTABLE)) if !trusts_modes => mode,
                _ if disk::mode(found) & 0o100 != 0 => EXECUTABLE,
                _ => FILE,
            };
            // Being staged is not enough: `git lfs prune` may delete content that is in no commit.
            let is_staged = self.index.staged.get(path).is_some_and(|staged| staged.id == id);
            if id == raw {
                self.manifest.verbatim.push(path.clone());
            } else if is_staged && !self.staged_changes.contains(path) && found.len() < 1 << 20 {
                converted.push(path);
            } else {
                self.manifest.kept.push((path.clone(), KeptKind::Work));
            }
            self.files.insert(path.clone(), TreeItem { mode, id });
        }
        self.keep_unless_reproduced(&converted)
    }

    /// Checks out files that git converts (line ends, LFS), and keeps those that then differ.
    fn keep_unless_reproduced(&mut self, paths: &[&RepoPath]) -> Result<()> {
        let trial = self.scratch.path("trial/");
        if !paths.is_empty() {
            let git = self.scratch.git(&["checkout-index", "-z", "--stdin", "--prefix"]);
            // Its status is ignored, because a file that it fails to write is kept.
            git.args([&trial]).input(join_paths(paths.iter().copied())).output()?;
        }
        for &path in paths {
            let again = fs::read(path.under(&trial)).ok();
            if again.is_none() || again != disk::read(&path.under(&self.scratch.work_tree))? {
                self.manifest.kept.push((path.clone(), KeptKind::Work));
            }
        }
        Ok(())
    }

    /// Only a file that was hashed, is in conflict or has gone can differ from what is staged.
    fn unstaged_changes(&self) -> impl Iterator<Item = &RepoPath> {
        let (files, Index { staged, conflicts, .. }) = (&self.files, &self.index);
        let candidates = self.hashed.iter().chain(conflicts.keys()).chain(&self.gone);
        candidates.filter(|path| files.get(path) != staged.get(path))
    }

    /// How many paths differ from HEAD, in the index or in the worktree.
    pub(super) fn count_changed(&self) -> usize {
        let kept = self.manifest.kept.iter().map(|(path, _)| path);
        let untracked = kept.filter(|path| self.index.untracked.contains(path));
        BTreeSet::from_iter(self.unstaged_changes().chain(&self.staged_changes).chain(untracked))
            .len()
    }

    /// Writes the tree of what is staged, and the tree of the files.
    pub(super) fn write_trees(&self) -> Result<(ObjectId, ObjectId)> {
        let Index { staged, conflicts, .. } = &self.index;
        let any_id = staged.values().chain(conflicts.values()).next().map_or("", |item| &item.id);
        let write = |paths, files| {
            postdate_index(&self.scratch)?;
            update_index(self.scratch.git(&[]), paths, files, any_id)?;
            postdate_index(&self.scratch)?;
            self.scratch.git(&["write-tree", "--missing-ok"]).text().map(ObjectId::new)
        };
        // Unchanged files are included, because `write-tree` omits those added with `git add -N`.
        let paths = BTreeSet::from_iter(self.unstaged_changes().chain(&self.hashed));
        let conflicts = conflicts.keys().collect();
        let staged = write(&conflicts, staged)?;
        Ok((staged.clone(), if paths.is_empty() { staged } else { write(&paths, &self.files)? }))
    }
}
