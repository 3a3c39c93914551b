//! Reading the settings files, afresh at each use, so that an edit needs no restart.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use ao_core::{
    Error, Goal, ProjectId, Result,
    rules::{landing::admit, project::ProjectRecord},
    settings::{AgentProfile, Approval, Scope, SettingInForce, Settings, SettingsFile},
};
use parking_lot::Mutex;

/// The settings in the user's file at `path`, which may be missing.
pub fn read_settings(path: impl AsRef<Path>) -> Result<Settings> {
    let path = path.as_ref();
    Settings::of_fleet(&SettingsFile::parse(path, &read(path)?, Scope::User)?)
}

#[derive(Debug, Default)]
pub(crate) struct SettingsFiles {
    user_file: Option<PathBuf>,
    /// The profiles that the embedder has added.
    agents: BTreeMap<String, AgentProfile>,
    /// What the same bytes gave last time.
    cache: Mutex<HashMap<CacheKey, (Sources, LoadedSettings)>>,
}

/// The project, and whether its own file is read.
type CacheKey = (Option<ProjectId>, bool);

#[derive(Debug, PartialEq)]
struct Sources {
    user: Vec<u8>,
    project: Vec<u8>,
    trusted: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct LoadedSettings {
    /// They hold nothing that awaits approval.
    pub(crate) settings: Arc<Settings>,
    pub(crate) unapproved: Option<Approval>,
    /// Whether what awaits approval could change the checks, or the set-up that they need.
    pub(crate) checks_await_approval: bool,
}

impl LoadedSettings {
    /// The commands that an order with this goal must pass.
    pub(crate) fn checks_for(&self, project: &ProjectId, goal: Goal) -> Result<&[String]> {
        admit::checks_for(project, goal, &self.settings, self.checks_await_approval)
    }
}

impl SettingsFiles {
    pub(crate) fn new(user_file: Option<PathBuf>, agents: BTreeMap<String, AgentProfile>) -> Self {
        Self { user_file, agents, ..Self::default() }
    }

    pub(crate) fn fleet(&self) -> Result<Arc<Settings>> {
        Ok(self.load(None)?.settings)
    }

    pub(crate) fn project(&self, project: &ProjectRecord) -> Result<LoadedSettings> {
        self.load(Some(project))
    }

    /// The project's settings without its `ao.toml`.
    pub(crate) fn users_own(&self, project: &ProjectId) -> Result<Arc<Settings>> {
        Ok(self.load_for(Some(project.clone()), None)?.settings)
    }

    /// Each setting with its source, and the lines of the project's file that await approval.
    pub(crate) fn in_force(
        &self,
        project: Option<&ProjectRecord>,
    ) -> Result<(Vec<SettingInForce>, Vec<String>)> {
        let (loaded, user_path) = (self.load(project)?, self.user_file.clone().unwrap_or_default());
        let path = project.map(|project| project.repo.checkout.join("ao.toml")).unwrap_or_default();
        let user = SettingsFile::parse(&user_path, &read(&user_path)?, Scope::User)?;
        let file = SettingsFile::parse(&path, &read(&path)?, Scope::Project)?;
        let file = if loaded.unapproved.is_some() { file.without_commands() } else { file };
        let (user_name, name) = (user_path.to_string_lossy(), path.to_string_lossy());
        let settings = loaded
            .settings
            .in_force((&user_name, &user), project.map(|it| (&it.id, &*name, &file)));
        Ok((settings, loaded.unapproved.map(|it| it.lines).unwrap_or_default()))
    }

    fn load(&self, project: Option<&ProjectRecord>) -> Result<LoadedSettings> {
        self.load_for(project.map(|project| project.id.clone()), project)
    }

    fn load_for(
        &self,
        id: Option<ProjectId>,
        project: Option<&ProjectRecord>,
    ) -> Result<LoadedSettings> {
        let user_path = self.user_file.as_deref().unwrap_or(Path::new(""));
        // Never a session's worktree, where an agent could have written it.
        let project_path =
            project.map(|project| project.repo.checkout.join("ao.toml")).unwrap_or_default();
        let sources = Sources {
            user: read(user_path)?,
            project: read(&project_path)?,
            trusted: project.and_then(|project| project.trusted.clone()),
        };
        let key = (id, project.is_some());
        let mut cache = self.cache.lock();
        if let Some((_, loaded)) = cache.get(&key).filter(|(known, _)| *known == sources) {
            return Ok(loaded.clone());
        }
        let user = SettingsFile::parse(user_path, &sources.user, Scope::User)?.over(&self.agents);
        let file = SettingsFile::parse(&project_path, &sources.project, Scope::Project)?;
        let unapproved = file.unapproved(sources.trusted.as_deref());
        let concerns_checks = file.concerns_checks(sources.trusted.as_deref());
        let settings = match &key.0 {
            Some(id) => Settings::of_project(
                &user,
                id,
                &if unapproved.is_some() { file.without_commands() } else { file },
            ),
            None => Settings::of_fleet(&user),
        }?;
        let checks_await_approval =
            unapproved.is_some() && (concerns_checks || !settings.check.is_empty());
        let loaded =
            LoadedSettings { settings: Arc::new(settings), unapproved, checks_await_approval };
        cache.insert(key, (sources, loaded.clone()));
        Ok(loaded)
    }
}

/// A missing file reads as an empty one. One past the limit is read only far enough to show that.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = path.metadata().and_then(|metadata| {
        // Opening a pipe would block, and a repo can hold a link to one.
        let file = if metadata.is_file() {
            File::open(path)?
        } else {
            return Err(io::Error::other("it is not a file"));
        };
        file.take(SettingsFile::LARGEST as u64 + 1).read_to_end(&mut bytes)
    });
    match read {
        Err(error)
            if !matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Err(Error::io("read", path, &error))
        }
        _ => Ok(bytes),
    }
}
