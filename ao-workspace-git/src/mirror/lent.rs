//! A mirror's notes of the refs that it has been lent, which tell those from the ones that agents make.
//!
//! Each is a file in `ao`'s own folder, with a ref's full name and a value on each line.

use std::collections::BTreeMap;

use ao_core::Result;

use crate::{disk, git::*};

pub(super) const BRANCHES: &str = "lent-branches";
pub(super) const TAGS: &str = "lent-tags";

/// A value for each ref, by its full name.
pub(super) type Listed = BTreeMap<String, String>;

fn parse(lines: &str) -> Listed {
    let pairs = lines.lines().filter_map(|line| line.split_once(' '));
    pairs.map(|(name, id)| (name.to_owned(), id.to_owned())).collect()
}

/// The object of each ref that `git for-each-ref` finds with these arguments.
pub(super) fn present(repo: &Repository, arguments: &[&str]) -> Result<Listed> {
    let git = repo.git(&["for-each-ref", "--format=%(refname) %(objectname)"]);
    Ok(parse(&git.args(arguments).skipping_broken_refs().text()?))
}

pub(super) fn read(repo: &Repository, note: &str) -> Result<Listed> {
    Ok(parse(&text(&disk::read(&repo.own_path(note))?.unwrap_or_default())))
}

/// The caller holds [`Repository::lock`]. A reader need not.
pub(super) fn edit(repo: &Repository, note: &str, change: impl FnOnce(&mut Listed)) -> Result<()> {
    let (mut listed, path) = (read(repo, note)?, repo.own_path(note));
    change(&mut listed);
    let lines: String = listed.iter().map(|(name, value)| format!("{name} {value}\n")).collect();
    let draft = disk::with_suffix(&path, ".ao-draft");
    disk::write(&draft, lines).and_then(|()| disk::rename(&draft, &path))
}
