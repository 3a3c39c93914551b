//! Whether a branch's work has reached its base.

use std::collections::HashSet;

use ao_core::{Result, ports::Site};

use crate::{
    git::path::{RepoPath, records},
    git::refs::{self as store, Id},
    git::repository::{Project, branch_ref},
    git::scratch::Scratch,
    git::worktree_entry as entry,
    merging::land::merge_tree,
};

/// How many of the base's newest commits are searched for a squash.
const SEARCH_DEPTH: usize = 2000;

/// A ref of the base, by its short name (`main`, `origin/main`), and its commit.
pub(crate) type BaseTip = (String, Id);

/// Whether a reflog entry tells of a commit made there, as opposed to one moved to.
fn is_authoring(why: &str) -> bool {
    let action = why.split(':').next().unwrap_or_default();
    let steps = ["(amend)", "(pick)", "(continue)", "(reword)", "(edit)", "(squash)", "(fixup)"];
    let made = ["commit", "cherry-pick", "revert", "am"].contains(&action)
        || steps.iter().any(|step| action.ends_with(step));
    made && !why.ends_with(": fast-forward")
}

impl Project<'_> {
    /// The base here and at each remote. A tag or a commit has no tips.
    pub(crate) fn base_tips(&self, site: &Site) -> Result<Vec<BaseTip>> {
        let base = &site.base;
        let mut tips = Vec::new();
        if *base == site.branch || !crate::making::plan::is_branch_name(base) {
            return Ok(tips);
        }
        tips.extend(self.tip(base)?.map(|tip| (base.clone(), tip)));
        for remote in self.remotes(Some(base))? {
            let name = format!("{remote}/{base}");
            tips.extend(self.store.target(&format!("refs/remotes/{name}"))?.map(|tip| (name, tip)));
        }
        Ok(tips)
    }

    /// The logs of the worktree's HEAD and of its branch. A restore brings the first back.
    pub(crate) fn history(&self, site: &Site) -> Result<Vec<(Id, String)>> {
        let mut log = self.store.reflog(&branch_ref(&site.branch))?;
        if let Some(entry) = entry::find(site)? {
            log.extend(store::open(self.job, &entry).reflog("HEAD")?);
        }
        Ok(log)
    }

    /// The commits up to `tip` that were made in this session, parents first.
    ///
    /// Once the base contains them, only a log tells them from commits that were pulled in.
    pub(crate) fn authored(&self, site: &Site, tip: &str) -> Result<Vec<Id>> {
        if tip == site.base_commit || self.store.commit(&site.base_commit)?.is_none() {
            return Ok(Vec::new());
        }
        let log = self.history(site)?.into_iter();
        let made: HashSet<_> = log.filter(|(_, why)| is_authoring(why)).map(|(id, _)| id).collect();
        let mut commits = self.store.range(&[tip], &[&site.base_commit])?;
        commits.retain(|commit| made.contains(commit));
        Ok(commits)
    }

    pub(crate) fn containing<'t>(
        &self,
        tips: &'t [BaseTip],
        commit: &str,
    ) -> Result<Option<&'t BaseTip>> {
        for tip in tips {
            if self.store.contains(&tip.1, commit)? {
                return Ok(Some(tip));
            }
        }
        Ok(None)
    }

    /// The ref among `tips` that the commits up to `tip` were merged, squashed or rebased into.
    /// The commits in `searched`, and those before them, are known to hold no squash of it.
    pub(crate) fn merged_into<'t>(
        &self,
        site: &Site,
        tip: &str,
        tips: &'t [BaseTip],
        searched: &[&str],
    ) -> Result<Option<&'t BaseTip>> {
        if self.store.contains(&site.base_commit, tip).unwrap_or(false) {
            return Ok(None);
        }
        if let Some(base) = self.containing(tips, tip)? {
            let own = self.authored(site, tip)?;
            let (Some(first), Some(last)) = (own.first(), own.last()) else { return Ok(None) };
            let changes = self.store.tree(&format!("{first}^"))? != self.store.tree(last)?;
            return Ok(changes.then_some(base));
        }
        for base in tips {
            if self.has_absorbed(&base.1, tip, searched)? {
                return Ok(Some(base));
            }
        }
        Ok(None)
    }

    /// Whether `base` ever had a commit to which merging `tip` would add nothing.
    fn has_absorbed(&self, base: &str, tip: &str, searched: &[&str]) -> Result<bool> {
        let store = &self.store;
        let Some(fork) = store.merge_base(base, tip)? else { return Ok(false) };
        let mut commits = store.range(&[base], &[&[tip], searched].concat())?;
        commits.drain(..commits.len().saturating_sub(SEARCH_DEPTH));
        if commits.is_empty() || store.tree(&fork)? == store.tree(tip)? {
            return Ok(false);
        }
        // A merge is slow, so a commit is tried only if it changes a file that the session changed.
        let mut pairs = vec![(tip, fork)];
        for commit in commits.iter().rev() {
            pairs.extend(
                store.commit(&format!("{commit}^"))?.map(|parent| (commit.as_str(), parent)),
            );
        }
        let changes = self.changed_files(&pairs)?;
        let Some((work, changes)) = changes.split_first() else { return Ok(false) };
        for (&(commit, _), _) in pairs[1..].iter().zip(changes).filter(|it| !it.1.is_disjoint(work))
        {
            let scratch = Scratch::new(self, None, None)?;
            if store.merge_base(commit, tip)?.is_some()
                && merge_tree(scratch.git(&[]), commit, tip)?.ok() == store.tree(commit)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For each pair of commits, the files that differ between them.
    fn changed_files(&self, pairs: &[(&str, Id)]) -> Result<Vec<HashSet<RepoPath>>> {
        let input: String =
            pairs.iter().flat_map(|(new, old)| [new, " ", old.as_str(), "\n"]).collect();
        let diff = self.git(&["diff-tree", "--stdin", "--always", "-r", "-z", "--name-only"]);
        let mut changes: Vec<HashSet<RepoPath>> = Vec::new();
        // git prints the first commit of a pair, and then its files.
        for record in records(&diff.input(input).bytes()?) {
            if pairs.get(changes.len()).is_some_and(|(new, _)| new.as_bytes() == record) {
                changes.push(HashSet::new());
            } else if let Some(files) = changes.last_mut() {
                files.insert(RepoPath::new(record));
            }
        }
        Ok(changes)
    }

    /// The commit against which the session's work up to `head` is shown.
    pub(crate) fn fork(&self, site: &Site, head: Option<&str>) -> Result<Id> {
        let Some(head) = head else { return Ok(site.base_commit.clone()) };
        let mut newest: Option<Id> = None;
        for (_, tip) in self.base_tips(site)? {
            if let Some(fork) = self.store.merge_base(&tip, head)?
                && newest.as_ref().map_or(Ok(true), |newest| self.store.contains(&fork, newest))?
            {
                newest = Some(fork);
            }
        }
        // Work that the base has taken in is still the session's.
        if let Some(fork) = &newest
            && let Some(first) = self.authored(site, fork)?.first()
        {
            newest = self.store.commit(&format!("{first}^"))?;
        }
        Ok(newest.unwrap_or_else(|| site.base_commit.clone()))
    }
}
