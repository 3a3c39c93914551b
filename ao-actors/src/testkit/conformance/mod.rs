//! What every [`Runtime`](crate::ports::Runtime), [`Workspace`](crate::ports::Workspace) and
//! [`Forge`](crate::ports::Forge) must do. The real adapters and the fakes pass these same suites.
//!
//! Each suite is one async function. It takes a fixture, which makes the port and plays the world
//! around it, and it panics at the first rule that is broken, with that rule's name.
//!
//! ```
//! use ao_actors::testkit::{Fakes, conformance};
//!
//! # #[tokio::main] async fn main() {
//! conformance::runtime(&Fakes::new()).await;
//! conformance::workspace(&Fakes::new()).await;
//! conformance::forge(&Fakes::new()).await;
//! # }
//! ```
//!
//! They leave out reviews, comments and forks, a workspace's `remotes` and `fetch`, and a runtime's
//! `address`. A later release may check more of what the ports' documentation already says.

mod fakes;
mod forge;
mod runtime;
mod workspace;

use std::{panic::AssertUnwindSafe, time::Duration};

pub use forge::{ForgeFixture, forge};
use futures_util::FutureExt;
pub use runtime::{RuntimeFixture, runtime};
pub use workspace::{WorkspaceFixture, workspace};

/// How long one rule may take, on however busy a machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// Checks each rule in turn, and runs `$tidy` after each whether it held or not.
macro_rules! rules {
    ($subject:expr, $tidy:expr, [$($rule:ident),* $(,)?]) => {$(
        super::check(stringify!($rule), Box::pin($rule($subject)), $tidy).await;
    )*};
}
use rules;

async fn check(
    rule: &str,
    holds: impl Future<Output = ao_core::Result<()>>,
    tidy: impl Future<Output = ()>,
) {
    let outcome = tokio::time::timeout(PATIENCE, AssertUnwindSafe(holds).catch_unwind()).await;
    tidy.await;
    let failure = match outcome {
        Ok(Ok(Ok(()))) => return,
        Ok(Ok(Err(error))) => format!("a call failed: {error}"),
        Ok(Err(panic)) => panic.downcast::<String>().map_or("an assertion failed".into(), |it| *it),
        Err(_) => format!("it was still waiting after {PATIENCE:?}"),
    };
    panic!("the rule \"{}\" is broken: {failure}", rule.replace('_', " "));
}

fn code<T>(result: ao_core::Result<T>) -> Option<ao_core::ErrorCode> {
    result.err().map(|error| error.code)
}
