//! How the tests of every crate wait for a condition. Only the `testkit` feature compiles this, and
//! it is the only code in this crate that reads a clock.

use std::time::{Duration, Instant};

/// How long anything may take, on a machine that is very busy.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// The result of checking a condition.
pub trait Condition {
    /// What [`eventually`] returns.
    type Met;

    /// The value if the condition holds, and otherwise a description of what was seen.
    fn met(self) -> Result<Self::Met, String>;
}

impl Condition for bool {
    type Met = ();

    fn met(self) -> Result<(), String> {
        self.then_some(()).met()
    }
}

impl<T> Condition for Option<T> {
    type Met = T;

    fn met(self) -> Result<T, String> {
        self.ok_or_else(String::new)
    }
}

impl<T, E: std::fmt::Display> Condition for Result<T, E> {
    type Met = T;

    fn met(self) -> Result<T, String> {
        self.map_err(|seen| format!("; last seen:\n{seen}"))
    }
}

/// Waits until `check` returns `true`, `Some` or `Ok`. `what` completes "waited in vain until …".
///
/// # Panics
///
/// If the condition still does not hold after [`PATIENCE`].
#[track_caller]
pub fn eventually<C: Condition>(what: &str, mut check: impl FnMut() -> C) -> C::Met {
    let began = Instant::now();
    loop {
        match check().met() {
            Ok(met) => return met,
            Err(seen) => std::thread::sleep(next_pause(began, what, &seen)),
        }
    }
}

/// [`eventually`], for async tests.
pub async fn eventually_async<C: Condition>(
    what: &str,
    mut check: impl AsyncFnMut() -> C,
) -> C::Met {
    let began = Instant::now();
    loop {
        match check().await.met() {
            Ok(met) => return met,
            Err(seen) => tokio::time::sleep(next_pause(began, what, &seen)).await,
        }
    }
}

#[track_caller]
fn next_pause(began: Instant, what: &str, seen: &str) -> Duration {
    assert!(began.elapsed() <= PATIENCE, "waited in vain until {what}{seen}");
    (began.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(200))
}
