//! Pauses requests for as long as a host limits their rate.

use std::time::{Duration, SystemTime};

use ao_core::{Error, Result};
use parking_lot::Mutex;
use reqwest::StatusCode;
use tokio::time::Instant;

use super::reply::Reply;
use crate::errors::failed;

/// The first pause, in seconds, when the host names none. It doubles at each repeat.
const FIRST_PAUSE: u64 = 60;
/// Limits are hourly, so a longer pause comes from a wrong clock or a wrong header.
const LONGEST_PAUSE: u64 = 3600;

#[derive(Default)]
pub(super) struct RateLimit(Mutex<Option<Pause>>);

#[derive(Clone, Copy)]
struct Pause {
    until: Instant,
    seconds: u64,
}

impl RateLimit {
    pub(super) fn check(&self, host: &str) -> Result<()> {
        match *self.0.lock() {
            Some(pause) if Instant::now() < pause.until => Err(paused(host)),
            _ => Ok(()),
        }
    }

    /// Pauses after a successful reply that used up the allowance, as the next request would fail.
    pub(super) fn pause_if_used_up(&self, reply: &Reply) {
        if let Some(seconds) = until_reset(reply) {
            self.pause(seconds);
        }
    }

    pub(super) fn begin(&self, reply: &Reply, host: &str) -> Error {
        let recent = self.0.lock().filter(|last| last.until.elapsed().as_secs() < FIRST_PAUSE);
        let guess = recent.map_or(FIRST_PAUSE, |last| FIRST_PAUSE.max(2 * last.seconds));
        self.pause(reply.number("retry-after").or_else(|| until_reset(reply)).unwrap_or(guess));
        paused(host)
    }

    fn pause(&self, seconds: u64) {
        let seconds = seconds.clamp(1, LONGEST_PAUSE);
        let until = Instant::now() + Duration::from_secs(seconds);
        *self.0.lock() = Some(Pause { until, seconds });
    }
}

/// A 403 is either a rate limit or a missing permission, so its headers and text must decide.
pub(super) fn is_limit(reply: &Reply) -> bool {
    reply.status == StatusCode::TOO_MANY_REQUESTS
        || reply.status == StatusCode::FORBIDDEN
            && (reply.headers.contains_key("retry-after")
                || until_reset(reply).is_some()
                || reply.reason().to_ascii_lowercase().contains("rate limit"))
}

fn until_reset(reply: &Reply) -> Option<u64> {
    reply.number("x-ratelimit-remaining").filter(|&remaining| remaining == 0)?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    Some(reply.number("x-ratelimit-reset").map_or(FIRST_PAUSE, |reset| reset.saturating_sub(now)))
}

/// The message names no time, so that a caller who reports changes reports a pause only once.
fn paused(host: &str) -> Error {
    failed(format!("{host} is limiting the rate of requests")).hint(
        "requests resume when it allows, within the hour; other tools may share the token's limit",
    )
}
