//! Pauses that begin short and grow, for waiting on what another process is about to do.

use std::time::Duration;

/// Holds the total of the pauses so far.
#[derive(Debug, Default)]
pub(crate) struct Backoff(Duration);

impl Backoff {
    pub(crate) async fn pause(&mut self) {
        // The timer rounds up to a whole millisecond, so the first pauses ask for less than one.
        let pause = (self.0 / 8).clamp(Duration::from_micros(1), Duration::from_secs(1));
        self.0 += pause.max(Duration::from_millis(1));
        tokio::time::sleep(pause).await;
    }

    /// Pauses, unless the pauses so far add up to `limit`.
    pub(crate) async fn pause_within(&mut self, limit: Duration) -> bool {
        let within = self.0 < limit;
        if within {
            self.pause().await;
        }
        within
    }
}
