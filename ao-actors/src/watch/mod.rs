//! The watchers. They report what they see, and decide nothing.

mod branches;
mod forge;
mod patrol;
mod queue;
mod signals;

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

pub(crate) use forge::{forge, locate, pulls_now};
use futures_util::FutureExt;
pub(crate) use queue::admit;
pub(crate) use signals::{read as read_signals, script as signal_script};
use tokio::task::JoinSet;

use crate::shared::Shared;

/// Starts the watchers that serve all projects. They end with the set.
pub(crate) fn start(shared: &Arc<Shared>) -> JoinSet<()> {
    let mut watchers = JoinSet::new();
    watchers.spawn(for_ever(shared.clone(), signals::watch));
    watchers.spawn(for_ever(shared.clone(), patrol::patrol));
    watchers.spawn(for_ever(shared.clone(), queue::watch));
    if shared.forge.is_some() {
        watchers.spawn(for_ever(shared.clone(), forge::watch));
    }
    let workspace = shared.workspace.clone();
    watchers.spawn(async move {
        if let Err(error) = workspace.empty_trash().await {
            tracing::warn!("{error}");
        }
    });
    watchers
}

/// Watches one project's branches.
pub(crate) async fn branches(shared: Arc<Shared>, project: ao_core::ProjectId) {
    for_ever(shared, |shared| branches::watch(shared, project.clone())).await;
}

/// A watcher holds no state that matters, so one that panics or returns is simply started again.
async fn for_ever<F: Future<Output = ()>>(shared: Arc<Shared>, watch: impl Fn(Arc<Shared>) -> F) {
    loop {
        if AssertUnwindSafe(watch(shared.clone())).catch_unwind().await.is_err() {
            tracing::error!("a watcher failed, and is started again");
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}
