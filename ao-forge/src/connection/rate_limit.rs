//! Keeping quiet for as long as a host asks.

use std::{
    sync::Mutex,
    time::{Duration, SystemTime},
};

use ao_core::{Error, Result};
use reqwest::{StatusCode, header::HeaderMap};
use tokio::time::Instant;

use super::{Reply, failed, number};
use crate::cache::lock;

/// The first pause, in seconds, when the host names none. It doubles while limits follow closely.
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
    pub(super) fn admit(&self, host: &str) -> Result<()> {
        match *lock(&self.0) {
            Some(pause) if Instant::now() < pause.until => Err(paused(host)),
            _ => Ok(()),
        }
    }

    /// A reply that used up the allowance is good, but the next request would not be.
    pub(super) fn note(&self, headers: &HeaderMap) {
        if let Some(seconds) = until_reset(headers) {
            self.pause(seconds);
        }
    }

    pub(super) fn begin(&self, headers: &HeaderMap, host: &str) -> Error {
        let recent = lock(&self.0).filter(|last| last.until.elapsed().as_secs() < FIRST_PAUSE);
        let guess = recent.map_or(FIRST_PAUSE, |last| FIRST_PAUSE.max(2 * last.seconds));
        self.pause(
            number(headers, "retry-after").or_else(|| until_reset(headers)).unwrap_or(guess),
        );
        paused(host)
    }

    fn pause(&self, seconds: u64) {
        let seconds = seconds.clamp(1, LONGEST_PAUSE);
        let until = Instant::now() + Duration::from_secs(seconds);
        *lock(&self.0) = Some(Pause { until, seconds });
    }
}

/// A 403 may also be a plain lack of permission.
pub(super) fn is_limit(reply: &Reply) -> bool {
    reply.status == StatusCode::TOO_MANY_REQUESTS
        || reply.status == StatusCode::FORBIDDEN
            && (reply.headers.contains_key("retry-after")
                || until_reset(&reply.headers).is_some()
                || reply.reason().to_ascii_lowercase().contains("rate limit"))
}

fn until_reset(headers: &HeaderMap) -> Option<u64> {
    number(headers, "x-ratelimit-remaining").filter(|&remaining| remaining == 0)?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    Some(
        number(headers, "x-ratelimit-reset").map_or(FIRST_PAUSE, |reset| reset.saturating_sub(now)),
    )
}

/// The same words throughout a pause, so that a caller who reports changes reports it once.
fn paused(host: &str) -> Error {
    failed(format!("{host} is limiting the rate of requests")).hint(
        "requests resume when it allows, within the hour; other tools may share the token's limit",
    )
}
