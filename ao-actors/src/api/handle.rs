//! What every public handle holds.

use std::{ops::Deref, sync::Arc};

use ao_core::{Error, ErrorCode, Result};
use tokio_util::sync::DropGuard;

use crate::context::Context;

/// When the last clone is dropped, the supervisor stops and leaves its agents running.
#[derive(Clone, Debug)]
pub(super) struct ContextHandle {
    context: Arc<Context>,
    _stop_on_drop: Arc<DropGuard>,
}

impl ContextHandle {
    pub(super) fn new(context: Arc<Context>) -> Self {
        Self { _stop_on_drop: Arc::new(context.stopping.clone().drop_guard()), context }
    }
}

impl Deref for ContextHandle {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

/// Runs an order of several steps as a task of its own, so that dropping the call does not cancel it.
pub(super) async fn run_detached<T: Send + 'static>(
    order: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(order).await.unwrap_or_else(|error| {
        Err(Error::new(ErrorCode::Internal, format!("that order failed midway: {error}"))
            .hint("`ao log` shows how far it got"))
    })
}
