//! The mirror's end: taking the refs that the project's repo lends, and saying where the session's are.

use ao_core::Result;

use super::types::*;
use crate::{git::*, session::*};

/// How many of its refs a mirror names, so that it is sent only what it lacks.
const MOST_KNOWN: usize = 500;

/// Commits whose whole history the mirror has.
pub(crate) fn known(repo: &Repository) -> Result<Vec<String>> {
    let mut names = repo.refs.list("refs/heads/**")?;
    // The bases come before the sessions' own branches.
    names.sort_by_key(|name| name.matches('/').count());
    let tips = names.iter().take(MOST_KNOWN).filter_map(|name| repo.refs.target(name).transpose());
    tips.map(|tip| Ok(tip?.to_string())).collect()
}

/// Sets the refs that are missing. A branch that is there has the session's work, and is newer.
pub(crate) fn take_loan(session: &Session, loan: &Loan) -> Result<()> {
    let repo = &session.repo;
    if let Some((name, commit)) = &loan.snapshot {
        repo.set_ref(name, &CommitId::new(commit))?;
    }
    let (_lock, has_stash) = (repo.lock()?, repo.refs.target("refs/stash")?.is_some());
    let branch = (format!("heads/{}", session.branch), loan.tip.clone());
    for (name, commit) in loan.side_refs.iter().chain([&branch]) {
        let name = if name.starts_with("stash/") {
            "refs/stash".to_owned()
        } else {
            format!("refs/{name}")
        };
        let is_missing =
            if name == "refs/stash" { !has_stash } else { repo.refs.target(&name)?.is_none() };
        if is_missing {
            repo.update_ref(&name, &[], &[commit, "--create-reflog", "-m", "ao: lent"])?;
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

pub(crate) fn side_refs(session: &Session) -> Result<SideRefs> {
    let (refs, mut found) = (&session.repo.refs, SideRefs::new());
    let lent = [session.branch.to_ref(), BranchName::new(&session.site.base).to_ref()];
    for name in [refs.list("refs/heads/**")?, refs.list("refs/tags/**")?].concat() {
        let commit = refs.commit(&name)?.filter(|_| !lent.contains(&name));
        found.extend(commit.map(|commit| (name.replacen("refs/", "", 1), commit.to_string())));
    }
    let stashes = refs.reflog("refs/stash")?.into_iter().rev().enumerate();
    found.extend(
        stashes.map(|(number, (commit, _))| (format!("stash/{number:04}"), commit.to_string())),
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
