//! Finding the sessions whose commits conflict with their base or with each other.

use std::collections::{HashMap, HashSet};

use ao_core::Result;

use super::detect::merge_tree;
use crate::{git::*, session::Session};

/// A pair of commits is merged once. The cache holds only what the latest call needed.
#[derive(Default)]
pub(crate) struct ConflictCache {
    /// The files that a tip has changed since it left a base, by that tip and that base.
    files: HashMap<[CommitId; 2], HashSet<RepoPath>>,
    conflicts: HashMap<[CommitId; 2], bool>,
}

/// A session that has commits which its base lacks.
struct Work {
    /// Its place among the sessions.
    index: usize,
    /// Its tip, and its base's.
    tips: [CommitId; 2],
}

/// See [`Workspace::conflicts`](ao_core::ports::Workspace::conflicts).
pub(crate) fn find(sessions: &[Session], cache: &mut ConflictCache) -> Result<Vec<Vec<String>>> {
    let (mut found, mut old) = (vec![Vec::new(); sessions.len()], std::mem::take(cache));
    let mut works = Vec::new();
    for (index, session) in sessions.iter().enumerate() {
        let Some(tips) = unmerged(session)? else { continue };
        let files = old.files.remove(&tips).or_else(|| cache.files.remove(&tips));
        let files = files.map_or_else(|| own_files(&session.repo, &tips), Ok)?;
        cache.files.insert(tips.clone(), files);
        works.push(Work { index, tips });
    }
    let mut conflicts = |work: &Work, other: &CommitId| -> Result<bool> {
        let (repo, [tip, base]) = (&sessions[work.index].repo, &work.tips);
        let pair = [tip.clone(), other.clone()];
        let answer = match old.conflicts.get(&pair) {
            Some(known) => *known,
            None if repo.refs.contains(tip, other)? => false,
            // From 2.41 on, git reads the merge drivers from this commit.
            None => merge_tree(
                Scratch::new(repo)?.git(&[]).env("GIT_ATTR_SOURCE", &**base),
                other,
                tip,
            )?
            .is_err(),
        };
        cache.conflicts.insert(pair, answer);
        Ok(answer)
    };
    for (place, work) in works.iter().enumerate() {
        let site = &sessions[work.index].site;
        if conflicts(work, &work.tips[1])? {
            found[work.index].insert(0, site.base.clone());
        }
        for other in &works[place + 1..] {
            let theirs = &sessions[other.index].site;
            let overlaps = !cache.files[&work.tips].is_disjoint(&cache.files[&other.tips]);
            if theirs.base == site.base && overlaps && conflicts(work, &other.tips[0])? {
                found[work.index].push(theirs.session.to_string());
                found[other.index].push(site.session.to_string());
            }
        }
    }
    Ok(found)
}

fn unmerged(session: &Session) -> Result<Option<[CommitId; 2]>> {
    let refs = &session.repo.refs;
    let Some(tip) = session.repo.tip(&session.branch)?.filter(|tip| *tip != session.base_commit)
    else {
        return Ok(None);
    };
    let Some(base) = session.newest_base()? else { return Ok(None) };
    Ok(refs.merge_base(&base, &tip)?.filter(|fork| *fork != tip).map(|_| [tip, base]))
}

fn own_files(repo: &Repository, [tip, base]: &[CommitId; 2]) -> Result<HashSet<RepoPath>> {
    let diff = repo.git(&["diff-tree", "-r", "-z", "--name-only", "--merge-base", base, tip]);
    Ok(split_paths(&diff.bytes()?).collect())
}
