//! Where a session's branch stands: whether it is merged, its names, and which commits are its own.

use std::collections::{HashMap, HashSet};

use ao_core::{
    ChangeSize, Result, SessionId,
    ports::{BRANCH_FOLDERS, Branch, Comparison},
};

use crate::{git::*, merging::detect::merged_into, session::*};

/// Each session's last check, which is not repeated while its branch and its bases stay still.
pub(crate) type MergeChecks = parking_lot::Mutex<HashMap<SessionId, MergeCheck>>;

/// Whether a branch was merged, with all that the answer depends on.
pub(crate) struct MergeCheck {
    tip: CommitId,
    bases: Vec<BaseRef>,
    merged_into: Option<BaseRef>,
}

pub(crate) fn status(session: &Session, checks: &MergeChecks) -> Result<Branch> {
    // It is put back only on success: if its commits have gone, it would fail every later check.
    let id = &session.site.session;
    let last = checks.lock().remove(id);
    let repo = session.repo.require()?;
    let (own, mut status) = (session.worktree_refs()?, Branch::default());
    status.names = names(session, own.as_ref())?;
    status.base_tip = session.newest_base()?.map(|tip| tip.to_string());
    let Some(tip) = repo.tip(&session.branch)? else { return Ok(status) };
    status.tip = Some(tip.to_string());

    let bases = session.base_tips()?;
    let merged_into = match last.filter(|last| last.tip == tip) {
        Some(last) if last.bases == bases => last.merged_into,
        Some(MergeCheck { bases: searched, merged_into: None, .. }) => {
            merged_into(session, &tip, &bases, &Vec::from_iter(searched.iter().map(|it| &it.1)))?
        }
        _ => merged_into(session, &tip, &bases, &[])?,
    };
    if let Some((name, base)) = &merged_into {
        // The worktree may have further commits on another branch, or on a detached HEAD.
        let head = session.head()?.unwrap_or_else(|| tip.clone());
        let has_all = repo.refs.contains(&tip, &head)? || repo.refs.contains(base, &head)?;
        status.merged_into = has_all.then(|| name.clone());
    }
    checks.lock().insert(id.clone(), MergeCheck { tip, bases, merged_into });
    Ok(status)
}

/// See [`Branch::names`].
fn names(session: &Session, own: Option<&Refs>) -> Result<Vec<String>> {
    let Session { repo, site, .. } = session;
    let folder = site
        .branch
        .split('/')
        .next()
        .filter(|it| BRANCH_FOLDERS.contains(it))
        .unwrap_or(BRANCH_FOLDERS[0]);
    let mut refs = repo.refs.list(&format!("refs/heads/{folder}/{}/**", site.session))?;
    if let Some(own) = own {
        refs.extend(own.follow("HEAD")?);
        for (_, why) in own.reflog("HEAD")? {
            let switch =
                why.strip_prefix("checkout: moving from ").and_then(|it| it.split_once(" to "));
            refs.extend(switch.map(|(_, to)| format!("refs/heads/{to}")));
        }
    }
    refs.sort();
    refs.dedup();
    let mut names = vec![session.branch.clone()];
    for name in refs.iter().filter_map(|it| BranchName::parse(it.strip_prefix("refs/heads/")?)) {
        names.extend(repo.tip(&name)?.and(Some(name)));
    }
    let bases = [Some(BranchName::new(&site.base)), remotes::default_branch(repo)?];
    let mut seen: HashSet<_> = bases.into_iter().flatten().collect();
    names.retain(|name| seen.insert(name.clone()));
    for name in names.clone() {
        let upstream =
            repo.setting(&format!("branch.{name}.merge"))?.and_then(BranchName::from_ref);
        names.extend(upstream.filter(|upstream| seen.insert(upstream.clone())));
    }
    Ok(names.iter().map(BranchName::to_string).collect())
}

/// A binary file counts, with no lines.
pub(crate) fn size(session: &Session) -> Result<ChangeSize> {
    let (repo, mut size) = (session.repo.require()?, ChangeSize::default());
    let Some(tip) = repo.tip(&session.branch)? else { return Ok(size) };
    let fork = session.fork_point(Some(&tip))?;
    if fork != tip {
        for line in repo.git(&["diff-tree", "-r", "-M", "--numstat", &fork, &tip]).text()?.lines() {
            let mut counts = line.split('\t').map(|count| count.parse().unwrap_or(0));
            size.files += 1;
            size.added += counts.next().unwrap_or(0);
            size.removed += counts.next().unwrap_or(0);
        }
    }
    Ok(size)
}

pub(crate) fn compare(session: &Session, commit: &str) -> Result<Comparison> {
    let (refs, mut comparison) = (&session.repo.require()?.refs, Comparison::default());
    let Some(commit) = refs.commit_by_id(commit)? else { return Ok(comparison) };
    let (tips, bases) = ([session.last_tip()?, session.head()?], session.base_tips()?);
    let tips: Vec<_> = tips.iter().flatten().collect();
    let mut hidden: Vec<_> = bases.iter().map(|(_, tip)| tip).collect();
    hidden.extend(bases.is_empty().then_some(&session.base_commit));
    let inherited = session.inherited()?;
    hidden.extend(&inherited);
    let unmerged = refs.range(&tips, &hidden)?;
    hidden.push(&commit);
    comparison.later = Some(refs.range(&tips, &hidden)?.len());
    // A commit that was amended or rebased away after it was pushed is only in the reflogs.
    comparison.is_ours = !refs.contains(&session.base_commit, &commit)?
        && (unmerged.contains(&commit)
            || session.authored(&commit)?.contains(&commit)
            || is_own_merge(session, &commit)?);
    Ok(comparison)
}

/// Whether the session has been at `commit`, and that is a merge on top of one of its own commits,
/// such as a forge's "update branch" makes.
fn is_own_merge(session: &Session, commit: &CommitId) -> Result<bool> {
    let Some(parent) = session.repo.refs.parent(commit, 1)? else { return Ok(false) };
    Ok(session.repo.refs.parent(commit, 2)?.is_some()
        && session.reflogs()?.iter().any(|(visited, _)| visited == commit)
        && session.authored(&parent)?.contains(&parent))
}
