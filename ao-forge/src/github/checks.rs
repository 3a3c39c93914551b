//! Reads the checks of a pull request, and the logs of those that failed.
//!
//! A fine-grained token cannot be allowed to read check runs in a private repo. It still gets
//! GitHub's summary of them, and with the Actions permission it can list the jobs through REST.

use std::{collections::BTreeMap, time::Duration};

use ao_core::{
    Result,
    ports::{Checks, Feedback, FeedbackKind},
};
use reqwest::Method;
use serde::{Deserialize, de::DeserializeOwned};
use tokio::time::{Instant, timeout_at};

use super::replies::{Context, Pull};
use crate::{
    cache::Cache,
    checks::{self, Check, Outcome},
    connection::{Connection, PAGE_LIMIT},
    job_logs::JobLogs,
    remote_url::{is_repo_name, is_segment},
};

/// Listing jobs takes several requests for each pull request, so it is not repeated at every poll.
const JOBS_LIFETIME: Duration = Duration::from_secs(120);

pub(super) struct CheckReader {
    rest: Connection,
    rest_url: String,
    /// By repo name and commit.
    jobs: Cache<(String, String), Vec<Check>>,
    logs: JobLogs,
}

impl CheckReader {
    pub(super) fn new(rest: Connection, rest_url: String) -> Self {
        Self { rest, rest_url, jobs: Cache::new(JOBS_LIFETIME), logs: JobLogs::new() }
    }

    /// The combined result, and the failures of an open pull request. Whatever REST does not
    /// deliver before the deadline is left out.
    pub(super) async fn read(
        &self,
        repo_name: &str,
        pull: &Pull,
        deadline: Instant,
    ) -> (Checks, Vec<Feedback>) {
        let head = &pull.head_ref_oid;
        let wants_details = pull.is_open() && is_repo_name(repo_name) && is_segment(head);
        let (mut checks, hidden) = from_rollup(pull);
        if let Some(hidden) = hidden {
            let is_unexplained = hidden.has_failed() || hidden.outcome == Outcome::Unknown;
            if wants_details && is_unexplained && Instant::now() < deadline {
                let jobs = timeout_at(deadline, self.cached_jobs(repo_name, head)).await;
                checks = checks::latest([checks, jobs.unwrap_or_default()].concat());
            }
            checks.extend((!checks.iter().any(Check::has_failed)).then_some(hidden));
        }
        let mut failures = Vec::new();
        for check in checks.iter().filter(|_| wants_details) {
            let Some(mut failure) = check.failure(head) else { continue };
            // An Actions job has the same id as its check run.
            let url =
                format!("{}/repos/{repo_name}/actions/jobs/{}/logs", self.rest_url, check.run);
            let log = self.logs.excerpt(check, deadline, self.rest.download_tail(&url)).await;
            failure.text = log.unwrap_or(failure.text);
            failures.push(failure);
        }
        (checks::combined(&checks), failures)
    }

    async fn cached_jobs(&self, repo_name: &str, head: &str) -> Vec<Check> {
        let key = (repo_name.to_owned(), head.to_owned());
        // A failure is cached too, since the token may lack the Actions permission.
        let jobs = async {
            let jobs = self.jobs(repo_name, head).await;
            jobs.inspect_err(|error| tracing::debug!(%error, "cannot list jobs")).or(Ok(Vec::new()))
        };
        self.jobs.get_or_fetch::<()>(key, jobs).await.unwrap_or_default()
    }

    /// The jobs of the latest run of each workflow for a commit.
    async fn jobs(&self, repo_name: &str, head: &str) -> Result<Vec<Check>> {
        let url = format!("{}/repos/{repo_name}/actions/runs", self.rest_url);
        let mut runs: Vec<Run> = self.list(&format!("{url}?head_sha={head}&")).await?;
        runs.sort_by_key(|run| run.whole.id);
        let latest: BTreeMap<_, _> = runs.iter().map(|r| ((r.workflow_id, &r.event), r)).collect();
        let mut checks = Vec::new();
        for run in latest.into_values() {
            let whole = Check { has_log: false, ..run.check(&run.whole) };
            let mut jobs = Vec::new();
            if whole.outcome != Outcome::Passed {
                let listed: Vec<Job> = self.list(&format!("{url}/{}/jobs?", run.whole.id)).await?;
                jobs.extend(listed.iter().map(|job| run.check(job)).filter(Check::has_failed));
            }
            // A run can fail before it has any job.
            checks.extend(if jobs.is_empty() { vec![whole] } else { jobs });
        }
        Ok(checks)
    }

    /// `url` ends in `?` or `&`.
    async fn list<T: DeserializeOwned>(&self, url: &str) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for page in 1..=PAGE_LIMIT {
            let url = format!("{url}per_page=100&page={page}");
            let page: RestPage<T> =
                self.rest.json(&self.rest.send(Method::GET, &url, None).await?)?;
            let is_empty = page.jobs.is_empty();
            items.extend(page.jobs);
            if is_empty || items.len() >= page.total_count {
                break;
            }
        }
        Ok(items)
    }
}

#[derive(Deserialize)]
struct RestPage<T> {
    total_count: usize,
    #[serde(alias = "workflow_runs")]
    jobs: Vec<T>,
}

#[derive(Deserialize)]
struct Job {
    id: u64,
    name: Option<String>,
    conclusion: Option<String>,
    html_url: Option<String>,
}

#[derive(Deserialize)]
struct Run {
    /// A run has the same fields as a job, and more.
    #[serde(flatten)]
    whole: Job,
    workflow_id: u64,
    event: String,
}

impl Run {
    fn check(&self, job: &Job) -> Check {
        let [workflow, name] = [&self.whole, job].map(|it| it.name.clone().unwrap_or_default());
        Check {
            full_name: format!("{workflow}/{}/{name}", self.event),
            name,
            origin: self.workflow_id.to_string(),
            run: job.id,
            outcome: outcome(job.conclusion.as_deref()),
            summary: None,
            url: job.html_url.clone(),
            has_log: true,
        }
    }
}

/// The checks that GraphQL showed, and one more that stands for all that it hid from the token.
fn from_rollup(pull: &Pull) -> (Vec<Check>, Option<Check>) {
    let hidden = |outcome| Check {
        name: "(name hidden from the token)".to_owned(),
        outcome,
        url: Some(format!("{}/checks", pull.url)),
        ..Check::default()
    };
    let Some(rollup) = &pull.status_check_rollup else {
        return (Vec::new(), pull.is_rollup_forbidden.then(|| hidden(Outcome::Unknown)));
    };
    // Just after a push, the rollup can still be that of the previous commit.
    if rollup.commit.as_ref().is_some_and(|commit| commit.oid != pull.head_ref_oid) {
        return (Vec::new(), None);
    }
    let shown: Vec<&Context> = rollup.contexts.nodes.iter().flatten().collect();
    let current = shown.iter().filter(|context| !is_replaced(context, &shown));
    let hides_some = shown.len() < rollup.contexts.nodes.len();
    let checks = checks::latest(current.map(|context| from_context(context)).collect());
    (checks, hides_some.then(|| hidden(outcome(Some(&rollup.state)))))
}

/// Whether a job was cancelled and its workflow has run again, perhaps not yet as far as that job.
fn is_replaced(context: &Context, all: &[&Context]) -> bool {
    let suite = &context.check_suite;
    context.conclusion.as_deref() == Some("CANCELLED")
        && suite.workflow_run.is_some()
        && all.iter().map(|other| &other.check_suite).any(|other| {
            other.workflow_run == suite.workflow_run && other.database_id > suite.database_id
        })
}

fn from_context(context: &Context) -> Check {
    let (name, suite) = (context.name.clone(), &context.check_suite);
    let (qualifier, origin) = match &suite.workflow_run {
        Some(run) => (format!("{}/{}", run.workflow.name, run.event), run.workflow.database_id),
        None => (context.type_name.clone(), suite.database_id),
    };
    Check {
        full_name: format!("{qualifier}/{name}"),
        name,
        origin: origin.unwrap_or_default().to_string(),
        run: context.database_id.unwrap_or_default(),
        outcome: outcome(context.conclusion.as_deref()),
        summary: context.title.clone(),
        url: context.details_url.clone(),
        has_log: suite.workflow_run.is_some(),
    }
}

/// GraphQL spells conclusions in upper case, and REST in lower case.
fn outcome(conclusion: Option<&str>) -> Outcome {
    match conclusion.unwrap_or_default().to_ascii_uppercase().as_str() {
        "SUCCESS" | "NEUTRAL" | "SKIPPED" => Outcome::Passed,
        "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE" => {
            Outcome::Failed(FeedbackKind::CheckFailed)
        }
        "CANCELLED" | "STALE" => Outcome::Failed(FeedbackKind::CheckCancelled),
        "ACTION_REQUIRED" => Outcome::Failed(FeedbackKind::CheckNeedsAction),
        _ => Outcome::Pending,
    }
}
