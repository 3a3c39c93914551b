//! The handles that embedders hold. They are cheap fronts: the actors do the work.

mod builder;
mod bulk;
mod disk;
mod doctor;
mod merge;
mod outcome;
mod project;
mod pulls;
mod session;
mod spawn;
mod supervisor;

use std::{ops::Deref, sync::Arc};

use ao_core::{Error, ErrorCode, Result};
pub use builder::Builder;
pub use disk::DiskUse;
pub use doctor::{Diagnosis, Health};
pub use merge::Merged;
pub use project::{Project, Unapproved};
pub use session::Session;
pub use supervisor::{Sessions, Supervisor};
use tokio_util::sync::DropGuard;

use crate::shared::Shared;

/// What every handle holds. When the last one goes, the supervisor stops and leaves its agents running.
#[derive(Clone, Debug)]
struct Hold {
    shared: Arc<Shared>,
    _last_one_out: Arc<DropGuard>,
}

impl Deref for Hold {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

/// Runs an order of several steps as a task of its own, so that a caller who goes does not cancel it.
async fn to_the_end<T: Send + 'static>(
    order: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(order).await.unwrap_or_else(|error| {
        Err(Error::new(ErrorCode::Internal, format!("that order failed midway: {error}"))
            .hint("`ao log` shows how far it got"))
    })
}
