//! A mirror's branches: the bases that it has been lent, its sessions' own, and those that agents have made.
//!
//! Only their reflogs tell them apart. `ao` never drops a commit that an agent has put on one.

use ao_core::Result;

use crate::git::*;

const AS_BASE: &str = "ao: lent as a base";
const AS_OWN: &str = "ao: lent to its session";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// A base, which is where it was lent.
    Base,
    /// A session's own branch.
    Own,
    /// One that an agent has made, or a base that it has moved.
    Agents,
}

/// `None` if there is no such branch.
pub(super) fn role(repo: &Repository, branch: &BranchName) -> Result<Option<Role>> {
    let Some(tip) = repo.tip(branch)? else { return Ok(None) };
    let moves = repo.refs.reflog(&branch.to_ref())?;
    Ok(Some(match moves.iter().find(|(_, why)| [AS_BASE, AS_OWN].contains(&why.as_str())) {
        Some((_, why)) if why == AS_OWN => Role::Own,
        Some((lent, _)) if *lent == tip => Role::Base,
        _ => Role::Agents,
    }))
}

/// Puts a session's own branch at `commit`. The caller holds [`Repository::lock`].
pub(super) fn set_own(repo: &Repository, branch: &BranchName, commit: &str) -> Result<()> {
    if role(repo, branch)?.is_some_and(|it| it != Role::Own) {
        make_way(repo, branch)?;
    }
    set(repo, branch, commit, AS_OWN)
}

/// Moves the mirror's copy of the base, unless that is the branch of a session here, which is ahead of any copy.
pub(crate) fn set_base(repo: &Repository, base: &str, commit: &str) -> Result<()> {
    let Some(base) = BranchName::parse(base) else { return Ok(()) };
    let is_there = || Ok::<_, ao_core::Error>(repo.tip(&base)?.is_some_and(|tip| *tip == *commit));
    if is_there()? {
        return Ok(());
    }
    let _lock = repo.lock()?;
    let is_in_use = !worktree_entry::users(repo, &base)?.is_empty();
    match role(repo, &base)? {
        _ if is_there()? => Ok(()),
        Some(Role::Own) if is_in_use => Ok(()),
        Some(Role::Own) => set(repo, &base, commit, AS_OWN),
        Some(Role::Base) if !is_in_use => set(repo, &base, commit, AS_BASE),
        // git renames no branch that is being rebased. The base then moves at the next try.
        Some(_) if make_way(repo, &base).is_err() => Ok(()),
        _ => set(repo, &base, commit, AS_BASE),
    }
}

fn set(repo: &Repository, branch: &BranchName, commit: &str, why: &str) -> Result<()> {
    for other in repo.clashes_with(branch)? {
        if role(repo, &other)? != Some(Role::Own) {
            make_way(repo, &other)?;
        }
    }
    repo.update_ref(&branch.to_ref(), &[], &[commit, "--create-reflog", "-m", why])
}

/// Frees a branch's name. One that an agent is on, or has moved, stays under a name such as `main-1a2b3c4`.
fn make_way(repo: &Repository, branch: &BranchName) -> Result<()> {
    if role(repo, branch)? == Some(Role::Base) && worktree_entry::users(repo, branch)?.is_empty() {
        return repo.update_ref(&branch.to_ref(), &[], &["-d"]);
    }
    let Some(tip) = repo.tip(branch)? else { return Ok(()) };
    let other = format!("{}-{tip:.7}", branch.replace('/', "-"));
    repo.git(&["-c", NO_HOOKS, "branch", "-M", "--", branch, &other]).run()
}
