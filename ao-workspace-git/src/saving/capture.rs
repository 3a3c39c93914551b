//! A worktree's files as a git tree, with the list of what that tree cannot give back.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use ao_core::{Result, ports::KeptKind};

use crate::{
    disk::{self, IoContext},
    git::index::{Listing, has_any_in, index_info},
    git::path::{RepoPath, listed, records},
    git::refs::{FILE, Files, Id, LINK, Object, PROGRAM},
    git::scratch::Scratch,
    ownership::{ChangeTime, changed_at},
    saving::scan::{Scan, survey},
};

/// Which blobs a capture writes.
#[derive(Clone, Copy)]
pub(crate) enum Blobs {
    /// Those that the index does not name.
    New,
    /// Those of all files that may have changed, in case the repo has lost one that is staged.
    All,
}

pub(crate) struct Capture {
    pub(crate) listing: Listing,
    pub(crate) survey: Scan,
    /// The files, as `git add` would store them.
    pub(crate) files: Files,
    /// The changed files whose bytes are those of their blobs.
    pub(crate) verbatim: Vec<RepoPath>,
    /// Files in the tree that were not checked out.
    pub(crate) absent: Vec<RepoPath>,
    /// The files that were read.
    hashed: Vec<RepoPath>,
    /// The paths at which the index differs from HEAD.
    staged_changes: BTreeSet<RepoPath>,
}

/// What there is to capture.
pub(crate) struct Source<'a> {
    pub(crate) entry: Option<&'a Path>,
    /// The commit that stands in for an index that has gone.
    pub(crate) head: Option<&'a str>,
    /// When the folder was checked out, if there is a folder to read.
    pub(crate) checked_out: Option<ChangeTime>,
    pub(crate) disposable: &'a [String],
}

impl Source<'_> {
    /// Changes neither the worktree nor its index.
    pub(crate) fn capture(&self, scratch: &Scratch<'_>, blobs: Blobs) -> Result<Capture> {
        let (source, project, bench, index) =
            (self, scratch.project, scratch, scratch.path("index"));
        // git rereads every file that is as new as its index, which after a checkout is most of
        // them. The copy is newer, and the survey's change times catch what git then overlooks.
        match source.entry.map(|entry| disk::read(&entry.join("index"))).transpose()?.flatten() {
            Some(bytes) => disk::write(&index, bytes)?,
            None => drop(bench.git(&["read-tree", source.head.unwrap_or("--empty")]).bytes()?),
        }
        disk::postdate(&index)?;
        let listing = bench.list(source.checked_out.is_some())?;
        let staged_changes = match source.head {
            Some(head) => {
                let diff = [
                    "diff-index",
                    "--cached",
                    "-z",
                    "--name-only",
                    "--ignore-submodules=none",
                    head,
                    "--",
                ];
                records(&bench.git(&diff).bytes()?).map(RepoPath::new).collect()
            }
            None => listing.staged.keys().cloned().collect(),
        };
        let mut files = listing.staged.clone();
        for (name, side) in &listing.conflicts {
            // A file in conflict with a folder cannot share a tree with it.
            if !has_any_in(&files, name) {
                files.insert(name.clone(), side.clone());
            }
        }
        let Some(checked_out) = source.checked_out else {
            let absent = listing.skipped.iter().cloned().collect();
            let (survey, verbatim, hashed) = Default::default();
            return Ok(Capture {
                listing,
                survey,
                files,
                verbatim,
                absent,
                hashed,
                staged_changes,
            });
        };

        let mut survey = survey(bench, &listing, source.disposable, checked_out)?;
        if survey.suspects.iter().any(|(name, found)| {
            name.path().ends_with(".gitattributes") && changed_at(found) >= checked_out
        }) {
            // Under new attributes, any file may be checked out differently.
            survey = self::survey(bench, &listing, source.disposable, (0, 0))?;
        }
        let is_absent = |name: &RepoPath| !survey.present.contains(name);
        let mut absent: Vec<_> =
            listing.skipped.iter().filter(|it| is_absent(it)).cloned().collect();
        absent.retain(|name| !listing.shadows(name));
        files.retain(|name, _| !is_absent(name) || absent.binary_search(name).is_ok());
        let (verbatim, hashed) = Default::default();
        let mut capture =
            Capture { listing, survey, files, verbatim, absent, hashed, staged_changes };
        capture.add_suspects(bench, blobs)?;
        if project.flag("core.ignorecase")? == Some(true) {
            capture.spare_respelt(&bench.work_tree);
        }
        capture.survey.kept.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(capture)
    }
}

impl Capture {
    /// The paths at which the files differ from the index.
    fn unstaged_changes(&self) -> impl Iterator<Item = &RepoPath> {
        let staged = &self.listing.staged;
        self.files
            .keys()
            .chain(staged.keys())
            .filter(|name| self.files.get(*name) != staged.get(*name))
    }

    /// How many paths differ from HEAD, in the index or in the worktree.
    pub(crate) fn count_changed(&self) -> usize {
        let kept = self.survey.kept.iter().map(|(name, _)| name);
        let untracked = kept.filter(|name| self.listing.untracked.contains(*name));
        self.unstaged_changes()
            .chain(&self.staged_changes)
            .chain(untracked)
            .collect::<BTreeSet<_>>()
            .len()
    }

    /// Writes the tree of what is staged, and the tree of the files.
    pub(crate) fn write_trees(&self, scratch: &Scratch<'_>) -> Result<(Id, Id)> {
        let mut objects = self.listing.conflicts.values().chain(self.listing.staged.values());
        let id_length = objects.next().map_or(0, |object| object.id.len());
        let write = |names: BTreeSet<&RepoPath>, files| {
            if !names.is_empty() {
                let update = scratch.git(&["update-index", "-z", "--index-info"]);
                update.input(index_info(names, files, id_length)).bytes()?;
            }
            scratch.git(&["write-tree", "--missing-ok"]).text()
        };
        let staged = write(self.listing.conflicts.keys().collect(), &self.listing.staged)?;
        // Unchanged files are included, because `write-tree` omits those added with `git add -N`.
        let names: BTreeSet<_> = self.unstaged_changes().chain(&self.hashed).collect();
        let files = if names.is_empty() { staged.clone() } else { write(names, &self.files)? };
        Ok((staged, files))
    }

    fn add_suspects(&mut self, bench: &Scratch<'_>, blobs: Blobs) -> Result<()> {
        let trusts_modes = bench.project.flag("core.filemode")? != Some(false);
        let suspects = std::mem::take(&mut self.survey.suspects);
        let (links, plain): (Vec<_>, Vec<_>) = suspects.iter().partition(|it| it.1.is_symlink());
        self.hashed = suspects.iter().map(|(name, _)| name.clone()).collect();
        // `hash-object` follows links, so it is given files that hold their targets.
        let mut targets = Vec::new();
        for (number, (name, _)) in links.iter().enumerate() {
            let (link, file) =
                (name.under(&bench.work_tree), bench.path(&format!("link-{number}")));
            disk::write(
                &file,
                fs::read_link(&link).context("read", &link)?.as_os_str().as_bytes(),
            )?;
            targets.push(RepoPath::new(file.as_os_str().as_bytes()));
        }
        let ids = bench.hash(&["-w", "--no-filters"], &targets.iter().collect::<Vec<_>>())?;
        for ((name, _), id) in links.into_iter().zip(ids) {
            self.files.insert(name.clone(), Object { mode: LINK, id });
        }

        let names: Vec<_> = plain.iter().map(|(name, _)| name).collect();
        let raw = match blobs {
            Blobs::New => bench.hash(&["--no-filters"], &names)?,
            Blobs::All => bench.hash(&["--no-filters", "-w"], &names)?,
        };
        let is_new = |(name, raw): &(&&RepoPath, &String)| {
            self.files.get(**name).is_none_or(|it| it.id != **raw)
        };
        let new: Vec<_> = names.iter().zip(&raw).filter(is_new).map(|(name, _)| *name).collect();
        // A filter that is broken or missing must not stand in the way of saving.
        let stored =
            bench.hash(&["-w"], &new).or_else(|_| bench.hash(&["-w", "--no-filters"], &new))?;
        let mut stored = new.iter().zip(stored).peekable();

        let mut converted = Vec::new();
        for ((name, found), raw) in plain.into_iter().zip(raw) {
            let id =
                stored.next_if(|(next, _)| **next == name).map_or_else(|| raw.clone(), |it| it.1);
            let before = self.files.get(name);
            let mode = match before.map(|object| object.mode) {
                Some(mode @ (FILE | PROGRAM)) if !trusts_modes => mode,
                _ if found.mode() & 0o100 != 0 => PROGRAM,
                _ => FILE,
            };
            if id == raw {
                self.verbatim.push(name.clone());
            } else if self.listing.staged.get(name).is_some_and(|staged| staged.id == id)
                // `git lfs prune` may delete the content of a file that is in no branch.
                && !self.staged_changes.contains(name)
            {
                converted.push(name);
            } else {
                self.survey.kept.push((name.clone(), KeptKind::Work));
            }
            self.files.insert(name.clone(), Object { mode, id });
        }
        self.keep_unless_reproduced(bench, &converted)
    }

    /// Keeps those of the files that git converts (line ends, LFS) which a checkout would change.
    fn keep_unless_reproduced(&mut self, bench: &Scratch<'_>, names: &[&RepoPath]) -> Result<()> {
        let is_small = |name: &&RepoPath| {
            name.under(&bench.work_tree).metadata().is_ok_and(|found| found.len() < 1 << 20)
        };
        let small: Vec<_> = names.iter().copied().filter(is_small).collect();
        let trial = bench.path("trial/");
        if !small.is_empty() {
            let git = bench.git(&["checkout-index", "-z", "--stdin", "--prefix"]).args([&trial]);
            // Whatever it fails to write is kept.
            git.input(listed(small)).output()?;
        }
        for &name in names {
            let again = fs::read(name.under(&trial)).ok();
            if again.is_none() || again != disk::read(&name.under(&bench.work_tree))? {
                self.survey.kept.push((name.clone(), KeptKind::Work));
            }
        }
        Ok(())
    }

    /// Where the file system folds case or accents, git may list a file under another spelling
    /// than the folder does. The survey then takes it for ignored, and it must not expire.
    fn spare_respelt(&mut self, folder: &Path) {
        let mut listed = self.listing.staged.keys().chain(&self.listing.untracked);
        if listed.any(|name| !self.files.contains_key(name) && name.under(folder).is_file()) {
            self.survey.kept.iter_mut().for_each(|(_, kind)| *kind = KeptKind::Work);
        }
    }
}
