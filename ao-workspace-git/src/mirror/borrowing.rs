//! The mirror's end: taking the refs that the project's repo lends, and saying where the session's are.

use ao_core::Result;

use super::{branches, side_refs, types::*};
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

/// Sets the refs that are missing, and the branch unless a worktree has newer work on it.
pub(crate) fn take_loan(session: &Session, loan: &Loan) -> Result<()> {
    let repo = &session.repo;
    if let Some((name, commit)) = &loan.snapshot {
        repo.set_ref(name, &CommitId::new(commit))?;
    }
    let _lock = repo.lock()?;
    if repo.tip(&session.branch)?.is_none() || session.entry()?.is_none() {
        branches::set_own(repo, &session.branch, &loan.tip)?;
    }
    side_refs::bring_back(repo, &loan.side_refs)
}

pub(crate) fn tips(session: &Session) -> Result<Tips> {
    let head = session.worktree_refs()?.map_or(Ok(None), |refs| refs.target("HEAD"))?;
    let [branch, head] =
        [session.repo.tip(&session.branch)?, head].map(|it| it.map(|id| id.to_string()));
    Ok(Tips { branch, head })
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
        branches::disown(repo, &session.branch)?;
    }
    Ok(())
}
