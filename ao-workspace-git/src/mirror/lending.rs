//! The project's end: what it lends a mirror, and what it takes back.
//!
//! A mirror can change only the session's branch, and the refs under `refs/ao/<session>/`.

use std::collections::HashSet;

use ao_core::{Error, ErrorCode, Result, ports::Saved};

use super::{home_refs::*, objects, types::*};
use crate::{
    git::*,
    making::{plan::create_branch, restore::branch_moved},
    saving::snapshot,
    session::*,
};

/// The folder of those that keep what a mirror borrows from garbage collection.
const LENT: &str = "lent";
/// Of more new commits than this, only the first and the last ones are noted as the session's own.
const MOST_NOTED: usize = 50;
/// The most bytes that the description of saved work may add to the journal.
const LARGEST_SUMMARY: usize = 4 << 20;

/// Makes the session's branch if it is missing, and lists what its worktree is made from.
pub(crate) fn lend(session: &Session, saved: Option<&Saved>) -> Result<Loan> {
    let (repo, branch) = (session.repo.require()?, &session.branch);
    let (lock, saved_tip) = (repo.lock()?, saved.and_then(|it| it.tip.as_deref()));
    let tip = match (repo.tip(branch)?, saved_tip) {
        (Some(tip), Some(was)) if *tip != *was => return Err(branch_moved(branch, was, &tip)),
        (Some(tip), _) => worktree_entry::check_free(repo, branch, None).and(Ok(tip))?,
        (None, was) => {
            let tip = was
                .map(CommitId::new)
                .or(session.last_tip()?)
                .unwrap_or(session.base_commit.clone());
            create_branch(repo, branch, &tip).and(Ok(tip))?
        }
    };
    drop(lock);
    let mut loan = Loan { tip: tip.to_string(), ..Loan::default() };
    loan.start = repo.refs.commit(&session.base_commit)?.map(|it| it.to_string());
    if let Some(saved) = saved.filter(|it| it.is_committed()) {
        loan.snapshot =
            Some((saved.reference.clone(), snapshot::commit_of(repo, saved)?.to_string()));
        loan.side_refs = refs_in(session, SIDE)?;
    }
    Ok(loan)
}

/// Keeps these commits in the repo for as long as a mirror reads its objects.
pub(crate) fn hold(session: &Session, commits: &[String]) -> Result<()> {
    let (repo, id) = (&session.repo, &session.site.session);
    let name = |commit: &str| session_ref(id, format!("{LENT}/{commit}"));
    for id in commits {
        // An annotated tag is one of the side refs, which keep it.
        let Some(commit) = objects::find(repo, id)? else { continue };
        let held: Vec<_> =
            refs_in(session, LENT)?.into_iter().map(|it| CommitId::new(it.1)).collect();
        if !held.iter().any(|it| repo.refs.contains(it, &commit).unwrap_or(false)) {
            if let Some(older) = held.first() {
                // The agent's git says which file is missing, if it needs one.
                let _ = objects::fetch_promised(repo, Some(older), &commit);
            }
            let _lock = repo.lock()?;
            repo.update_ref(&name(&commit), &[], &[&commit])?;
            for older in held.iter().filter(|it| repo.refs.contains(&commit, it).unwrap_or(false)) {
                repo.update_ref(&name(older), &[], &["-d"])?;
            }
        }
    }
    Ok(())
}

/// Undoes [`hold`].
pub(crate) fn release(session: &Session) -> Result<()> {
    replace_refs(session, LENT, &[])
}

fn replace_refs(session: &Session, folder: &str, new: &[(String, String)]) -> Result<()> {
    let repo = &session.repo;
    let old = if repo.exists()? { refs_in(session, folder)? } else { Vec::new() };
    let name = |name: &str| session_ref(&session.site.session, format!("{folder}/{name}"));
    for (gone, _) in old.iter().filter(|(name, _)| new.iter().all(|it| it.0 != *name)) {
        let _lock = repo.lock()?;
        repo.update_ref(&name(gone), &[], &["-d"])?;
    }
    let mut changed = new.iter().filter(|it| !old.contains(it));
    changed.try_for_each(|(it, commit)| {
        repo.set_ref(&name(it), &objects::require_commit_or_tag(repo, commit)?)
    })
}

/// Commits that the repo has and the session's mirror may have too.
pub(crate) fn known(session: &Session) -> Result<Vec<String>> {
    let own = [session.last_tip()?, session.head()?, Some(session.base_commit.clone())];
    let bases = session.base_tips()?.into_iter().map(|(_, tip)| tip);
    let lent = refs_in(session, LENT)?.into_iter().map(|(_, commit)| commit);
    Ok(own.into_iter().flatten().chain(bases).map(|it| it.to_string()).chain(lent).collect())
}

/// Moves the session's branch to where its mirror has it, unless that would drop a commit that was made here.
pub(crate) fn follow(session: &Session, tips: &Tips) -> Result<()> {
    let (repo, branch) = (session.repo.require()?, &session.branch);
    let [tip, head] = [&tips.branch, &tips.head]
        .map(|it| it.as_ref().map(|id| objects::require(repo, id)).transpose());
    let (tip, head, old) = (tip?, head?, repo.tip(branch)?);
    if (tip.is_none() || tip == old) && (head.is_none() || head == session.head()?) {
        return Ok(());
    }
    let _lock = repo.lock()?;
    let seen = note_commits(session, &Vec::from_iter(tip.iter().chain(&head)))?;
    let Some(tip) = tip.filter(|tip| Some(tip) != old.as_ref()) else { return Ok(()) };
    let Some(old) = old else { return create_branch(repo, branch, &tip) };
    if old != session.base_commit && !seen.contains(&old) && !repo.refs.contains(&tip, &old)? {
        let message =
            format!("the branch {branch} has commits here that {} lacks", session.site.session);
        return Err(Error::new(ErrorCode::BranchMoved, message).hint(format!(
            "keep them under another name with `git branch -m {branch} NEW-NAME`, then try again"
        )));
    }
    worktree_entry::check_free(repo, branch, None)?;
    repo.update_ref(&branch.to_ref(), &[], &[&tip, &old, "-m", "ao: fetched"])
}

/// Writes the reflog that tells the session's own commits from those that it has pulled in, and
/// leaves the ref at the last of `tips`. Returns all that the reflog held before.
fn note_commits(session: &Session, tips: &[&CommitId]) -> Result<HashSet<CommitId>> {
    let (repo, name) = (&session.repo, session.remote_head());
    let seen: HashSet<_> = repo.refs.reflog(&name)?.into_iter().map(|(commit, _)| commit).collect();
    let mut hidden: Vec<_> = session.base_tips()?.into_iter().map(|(_, tip)| tip).collect();
    hidden.extend(session.inherited()?.into_iter().chain(repo.refs.commit(&session.base_commit)?));
    hidden.extend(repo.refs.target(&name)?);
    let mut new = repo.refs.range(tips, &Vec::from_iter(&hidden))?;
    new.retain(|commit| !seen.contains(commit));
    new.drain(new.len().min(1)..new.len().saturating_sub(MOST_NOTED).max(new.len().min(1)));
    let notes = new.iter().map(|it| (it, MADE)).chain(tips.iter().map(|it| (*it, "ao: fetched")));
    for (commit, why) in notes {
        if repo.refs.target(&name)?.as_ref() != Some(commit) {
            repo.update_ref(&name, &[], &[commit, "--create-reflog", "-m", why])?;
        }
    }
    Ok(seen)
}

/// Makes the work that a mirror has saved the session's snapshot number `generation`.
pub(crate) fn accept(
    session: &Session,
    generation: u32,
    mut saved: Saved,
    side_refs: &SideRefs,
) -> Result<Saved> {
    let (repo, refused) =
        (session.repo.require()?, |what: &str| failed(format!("the saved work has {what}")));
    let is_name = |name: &String| {
        NAMED_SIDE_REFS.iter().chain(&["stash/"]).any(|it| name.starts_with(it))
            && BranchName::parse(name).is_some()
    };
    if side_refs.len() > MOST_SIDE_REFS || !side_refs.iter().all(|(name, _)| is_name(name)) {
        return Err(refused("too many branches, or one with a name that git refuses"));
    } else if serde_json::json!(saved).to_string().len() > LARGEST_SUMMARY {
        return Err(refused("too many kept files"));
    } else if !saved.kept.iter().all(|it| it.path == "." || RepoPath::new(&it.path).is_plain()) {
        return Err(refused("a path that leads out of the worktree"));
    }
    saved.tip.iter().try_for_each(|tip| objects::require(repo, tip).map(drop))?;
    saved.reference.clear();
    if saved.is_committed() {
        let commit = objects::require(repo, &saved.commit)?;
        if !stays_inside(repo, &commit)? {
            return Err(refused("a path that leads out of the worktree"));
        }
        saved.reference = session_ref(&session.site.session, generation);
        repo.set_ref(&saved.reference, &commit)?;
        replace_refs(session, SIDE, side_refs)?;
        require_whole(session, &saved)?;
    }
    Ok(saved)
}

pub(crate) fn require_whole(session: &Session, saved: &Saved) -> Result<()> {
    if !saved.is_committed() || snapshot::is_complete(session, &saved.reference)? {
        return Ok(());
    }
    Err(failed(format!("{} does not hold all of the work", saved.reference))
        .hint("try again, which saves the work anew"))
}

/// Whether a restore of this snapshot, or its expiry, would touch only the worktree and its entry.
fn stays_inside(repo: &Repository, commit: &CommitId) -> Result<bool> {
    let (manifest, mut files) =
        (snapshot::manifest(repo, commit)?, list_tree(repo, &["-r", commit])?);
    files.retain(|path, _| manifest.absent.binary_search(path).is_err());
    let kept: HashSet<_> = manifest.kept.iter().map(|(path, _)| path.path()).collect();
    // Any of those could be a link.
    let is_direct = |path: &RepoPath| {
        let mut above = path.path().ancestors().skip(1);
        path.is_plain()
            && !above.any(|it| kept.contains(it) || files.contains_key(&RepoPath::new(it)))
    };
    let is_file = |path: &RepoPath| files.get(path).is_none_or(|it| it.mode != LINK);
    let is_state =
        |path: &RepoPath| !worktree_entry::NOT_STATE.iter().any(|it| path.path().starts_with(it));
    let named = manifest
        .modes
        .iter()
        .map(|(path, _)| path)
        .chain(manifest.kept.iter().map(|(path, _)| path));
    let ids = manifest
        .head
        .iter()
        .map(|it| &**it)
        .chain(manifest.summary.tip.as_deref())
        .chain([&*manifest.fork]);
    Ok(named.chain(&manifest.folders).chain(files.keys()).all(is_direct)
        && !kept.contains(std::path::Path::new(""))
        && manifest.verbatim.iter().all(is_file)
        && ids.into_iter().all(objects::is_id)
        && manifest.head_branch.as_ref().is_none_or(|it| BranchName::parse(it).is_some())
        && manifest
            .entry_name
            .as_ref()
            .is_none_or(|it| !it.contains('/') && RepoPath::new(it).is_plain())
        && snapshot::state_folder(repo, commit, "entry")?.keys().all(is_state))
}
