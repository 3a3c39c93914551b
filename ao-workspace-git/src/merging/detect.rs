//! Noticing that a branch has been merged, squashed or rebased into its base, and then deleting it.

use std::collections::HashSet;

use ao_core::{Result, ports::BranchFate, text::counted};

use crate::{git::*, session::*};

/// The tree that a merge gives, or else the files that conflict.
type Merged = Result<ObjectId, Vec<String>>;

pub(super) fn merge_tree(git: Command, ours: &CommitId, theirs: &CommitId) -> Result<Merged> {
    let merge = git.args(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages"]);
    let output = merge.args([&**ours, theirs]).accept(&[0, 1])?;
    let mut records = records(&output.stdout).map(text);
    let tree = records.next().ok_or_else(|| failed(text(&output.stderr)))?;
    Ok(if output.status.success() { Ok(ObjectId::new(tree)) } else { Err(records.collect()) })
}

/// The first of `bases` that has the work up to `tip`. The commits in `searched`, and their
/// ancestors, are known not to be a squash of it.
pub(crate) fn merged_into(
    session: &Session,
    tip: &CommitId,
    bases: &[BaseRef],
    searched: &[&CommitId],
) -> Result<Option<BaseRef>> {
    let refs = &session.repo.refs;
    if refs.contains(&session.base_commit, tip).unwrap_or(false) {
        return Ok(None);
    }
    for base in bases {
        if refs.contains(&base.1, tip)? {
            // A branch that only followed its base, or that undid its own commits, has no work.
            let own = session.authored(tip)?;
            let (Some(first), Some(last)) = (own.first(), own.last()) else { return Ok(None) };
            let before = refs.parent(first, 1)?.map_or(Ok(None), |it| refs.tree(&it))?;
            return Ok((before != refs.tree(last)?).then(|| base.clone()));
        }
    }
    // A branch with nothing but its parent's work would otherwise pass for the parent's squash.
    if session.site.inherited.is_some() && session.authored(tip)?.is_empty() {
        return Ok(None);
    }
    for base in bases {
        if has_squash(&session.repo, &base.1, tip, searched)? {
            return Ok(Some(base.clone()));
        }
    }
    Ok(None)
}

/// Whether `base` contains a commit to which merging `tip` would add nothing.
fn has_squash(
    repo: &Repository,
    base: &CommitId,
    tip: &CommitId,
    searched: &[&CommitId],
) -> Result<bool> {
    let refs = &repo.refs;
    let Some(fork) = refs.merge_base(base, tip)? else { return Ok(false) };
    let mut pairs = vec![[tip.clone(), fork.clone()]];
    for commit in refs.range(&[base], &[&[tip], searched].concat())?.into_iter().rev() {
        pairs.extend(refs.parent(&commit, 1)?.map(|parent| [commit, parent]));
    }
    let changes = if pairs.len() > 1 { changed_files(repo, &pairs)? } else { Vec::new() };
    let Some(work) = changes.first() else { return Ok(false) };
    // Merging is slow. So a commit is tried only if it changes one of the session's files, and none
    // of them is still as it was at the fork.
    let candidates = pairs.iter().zip(&changes).skip(1).filter(|it| !it.1.is_disjoint(work));
    'commits: for ([commit, _], _) in candidates {
        for path in work.iter().map(|path| path.to_string()) {
            repo.operation.check_cancelled()?;
            let before = refs.object_at(&fork, &path)?;
            if before == refs.object_at(commit, &path)? && before != refs.object_at(tip, &path)? {
                continue 'commits;
            }
        }
        let scratch = Scratch::new(repo)?;
        let git = scratch.git(&[]).env("GIT_ATTR_SOURCE", &**commit);
        if refs.merge_base(commit, tip)?.is_some()
            && merge_tree(git, commit, tip)?.ok() == refs.tree(commit)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// For each pair of commits, the files that differ between them.
fn changed_files(repo: &Repository, pairs: &[[CommitId; 2]]) -> Result<Vec<HashSet<RepoPath>>> {
    let input: String = pairs.iter().flat_map(|[new, old]| [new, " ", old, "\n"]).collect();
    let diff = repo.git(&["diff-tree", "--stdin", "--always", "-r", "-z", "--name-only"]);
    let mut changes: Vec<HashSet<RepoPath>> = Vec::new();
    // git prints the first commit of a pair, and then its files.
    for record in split_paths(&diff.input(input).bytes()?) {
        if pairs.get(changes.len()).is_some_and(|[new, _]| new.as_bytes() == record.0) {
            changes.push(HashSet::new());
        } else if let Some(files) = changes.last_mut() {
            files.insert(record);
        }
    }
    Ok(changes)
}

/// Deletes the session's branch if that loses nothing. A forge has reported `head` as merged.
pub(crate) fn delete_if_merged(session: &Session, head: Option<String>) -> Result<BranchFate> {
    let Session { repo, site, branch, base_commit } = session;
    let tip = if repo.exists()? { repo.tip(branch)? } else { None };
    let Some(tip) = tip else { return Ok(BranchFate::AlreadyGone) };
    if !site.owns_branch {
        return Ok(BranchFate::Kept("ao did not make it".into()));
    }
    let bases = session.base_tips()?;
    let mut merged: Vec<_> = bases.iter().map(|(_, tip)| tip).collect();

    let head = head.map_or(Ok(None), |head| repo.refs.commit_by_id(&head))?;
    let start = repo.refs.commit(base_commit)?;
    let inherited = session.inherited()?;
    merged.extend(head.iter().chain(&start).chain(&inherited));
    let unmerged = repo.refs.range(&[&tip], &merged)?.len();
    if unmerged > 0 && merged_into(session, &tip, &bases, &[])?.is_none() {
        return Ok(BranchFate::Kept(format!("it has {}", counted(unmerged, "unmerged commit"))));
    }
    let is_in_base = || bases.iter().any(|(_, it)| repo.refs.contains(it, &tip).unwrap_or(false));
    if tip != *base_commit || !is_in_base() {
        repo.set_ref(&session_ref(&site.session, DELETED_TIP), &tip)?;
    }
    let section = format!("branch.{branch}");
    let is_in_section = |key: &str| key.rsplit_once('.').is_some_and(|(start, _)| start == section);
    let has_section = repo.config()?.iter().any(|(key, _)| is_in_section(key));

    let _lock = repo.lock()?;
    if let Some((_, folder)) = worktree_entry::users(repo, branch)?.first() {
        return Ok(BranchFate::Kept(format!("it is checked out in {}", folder.display())));
    }
    repo.update_ref(&branch.to_ref(), &[], &["-d", &tip])?;
    let remove = repo.git(&["config", "--local", "--remove-section", &section]);
    if has_section && let Err(error) = remove.run() {
        tracing::warn!(%error, section, "a deleted branch's settings stay in the repo's config");
    }
    Ok(BranchFate::Deleted)
}
