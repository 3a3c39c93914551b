//! What all parts of a remote session's machine share: its link, and its names at both ends.

use std::{path::PathBuf, sync::Arc};

use ao_core::{
    Error, ErrorCode, Result,
    ports::{Placement, Site},
};
use ao_workspace_git::Git;

use crate::{
    layout::Layout,
    link::{Connection, Link, Need, Route},
    routes::{Pod, SandboxRoute, Ssh},
    wire::Target,
};

#[derive(Debug)]
pub(crate) enum Way {
    Sandbox(Box<SandboxRoute>),
    Ssh(Box<Ssh>),
    Pod(Box<Pod>),
}

#[derive(Debug)]
pub(crate) struct Remote {
    pub(crate) placement: Placement,
    pub(crate) way: Way,
    pub(crate) layout: Layout,
    pub(crate) link: Arc<Link>,
    /// The workspace of the project's repo.
    pub(crate) git: Arc<Git>,
    /// Held from reading where the session's branch is until the project's repo has it there.
    pub(crate) syncing: Arc<tokio::sync::Mutex<()>>,
}

impl Remote {
    pub(super) fn site(&self) -> &Site {
        &self.placement.site
    }

    pub(super) fn target(&self) -> Target {
        Target { site: self.layout.site(self.site()), seat: self.placement.seat.clone() }
    }

    async fn open(&self, need: Need) -> Result<Option<Arc<Connection>>> {
        let route: &dyn Route = match &self.way {
            Way::Sandbox(route) => &**route,
            Way::Ssh(route) => &**route,
            Way::Pod(route) => &**route,
        };
        self.link.open(route, need).await
    }

    /// `None` if the session has no pod that runs, and so no process.
    pub(super) async fn if_running(&self) -> Result<Option<Arc<Connection>>> {
        self.open(Need::IfRunning).await
    }

    /// For a call that is of no use once the session's processes have gone.
    pub(super) async fn running(&self) -> Result<Arc<Connection>> {
        self.if_running().await?.ok_or_else(|| self.no_pod())
    }

    /// For a call about its files, for which a pod is made if there is none.
    pub(super) async fn connect(&self) -> Result<Arc<Connection>> {
        self.open(Need::Always).await?.ok_or_else(|| self.no_pod())
    }

    fn no_pod(&self) -> Error {
        Error::new(
            ErrorCode::HostUnreachable,
            format!("{} has no pod that runs", self.site().session),
        )
    }

    /// The file that names the last snapshot whose kept files have been brought here.
    pub(super) fn collected_file(&self) -> PathBuf {
        self.placement.folder.join("collected")
    }

    /// Whether this data folder has all of the session's work, so that the far end has nothing of value.
    pub(super) fn is_collected(&self) -> bool {
        let collected = || std::fs::read_to_string(self.collected_file()).ok()?.parse().ok();
        self.placement.generation.is_some() && self.placement.generation == collected()
    }

    pub(super) fn holds_work(&self) -> bool {
        (self.placement.has_worktree || self.placement.generation.is_some()) && !self.is_collected()
    }
}
