//! Lending a mirror the tags of a commit's history, from which a build may take its version.

use std::{collections::BTreeMap, path::Path};

use ao_core::Result;

use super::{objects, types::*};
use crate::{disk, git::*};

/// The mirror's note of the tags that it has been lent, as `git for-each-ref` lists them.
const LENT: &str = "lent-tags";

/// The object of each tag, by the tag's full name.
type Listed = BTreeMap<String, String>;

fn parse(lines: &str) -> Listed {
    let pairs = lines.lines().filter_map(|line| line.split_once(' '));
    pairs.map(|(name, id)| (name.to_owned(), id.to_owned())).collect()
}

fn list(repo: &Repository, options: &[&str]) -> Result<Listed> {
    let git = repo.git(&["for-each-ref", "--format=%(refname) %(objectname)"]);
    Ok(parse(&git.args(options).args(["refs/tags"]).text()?))
}

/// `None` if the project has no tags. The pack of the annotated ones is written in `folder`.
pub(crate) fn lend(
    repo: &Repository,
    commit: &str,
    folder: &Path,
) -> Result<Option<(Tags, Parcel)>> {
    let mut others = repo.refs.list("refs/tags/**")?;
    if others.is_empty() {
        return Ok(None);
    }
    let lent = list(repo, &["--merged", commit])?;
    others.retain(|name| !lent.contains_key(name));
    let wanted: Vec<_> = lent.values().cloned().collect();
    let parcel = objects::pack(repo, &wanted, &[commit.to_owned()], folder)?;
    Ok(Some((Tags { lent, others: others.into_iter().collect() }, parcel)))
}

/// The tags that the mirror has been lent, as they were then.
pub(super) fn lent(repo: &Repository) -> Result<Listed> {
    Ok(parse(&text(&disk::read(&repo.own_path(LENT))?.unwrap_or_default())))
}

/// Makes the mirror's tags the project's, but for those that an agent has made or moved.
pub(crate) fn take(repo: &Repository, tags: &Tags, folder: &Path) -> Result<()> {
    objects::unpack(repo, folder, true)?;
    let _lock = repo.lock()?;
    let (present, mut lent) = (list(repo, &[])?, lent(repo)?);
    let is_agents = |name: &str| present.get(name).is_some_and(|id| lent.get(name) != Some(id));
    let has_gone = |name: &String| !tags.lent.contains_key(name) && !tags.others.contains(name);
    let gone = present.keys().filter(|name| has_gone(name) && !is_agents(name));
    let new =
        tags.lent.iter().filter(|(name, id)| present.get(*name) != Some(id) && !is_agents(name));
    // In one transaction, git would not replace `v1` with `v1/rc`.
    let transactions: [String; 2] = [
        gone.map(|name| format!("delete {name}\n")).collect(),
        new.map(|(name, id)| format!("update {name} {id}\n")).collect(),
    ];
    for commands in transactions.into_iter().filter(|it| !it.is_empty()) {
        repo.git(&["-c", NO_HOOKS, "update-ref", "--stdin"]).input(commands).run()?;
    }
    lent.retain(|name, _| !has_gone(name));
    lent.extend(tags.lent.clone());
    let lines = lent.iter().map(|(name, id)| format!("{name} {id}\n"));
    disk::write(&repo.own_path(LENT), lines.collect::<String>())
}
