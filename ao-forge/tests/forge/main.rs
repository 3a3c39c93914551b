//! The adapter against a fake GitHub, GitHub's published schemas and a real Gitea.
#![allow(clippy::unwrap_used, reason = "a failed step is a failed test")]

mod budget;
mod checks;
mod comments;
mod faults;
mod gitea;
mod github;
mod schemas;
mod tokens;

use std::time::Duration;

use ao_core::{
    Result,
    ports::{Feedback, Forge, ForgeRepo, Observation, PullRequest, Watchlist},
};
use ao_forge::{
    Forges,
    testkit::{FakeGitHub, FakeRepo},
};

/// An adapter, and the repo that it watches.
struct Watcher {
    forges: Forges,
    repo: ForgeRepo,
}

impl Watcher {
    async fn new(forges: Forges, url: &str) -> Self {
        let repo = forges.locate(url).await.unwrap().unwrap().repo;
        Self { forges, repo }
    }

    async fn observe(&self, list: &Watchlist) -> Result<Observation> {
        self.forges.observe(&self.repo, list).await
    }

    /// The one pull request of a branch.
    async fn pull(&self, branch: &str) -> (PullRequest, Vec<Feedback>) {
        let mut pulls = self.observe(&branches(&[branch])).await.unwrap().pulls;
        assert_eq!(pulls.len(), 1, "{pulls:?}");
        pulls.remove(0)
    }
}

fn forges(vars: &[(&str, &str)]) -> Forges {
    Forges::new(vars.iter().copied().collect())
}

fn forges_for(github: &FakeGitHub) -> Forges {
    forges(&[("GH_ENTERPRISE_TOKEN", &github.token())]).host(github.host())
}

async fn watched_github() -> (FakeGitHub, FakeRepo, Watcher) {
    let github = FakeGitHub::start();
    let repo = github.repo("team/app");
    let watcher = Watcher::new(forges_for(&github), &repo.url()).await;
    (github, repo, watcher)
}

fn branches(names: &[&str]) -> Watchlist {
    let mut list = Watchlist::default();
    list.branches = names.iter().map(ToString::to_string).collect();
    list
}

fn numbers(observation: &Observation) -> Vec<u64> {
    observation.pulls.iter().map(|(pull, _)| pull.number).collect()
}

/// A line for each piece of feedback.
fn summary(feedback: &[Feedback]) -> Vec<String> {
    let line = |item: &Feedback| {
        let rights = if item.can_push { "+push" } else { "" };
        let bot = if item.is_bot { "+bot" } else { "" };
        let place = item.path.as_ref().zip(item.line).map(|(path, line)| format!(" {path}:{line}"));
        format!(
            "{:?} {}{rights}{bot}{}: {}",
            item.kind,
            item.source,
            place.unwrap_or_default(),
            item.text
        )
    };
    feedback.iter().map(line).collect()
}

/// Moves the adapter's clock. It runs on afterwards, or every request would time out at once.
async fn skip(seconds: u64) {
    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(seconds)).await;
    tokio::time::resume();
}
