//! Lending a mirror the tags of a commit's history, from which a build may take its version.

use std::path::Path;

use ao_core::Result;

use super::{
    lent::{self, TAGS},
    objects,
    types::*,
};
use crate::git::*;

pub(super) fn names(repo: &Repository) -> Result<Vec<String>> {
    repo.refs.list("refs/tags/**")
}

/// `None` if the project has no tags. The pack of the annotated ones is written in `folder`.
pub(crate) fn lend(
    repo: &Repository,
    commit: &str,
    folder: &Path,
) -> Result<Option<(Tags, Parcel)>> {
    let mut others = names(repo)?;
    if others.is_empty() {
        return Ok(None);
    }
    let lent = lent::present(repo, &["--merged", commit, "refs/tags"])?;
    others.retain(|name| !lent.contains_key(name));
    let wanted: Vec<_> = lent.values().cloned().collect();
    let parcel = objects::pack(repo, &wanted, &[commit.to_owned()], folder)?;
    Ok(Some((Tags { lent, others: others.into_iter().collect() }, parcel)))
}

/// Makes the mirror's tags the project's, but for those that an agent has made or moved.
pub(crate) fn take(repo: &Repository, tags: &Tags, folder: &Path) -> Result<()> {
    objects::unpack(repo, folder, true)?;
    let _lock = repo.lock()?;
    follow(repo, tags)
}

/// The same for a project that has no tags. The caller holds [`Repository::lock`].
pub(super) fn withdraw(repo: &Repository) -> Result<()> {
    if lent::read(repo, TAGS)?.is_empty() { Ok(()) } else { follow(repo, &Tags::default()) }
}

fn follow(repo: &Repository, tags: &Tags) -> Result<()> {
    let (present, lent) = (lent::present(repo, &["refs/tags"])?, lent::read(repo, TAGS)?);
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
    lent::edit(repo, TAGS, |noted| {
        noted.retain(|name, _| !has_gone(name));
        noted.extend(tags.lent.clone());
    })
}
