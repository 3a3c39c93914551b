//! A worktree's files as a git tree, with the list of what that tree cannot give back.

use std::{
    fs,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use ao_core::{Result, ports::KeptKind};

use crate::{
    disk::{self, Doing},
    index::{Bench, Listing, has_any_in},
    name::{Name, listed},
    place::{Moment, Place, changed_at},
    project::Project,
    store::{FILE, Files, Kind, LINK, Object, PROGRAM},
    survey::{Survey, survey},
};

pub(crate) struct Capture {
    pub(crate) listing: Listing,
    pub(crate) survey: Survey,
    /// The files, as `git add` would store them.
    pub(crate) files: Files,
    /// The changed files whose bytes are those of their blobs.
    pub(crate) verbatim: Vec<Name>,
    /// Files in the tree that were not checked out.
    pub(crate) absent: Vec<Name>,
}

/// What there is to capture.
pub(crate) struct Source<'a> {
    pub(crate) entry: Option<&'a Path>,
    /// The commit that stands in for an index that has gone.
    pub(crate) head: Option<&'a str>,
    /// When the folder was checked out, if there is a folder to read.
    pub(crate) checked_out: Option<Moment>,
    pub(crate) disposable: &'a [String],
}

impl Place<'_> {
    /// Writes objects, and changes neither the worktree nor its index.
    pub(crate) fn capture(&self, project: &Project<'_>, source: &Source<'_>) -> Result<Capture> {
        let scratch = disk::scratch()?;
        let bench = Bench {
            job: self.job,
            git_dir: source.entry.unwrap_or(&self.site.repo.common_dir),
            folder: if source.checked_out.is_some() { &self.site.path } else { scratch.path() },
            index: &scratch.path().join("index"),
        };
        // git rereads every file that is as new as its index, which after a checkout is most of
        // them. The copy is newer, and the survey's change times catch what git then overlooks.
        match source.entry.map(|entry| disk::read(&entry.join("index"))).transpose()?.flatten() {
            Some(index) => disk::write(bench.index, index)?,
            None => drop(bench.git(&["read-tree", source.head.unwrap_or("--empty")]).bytes()?),
        }
        disk::postdate(bench.index)?;
        let listing = bench.list(source.checked_out.is_some())?;
        let mut files = listing.staged.clone();
        for (name, side) in &listing.conflicts {
            // A file in conflict with a folder cannot share a tree with it.
            if !has_any_in(&files, name) {
                files.insert(name.clone(), side.clone());
            }
        }
        let Some(checked_out) = source.checked_out else {
            let absent = listing.skipped.iter().cloned().collect();
            let (survey, verbatim) = Default::default();
            return Ok(Capture { listing, survey, files, verbatim, absent });
        };

        let mut survey = survey(bench.folder, &listing, source.disposable, checked_out)?;
        if survey.suspects.iter().any(|(name, found)| {
            name.path().ends_with(".gitattributes") && changed_at(found) >= checked_out
        }) {
            // Under new attributes, any file may be checked out differently.
            survey = self::survey(bench.folder, &listing, source.disposable, (0, 0))?;
        }
        let is_absent = |name: &Name| !survey.present.contains(name);
        let mut absent: Vec<_> =
            listing.skipped.iter().filter(|it| is_absent(it)).cloned().collect();
        absent.retain(|name| !listing.shadows(name));
        files.retain(|name, _| !is_absent(name) || absent.binary_search(name).is_ok());
        let mut capture = Capture { listing, survey, files, verbatim: Vec::new(), absent };
        capture.add_suspects(project, &bench)?;
        if project.flag("core.ignorecase")? == Some(true) {
            capture.spare_respelt(bench.folder);
        }
        capture.survey.kept.sort_by(|one, other| one.0.cmp(&other.0));
        Ok(capture)
    }
}

impl Capture {
    fn add_suspects(&mut self, project: &Project<'_>, bench: &Bench<'_>) -> Result<()> {
        let trusts_modes = project.flag("core.filemode")? != Some(false);
        let suspects = std::mem::take(&mut self.survey.suspects);
        let (links, plain): (Vec<_>, Vec<_>) = suspects.iter().partition(|it| it.1.is_symlink());
        for (name, _) in links {
            let path = name.under(bench.folder);
            let target = fs::read_link(&path).doing("read", &path)?;
            let id = project.store.write(Kind::Blob, target.as_os_str().as_bytes())?;
            self.files.insert(name.clone(), Object { mode: LINK, id });
        }

        let names: Vec<_> = plain.iter().map(|(name, _)| name).collect();
        let raw = bench.hash(&["--no-filters"], &names)?;
        let is_new = |(name, raw): &(&&Name, &String)| {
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
            } else if self.listing.staged.get(name).is_some_and(|staged| staged.id == id) {
                converted.push(name);
            } else {
                self.survey.kept.push((name.clone(), KeptKind::Work));
            }
            self.files.insert(name.clone(), Object { mode, id });
        }
        self.keep_unless_reproduced(bench, &converted)
    }

    /// Keeps those of the files that git converts (line ends, LFS) which a checkout would change.
    fn keep_unless_reproduced(&mut self, bench: &Bench<'_>, names: &[&Name]) -> Result<()> {
        let is_small = |name: &&Name| {
            name.under(bench.folder).metadata().is_ok_and(|found| found.len() < 1 << 20)
        };
        let small: Vec<_> = names.iter().copied().filter(is_small).collect();
        let trial = bench.index.with_file_name("trial").join("");
        if !small.is_empty() {
            let git = bench.git(&["checkout-index", "-z", "--stdin", "--prefix"]).args([&trial]);
            // Whatever it fails to write is kept.
            git.input(listed(small)).output()?;
        }
        for &name in names {
            let again = fs::read(name.under(&trial)).ok();
            if again.is_none() || again != disk::read(&name.under(bench.folder))? {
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
