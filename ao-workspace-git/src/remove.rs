//! Removing a worktree, and at last its saved work.

use std::fs;

use ao_core::{
    Result,
    ports::{Removal, Saved},
};

use crate::{
    disk::Doing,
    entry,
    place::{Found, Place, Stage},
    plan::CLAIM,
    project::{self, Project, session_ref},
};

impl Place<'_> {
    pub(crate) fn remove(&self, saved: Option<&Saved>) -> Result<Removal> {
        let found = self.find()?;
        let snapshot = saved.map(|saved| saved.commit.as_str());
        if project::has_gone(&self.site.repo)? || saved.is_some_and(|saved| !saved.is_committed()) {
            // With no repo to hold any of it, all of the folder is kept.
            if let Found::Ours(_) = found {
                match saved {
                    Some(_) => self.keep_whole()?,
                    None => self.trash.discard(&self.site.path)?,
                }
            }
        } else {
            let project = Project::open(self.job, &self.site.repo)?;
            self.remove_folder(&project, &found, snapshot)?;
            self.unregister(&project, saved.is_some())?;
        }
        self.forget()?;
        Ok(match found {
            Found::Ours(_) => Removal::Removed,
            Found::Nothing => Removal::AlreadyGone,
            Found::Foreign(what) => Removal::Left(what),
        })
    }

    /// Discards the folder, if it is `ao`'s, after moving out what its snapshot lists.
    pub(crate) fn remove_folder(
        &self,
        project: &Project<'_>,
        found: &Found,
        snapshot: Option<&str>,
    ) -> Result<()> {
        let snapshot = match found {
            Found::Ours(Stage::Partial { snapshot: Some(its_own) }) => Some(its_own.as_str()),
            Found::Ours(_) => snapshot,
            Found::Nothing | Found::Foreign(_) => return Ok(()),
        };
        if let Some(snapshot) = snapshot {
            let manifest = project.manifest(snapshot)?;
            if !manifest.kept.is_empty() {
                self.reach(Stage::Partial { snapshot: Some(snapshot.to_owned()) })?;
                self.keep_files(&manifest)?;
            }
        }
        self.trash.discard(&self.site.path)
    }

    pub(crate) fn unregister(&self, project: &Project<'_>, keep_modules: bool) -> Result<()> {
        // Straight to a trash on another file system, it would stay in the list for a while.
        let unlisted = project.own_path(&format!("removed-{}", self.site.session));
        self.trash.discard(&unlisted)?;
        let Some(entry) = entry::find(self.site)? else { return Ok(()) };
        if keep_modules {
            self.keep_modules(&entry)?;
        }
        let lock = project.lock()?;
        fs::rename(&entry, &unlisted).if_there("remove", &entry)?;
        drop(lock);
        self.trash.discard(&unlisted)
    }

    pub(crate) fn purge(&self) -> Result<()> {
        if !project::has_gone(&self.site.repo)? {
            let project = Project::open(self.job, &self.site.repo)?;
            let claim = session_ref(&self.site.session, CLAIM);
            for name in project.store.refs(&session_ref(&self.site.session, ""))? {
                if name != claim {
                    project.set_ref(&name, None)?;
                }
            }
        }
        self.trash.discard(self.keep)
    }
}
