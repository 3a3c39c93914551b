//! The watchers. They report what they see, and decide nothing.

mod admission;
mod branches;
mod forge;
mod health_check;
mod leftovers;
mod signals;
mod standbys;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

pub(crate) use admission::{admit, host_loads};
pub(crate) use forge::{locate, locate_known, poll_interval, pulls_now};
use futures_util::FutureExt;
pub(crate) use standbys::{end_all_standbys, end_standbys};
use tokio::task::JoinSet;

use crate::context::Context;

/// Starts the watchers that serve all projects. They end with the set.
pub(crate) fn start(context: &Arc<Context>) -> JoinSet<()> {
    let mut watchers = JoinSet::new();
    watchers.spawn(keep_running(context.clone(), signals::watch));
    watchers.spawn(keep_running(context.clone(), health_check::run));
    watchers.spawn(keep_running(context.clone(), admission::watch));
    watchers.spawn(keep_running(context.clone(), leftovers::watch));
    watchers.spawn(keep_running(context.clone(), standbys::watch));
    if context.forge.is_some() {
        watchers.spawn(keep_running(context.clone(), forge::watch));
    }
    let workspace = context.workspace.clone();
    watchers.spawn(async move {
        if let Err(error) = workspace.empty_trash().await {
            tracing::warn!("{error}");
        }
    });
    watchers
}

/// Watches one project's branches.
pub(crate) async fn branches(context: Arc<Context>, project: ao_core::ProjectId) {
    keep_running(context, |context| branches::watch(context, project.clone())).await;
}

/// A watcher holds no state that matters, so one that panics or returns is simply started again.
async fn keep_running<F: Future<Output = ()>>(
    context: Arc<Context>,
    watch: impl Fn(Arc<Context>) -> F,
) {
    loop {
        if AssertUnwindSafe(watch(context.clone())).catch_unwind().await.is_err() {
            tracing::error!("a watcher failed, and is started again");
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
