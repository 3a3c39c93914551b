//! Reads the statuses of a commit, and the logs of the Actions jobs that failed.

use std::time::Duration;

use ao_core::{
    Result,
    ports::{Checks, Feedback, FeedbackKind, ForgeRepo},
};
use serde::Deserialize;
use tokio::time::Instant;

use super::rest::Rest;
use crate::{
    cache::Cache,
    checks::{self, Check, Outcome},
    job_logs::JobLogs,
    remote_url::is_segment,
};

pub(super) struct CheckReader {
    /// A commit's workflow runs, newest first, by the id of its newest status.
    runs: Cache<u64, Vec<Run>>,
    logs: JobLogs,
}

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    status: String,
    description: Option<String>,
    /// For an Actions job, a path without the host.
    target_url: Option<String>,
}

#[derive(Clone, Deserialize)]
struct Run {
    id: u64,
    html_url: String,
    /// The workflow's file and the ref that it ran for.
    path: String,
    #[serde(default)]
    conclusion: String,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    html_url: String,
}

#[derive(Deserialize)]
struct ActionsPage<T> {
    #[serde(alias = "workflow_runs")]
    jobs: Vec<T>,
}

impl CheckReader {
    pub(super) fn new() -> Self {
        Self { runs: Cache::new(Duration::from_secs(120)), logs: JobLogs::new() }
    }

    /// The combined result for the commit `head`, and the failures.
    pub(super) async fn read(
        &self,
        rest: &Rest,
        repo: &ForgeRepo,
        head: &str,
        deadline: Instant,
    ) -> Result<(Checks, Vec<Feedback>)> {
        if !is_segment(head) {
            return Ok((Checks::None, Vec::new()));
        }
        let path = format!("repos/{}/commits/{head}/statuses?sort=leastindex", repo.name);
        let statuses: Vec<Status> = rest.list(&path, |_| false).await?;
        let mut checks: Vec<_> = statuses.into_iter().map(|it| from_status(rest, it)).collect();
        let mut runs = Vec::new();
        if checks.iter().any(|check| check.has_log && check.has_failed()) {
            let newest = checks.iter().map(|check| check.run).max().unwrap_or_default();
            runs = self.runs.get_or_fetch(newest, list_runs(rest, repo, head)).await?;
        }
        // Two workflows can give their jobs the same status name. If the latest run of one has
        // failed, its statuses are kept apart, so that those of the other do not replace them.
        for check in &mut checks {
            let latest =
                run_of(check, &runs).and_then(|own| runs.iter().find(|r| r.path == own.path));
            let failed = latest.filter(|run| matches!(&*run.conclusion, "failure" | "cancelled"));
            check.origin.extend(failed.map(|run| run.path.as_str()));
        }
        let (checks, mut failures) = (checks::latest(checks), Vec::new());
        for check in &checks {
            let Some(mut failure) = check.failure(head) else { continue };
            if let Some(run) = run_of(check, &runs) {
                let log = self.logs.excerpt(check, deadline, download_log(rest, repo, run, check));
                failure.text = log.await.unwrap_or(failure.text);
            }
            failures.push(failure);
        }
        Ok((checks::combined(&checks), failures))
    }
}

fn from_status(rest: &Rest, status: Status) -> Check {
    let url = status.target_url.filter(|url| !url.is_empty());
    let url = url.and_then(|url| rest.connection.root.join(&url).ok()).map(String::from);
    Check {
        name: status.context.clone(),
        full_name: status.context,
        run: status.id,
        // Gitea's own summary counts a warning as a success.
        outcome: match status.status.as_str() {
            "success" | "skipped" | "warning" => Outcome::Passed,
            "failure" | "error" => Outcome::Failed(FeedbackKind::CheckFailed),
            _ => Outcome::Pending,
        },
        summary: status.description,
        has_log: url.as_deref().and_then(actions_page).is_some(),
        url,
        ..Check::default()
    }
}

/// The end of the link to a run (`7`) or to a job (`7/jobs/0`). These numbers are not the API's
/// ids.
fn actions_page(url: &str) -> Option<&str> {
    url.rsplit_once("/actions/runs/").map(|(_, numbers)| numbers)
}

fn run_of<'a>(check: &Check, runs: &'a [Run]) -> Option<&'a Run> {
    let number = actions_page(check.url.as_deref()?)?.split('/').next();
    runs.iter().find(|run| actions_page(&run.html_url) == number)
}

/// Empty on a server that has no API for runs, such as Gitea before 1.25.
async fn list_runs(rest: &Rest, repo: &ForgeRepo, head: &str) -> Result<Vec<Run>> {
    let reply = rest.fetch(&format!("repos/{}/actions/runs?head_sha={head}", repo.name)).await?;
    let mut runs = rest.connection.json(&reply).map_or(Vec::new(), |it: ActionsPage<Run>| it.jobs);
    runs.sort_by_key(|run| std::cmp::Reverse(run.id));
    Ok(runs)
}

async fn download_log(rest: &Rest, repo: &ForgeRepo, run: &Run, check: &Check) -> Result<Vec<u8>> {
    let actions = format!("repos/{}/actions", repo.name);
    let page: ActionsPage<Job> = rest.get(&format!("{actions}/runs/{}/jobs", run.id)).await?;
    let wanted = check.url.as_deref().and_then(actions_page);
    let job = page.jobs.iter().find(|job| actions_page(&job.html_url) == wanted);
    let job = job.ok_or_else(|| rest.connection.bad_reply("a status names an unknown job"))?;
    rest.connection.download_tail(&rest.url(&format!("{actions}/jobs/{}/logs", job.id))).await
}
