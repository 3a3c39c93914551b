//! Proposing a repo's first settings, and showing those that are in force.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ao_core::{
    Cause, Error, ErrorCode, ProjectId, Result,
    rules::project::{ProjectRecord, choose_id},
    settings::{Proposal, Scope, SettingInForce, SettingsFile},
};
use serde::{Deserialize, Serialize};

use super::{Project, Supervisor};
use crate::{clock::now, files::settings::read};

/// How many folders down a lock file is looked for.
const DEPTH: usize = 2;
/// The folders that hold other people's lock files.
const NOT_OURS: [&str; 7] =
    ["node_modules", "target", "vendor", "third_party", "testdata", "fixtures", "examples"];

/// The settings in force for a project, or for the user alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Config {
    /// The project's id, or the one that its repo would get.
    pub project_id: Option<ProjectId>,
    /// Every setting, by key.
    pub settings: Vec<SettingInForce>,
    /// What its `ao.toml` has that is not in force, because it awaits approval.
    pub unapproved: Vec<String>,
}

impl Supervisor {
    /// The settings for the repo that holds `path`, whether or not it is a project. With no path,
    /// they are the user's alone.
    pub async fn config(&self, path: Option<&Path>) -> Result<Config> {
        let project = match path {
            Some(path) => Some(self.project_record_at(path).await?),
            None => None,
        };
        let (settings, unapproved) = self.context.settings_files.in_force(project.as_ref())?;
        Ok(Config { project_id: project.map(|it| it.id), settings, unapproved })
    }

    /// What the repo that holds `path` seems to need, going by its lock files. Nothing is written.
    pub async fn propose(&self, path: impl AsRef<Path>) -> Result<Proposal> {
        let top = self.project_record_at(path.as_ref()).await?.repo.checkout;
        let file = top.join("ao.toml");
        let settings = SettingsFile::parse(&file, &read(&file)?, Scope::Project)?;
        Ok(Proposal::of(&files_near(&top), &settings, |name| {
            read(&top.join(name)).unwrap_or_default()
        }))
    }

    /// Adds the proposal to the checkout's `ao.toml` and `.worktreeinclude`, and makes the repo a
    /// project. The new commands are approved, unless the file has others that await approval.
    pub async fn init(
        &self,
        path: impl AsRef<Path>,
        proposal: &Proposal,
        cause: Cause,
    ) -> Result<Project> {
        self.forbid_agents(&cause, "write a project's settings").await?;
        let record = self.project_record_at(path.as_ref()).await?;
        let (top, mut changed) = (&record.repo.checkout, Vec::new());
        let was_approved = self.context.settings_files.project(&record)?.unapproved.is_none();
        for (name, text) in proposal.added_to(|name| read(&top.join(name)).unwrap_or(vec![0xff])) {
            let file = top.join(name);
            let unreadable = || {
                Error::new(
                    ErrorCode::InvalidInput,
                    format!("{} cannot be read as text", file.display()),
                )
                .hint("save it as UTF-8")
            };
            changed.push((text.ok_or_else(unreadable)?, file));
        }
        let settings = changed.iter().find(|(_, file)| file.ends_with("ao.toml"));
        let parsed = settings
            .map(|(text, file)| SettingsFile::parse(file, text.as_bytes(), Scope::Project))
            .transpose()?;
        for (text, file) in &changed {
            fs::write(file, text).map_err(|error| Error::io("write", file, &error))?;
        }
        let project = match self.project_at(top).await? {
            Some(project) => project,
            None => self.add_project(top, cause.clone()).await?,
        };
        if let Some(approval) =
            parsed.and_then(|file| file.unapproved(None)).filter(|_| was_approved)
        {
            project.trust(Some(approval.digest), cause).await?;
        }
        Ok(project)
    }

    /// The record of the repo's project, or the one that it would get.
    async fn project_record_at(&self, path: &Path) -> Result<ProjectRecord> {
        let repo = self.open(path).await?;
        match self.records().project_of(&repo) {
            Some(project) => Ok(project),
            None => Ok(ProjectRecord::new(
                choose_id(&self.records().project_records(), &repo, None)?,
                repo,
                now(),
            )),
        }
    }
}

/// The files near the top of a checkout, those of outer folders first. Nested repos are left out.
fn files_near(top: &Path) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    for _ in 0..=DEPTH {
        for folder in std::mem::take(&mut folders) {
            let mut entries: Vec<_> =
                fs::read_dir(top.join(&folder)).into_iter().flatten().flatten().collect();
            entries.sort_by_key(fs::DirEntry::file_name);
            for entry in entries {
                let name = entry.file_name().to_string_lossy().into_owned();
                if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    files.push(folder.join(name));
                } else if !name.starts_with('.')
                    && !NOT_OURS.contains(&name.as_str())
                    && !entry.path().join(".git").exists()
                {
                    folders.push(folder.join(name));
                }
            }
        }
    }
    files
}
