//! A mirror's branches: the bases that it has been lent, its sessions' own, and those that agents have made.
//!
//! `ao` never drops a commit that an agent has put on one.

use ao_core::Result;

use super::lent::{self, BRANCHES};
use crate::git::*;

/// What is noted of a session's own branch. Of a base, it is the commit at which that was lent.
const OWN: &str = "own";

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
    Ok(Some(match lent::read(repo, BRANCHES)?.get(&branch.to_ref()) {
        Some(noted) if noted == OWN => Role::Own,
        Some(noted) if **noted == *tip => Role::Base,
        _ => Role::Agents,
    }))
}

/// Puts a session's own branch at `commit`. The caller holds [`Repository::lock`].
pub(super) fn set_own(repo: &Repository, branch: &BranchName, commit: &str) -> Result<()> {
    if role(repo, branch)?.is_some_and(|it| it != Role::Own) {
        make_way(repo, branch)?;
    }
    set(repo, branch, commit, OWN)
}

/// Notes that a branch is no longer a session's. The caller holds [`Repository::lock`].
pub(super) fn disown(repo: &Repository, branch: &BranchName) -> Result<()> {
    lent::edit(repo, BRANCHES, |noted| drop(noted.remove(&branch.to_ref())))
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
        Some(Role::Own) => Ok(()),
        Some(Role::Base) if !is_in_use => set(repo, &base, commit, commit),
        // git renames no branch that is being rebased. The base then moves at the next try.
        Some(_) if make_way(repo, &base).is_err() => Ok(()),
        _ => set(repo, &base, commit, commit),
    }
}

fn set(repo: &Repository, branch: &BranchName, commit: &str, note: &str) -> Result<()> {
    for other in repo.clashes_with(branch)? {
        if role(repo, &other)? != Some(Role::Own) {
            make_way(repo, &other)?;
        }
    }
    lent::edit(repo, BRANCHES, |noted| drop(noted.insert(branch.to_ref(), note.to_owned())))?;
    repo.update_ref(&branch.to_ref(), &[], &[commit, "--create-reflog", "-m", "ao: lent"])
}

/// Frees a branch's name. One that an agent is on, or has moved, stays under a name such as `main-1a2b3c4`.
fn make_way(repo: &Repository, branch: &BranchName) -> Result<()> {
    if role(repo, branch)? == Some(Role::Base) && worktree_entry::users(repo, branch)?.is_empty() {
        return repo.update_ref(&branch.to_ref(), &[], &["-d"]);
    }
    let Some(tip) = repo.tip(branch)? else { return Ok(()) };
    repo.git(&["-c", NO_HOOKS, "branch", "-M", "--", branch, &spare_name(branch, &tip)]).run()
}

/// The name for a branch or a tag whose own is taken.
pub(super) fn spare_name(name: &str, id: &str) -> String {
    format!("{}-{id:.7}", name.replace('/', "-"))
}
