//! The environment for work that brings none, such as a spawn from the board or a fetch.
//!
//! Environments hold secrets, so only a session's own folder stores one. A project stores just the
//! id of the session whose environment it uses, and loses that environment when the session is
//! purged or expires.

use std::{collections::HashMap, fs, sync::Arc};

use ao_core::{Environment, ProjectId, Result, SessionId};
use parking_lot::Mutex;

use super::{
    data_folder::DataFolder,
    disk::{self, Durability, blocking},
    ssh_agents,
};

/// The project's file that names the latest session to be spawned with a user's own environment.
const LATEST_SPAWN: &str = "latest-spawn.json";

/// Gives the environment to use when the project has none. It may block.
pub(crate) type Fallback = Arc<dyn Fn() -> Environment + Send + Sync>;

pub(crate) struct DefaultEnvironments {
    home: DataFolder,
    fallback: Fallback,
    /// What each project was added with, until a spawn brings a newer environment.
    added: Mutex<HashMap<ProjectId, Environment>>,
}

impl DefaultEnvironments {
    /// Also deletes the copies of environments that format 1 kept in the projects' folders.
    pub(crate) fn open(home: DataFolder, fallback: Fallback) -> Self {
        let list = |folder| fs::read_dir(folder).into_iter().flatten().flatten();
        for file in list(home.path().join("projects")).flat_map(|project| list(project.path())) {
            // A name with a leading dot is a write that a crash cut off.
            let name = file.file_name();
            if (name == "environment.json" || name.as_encoded_bytes().starts_with(b"."))
                && let Err(error) = disk::remove(&file.path())
            {
                tracing::warn!("{error}");
            }
        }
        Self { home, fallback, added: Mutex::default() }
    }

    pub(crate) async fn of(&self, project: &ProjectId) -> Environment {
        let fallback = self.fallback.clone();
        let environment = match self.stored(project) {
            Some(environment) => environment,
            None => blocking(move || fallback()).await,
        };
        ssh_agents::through_link(self.home.path(), environment)
    }

    /// The same for a thread that may block. The ssh agent is left as it was given.
    pub(crate) fn read(&self, project: &ProjectId) -> Environment {
        self.stored(project).unwrap_or_else(|| (self.fallback)())
    }

    fn stored(&self, project: &ProjectId) -> Option<Environment> {
        let added = self.added.lock().get(project).cloned();
        added.or_else(|| self.of_latest_spawn(project))
    }

    /// Uses `environment` for the project. It is kept in memory only.
    pub(crate) fn set(&self, project: &ProjectId, environment: Environment) {
        self.added.lock().insert(project.clone(), environment);
    }

    /// Uses the session's environment for its project, for as long as the session keeps it.
    pub(crate) fn follow(&self, session: &SessionId) -> Result<()> {
        let project = session.project();
        self.forget(project);
        disk::write_json(
            &self.home.project_file(project, LATEST_SPAWN),
            session,
            Durability::Cached,
        )
    }

    pub(crate) fn forget(&self, project: &ProjectId) {
        self.added.lock().remove(project);
    }

    fn of_latest_spawn(&self, project: &ProjectId) -> Option<Environment> {
        let session = disk::read_json(&self.home.project_file(project, LATEST_SPAWN)).ok()??;
        let inherited = self.home.session(&session).variables().ok()?.inherited;
        (!inherited.is_empty()).then_some(inherited)
    }
}
