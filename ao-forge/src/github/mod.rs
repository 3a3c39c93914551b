//! GitHub, through GraphQL. Only logs need its REST API.

mod feedback;
mod graphql;
mod query;
mod wire;

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use ao_core::{
    Result, Timestamp,
    ports::{ForgeRepo, Issue, Located, MergeMethod, Observation, PullRequest, Watchlist},
};
use async_trait::async_trait;
use reqwest::Url;

use self::query::{Ask, List};
use crate::{
    cache::Cache,
    connection::Connection,
    forges::{Api, merge_refused, no_such_pull, no_such_repo},
    host::is_cloud,
    remote::authority,
};

/// The lists in one query: those of 25 sessions, which cost one point. GitHub gives up on a query
/// after ten seconds, so more would be no gain.
const LISTS_PER_QUERY: usize = 128;
const ASKS_PER_QUERY: usize = 128;
const CACHE_LIFETIME: Duration = Duration::from_secs(900);

pub(crate) struct GitHub {
    connection: Connection,
    endpoints: Endpoints,
    /// The numbers last found for a repo id and branch. Asking for them at once saves a round.
    found: Cache<(String, String), Vec<u64>>,
    threads: Cache<String, (feedback::Stamp, feedback::Comments)>,
    logs: Cache<u64, String>,
    /// Jobs whose log could not be read, and is not asked for again just yet.
    lost_logs: Cache<u64, ()>,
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

/// The answers so far about one repo.
#[derive(Default)]
struct Survey {
    located: Located,
    /// The numbers that searches by branch gave.
    found: BTreeSet<u64>,
    pulls: BTreeMap<u64, wire::Pull>,
    issues: Vec<Issue>,
}

impl GitHub {
    pub(crate) fn new(connection: Connection) -> Self {
        Self {
            endpoints: Endpoints::of(&connection.root),
            connection,
            found: Cache::new(CACHE_LIFETIME),
            threads: Cache::new(CACHE_LIFETIME),
            logs: Cache::new(CACHE_LIFETIME),
            lost_logs: Cache::new(CACHE_LIFETIME),
        }
    }

    async fn ask(
        &self,
        repo: &ForgeRepo,
        asks: &[Ask<'_>],
        since: Timestamp,
        survey: &mut Survey,
    ) -> Result<()> {
        for batch in batches(asks) {
            let data = self.query(query::survey(&repo.id, &batch)).await?;
            survey.located = self.repo_in(&data, "node", &repo.name)?;
            for (index, ask) in batch.into_iter().enumerate() {
                let (answers, alias) = (&data["node"], query::alias(index));
                match ask {
                    Ask::Branch(branch) => {
                        let mut page: wire::Page<wire::Found> = self.field(answers, &alias)?;
                        self.complete(&mut page, &List::pulls_from(branch), &repo.id).await?;
                        let recent = page.nodes.iter().filter(|pull| !pull.ended_before(since));
                        let numbers: Vec<_> = recent.map(|pull| pull.number).collect();
                        survey.found.extend(&numbers);
                        self.found.put((repo.id.clone(), branch.to_owned()), numbers);
                    }
                    Ask::Pull(number) => {
                        if let Some(pull) = self.field(answers, &alias)? {
                            survey.pulls.insert(number, self.whole(pull).await?);
                        }
                    }
                    Ask::Issue(_) | Ask::IssueWithBody(_) => {
                        let issue: Option<wire::Issue> = self.field(answers, &alias)?;
                        survey
                            .issues
                            .extend(issue.map(|issue| issue.describe(&survey.located.repo)));
                    }
                }
            }
        }
        Ok(())
    }

    async fn ask_one(&self, repo: &ForgeRepo, ask: Ask<'_>) -> Result<Survey> {
        let mut survey = Survey::default();
        self.ask(repo, &[ask], Timestamp::default(), &mut survey).await?;
        Ok(survey)
    }

    async fn whole(&self, mut pull: wire::Pull) -> Result<wire::Pull> {
        if let Some(rollup) = &mut pull.status_check_rollup {
            self.complete(&mut rollup.contexts, &List::checks(), &rollup.id).await?;
        }
        if let Some(reviews) = &mut pull.latest_opinionated_reviews {
            self.complete(reviews, &List::reviews(), &pull.id).await?;
        }
        if pull.is_open() {
            self.complete(&mut pull.review_threads, &List::threads(), &pull.id).await?;
        }
        Ok(pull)
    }

    fn repo_in(&self, data: &serde_json::Value, field: &str, name: &str) -> Result<Located> {
        let host = &self.connection.address;
        let repo: Option<wire::Repo> = self.field(data, field)?;
        repo.map(|repo| repo.located(host)).ok_or_else(|| no_such_repo(host, name))
    }
}

#[async_trait]
impl Api for GitHub {
    async fn locate(&self, name: &str) -> Result<Located> {
        self.repo_in(&self.query(query::locate(name)).await?, "repository", name)
    }

    async fn observe(&self, repo: &ForgeRepo, list: &Watchlist) -> Result<(Located, Observation)> {
        let branches: BTreeSet<_> = list.branches.iter().collect();
        let last_found =
            branches.iter().filter_map(|&b| self.found.get(&(repo.id.clone(), b.clone())));
        let expected: BTreeSet<u64> = last_found.flatten().chain(list.pulls.clone()).collect();
        let mut asks: Vec<_> = expected.iter().map(|&number| Ask::Pull(number)).collect();
        asks.extend(branches.iter().map(|branch| Ask::Branch(branch)));
        asks.extend(
            BTreeSet::from_iter(&list.issues).into_iter().map(|&number| Ask::Issue(number)),
        );

        let mut survey = Survey::default();
        survey.located.repo = repo.clone();
        self.ask(repo, &asks, list.since, &mut survey).await?;
        let new: Vec<_> = survey.found.difference(&expected).map(|&n| Ask::Pull(n)).collect();
        self.ask(repo, &new, list.since, &mut survey).await?;

        let Survey { located, found, pulls, issues } = survey;
        if found.iter().any(|number| !pulls.contains_key(number)) {
            return Err(self.connection.bad_reply("it lists a pull request that it does not show"));
        }
        let is_wanted =
            |pull: &wire::Pull| found.contains(&pull.number) || list.pulls.contains(&pull.number);
        let pulls: Vec<_> = pulls.into_values().filter(is_wanted).collect();
        let feedback = self.feedback(&located.repo.name, &pulls).await?;
        let pulls = pulls.iter().map(|pull| pull.describe(&located.repo)).zip(feedback).collect();
        Ok((located, build!(Observation { pulls: pulls, issues: issues })))
    }

    async fn pull_request(&self, repo: &ForgeRepo, number: u64) -> Result<Option<PullRequest>> {
        let survey = self.ask_one(repo, Ask::Pull(number)).await?;
        Ok(survey.pulls.get(&number).map(|pull| pull.describe(&survey.located.repo)))
    }

    async fn issue(&self, repo: &ForgeRepo, number: u64) -> Result<Option<Issue>> {
        Ok(self.ask_one(repo, Ask::IssueWithBody(number)).await?.issues.pop())
    }

    async fn merge(&self, pull: &PullRequest, method: MergeMethod) -> Result<()> {
        let method = match method {
            MergeMethod::Merge => "MERGE",
            MergeMethod::Squash => "SQUASH",
            MergeMethod::Rebase => "REBASE",
            _ => return Err(merge_refused(pull, "GitHub has no such way to merge")),
        };
        let survey = self.ask_one(&pull.repo, Ask::Pull(pull.number)).await?;
        let seen =
            survey.pulls.get(&pull.number).ok_or_else(|| no_such_pull(&pull.repo, pull.number))?;
        let mutation = query::merge(&seen.id, &pull.head, method);
        let data = self.post(mutation, |reason| merge_refused(pull, reason)).await?;
        match data["mergePullRequest"]["pullRequest"]["state"].as_str() {
            Some("MERGED") => Ok(()),
            _ => {
                Err(merge_refused(pull, "GitHub took the request, but does not show it as merged"))
            }
        }
    }
}

fn batches<'a>(asks: &[Ask<'a>]) -> Vec<Vec<Ask<'a>>> {
    let (mut batches, mut room) = (Vec::<Vec<_>>::new(), 0);
    for &ask in asks.iter().filter(|ask| ask.can_exist()) {
        match batches.last_mut().filter(|batch| ask.lists() <= room && batch.len() < ASKS_PER_QUERY)
        {
            Some(batch) => batch.push(ask),
            None => {
                batches.push(vec![ask]);
                room = LISTS_PER_QUERY;
            }
        }
        room -= ask.lists();
    }
    batches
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
