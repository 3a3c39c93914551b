//! Fault injection, for the tests.

use rustix::process::{Signal, getpid, kill_process};

/// A test build kills itself at the fail point that `AO_FAIL_AT` names. With `POINT=ACTIONS` it does
/// what the `fail` crate makes of those, such as `1*panic`.
pub(crate) fn arm() -> anyhow::Result<()> {
    let Some(point) = std::env::var("AO_FAIL_AT").ok().filter(|_| fail::has_failpoints()) else {
        return Ok(());
    };
    match point.split_once('=') {
        Some((point, actions)) => fail::cfg(point, actions),
        None => fail::cfg_callback(point.clone(), move || {
            tracing::error!("dying at {point}");
            kill_process(getpid(), Signal::KILL).ok();
            std::process::abort()
        }),
    }
    .map_err(anyhow::Error::msg)
}
