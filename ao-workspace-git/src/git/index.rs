//! What git knows of a worktree's files, and the hashing of files.

use std::collections::{BTreeSet, HashSet};

use ao_core::Result;

use crate::{
    git::command::{failed, text},
    git::path::{RepoPath, cut, records},
    git::refs::{Files, Id, Object, SUBMODULE},
    git::scratch::Scratch,
};

/// An index, and how git sees the files beside it.
#[derive(Default)]
pub(crate) struct Listing {
    /// The entries that are not in conflict.
    pub(crate) staged: Files,
    /// One side of each conflict.
    pub(crate) conflicts: Files,
    /// The blobs of all sides of conflicts, resolved ones included.
    pub(crate) sides: BTreeSet<Id>,
    /// Tracked files that differ from the index, or that git was told not to look at.
    pub(crate) doubtful: HashSet<RepoPath>,
    /// Entries marked skip-worktree, as those outside a sparse checkout are.
    pub(crate) skipped: BTreeSet<RepoPath>,
    /// Files that are neither tracked nor ignored.
    pub(crate) untracked: BTreeSet<RepoPath>,
}

pub(crate) fn has_any_in(files: &Files, folder: &RepoPath) -> bool {
    files.range(folder.inside()).next().is_some()
}

impl Listing {
    pub(crate) fn tracked(&self, name: &RepoPath) -> Option<&Object> {
        self.staged.get(name).or_else(|| self.conflicts.get(name))
    }

    /// Whether anything in `folder`, however deep, is tracked or could be.
    pub(crate) fn has_any_in(&self, folder: &RepoPath) -> bool {
        has_any_in(&self.staged, folder)
            || has_any_in(&self.conflicts, folder)
            || self.has_untracked_in(folder)
    }

    fn has_untracked_in(&self, folder: &RepoPath) -> bool {
        self.untracked.range(folder.inside()).next().is_some()
    }

    /// Whether an untracked file stands where `name`'s folder would be, or makes a folder of it.
    pub(crate) fn shadows(&self, name: &RepoPath) -> bool {
        let mut above = name.path().ancestors().map(|path| path.as_os_str().as_encoded_bytes());
        self.has_untracked_in(name) || above.any(|path| self.untracked.contains(path))
    }

    fn add(&mut self, record: &[u8]) -> Option<()> {
        let (&tag, rest) = (record.first()?, record.get(2..)?);
        if tag == b'?' {
            // A nested repo is listed as a folder. The survey finds those itself.
            self.untracked.extend((!rest.ends_with(b"/")).then(|| RepoPath::new(rest)));
            return Some(());
        }
        let (fields, name) = cut(rest, b'\t')?;
        let mut fields = str::from_utf8(fields).ok()?.split(' ');
        let mode = u32::from_str_radix(fields.next()?, 8).ok()?;
        let (object, name) = (Object { mode, id: fields.next()?.to_owned() }, RepoPath::new(name));
        if tag != b'H' && tag != b'U' {
            self.doubtful.insert(name.clone());
        }
        if tag.eq_ignore_ascii_case(&b'S') {
            self.skipped.insert(name.clone());
        }
        if fields.next()? == "0" {
            self.staged.insert(name, object);
            return Some(());
        }
        self.sides.extend((mode != SUBMODULE).then(|| object.id.clone()));
        if tag != b'U' {
            self.conflicts.insert(name, object);
        }
        Some(())
    }
}

/// Input for `git update-index -z --index-info` that makes `names` as `files` has them.
pub(crate) fn index_info<'a>(
    names: impl IntoIterator<Item = &'a RepoPath>,
    files: &Files,
    id_length: usize,
) -> Vec<u8> {
    let removal = Object { mode: 0, id: "0".repeat(id_length) };
    let (changed, removed): (Vec<_>, Vec<_>) =
        names.into_iter().partition(|name| files.contains_key(*name));
    // Removals come first, since a folder may take the place of a file.
    removed
        .into_iter()
        .chain(changed)
        .flat_map(|name| files.get(name).unwrap_or(&removal).record(name))
        .collect()
}

impl Scratch<'_> {
    /// Reads the index, and with `files` compares the folder to it.
    pub(crate) fn list(&self, files: bool) -> Result<Listing> {
        let more = ["--modified", "--others", "--exclude-standard"].into_iter().filter(|_| files);
        let output =
            self.git(&["ls-files", "-z", "-v", "--stage", "--resolve-undo"]).args(more).bytes()?;
        let mut listing = Listing::default();
        for record in records(&output) {
            listing.add(record).ok_or_else(|| failed(format!("git listed {:?}", text(record))))?;
        }
        Ok(listing)
    }

    /// The blob ids of files, from `git hash-object` with `options`.
    pub(crate) fn hash(&self, options: &[&str], names: &[&RepoPath]) -> Result<Vec<Id>> {
        if names.is_empty() {
            return Ok(Vec::new());
        }
        let input: Vec<_> = names.iter().flat_map(|name| name.quoted_line()).collect();
        let ids = self.git(&["hash-object", "--stdin-paths"]).args(options).input(input).text()?;
        let ids: Vec<_> = ids.lines().map(str::to_owned).collect();
        if ids.len() != names.len() {
            return Err(failed(format!("git hashed {} of {} files", ids.len(), names.len())));
        }
        Ok(ids)
    }
}
