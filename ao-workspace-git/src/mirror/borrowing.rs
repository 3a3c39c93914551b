//! The mirror's end: taking the refs that the project's repo lends, and saying where the session's are.

use std::collections::HashSet;

use ao_core::Result;

use super::types::*;
use crate::{git::*, session::*};

/// How many of its refs a mirror names, so that it is sent only what it lacks.
const MOST_KNOWN: usize = 500;
const STASH: &str = "refs/stash";

/// Commits whose whole history the mirror has.
pub(crate) fn known(repo: &Repository) -> Result<Vec<String>> {
    let mut names = repo.refs.list("refs/heads/**")?;
    // The bases come before the sessions' own branches.
    names.sort_by_key(|name| name.matches('/').count());
    let tips = names.iter().take(MOST_KNOWN).filter_map(|name| repo.refs.target(name).transpose());
    tips.map(|tip| Ok(tip?.to_string())).collect()
}

/// Sets the refs that are missing, and the branch unless a worktree has newer work on it.
pub(crate) fn take_loan(session: &Session, loan: &Loan) -> Result<()> {
    let repo = &session.repo;
    if let Some((name, commit)) = &loan.snapshot {
        repo.set_ref(name, &CommitId::new(commit))?;
    }
    let (_lock, stashes) = (repo.lock()?, repo.refs.reflog(STASH)?);
    let set = |name: &str, commit: &str, why: &str| {
        repo.update_ref(name, &[], &[commit, "--create-reflog", "-m", why])
    };
    // Otherwise it may be an old copy of what was another session's base.
    if repo.tip(&session.branch)?.is_none() || session.entry()?.is_none() {
        set(&session.branch.to_ref(), &loan.tip, "ao: lent")?;
    }
    for (name, commit) in &loan.side_refs {
        if !name.starts_with("stash/") {
            let name = format!("refs/{name}");
            repo.refs.target(&name)?.map_or_else(|| set(&name, commit, "ao: lent"), |_| Ok(()))?;
        } else if stashes.iter().all(|(stashed, _)| **stashed != **commit) {
            let subject =
                repo.git(&["log", "-1", "--no-show-signature", "--format=%s", commit]).text()?;
            set(STASH, commit, &subject)?;
        }
    }
    Ok(())
}

/// Moves the mirror's copy of the base, unless a session has that checked out.
pub(crate) fn set_base(repo: &Repository, base: &str, commit: &str) -> Result<()> {
    let Some(base) = BranchName::parse(base) else { return Ok(()) };
    let is_behind = || Ok::<_, ao_core::Error>(repo.tip(&base)?.is_none_or(|tip| *tip != *commit));
    if is_behind()? && worktree_entry::users(repo, &base)?.is_empty() {
        let _lock = repo.lock()?;
        if is_behind()? {
            repo.update_ref(&base.to_ref(), &[], &[commit, "-m", "ao: lent"])?;
        }
    }
    Ok(())
}

pub(crate) fn tips(session: &Session) -> Result<Tips> {
    let head = session.worktree_refs()?.map_or(Ok(None), |refs| refs.target("HEAD"))?;
    let [branch, head] =
        [session.repo.tip(&session.branch)?, head].map(|it| it.map(|id| id.to_string()));
    Ok(Tips { branch, head })
}

/// What the session has put by. In a mirror that others share, that is the branches which its worktree
/// has been on, and what was stashed on those.
pub(crate) fn side_refs(session: &Session, is_shared: bool) -> Result<SideRefs> {
    let (refs, mut found) = (&session.repo.refs, SideRefs::new());
    let moves = session.reflogs()?;
    let visited = moves.iter().filter_map(|(_, why)| why.strip_prefix("checkout: moving from "));
    let visited: HashSet<_> =
        visited.flat_map(|it| it.split(" to ")).chain([&*session.branch]).collect();
    let is_its = |branch: Option<&str>| !is_shared || branch.is_some_and(|it| visited.contains(it));

    let lent = [session.branch.to_ref(), BranchName::new(&session.site.base).to_ref()];
    for name in [refs.list("refs/heads/**")?, refs.list("refs/tags/**")?].concat() {
        let is_wanted = !lent.contains(&name) && is_its(name.strip_prefix("refs/heads/"));
        let commit = refs.commit(&name)?.filter(|_| is_wanted);
        found.extend(commit.map(|commit| (name.replacen("refs/", "", 1), commit.to_string())));
    }
    // git writes "WIP on BRANCH: …" or "On BRANCH: …".
    let mut stashes = refs.reflog(STASH)?;
    stashes.retain(|(_, why)| is_its(why.split(':').next().and_then(|it| it.rsplit(' ').next())));
    let numbered = stashes.into_iter().rev().enumerate();
    found.extend(
        numbered.map(|(number, (commit, _))| (format!("stash/{number:04}"), commit.to_string())),
    );
    Ok(found)
}

/// Deletes the session's branch and snapshots from a mirror that other sessions share.
pub(crate) fn forget(session: &Session) -> Result<()> {
    let repo = &session.repo;
    if repo.exists()? {
        let _lock = repo.lock()?;
        let is_free = worktree_entry::users(repo, &session.branch)?.is_empty();
        let branch =
            repo.tip(&session.branch)?.filter(|_| is_free).map(|_| session.branch.to_ref());
        for name in
            repo.refs.list(&session_ref(&session.site.session, "**"))?.into_iter().chain(branch)
        {
            repo.update_ref(&name, &[], &["-d"])?;
        }
    }
    Ok(())
}
