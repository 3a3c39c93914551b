//! Landing a session's work, through its pull request or on the local base.

use std::sync::Arc;

use ao_core::{
    Cause, Change, Error, ErrorCode, Result,
    ports::{MergeMethod, PullRequest, PullState},
    rules::{
        guard,
        record::{Checkout, Record},
        status,
    },
    text::counted,
};
use serde::{Deserialize, Serialize};

use super::{Session, handle::run_detached};
use crate::{mailbox::SessionRequest, watchers};

/// Where a session's work has landed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Merged {
    /// The branch that it was merged into.
    pub target: String,
    /// The head that was merged, or the new commit of a local merge.
    pub commit: String,
    /// The pull request that it went through, if it did.
    pub pull_request: Option<u64>,
    /// Whether it had landed before, so that nothing was done.
    pub was_merged: bool,
}

impl Merged {
    fn through(pull: &PullRequest) -> Self {
        Self {
            target: pull.base_branch.clone(),
            commit: pull.head.clone(),
            pull_request: Some(pull.number),
            was_merged: pull.state == PullState::Merged,
        }
    }
}

fn refused<T>(message: String, hint: impl Into<String>) -> Result<T> {
    Err(Error::new(ErrorCode::MergeRefused, message).hint(hint))
}

impl Session {
    /// Lands the session's work: through its open pull request, at the head that was last seen, or
    /// else on the local base branch. The session then ends as after any merge. Work that has
    /// landed already is left as it is.
    ///
    /// # Errors
    ///
    /// Uncommitted or unpushed work and conflicts refuse it, with everything as it was.
    pub async fn merge(&self, method: MergeMethod, cause: Cause) -> Result<Merged> {
        let this = self.clone();
        run_detached(async move {
            let record = this.context.records().record(&this.id)?;
            this.allow_merge(&record, &cause).await?;
            this.require_committed(&record).await?;
            let (merged, changes) = match this.pull_request_to_use(&record).await? {
                Some(pull) => this.merge_pull(&record, pull, method).await?,
                None => this.merge_branch(&record, method).await?,
            };
            for change in changes {
                this.request(cause.clone(), SessionRequest::Store(change)).await?;
            }
            if merged.pull_request.is_some() {
                this.context.poll_soon.notify_one();
            }
            Ok(merged)
        })
        .await
    }

    async fn merge_pull(
        &self,
        record: &Record,
        mut pull: PullRequest,
        method: MergeMethod,
    ) -> Result<(Merged, Vec<Change>)> {
        let (merged, mut changes) = (Merged::through(&pull), Vec::new());
        if !merged.was_merged {
            self.context.forge()?.merge(&pull, method).await?;
            changes.push(Change::MergeMade { target: pull.url.clone(), commit: pull.head.clone() });
        }
        // A live session is updated by the next poll instead, because it may have another open
        // pull request.
        if record.phase.report().is_some() {
            pull.state = PullState::Merged;
            changes.extend(record.pulls.change_for(pull));
        }
        Ok((merged, changes))
    }

    async fn merge_branch(
        &self,
        record: &Record,
        method: MergeMethod,
    ) -> Result<(Merged, Vec<Change>)> {
        let (id, site, workspace) = (&self.id, &record.site, &self.context.workspace);
        let landed = |target: &str, commit: &str, was_merged| Merged {
            target: target.to_owned(),
            commit: commit.to_owned(),
            pull_request: None,
            was_merged,
        };
        let branch = workspace.branch(site).await?;
        let saved_tip = record.saved.as_ref().and_then(|saved| saved.tip.as_ref());
        match (&branch.tip, &branch.merged_into, saved_tip) {
            (Some(tip), Some(into), _) => return Ok((landed(into, tip, true), Vec::new())),
            // Its teardown deleted the merged branch.
            (None, _, Some(tip)) if status::is_done(record) => {
                return Ok((landed(&site.base, tip, true), Vec::new()));
            }
            (Some(tip), ..) => {
                if let Some(stray @ 1..) = workspace.compare(site, tip).await?.later {
                    let (stray, name) = (counted(stray, "commit"), &site.branch);
                    return refused(
                        format!("{id} has left its branch {name}, which lacks {stray} of its work"),
                        format!(
                            "run `ao exec {id} -- git checkout -B {name}` to move the branch there"
                        ),
                    );
                }
            }
            (None, ..) => {}
        }
        let commit = workspace.merge(&self.context.worktree(record), method).await?;
        let merged = landed(&site.base, &commit, false);
        Ok((merged, vec![Change::MergeMade { target: site.base.clone(), commit }]))
    }

    /// The pull request that the work is to go through, or has gone through.
    async fn pull_request_to_use(&self, record: &Arc<Record>) -> Result<Option<PullRequest>> {
        let id = &self.id;
        let mut pulls: Vec<_> = record.pulls.tracked.iter().map(|it| it.pull.clone()).collect();
        if record.pulls.in_state(PullState::Open).next().is_none() {
            // One may be newer than the last poll. With no forge to ask, a local merge still works.
            let fresh = watchers::pulls_now(&self.context, record).await.unwrap_or_default();
            pulls.retain(|known| !fresh.iter().any(|pull| pull.is(known)));
            pulls.extend(fresh);
        }
        let in_state = |state| pulls.iter().filter(move |pull| pull.state == state);
        let open = in_state(PullState::Open).count();
        if open > 1 {
            let hint = "merge them at the forge, in the order that they need";
            return refused(format!("{id} has {open} open pull requests"), hint);
        }
        let newest_merged = in_state(PullState::Merged).max_by_key(|pull| pull.number);
        let Some(pull) = in_state(PullState::Open).next().or(newest_merged) else {
            return Ok(None);
        };
        match self.context.workspace.compare(&record.site, &pull.head).await?.later {
            None | Some(0) => Ok(Some(pull.clone())),
            Some(_) if pull.state == PullState::Merged => Ok(None),
            Some(later) => refused(
                format!(
                    "{id} has {} that pull request #{} did not have when it was last seen",
                    counted(later, "commit"),
                    pull.number
                ),
                format!("push the branch, and merge once `ao session get {id}` shows the new head"),
            ),
        }
    }

    async fn allow_merge(&self, record: &Record, cause: &Cause) -> Result<()> {
        let allowed = if self.context.settings_or_default(self.id.project()).orchestrator_merges {
            guard::allow_leader(record, cause, "merge")
        } else {
            guard::not_an_agent(cause, "merge a session")
        };
        self.require(allowed, "merge", cause).await
    }

    async fn require_committed(&self, record: &Record) -> Result<()> {
        let id = &self.id;
        let (is_dirty, hint) = match &record.saved {
            Some(saved) => (
                saved.changed_files > 0,
                format!("run `ao restore {id}`, and have it committed or discarded"),
            ),
            None if record.checkout == Checkout::Unmade => return Ok(()),
            None => (
                self.context.workspace.is_dirty(&self.context.worktree(record)).await?,
                format!("ask its agent to commit, or do it with `ao exec {id}`"),
            ),
        };
        if is_dirty {
            Err(Error::new(ErrorCode::UncommittedWork, format!("{id} has uncommitted work"))
                .hint(hint))
        } else {
            Ok(())
        }
    }
}
