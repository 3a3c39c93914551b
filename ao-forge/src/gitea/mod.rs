//! Gitea and Forgejo, through their REST API.

mod rest;
mod reviews;
mod wire;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use ao_core::{
    Result, Timestamp,
    ports::{
        Feedback, ForgeRepo, Issue, Located, MergeMethod, Mergeability, Observation, PullRequest,
        PullState, Watchlist,
    },
};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;
use tokio::time::Instant;

use crate::{
    cache::Cache,
    checks,
    connection::Connection,
    forges::{Api, merge_refused, no_such_repo},
    remote::{is_repo_name, is_segment},
};

const CACHE_LIFETIME: Duration = Duration::from_secs(300);
/// How long the same two commits must stay unmergeable for that to be a conflict.
const CONFLICT_PATIENCE: Duration = Duration::from_secs(10);

pub(crate) struct Gitea {
    connection: Connection,
    /// The id of the token's user.
    me: Cache<(), i64>,
    /// By repo id and user id.
    writers: Cache<(String, i64), Option<bool>>,
    /// By review id and number of comments.
    comments: Cache<(u64, u64), Vec<wire::Comment>>,
    /// The heads of finished pull requests, by repo id, number and time of the last change.
    last_heads: Cache<(String, u64, Timestamp), String>,
    /// When a head and a base commit were first seen to be unmergeable.
    unmergeable: Cache<(String, String), Instant>,
}

impl Gitea {
    pub(crate) fn new(connection: Connection) -> Self {
        Self {
            connection,
            me: Cache::new(CACHE_LIFETIME),
            writers: Cache::new(CACHE_LIFETIME),
            comments: Cache::new(CACHE_LIFETIME),
            last_heads: Cache::new(CACHE_LIFETIME),
            unmergeable: Cache::new(CACHE_LIFETIME),
        }
    }

    /// The repo as it is now. Everything else is asked by name, and the old name may be another's.
    async fn current(&self, repo: &ForgeRepo) -> Result<wire::Repo> {
        let missing = || no_such_repo(&repo.host, &repo.name);
        let id: u64 = repo.id.parse().map_err(|_| missing())?;
        let now: Option<wire::Repo> = self.find(&format!("repositories/{id}")).await?;
        now.filter(|now| is_repo_name(&now.full_name)).ok_or_else(missing)
    }

    async fn renamed(&self, repo: &ForgeRepo) -> Result<ForgeRepo> {
        Ok(self.current(repo).await?.located(&repo.host).repo)
    }

    /// Gitea cannot search by branch, so this reads all open pull requests and the lately closed.
    async fn search(
        &self,
        repo: &ForgeRepo,
        list: &Watchlist,
    ) -> Result<BTreeMap<u64, wire::Pull>> {
        let path = format!("repos/{}/pulls", repo.name);
        let is_old = |pull: &wire::Pull| list.since.since(pull.updated_at).as_secs() > 0;
        // Open ones first: one that is merged between the two requests is then in both, not neither.
        let open = self.list(&format!("{path}?state=open&sort=oldest"), |_| false).await?;
        let closed = self.list(&format!("{path}?state=closed&sort=recentupdate"), is_old).await?;
        let all = open.into_iter().chain(closed.into_iter().filter(|pull| !is_old(pull)));
        let wanted = all.filter(|pull| {
            list.branches.contains(&pull.head.label) || list.pulls.contains(&pull.number)
        });
        Ok(wanted.map(|pull| (pull.number, pull)).collect())
    }

    async fn pull(&self, repo: &ForgeRepo, number: u64) -> Result<Option<wire::Pull>> {
        self.find(&format!("repos/{}/pulls/{number}", repo.name)).await
    }

    async fn issue_in(&self, repo: &ForgeRepo, number: u64) -> Result<Option<Issue>> {
        let issue: Option<wire::Issue> =
            self.find(&format!("repos/{}/issues/{number}", repo.name)).await?;
        Ok(issue.and_then(|issue| issue.describe(repo)))
    }

    async fn examine(
        &self,
        repo: &ForgeRepo,
        seen: &wire::Pull,
    ) -> Result<(PullRequest, Vec<Feedback>)> {
        let mut pull = seen.describe(repo);
        if pull.state != PullState::Open {
            let key = (repo.id.clone(), seen.number, seen.updated_at);
            pull.head =
                self.last_heads.get_or_fetch(key, self.last_head(repo, seen.number)).await?;
            return Ok((pull, Vec::new()));
        }
        let mut statuses = Vec::new();
        if is_segment(&pull.head) {
            let path =
                format!("repos/{}/commits/{}/statuses?sort=leastindex", repo.name, pull.head);
            statuses = self.list(&path, |_| false).await?;
        }
        let checks = checks::latest(statuses.into_iter().map(wire::Status::check));
        let (review, remarks) = self.reviews(repo, pull.number).await?;
        let feedback =
            checks.iter().filter_map(|check| check.failure(&pull.head)).chain(remarks).collect();
        pull.checks = checks::verdict(&checks);
        pull.review = review;
        pull.mergeability = self.mergeability(seen);
        Ok((pull, feedback))
    }

    /// Asked for by number, a finished pull request's `head.sha` follows its branch, so later
    /// commits would pass for merged. Its own ref stays where it was.
    async fn last_head(&self, repo: &ForgeRepo, number: u64) -> Result<String> {
        let refs: Vec<wire::Ref> =
            self.get(&format!("repos/{}/git/refs/pull/{number}/head", repo.name)).await?;
        let head = refs.into_iter().next().map(|found| found.object.sha);
        head.ok_or_else(|| self.connection.bad_reply("a pull request has no head"))
    }

    /// `mergeable` is also false for a draft, and while Gitea is still working it out.
    fn mergeability(&self, pull: &wire::Pull) -> Mergeability {
        let commits = (pull.head.sha.clone(), pull.base.sha.clone());
        if pull.mergeable || pull.draft {
            self.unmergeable.forget(|key, _| *key == commits);
            return if pull.mergeable { Mergeability::Clean } else { Mergeability::Unknown };
        }
        let first_seen = self.unmergeable.get(&commits).unwrap_or_else(Instant::now);
        self.unmergeable.put(commits, first_seen);
        if first_seen.elapsed() < CONFLICT_PATIENCE {
            Mergeability::Unknown
        } else {
            Mergeability::Conflict
        }
    }
}

#[async_trait]
impl Api for Gitea {
    async fn locate(&self, name: &str) -> Result<Located> {
        let host = &self.connection.address;
        let repo: Option<wire::Repo> = self.find(&format!("repos/{name}")).await?;
        Ok(repo.ok_or_else(|| no_such_repo(host, name))?.located(host))
    }

    async fn observe(&self, repo: &ForgeRepo, list: &Watchlist) -> Result<(Located, Observation)> {
        let now = self.current(repo).await?;
        let located = now.located(&repo.host);
        let repo = &located.repo;
        // A repo that is empty, or has pull requests turned off, answers 404 for its list.
        let has_pulls = now.has_pull_requests != Some(false) && now.empty != Some(true);
        let mut pulls = BTreeMap::new();
        if has_pulls && !list.branches.is_empty() {
            pulls = self.search(repo, list).await?;
        }
        for &number in &list.pulls {
            if !pulls.contains_key(&number) {
                pulls.extend(self.pull(repo, number).await?.map(|pull| (number, pull)));
            }
        }
        let mut observation = Observation::default();
        for pull in pulls.values() {
            observation.pulls.push(self.examine(repo, pull).await?);
        }
        for &number in BTreeSet::from_iter(&list.issues) {
            if let Some(mut issue) = self.issue_in(repo, number).await? {
                issue.body.clear();
                observation.issues.push(issue);
            }
        }
        Ok((located, observation))
    }

    async fn pull_request(&self, repo: &ForgeRepo, number: u64) -> Result<Option<PullRequest>> {
        let repo = self.renamed(repo).await?;
        let Some(pull) = self.pull(&repo, number).await? else { return Ok(None) };
        Ok(Some(self.examine(&repo, &pull).await?.0))
    }

    async fn issue(&self, repo: &ForgeRepo, number: u64) -> Result<Option<Issue>> {
        self.issue_in(&self.renamed(repo).await?, number).await
    }

    async fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<()> {
        let style = match method {
            MergeMethod::Merge => "merge",
            MergeMethod::Squash => "squash",
            MergeMethod::Rebase => "rebase",
            _ => return Err(merge_refused(pull, "Gitea has no such way to merge")),
        };
        let url = self.url(&format!("repos/{}/pulls/{}/merge", pull.repo.name, pull.number));
        let body = json!({ "Do": style, "head_commit_id": pull.head });
        let reply = self.connection.send(Method::POST, &url, Some(&body)).await?;
        match reply.status.as_u16() {
            // Something in front of Gitea, such as a login page, can also say 200.
            200 => match self
                .pull(&pull.repo, pull.number)
                .await?
                .map(|now| now.describe(&pull.repo).state)
            {
                Some(PullState::Merged) => Ok(()),
                _ => Err(merge_refused(
                    pull,
                    "Gitea took the request, but does not show it as merged",
                )),
            },
            403 | 405 | 409 | 422 | 423 => Err(merge_refused(pull, &reply.reason())),
            _ => Err(self.connection.refusal(&reply)),
        }
    }
}
