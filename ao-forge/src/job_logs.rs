//! Downloads the log of a failed CI job once, and keeps the lines that explain the failure.

use std::time::Duration;

use ao_core::{Result, Timestamp};
use tokio::time::{Instant, timeout_at};

use crate::{cache::Cache, checks::Check};

/// The time for all the logs of one observation, so that slow downloads cannot hide a merge.
pub(crate) const TIME_FOR_LOGS: Duration = Duration::from_secs(60);
const LINES: usize = 40;
const LONGEST_LINE: usize = 400;

/// By [`Check::run`]. `None` is a log that could not be read, and is not asked for again yet.
pub(crate) struct JobLogs(Cache<u64, Option<String>>);

impl JobLogs {
    pub(crate) fn new() -> Self {
        Self(Cache::new(Duration::from_secs(900)))
    }

    /// The end of the check's log, if it has one that can be read before the deadline.
    pub(crate) async fn excerpt(
        &self,
        check: &Check,
        deadline: Instant,
        download: impl Future<Output = Result<Vec<u8>>>,
    ) -> Option<String> {
        let log = match self.0.get(&check.run) {
            Some(log) => Some(log?),
            None if !check.has_log || Instant::now() >= deadline => return None,
            None => (timeout_at(deadline, download).await.ok()?)
                .inspect_err(|error| tracing::debug!(check.name, %error, "cannot read a log"))
                .map(|bytes| up_to_last_error(&String::from_utf8_lossy(&bytes)))
                .ok(),
        };
        // A log never changes, so each use renews its entry.
        self.0.put(check.run, log.clone());
        log.filter(|log| !log.is_empty())
    }
}

/// The last lines, without their timestamps. What follows the last error is the runner's cleanup.
fn up_to_last_error(log: &str) -> String {
    let untimed = |line| match str::split_once(line, ' ') {
        Some((time, rest)) if time.parse::<Timestamp>().is_ok() => rest,
        _ => line,
    };
    let lines: Vec<&str> = log.trim_start_matches('\u{feff}').lines().collect();
    let end =
        lines.iter().rposition(|line| line.contains("##[error]")).map_or(lines.len(), |i| i + 1);
    let kept = lines[end.saturating_sub(LINES)..end].iter();
    let kept = kept.map(|line| untimed(line).chars().take(LONGEST_LINE).collect::<String>());
    kept.collect::<Vec<_>>().join("\n")
}
