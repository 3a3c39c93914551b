//! The GitHub backend. It uses GraphQL, except for Actions jobs and their logs.

mod checks;
mod comments;
mod graphql;
mod merging;
mod mutations;
mod queries;
mod replies;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use ao_core::{
    Error, Result, Timestamp,
    ports::{
        ForgeRepo, Issue, Located, MergeMethod, NewPullRequest, Observation, PullRequest, Watchlist,
    },
};
use async_trait::async_trait;
use reqwest::Url;
use serde_json::Value;
use tokio::time::Instant;

use self::{
    checks::CheckReader,
    comments::CommentReader,
    graphql::GraphQl,
    merging::Merger,
    queries::{List, Lookup},
    replies::{Page, Pull, PullSummary},
};
use crate::{
    backend::Backend,
    cache::Cache,
    connection::Connection,
    errors::{failed, no_such_repo, not_opened},
    host::is_cloud,
    job_logs::TIME_FOR_LOGS,
    remote_url::authority,
};

pub(crate) struct GitHub {
    graphql: GraphQl,
    checks: CheckReader,
    comments: CommentReader,
    /// The pull requests that the last search found, by repo id and branch. They are looked up in
    /// the same query as the next search, which saves a second query.
    found: Cache<(String, String), Vec<u64>>,
}

struct Endpoints {
    graphql: String,
    rest: String,
}

impl Endpoints {
    fn of(root: &Url) -> Self {
        let host = authority(root);
        if is_cloud(&host) {
            return Self {
                graphql: format!("https://api.{host}/graphql"),
                rest: format!("https://api.{host}"),
            };
        }
        let root = root.as_str().trim_end_matches('/');
        Self { graphql: format!("{root}/api/graphql"), rest: format!("{root}/api/v3") }
    }
}

/// The results of the lookups in one repo.
#[derive(Default)]
struct Results {
    located: Located,
    /// The pull requests that searches by branch found.
    found: BTreeSet<u64>,
    pulls: BTreeMap<u64, Pull>,
    issues: Vec<replies::Issue>,
    /// Why an issue is missing.
    unreadable: Option<Error>,
}

impl GitHub {
    pub(crate) fn new(connection: Connection) -> Self {
        let Endpoints { graphql, rest } = Endpoints::of(&connection.root);
        Self {
            checks: CheckReader::new(connection.with_own_rate_limit(), rest),
            graphql: GraphQl { connection, url: graphql },
            comments: CommentReader::new(),
            found: Cache::new(Duration::from_secs(900)),
        }
    }

    /// Adds to `results`. A search by branch skips the pull requests that ended before `since`.
    async fn look_up(
        &self,
        repo: &ForgeRepo,
        lookups: Vec<Lookup<'_>>,
        since: Timestamp,
        results: &mut Results,
    ) -> Result<()> {
        let graphql = &self.graphql;
        for batch in graphql::batches(lookups) {
            let response = graphql.query(queries::lookups(&repo.id, &batch)).await?;
            let node = &response.data["node"];
            for (index, lookup) in batch.into_iter().enumerate() {
                let alias = queries::alias(index);
                match (lookup, response.forbidden(&[&alias]).filter(|_| node[&alias].is_null())) {
                    (Lookup::Issue(_), Some(reason)) => {
                        let message =
                            format!("the issues of {} cannot be read: {reason}", repo.name);
                        let hint = "let the token read issues; pull requests are still watched";
                        results.unreadable = Some(failed(message).hint(hint));
                    }
                    (_, Some(reason)) => return Err(graphql.incomplete(reason)),
                    _ if node.is_null() => {}
                    (Lookup::Branch(branch), None) => {
                        let mut page: Page<PullSummary> = graphql.field(node, &alias)?;
                        graphql.read_rest(&mut page, &List::pulls_from(branch), &repo.id).await?;
                        let recent = page.nodes.iter().filter(|pull| !pull.ended_before(since));
                        let numbers: Vec<_> = recent.map(|pull| pull.number).collect();
                        results.found.extend(&numbers);
                        self.found.put((repo.id.clone(), branch.to_owned()), numbers);
                    }
                    (Lookup::Pull(number), None) => {
                        let Some::<Pull>(mut pull) = graphql.field(node, &alias)? else { continue };
                        pull.is_rollup_forbidden =
                            response.forbidden(&[&alias, "statusCheckRollup"]).is_some();
                        results.pulls.insert(number, self.with_all_pages(pull).await?);
                    }
                    _ => results.issues.extend(graphql.field::<Option<_>>(node, &alias)?),
                }
            }
            results.located = self.repo_in(&response.data, "node", &repo.name)?;
        }
        Ok(())
    }

    async fn look_up_one(&self, repo: &ForgeRepo, lookup: Lookup<'_>) -> Result<Results> {
        let mut results = Results::default();
        self.look_up(repo, vec![lookup], Timestamp::default(), &mut results).await?;
        Ok(results)
    }

    async fn with_all_pages(&self, mut pull: Pull) -> Result<Pull> {
        if let Some(rollup) = &mut pull.status_check_rollup {
            self.graphql.read_rest(&mut rollup.contexts, &List::checks(), &rollup.id).await?;
        }
        if let Some(reviews) = &mut pull.latest_opinionated_reviews {
            self.graphql.read_rest(reviews, &List::verdicts(), &pull.id).await?;
        }
        if pull.is_open() {
            self.graphql.read_rest(&mut pull.review_threads, &List::threads(), &pull.id).await?;
        }
        Ok(pull)
    }

    fn repo_in(&self, data: &Value, field: &str, name: &str) -> Result<Located> {
        let host = &self.graphql.connection.address;
        let repo: Option<replies::Repo> = self.graphql.field(data, field)?;
        repo.map(|repo| repo.located(host)).ok_or_else(|| no_such_repo(host, name))
    }
}

#[async_trait]
impl Backend for GitHub {
    async fn locate(&self, name: &str) -> Result<Located> {
        self.repo_in(&self.graphql.query(queries::locate(name)).await?.data, "repository", name)
    }

    async fn observe(&self, repo: &ForgeRepo, list: &Watchlist) -> Result<(Located, Observation)> {
        let branches: BTreeSet<_> = list.branches.iter().collect();
        let last_found =
            branches.iter().filter_map(|&b| self.found.get(&(repo.id.clone(), b.clone())));
        let expected: BTreeSet<u64> = last_found.flatten().chain(list.pulls.clone()).collect();
        let mut lookups: Vec<_> = expected.iter().map(|&number| Lookup::Pull(number)).collect();
        lookups.extend(branches.iter().map(|branch| Lookup::Branch(branch)));
        lookups.extend(BTreeSet::from_iter(&list.issues).into_iter().map(|&n| Lookup::Issue(n)));

        let mut results = Results::default();
        results.located.repo = repo.clone();
        self.look_up(repo, lookups, list.since, &mut results).await?;
        let new = results.found.difference(&expected).map(|&n| Lookup::Pull(n)).collect();
        self.look_up(repo, new, list.since, &mut results).await?;

        let Results { located, found, mut pulls, issues, unreadable } = results;
        if found.iter().any(|number| !pulls.contains_key(number)) {
            let fault = "it lists a pull request that it does not show";
            return Err(self.graphql.connection.bad_reply(fault));
        }
        pulls.retain(|number, _| found.contains(number) || list.pulls.contains(number));
        let (repo, pulls) = (&located.repo, Vec::from_iter(pulls.into_values()));
        let comments = self.comments.read(&self.graphql, &repo.id, &pulls, &issues).await?;
        let mut seen = build!(Observation {
            issues: issues
                .iter()
                .map(|it| it.describe(repo, comments.discussion(&it.id)))
                .collect(),
            unreadable: unreadable,
        });
        let deadline = Instant::now() + TIME_FOR_LOGS;
        for pull in &pulls {
            let (checks, failures) = self.checks.read(&repo.name, pull, deadline).await;
            seen.pulls
                .push((pull.describe(repo, checks), [failures, comments.on_pull(pull)].concat()));
        }
        Ok((located, seen))
    }

    async fn pull_request(&self, repo: &ForgeRepo, number: u64) -> Result<Option<PullRequest>> {
        let Results { located, pulls, .. } = self.look_up_one(repo, Lookup::Pull(number)).await?;
        let Some(pull) = pulls.get(&number) else { return Ok(None) };
        // The deadline is now, because no logs are needed.
        let (checks, _) = self.checks.read(&located.repo.name, pull, Instant::now()).await;
        Ok(Some(pull.describe(&located.repo, checks)))
    }

    async fn issue(&self, repo: &ForgeRepo, number: u64) -> Result<Option<Issue>> {
        let Results { located, issues, .. } =
            self.look_up_one(repo, Lookup::IssueWithBody(number)).await?;
        let comments = self.comments.read(&self.graphql, &repo.id, &[], &issues).await?;
        Ok(issues
            .first()
            .map(|issue| issue.describe(&located.repo, comments.discussion(&issue.id))))
    }

    async fn labelled(&self, repo: &ForgeRepo, label: &str) -> Result<Vec<u64>> {
        let (mut numbers, mut cursor) = (Vec::new(), None::<String>);
        while numbers.len() <= ao_core::MOST_TASKS {
            let data = self
                .graphql
                .query(queries::labelled(&repo.id, label, cursor.as_deref()))
                .await?
                .data;
            let page = &data["node"]["issues"];
            let issues: Vec<serde_json::Value> = self.graphql.field(page, "nodes")?;
            for issue in &issues {
                numbers.push(self.graphql.field(issue, "number")?);
            }
            cursor = self.graphql.field(&page["pageInfo"], "endCursor")?;
            if issues.is_empty() || !self.graphql.field::<bool>(&page["pageInfo"], "hasNextPage")? {
                break;
            }
        }
        Ok(numbers)
    }

    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<u64> {
        let data = self.graphql.post(mutations::open(new), not_opened).await?.data;
        self.graphql.field(&data["createPullRequest"]["pullRequest"], "number")
    }

    async fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<()> {
        Merger::read(&self.graphql, pull).await?.merge(method).await
    }

    async fn schedule_merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<bool> {
        Merger::read(&self.graphql, pull).await?.schedule(method).await
    }

    async fn is_merge_scheduled(&self, pull: &PullRequest) -> Result<bool> {
        Ok(Merger::read(&self.graphql, pull).await?.is_scheduled())
    }

    async fn cancel_scheduled_merge(&self, pull: &PullRequest) -> Result<()> {
        Merger::read(&self.graphql, pull).await?.cancel().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sort_of_github_has_its_own_endpoints() {
        for (root, graphql, rest) in [
            ("https://github.com", "https://api.github.com/graphql", "https://api.github.com"),
            ("https://x.ghe.com", "https://api.x.ghe.com/graphql", "https://api.x.ghe.com"),
            (
                "https://x.test:8443/",
                "https://x.test:8443/api/graphql",
                "https://x.test:8443/api/v3",
            ),
        ] {
            let endpoints = Endpoints::of(&root.parse().unwrap());
            assert_eq!((endpoints.graphql.as_str(), endpoints.rest.as_str()), (graphql, rest));
        }
    }
}
