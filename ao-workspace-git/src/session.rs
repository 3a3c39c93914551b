//! A session's branch and history in its repo.

use std::{collections::HashSet, path::PathBuf};

use ao_core::{Result, SessionId, ports::Site};

use crate::{disk, git::*};

/// The last part of the ref that reserves a session's id.
pub(crate) const CLAIM: &str = "claim";
/// The last part of the ref that holds a deleted branch's tip.
pub(crate) const DELETED_TIP: &str = "tip";

/// The last part of the ref that follows the HEAD of a worktree which is in another repo, with a reflog.
pub(crate) const REMOTE_HEAD: &str = "head";

/// A ref of the base by its short name (`main`, `origin/main`), and its commit.
pub(crate) type BaseRef = (String, CommitId);

/// A session, opened for one operation.
pub(crate) struct Session {
    pub(crate) repo: Repository,
    pub(crate) site: Site,
    pub(crate) branch: BranchName,
    pub(crate) base_commit: CommitId,
}

pub(crate) fn session_ref(session: &SessionId, last: impl std::fmt::Display) -> String {
    format!("refs/ao/{session}/{last}")
}

/// Whether a reflog message says that the commit was made here, and not just checked out or merged.
fn is_authored(why: &str) -> bool {
    let action = why.split(':').next().unwrap_or_default();
    let steps = ["(amend)", "(pick)", "(continue)", "(reword)", "(edit)", "(squash)", "(fixup)"];
    let is_command = ["commit", "cherry-pick", "revert", "am"].contains(&action);
    (is_command || steps.iter().any(|it| action.ends_with(it))) && !why.ends_with(": fast-forward")
}

impl Session {
    pub(crate) fn new(operation: Operation, mut site: Site) -> Self {
        // git is given this path while it runs in other folders.
        site.path = disk::resolved(&site.path);
        let branch = BranchName::new(&site.branch);
        let base_commit = CommitId::new(&site.base_commit);
        Self { repo: Repository::new(operation, site.repo.clone()), site, branch, base_commit }
    }

    /// The repo's entry for the worktree.
    pub(crate) fn entry(&self) -> Result<Option<PathBuf>> {
        worktree_entry::find(&self.site)
    }

    /// The refs as the worktree sees them, which includes its HEAD.
    pub(crate) fn worktree_refs(&self) -> Result<Option<Refs>> {
        Ok(self.entry()?.map(|entry| Refs::open(&self.repo.operation, &entry)))
    }

    /// The worktree's HEAD, or [`Self::last_tip`] if it has no entry.
    pub(crate) fn head(&self) -> Result<Option<CommitId>> {
        match self.worktree_refs()? {
            Some(refs) => refs.target("HEAD"),
            None if self.site.is_remote()
                && let Some(head) = self.repo.refs.target(&self.remote_head())? =>
            {
                Ok(Some(head))
            }
            None => self.last_tip(),
        }
    }

    pub(crate) fn remote_head(&self) -> String {
        session_ref(&self.site.session, REMOTE_HEAD)
    }

    /// Where the branch is, or else where it was when it was deleted, or else where it began.
    pub(crate) fn last_tip(&self) -> Result<Option<CommitId>> {
        for name in [self.branch.to_ref(), session_ref(&self.site.session, DELETED_TIP)] {
            if let Some(tip) = self.repo.refs.target(&name)? {
                return Ok(Some(tip));
            }
        }
        self.repo.refs.commit(&self.base_commit)
    }

    /// The base, locally and at each remote. A base that is a tag or a commit has no tips.
    pub(crate) fn base_tips(&self) -> Result<Vec<BaseRef>> {
        let base = BranchName::parse(&self.site.base).filter(|base| *base != self.branch);
        let Some(base) = base else { return Ok(Vec::new()) };
        let local = self.repo.tip(&base)?.map(|tip| (base.to_string(), tip));
        let remote = remotes::tips(&self.repo, &base)?.into_iter();
        Ok(local.into_iter().chain(remote.map(|(it, tip)| (format!("{it}/{base}"), tip))).collect())
    }

    /// The base's commit: the local branch's, or a remote's that is ahead of that.
    pub(crate) fn newest_base(&self) -> Result<Option<CommitId>> {
        let mut newest: Option<CommitId> = None;
        for (_, tip) in self.base_tips()? {
            if newest.as_ref().map_or(Ok(true), |newest| self.repo.refs.contains(&tip, newest))? {
                newest = Some(tip);
            }
        }
        Ok(newest)
    }

    /// The commits of the landed work that the branch was stacked on, as far as the repo has them.
    pub(crate) fn inherited(&self) -> Result<Vec<CommitId>> {
        let ids = self.site.inherited.iter().flat_map(|head| [head, &self.site.base_commit]);
        ids.filter_map(|id| self.repo.refs.commit_by_id(id).transpose()).collect()
    }

    /// The reflogs of the branch and of the worktree's HEAD. A restore brings the second back.
    pub(crate) fn reflogs(&self) -> Result<Vec<(CommitId, String)>> {
        let head = self.worktree_refs()?.map(|refs| refs.reflog("HEAD")).transpose()?;
        let [branch, remote] =
            [self.branch.to_ref(), self.remote_head()].map(|it| self.repo.refs.reflog(&it));
        Ok([branch?, remote?, head.unwrap_or_default()].concat())
    }

    /// The commits up to `tip` that were made in this session, parents first. Once the base
    /// contains them, only the reflogs tell them from commits that the session pulled in.
    pub(crate) fn authored(&self, tip: &CommitId) -> Result<Vec<CommitId>> {
        if *tip == self.base_commit || self.repo.refs.commit(&self.base_commit)?.is_none() {
            return Ok(Vec::new());
        }
        let made = self.reflogs()?.into_iter().filter(|(_, why)| is_authored(why));
        let made: HashSet<_> = made.map(|(commit, _)| commit).collect();
        let mut commits = self.repo.refs.range(&[tip], &[&self.base_commit])?;
        commits.retain(|commit| made.contains(commit));
        Ok(commits)
    }

    /// The commit against which the session's work up to `head` is shown.
    pub(crate) fn fork_point(&self, head: Option<&CommitId>) -> Result<CommitId> {
        let Some(head) = head else { return Ok(self.base_commit.clone()) };
        let (refs, mut newest) = (&self.repo.refs, None);
        for tip in self.base_tips()?.into_iter().map(|(_, tip)| tip).chain(self.inherited()?) {
            if let Some(fork) = refs.merge_base(&tip, head)?
                && newest.as_ref().map_or(Ok(true), |newest| refs.contains(&fork, newest))?
            {
                newest = Some(fork);
            }
        }
        // Commits that have been merged into the base are still the session's work.
        if let Some(first) = newest.as_ref().map_or(Ok(vec![]), |it| self.authored(it))?.first() {
            newest = refs.parent(first, 1)?;
        }
        Ok(newest.unwrap_or_else(|| self.base_commit.clone()))
    }
}
