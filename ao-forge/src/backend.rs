//! What each kind of forge must implement.

use ao_core::{
    Result,
    ports::{
        ForgeRepo, Issue, Located, MergeMethod, NewPullRequest, Observation, PullRequest, Watchlist,
    },
};
use async_trait::async_trait;

/// One host's API. It finds a repo by its id, because the stored name may be out of date.
#[async_trait]
pub(crate) trait Backend: Send + Sync {
    async fn locate(&self, name: &str) -> Result<Located>;

    /// Also returns the repo with its present name.
    async fn observe(&self, repo: &ForgeRepo, list: &Watchlist) -> Result<(Located, Observation)>;

    async fn pull_request(&self, repo: &ForgeRepo, number: u64) -> Result<Option<PullRequest>>;

    async fn issue(&self, repo: &ForgeRepo, number: u64) -> Result<Option<Issue>>;

    /// The open issues that have the label.
    async fn labelled(&self, repo: &ForgeRepo, label: &str) -> Result<Vec<u64>>;

    /// `pull` is open and has just been read, so its repo's name is up to date.
    async fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<()>;

    /// Returns its number.
    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<u64>;

    async fn schedule_merge(&self, _pull: &PullRequest, _method: MergeMethod) -> Result<bool> {
        Ok(false)
    }

    async fn is_merge_scheduled(&self, _pull: &PullRequest) -> Result<bool> {
        Ok(false)
    }

    async fn cancel_scheduled_merge(&self, _pull: &PullRequest) -> Result<()> {
        Ok(())
    }
}
