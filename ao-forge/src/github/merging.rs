//! Merges a pull request: at once, through the merge queue, or by auto-merge.
//!
//! `mergePullRequest` has no option to respect the repo's rules. For a user who may bypass them, it
//! bypasses them. So it is sent only when GitHub has just said that no rule is in the way.

use ao_core::{
    Result,
    ports::{MergeMethod, PullRequest},
};
use serde::Deserialize;
use serde_json::Value;

use super::{graphql::GraphQl, mutations, queries};
use crate::errors::{merge_refused, no_such_pull};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MergeState {
    id: String,
    merge_state_status: String,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
    auto_merge_request: Option<Value>,
}

pub(super) struct Merger<'a> {
    graphql: &'a GraphQl,
    pull: &'a PullRequest,
    state: MergeState,
    allows_auto_merge: bool,
}

impl<'a> Merger<'a> {
    pub(super) async fn read(graphql: &'a GraphQl, pull: &'a PullRequest) -> Result<Self> {
        let data = graphql.query(queries::merge_state(&pull.repo.id, pull.number)).await?.data;
        let state: Option<_> = graphql.field(&data["node"], "pullRequest")?;
        let state = state.ok_or_else(|| no_such_pull(&pull.repo, pull.number))?;
        Ok(Self {
            graphql,
            pull,
            state,
            allows_auto_merge: data["node"]["autoMergeAllowed"] == true,
        })
    }

    pub(super) async fn merge(&self, method: MergeMethod) -> Result<()> {
        if self.state.is_merge_queue_enabled {
            return Err(merge_refused(self.pull, "its base has a merge queue"));
        } else if !self.meets_the_rules() {
            let status = self.state.merge_state_status.to_lowercase();
            return Err(merge_refused(self.pull, &format!("GitHub says that it is {status}")));
        }
        let data = self
            .send(mutations::merge(&self.state.id, &self.pull.head, self.name_of(method)?))
            .await?;
        if data["mergePullRequest"]["pullRequest"]["state"] != "MERGED" {
            return Err(merge_refused(
                self.pull,
                "GitHub took the request, but does not show it as merged",
            ));
        }
        Ok(())
    }

    pub(super) async fn schedule(&self, method: MergeMethod) -> Result<bool> {
        let (id, head) = (&self.state.id, &self.pull.head);
        // Nothing would ever bring a branch that is behind up to date, unless a queue does.
        let can_wait =
            self.state.merge_state_status == "BLOCKED" || self.state.is_merge_queue_enabled;
        let mutation = match self.meets_the_rules() {
            _ if self.is_scheduled() => return Ok(true),
            true if self.state.is_merge_queue_enabled => mutations::enqueue(id, head),
            false if can_wait && self.allows_auto_merge => {
                mutations::enable_auto_merge(id, head, self.name_of(method)?)
            }
            _ => return Ok(false),
        };
        self.send(mutation).await.map(|_| true)
    }

    pub(super) fn is_scheduled(&self) -> bool {
        self.state.is_in_merge_queue || self.state.auto_merge_request.is_some()
    }

    pub(super) async fn cancel(&self) -> Result<()> {
        if self.state.is_in_merge_queue {
            self.send(mutations::dequeue(&self.state.id)).await?;
        } else if self.state.auto_merge_request.is_some() {
            self.send(mutations::disable_auto_merge(&self.state.id)).await?;
        }
        Ok(())
    }

    /// `UNSTABLE` means that a check which no rule requires has not passed.
    fn meets_the_rules(&self) -> bool {
        matches!(&*self.state.merge_state_status, "CLEAN" | "HAS_HOOKS" | "UNSTABLE")
    }

    async fn send(&self, mutation: String) -> Result<Value> {
        Ok(self.graphql.post(mutation, |reason| merge_refused(self.pull, reason)).await?.data)
    }

    fn name_of(&self, method: MergeMethod) -> Result<&'static str> {
        match method {
            MergeMethod::Merge => Ok("MERGE"),
            MergeMethod::Squash => Ok("SQUASH"),
            MergeMethod::Rebase => Ok("REBASE"),
            _ => Err(merge_refused(self.pull, "GitHub has no such way to merge")),
        }
    }
}
