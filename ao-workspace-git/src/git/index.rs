//! Reading and changing an index.

use std::collections::{BTreeSet, HashSet};

use ao_core::Result;

use super::{command::*, ids::ObjectId, path::*, trees::*};

/// An index, and what git says of the files beside it.
#[derive(Default)]
pub(crate) struct Index {
    /// The entries that are not in conflict.
    pub(crate) staged: Files,
    /// One side of each conflict.
    pub(crate) conflicts: Files,
    /// The blobs of all sides of conflicts, resolved ones included.
    pub(crate) conflict_blobs: BTreeSet<ObjectId>,
    /// Tracked files that differ from the index, or that git was told not to check.
    pub(crate) modified: HashSet<RepoPath>,
    /// Entries marked skip-worktree, such as those outside a sparse checkout.
    pub(crate) skipped: BTreeSet<RepoPath>,
    /// Files that are neither tracked nor ignored.
    pub(crate) untracked: BTreeSet<RepoPath>,
}

impl Index {
    /// Runs `git ls-files` with `git`, which has no arguments yet, and with `options`.
    pub(crate) fn read(git: Command, options: &[&str]) -> Result<Self> {
        let list = git.args(["ls-files", "-z", "-v", "--stage", "--resolve-undo"]).args(options);
        let mut index = Self::default();
        for record in records(&list.bytes()?) {
            index.add(record).ok_or_else(|| failed(format!("git listed {:?}", text(record))))?;
        }
        Ok(index)
    }

    /// The tags are those of `git ls-files -v`, with `U` for a conflict that has been resolved.
    fn add(&mut self, record: &[u8]) -> Option<()> {
        let (&tag, rest) = (record.first()?, record.get(2..)?);
        if tag == b'?' {
            // A nested repo is listed as a folder. The scan finds those itself.
            self.untracked.extend((!rest.ends_with(b"/")).then(|| RepoPath(rest.into())));
            return Some(());
        }
        let (mode, id, stage, path) = parse_record(rest)?;
        let item = TreeItem { mode, id: ObjectId::new(id) };
        self.modified.extend((tag != b'H' && tag != b'U').then(|| path.clone()));
        self.skipped.extend(tag.eq_ignore_ascii_case(&b'S').then(|| path.clone()));
        if stage == "0" {
            self.staged.insert(path, item);
        } else {
            self.conflict_blobs.extend((mode != SUBMODULE).then(|| item.id.clone()));
            self.conflicts.extend((tag != b'U').then_some((path, item)));
        }
        Some(())
    }

    pub(crate) fn tracked(&self, path: &RepoPath) -> Option<&TreeItem> {
        self.staged.get(path).or_else(|| self.conflicts.get(path))
    }

    /// Whether anything below `folder` is tracked or untracked, as opposed to ignored.
    pub(crate) fn has_any_in(&self, folder: &RepoPath) -> bool {
        let has_any = |files: &Files| files.range(folder.descendants()).next().is_some();
        has_any(&self.staged) || has_any(&self.conflicts) || self.has_untracked_in(folder)
    }

    fn has_untracked_in(&self, folder: &RepoPath) -> bool {
        self.untracked.range(folder.descendants()).next().is_some()
    }

    /// Whether `path` cannot be a file, because an untracked file is above or below it.
    pub(crate) fn is_shadowed(&self, path: &RepoPath) -> bool {
        let mut above = path.path().ancestors().map(RepoPath::new);
        self.has_untracked_in(path) || above.any(|it| self.untracked.contains(&it))
    }
}

/// Makes `git`'s index have `paths` as `files` has them. `any_id` gives the length of an id.
pub(crate) fn update_index(
    git: Command,
    paths: &BTreeSet<&RepoPath>,
    files: &Files,
    any_id: &str,
) -> Result<()> {
    let removal = TreeItem { mode: 0, id: ObjectId::new("0".repeat(any_id.len())) };
    let mut changes: Vec<_> =
        paths.iter().map(|it| (files.get(it).unwrap_or(&removal), it)).collect();
    // Removals come first, since a folder may take the place of a file.
    changes.sort_by_key(|(item, _)| item.mode != 0);
    let input: Vec<_> = changes.iter().flat_map(|(item, path)| item.record(path)).collect();
    let update = git.args(["update-index", "-z", "--index-info"]).input(input);
    if paths.is_empty() { Ok(()) } else { update.run() }
}
