//! Comments and logs, which are fetched only when they may have changed.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ao_core::{Result, Timestamp, ports::Feedback};
use tokio::time::{Instant, timeout_at};

use super::{
    GitHub,
    query::{self, List},
    wire::{Comment, Page, Pull},
};
use crate::{checks::Check, remote::is_repo_name};

const THREADS_PER_QUERY: usize = 100;
/// All the logs of one observation share this, so that a slow store cannot hold back a merge.
const LOG_TIME: Duration = Duration::from_secs(60);
const LOG_LINES: usize = 40;
const LOG_LINE_CHARS: usize = 400;

/// What changes on a pull request when one of its threads gets a comment.
pub(super) type Stamp = (Timestamp, Option<u64>);
pub(super) type Comments = Arc<[Comment]>;

impl GitHub {
    /// The feedback on each of these pull requests, in their order.
    pub(super) async fn feedback(
        &self,
        repo_name: &str,
        pulls: &[Pull],
    ) -> Result<Vec<Vec<Feedback>>> {
        let comments = self.comments(pulls).await?;
        // Logs go last: one that meets a rate limit would fail any query after it.
        let deadline = Instant::now() + LOG_TIME;
        let mut all = Vec::new();
        for pull in pulls {
            let mut feedback = Vec::new();
            if pull.is_open() {
                for check in pull.checks() {
                    let Some(mut failure) = check.failure(&pull.head_ref_oid) else { continue };
                    if let Some(log) = self.log(repo_name, &check, deadline).await {
                        failure.text = log;
                    }
                    feedback.push(failure);
                }
                feedback.extend(pull.requested_changes());
                for thread in pull.open_threads() {
                    feedback.extend(thread.feedback(&comments[thread.id.as_str()]));
                }
            }
            all.push(feedback);
        }
        Ok(all)
    }

    /// The comments of every open thread, by its id.
    async fn comments<'a>(&self, pulls: &'a [Pull]) -> Result<HashMap<&'a str, Comments>> {
        let (mut known, mut stale) = (HashMap::new(), Vec::new());
        for pull in pulls {
            let stamp = (pull.updated_at, pull.total_comments_count);
            for thread in pull.open_threads() {
                match self.threads.get(&thread.id).filter(|(then, _)| *then == stamp) {
                    Some((_, comments)) => drop(known.insert(thread.id.as_str(), comments)),
                    None => stale.push((thread.id.as_str(), stamp)),
                }
            }
        }
        let list = List::comments();
        for batch in stale.chunks(THREADS_PER_QUERY) {
            let data =
                self.query(query::pages(&list, batch.iter().map(|&(id, _)| (id, None)))).await?;
            for (index, &(id, stamp)) in batch.iter().enumerate() {
                let mut page: Page<Comment> = self.field(&data[query::alias(index)], "page")?;
                self.complete(&mut page, &list, id).await?;
                let comments = Comments::from(page.nodes);
                self.threads.put(id.to_owned(), (stamp, comments.clone()));
                known.insert(id, comments);
            }
        }
        Ok(known)
    }

    /// The end of the log of an Actions job, whose id is that of its check run.
    async fn log(&self, repo_name: &str, check: &Check, deadline: Instant) -> Option<String> {
        let job = check.run;
        if !check.has_log || !is_repo_name(repo_name) || self.lost_logs.get(&job).is_some() {
            return None;
        }
        let log = match self.logs.get(&job) {
            Some(log) => log,
            None if Instant::now() >= deadline => return None,
            None => {
                let url =
                    format!("{}/repos/{repo_name}/actions/jobs/{job}/logs", self.endpoints.rest);
                match timeout_at(deadline, self.connection.download_tail(&url)).await.ok()? {
                    Ok(bytes) => ending(&String::from_utf8_lossy(&bytes)),
                    Err(error) => {
                        tracing::debug!(job, %error, "cannot read the log of a failed check");
                        self.lost_logs.put(job, ());
                        return None;
                    }
                }
            }
        };
        // A log never changes, so it is kept for as long as it is asked for.
        self.logs.put(job, log.clone());
        Some(log)
    }
}

/// The lines up to the last error, without their times. What follows is the runner cleaning up.
fn ending(log: &str) -> String {
    let untimed = |line| match str::split_once(line, ' ') {
        Some((time, rest)) if time.parse::<Timestamp>().is_ok() => rest,
        _ => line,
    };
    let lines: Vec<&str> = log.trim_start_matches('\u{feff}').lines().collect();
    let end =
        lines.iter().rposition(|line| line.contains("##[error]")).map_or(lines.len(), |i| i + 1);
    let kept = lines[end.saturating_sub(LOG_LINES)..end].iter();
    let kept = kept.map(|line| untimed(line).chars().take(LOG_LINE_CHARS).collect::<String>());
    kept.collect::<Vec<_>>().join("\n")
}
