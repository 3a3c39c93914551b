//! What agents have put by in a mirror: their other branches, tags, notes and stashes.

use std::{collections::HashSet, fs::File, io::Write};

use ao_core::Result;

use super::{
    branches::{self, Role, spare_name},
    lent::{self, TAGS},
    types::*,
};
use crate::{
    disk::{self, IoContext},
    git::*,
    session::*,
};

const STASH: &str = "refs/stash";
/// A shared mirror's list of the objects of those that the project's repo has taken.
const TAKEN: &str = "taken";

/// All but the stashes, whichever agent has made them.
fn named(repo: &Repository) -> Result<SideRefs> {
    let (lent_tags, mut found) = (lent::read(repo, TAGS)?, SideRefs::new());
    let folders = NAMED_SIDE_REFS.map(|kind| format!("refs/{kind}"));
    for (name, id) in lent::present(repo, &folders.each_ref().map(String::as_str))? {
        let is_agents = match BranchName::from_ref(&name) {
            Some(branch) => branches::role(repo, &branch)? == Some(Role::Agents),
            None => lent_tags.get(&name) != Some(&id),
        };
        if is_agents && repo.refs.commit(&id)?.is_some() {
            found.push((name.replacen("refs/", "", 1), id));
        }
    }
    Ok(found)
}

/// The session's. In a mirror that others share, those are the branches which its worktree has been on,
/// what was stashed on them, and whatever names one of its commits.
pub(crate) fn of_session(session: &Session, is_shared: bool) -> Result<SideRefs> {
    let (refs, moves) = (&session.repo.refs, session.reflogs()?);
    let visited = moves.iter().filter_map(|(_, why)| why.strip_prefix("checkout: moving from "));
    let visited: HashSet<_> =
        visited.flat_map(|it| it.split(" to ")).chain([&*session.branch]).collect();
    let is_its = |branch: Option<&str>| !is_shared || branch.is_some_and(|it| visited.contains(it));
    let has_been_at = |commit: CommitId| {
        commit != session.base_commit && moves.iter().any(|(at, _)| *at == commit)
    };

    let mut found = SideRefs::new();
    for (name, id) in named(&session.repo)? {
        let branch = name.strip_prefix("heads/");
        let is_wanted = is_its(branch) || refs.commit(&id)?.is_some_and(has_been_at);
        if is_wanted && branch != Some(&session.branch) {
            found.push((name, id));
        }
    }
    if !is_shared {
        found.extend(detached_heads(session)?);
    }
    // git writes "WIP on BRANCH: …" or "On BRANCH: …".
    let mut stashes = refs.reflog(STASH)?;
    stashes.retain(|(_, why)| is_its(why.split(':').next().and_then(|it| it.rsplit(' ').next())));
    let numbered = stashes.into_iter().rev().enumerate();
    found.extend(
        numbered.map(|(number, (commit, _))| (format!("stash/{number:04}"), commit.to_string())),
    );
    // So many tags have been fetched from somewhere, and must not keep the rest from being saved.
    found.sort_by_key(|(name, _)| name.starts_with("tags/"));
    let others = found.partition_point(|(name, _)| !name.starts_with("tags/"));
    found.truncate(others.max(MOST_SIDE_REFS));
    Ok(found)
}

/// A branch for each worktree that the agent has added, and that is on none.
fn detached_heads(session: &Session) -> Result<SideRefs> {
    let (own, mut found) = (session.entry()?, SideRefs::new());
    for entry in
        worktree_entry::all(&session.repo.common_dir)?.filter(|it| Some(it) != own.as_ref())
    {
        let refs = Refs::open(&session.repo.operation, &entry);
        if let (None, Some(head)) = (refs.current_branch()?, refs.target("HEAD")?) {
            found.push((format!("heads/{}", spare_name("detached", &head)), head.to_string()));
        }
    }
    Ok(found)
}

/// One whose name has been taken since comes back under a spare one. The caller holds [`Repository::lock`].
pub(super) fn bring_back(repo: &Repository, side_refs: &SideRefs) -> Result<()> {
    let stashes = repo.refs.reflog(STASH)?;
    let set = |name: &str, id: &str, why: &str| {
        repo.update_ref(name, &[], &[id, "--create-reflog", "-m", why])
    };
    for (name, id) in side_refs {
        if let Some((kind, short)) = name.split_once('/').filter(|(kind, _)| *kind != "stash") {
            let (name, restore) =
                (format!("refs/{name}"), |name: &str| set(name, id, "ao: restored"));
            let is_back = match repo.refs.target(&name)? {
                Some(present) => *present == **id,
                None => restore(&name).is_ok(),
            };
            if !is_back {
                restore(&format!("refs/{kind}/{}", spare_name(short, id)))?;
            }
        } else if stashes.iter().all(|(stashed, _)| **stashed != **id) {
            let subject = ["log", "-1", "--no-show-signature", "--format=%s", id];
            set(STASH, id, &repo.git(&subject).text()?)?;
        }
    }
    Ok(())
}

/// Notes in a shared mirror that the project's repo has the session's.
pub(crate) fn note_taken(session: &Session) -> Result<()> {
    let lines: String = of_session(session, true)?.into_iter().map(|(_, id)| id + "\n").collect();
    let (path, _lock) = (session.repo.own_path(TAKEN), session.repo.lock()?);
    let list = File::options().append(true).create(true).open(&path);
    list.and_then(|mut list| list.write_all(lines.as_bytes())).context("write", &path)
}

/// The names of what would be lost with a shared mirror that has no session left.
pub(crate) fn only_here(repo: &Repository) -> Result<Vec<String>> {
    let taken = text(&disk::read(&repo.own_path(TAKEN))?.unwrap_or_default());
    let stashes = repo.refs.reflog(STASH)?.into_iter().enumerate();
    let stashes = stashes.map(|(number, (id, _))| (format!("stash@{{{number}}}"), id.to_string()));
    let mut names = Vec::new();
    for (name, id) in named(repo)?.into_iter().chain(stashes) {
        names.extend((!taken.contains(&id)).then_some(name));
    }
    let worktrees = worktree_entry::folders(repo)?.into_iter().filter(|it| it.exists());
    names.extend(worktrees.map(|it| it.display().to_string()));
    Ok(names)
}
