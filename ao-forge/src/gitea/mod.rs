//! The backend for Gitea and Forgejo, which uses their REST API.

mod checks;
mod comments;
mod permissions;
mod replies;
mod rest;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use ao_core::{
    Result, Timestamp,
    ports::{
        Feedback, ForgeRepo, Issue, Located, MergeMethod, Mergeability, NewPullRequest,
        Observation, PullRequest, PullState, Watchlist,
    },
};
use async_trait::async_trait;
use reqwest::Method;
use serde_json::json;
use tokio::time::Instant;

use self::{
    checks::CheckReader,
    comments::{CommentCache, CommentReader},
    rest::Rest,
};
use crate::{
    backend::Backend,
    cache::Cache,
    connection::Connection,
    errors::{merge_refused, no_such_repo, not_opened},
    job_logs::TIME_FOR_LOGS,
    remote_url::is_repo_name,
};

const CACHE_LIFETIME: Duration = Duration::from_secs(300);
/// How long the same two commits must stay unmergeable before that counts as a conflict.
const CONFLICT_DELAY: Duration = Duration::from_secs(10);
/// Gitea learns of a pushed branch a moment after the push has returned.
const BRANCH_DELAY: Duration = Duration::from_secs(10);

pub(crate) struct Gitea {
    rest: Rest,
    checks: CheckReader,
    comments: CommentCache,
    /// The heads of finished pull requests, by repo id, number and time of the last change.
    last_heads: Cache<(String, u64, Timestamp), String>,
    /// When a head and a base commit were first seen to be unmergeable.
    unmergeable: Cache<(String, String), Instant>,
}

impl Gitea {
    pub(crate) fn new(connection: Connection) -> Self {
        Self {
            rest: Rest { connection },
            checks: CheckReader::new(),
            comments: CommentCache::new(),
            last_heads: Cache::new(CACHE_LIFETIME),
            unmergeable: Cache::new(CACHE_LIFETIME),
        }
    }

    fn comment_reader<'a>(&'a self, repo: &'a ForgeRepo) -> CommentReader<'a> {
        CommentReader { rest: &self.rest, cache: &self.comments, repo, unreadable: None }
    }

    /// Finds the repo by its id. All other requests use its name, which may have changed.
    async fn current(&self, repo: &ForgeRepo) -> Result<replies::Repo> {
        let missing = || no_such_repo(&repo.host, &repo.name);
        let id: u64 = repo.id.parse().map_err(|_| missing())?;
        let now: Option<replies::Repo> = self.rest.find(&format!("repositories/{id}")).await?;
        now.filter(|now| is_repo_name(&now.full_name)).ok_or_else(missing)
    }

    async fn with_present_name(&self, repo: &ForgeRepo) -> Result<ForgeRepo> {
        Ok(self.current(repo).await?.located(&repo.host).repo)
    }

    /// Gitea cannot search by branch, so this reads all open pull requests and recently closed
    /// ones.
    async fn search(
        &self,
        repo: &ForgeRepo,
        list: &Watchlist,
    ) -> Result<BTreeMap<u64, replies::Pull>> {
        let path = format!("repos/{}/pulls", repo.name);
        let is_old = |pull: &replies::Pull| list.since.since(pull.updated_at).as_secs() > 0;
        // Open ones first, so that one that is merged between the two requests is not missed.
        let open = self.rest.list(&format!("{path}?state=open&sort=oldest"), |_| false).await?;
        let closed =
            self.rest.list(&format!("{path}?state=closed&sort=recentupdate"), is_old).await?;
        let all = open.into_iter().chain(closed.into_iter().filter(|pull| !is_old(pull)));
        let wanted = all.filter(|pull| {
            list.branches.contains(&pull.head.label) || list.pulls.contains(&pull.number)
        });
        Ok(wanted.map(|pull| (pull.number, pull)).collect())
    }

    async fn pull(&self, repo: &ForgeRepo, number: u64) -> Result<Option<replies::Pull>> {
        self.rest.find(&format!("repos/{}/pulls/{number}", repo.name)).await
    }

    async fn read_issue(reader: &mut CommentReader<'_>, number: u64) -> Result<Option<Issue>> {
        let path = format!("repos/{}/issues/{number}", reader.repo.name);
        let found: Option<replies::Issue> =
            reader.rest.find_if_allowed(&path, &mut reader.unreadable).await?;
        let Some(issue) = found.filter(|it| it.pull_request.is_none()) else { return Ok(None) };
        let comments = reader.conversation(number, issue.comments, issue.updated_at, &[]).await?;
        Ok(Some(issue.describe(reader.repo, comments)))
    }

    /// Adds what Gitea's own object for a pull request lacks. Logs are read until the deadline.
    async fn complete(
        &self,
        reader: &mut CommentReader<'_>,
        seen: &replies::Pull,
        deadline: Instant,
    ) -> Result<(PullRequest, Vec<Feedback>)> {
        let repo = reader.repo;
        let mut pull = seen.describe(repo);
        if pull.state != PullState::Open {
            let key = (repo.id.clone(), seen.number, seen.updated_at);
            pull.head =
                self.last_heads.get_or_fetch(key, self.last_head(repo, seen.number)).await?;
            return Ok((pull, Vec::new()));
        }
        let (checks, failures) = self.checks.read(&self.rest, repo, &pull.head, deadline).await?;
        let (review, comments) = reader.on_pull(seen).await?;
        (pull.checks, pull.review, pull.mergeability) = (checks, review, self.mergeability(seen));
        Ok((pull, [failures, comments].concat()))
    }

    /// The last head of a finished pull request, from its own ref. Its `head.sha` keeps following
    /// the branch, which would make later commits look merged.
    async fn last_head(&self, repo: &ForgeRepo, number: u64) -> Result<String> {
        let refs: Vec<replies::Ref> =
            self.rest.get(&format!("repos/{}/git/refs/pull/{number}/head", repo.name)).await?;
        let head = refs.into_iter().next().map(|found| found.object.sha);
        head.ok_or_else(|| self.rest.connection.bad_reply("a pull request has no head"))
    }

    /// `mergeable` is also false for a draft, and while Gitea is still working it out.
    fn mergeability(&self, pull: &replies::Pull) -> Mergeability {
        let commits = (pull.head.sha.clone(), pull.base.sha.clone());
        if pull.mergeable || pull.draft {
            self.unmergeable.forget(|key, _| *key == commits);
            return if pull.mergeable { Mergeability::Clean } else { Mergeability::Unknown };
        }
        let first_seen = self.unmergeable.get(&commits).unwrap_or_else(Instant::now);
        self.unmergeable.put(commits, first_seen);
        if first_seen.elapsed() < CONFLICT_DELAY {
            Mergeability::Unknown
        } else {
            Mergeability::Conflict
        }
    }
}

#[async_trait]
impl Backend for Gitea {
    async fn locate(&self, name: &str) -> Result<Located> {
        let host = &self.rest.connection.address;
        let repo: Option<replies::Repo> = self.rest.find(&format!("repos/{name}")).await?;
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
        let (mut seen, mut reader) = (Observation::default(), self.comment_reader(repo));
        let deadline = Instant::now() + TIME_FOR_LOGS;
        for pull in pulls.values() {
            seen.pulls.push(self.complete(&mut reader, pull, deadline).await?);
        }
        for &number in BTreeSet::from_iter(&list.issues) {
            seen.issues.extend(Self::read_issue(&mut reader, number).await?);
        }
        seen.unreadable = reader.unreadable;
        Ok((located, seen))
    }

    async fn pull_request(&self, repo: &ForgeRepo, number: u64) -> Result<Option<PullRequest>> {
        let repo = self.with_present_name(repo).await?;
        let Some(pull) = self.pull(&repo, number).await? else { return Ok(None) };
        // The deadline is now, because no logs are needed.
        Ok(Some(self.complete(&mut self.comment_reader(&repo), &pull, Instant::now()).await?.0))
    }

    async fn issue(&self, repo: &ForgeRepo, number: u64) -> Result<Option<Issue>> {
        let repo = self.with_present_name(repo).await?;
        let mut reader = self.comment_reader(&repo);
        match (Self::read_issue(&mut reader, number).await?, reader.unreadable) {
            (_, Some(error)) => Err(error),
            (issue, None) => Ok(issue),
        }
    }

    async fn labelled(&self, repo: &ForgeRepo, label: &str) -> Result<Vec<u64>> {
        let repo = self.with_present_name(repo).await?;
        let name: String = form_urlencoded::byte_serialize(label.as_bytes()).collect();
        let path = format!("repos/{}/issues?state=open&type=issues&labels={name}", repo.name);
        let issues: Vec<replies::Labelled> = self.rest.list(&path, |_| false).await?;
        // Gitea ignores a label that it does not know, and then lists every issue.
        let has_it = |issue: &&replies::Labelled| issue.labels.iter().any(|it| it.name == label);
        Ok(issues.iter().filter(has_it).map(|issue| issue.number).collect())
    }

    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<u64> {
        let (owner, _) = new.head_repo.name.split_once('/').unwrap_or_default();
        let fork = if new.head_repo.is(&new.repo) { String::new() } else { format!("{owner}:") };
        // Gitea takes a pull request for a draft by this start of its title.
        let draft = if new.is_draft { "WIP: " } else { "" };
        let body = json!({
            "head": format!("{fork}{}", new.head_branch), "base": new.base_branch,
            "title": format!("{draft}{}", new.title), "body": new.body,
        });
        let (url, began) =
            (self.rest.url(&format!("repos/{}/pulls", new.repo.name)), Instant::now());
        loop {
            let reply = self.rest.connection.send(Method::POST, &url, Some(&body)).await?;
            match reply.status.as_u16() {
                200 | 201 => return Ok(self.rest.connection.json::<replies::Pull>(&reply)?.number),
                404 if began.elapsed() < BRANCH_DELAY => {
                    tokio::time::sleep(BRANCH_DELAY / 20).await
                }
                403 | 404 | 409 | 422 | 423 => return Err(not_opened(&reply.reason())),
                _ => return Err(self.rest.connection.status_error(&reply)),
            }
        }
    }

    /// Without `force_merge`, Gitea holds an admin to a branch's protection too.
    async fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<()> {
        let style = match method {
            MergeMethod::Merge => "merge",
            MergeMethod::Squash => "squash",
            MergeMethod::Rebase => "rebase",
            _ => return Err(merge_refused(pull, "Gitea has no such way to merge")),
        };
        let url = self.rest.url(&format!("repos/{}/pulls/{}/merge", pull.repo.name, pull.number));
        let body = json!({ "Do": style, "head_commit_id": pull.head });
        let reply = self.rest.connection.send(Method::POST, &url, Some(&body)).await?;
        match reply.status.as_u16() {
            // A login page in front of Gitea can also answer 200, so the result is checked.
            200 => match self.pull(&pull.repo, pull.number).await? {
                Some(now) if now.describe(&pull.repo).state == PullState::Merged => Ok(()),
                _ => Err(merge_refused(
                    pull,
                    "Gitea took the request, but does not show it as merged",
                )),
            },
            403 | 405 | 409 | 422 | 423 => Err(merge_refused(pull, &reply.reason())),
            _ => Err(self.rest.connection.status_error(&reply)),
        }
    }
}
