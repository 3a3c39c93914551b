//! Removing a worktree, and at last its saved work.

use std::fs;

use ao_core::{
    Result,
    ports::{Removal, Saved},
};

use crate::{
    disk::IoContext,
    git::command::failed,
    git::repository::{self as project, Project, session_ref},
    git::worktree_entry as entry,
    making::plan::CLAIM,
    ownership::{ChangeTime, Found, SessionWorktree, Stage},
};

impl SessionWorktree<'_> {
    pub(crate) fn remove(&self, saved: Option<&Saved>) -> Result<Removal> {
        let found = self.cancel_removal()?;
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
            match (&found, saved) {
                (&Found::Ours(Stage::Whole { checked_out }), Some(saved)) => {
                    // If it fails, the worktree is made whole again for whoever mends the cause.
                    self.remove_whole(&project, checked_out, saved)
                        .inspect_err(|_| drop(self.cancel_removal()))?;
                }
                _ => self.remove_unsaved(&project, &found)?,
            }
            self.unregister(&project, saved.is_some())?;
        }
        self.forget()?;
        Ok(match found {
            Found::Ours(_) => Removal::Removed,
            Found::Nothing => Removal::AlreadyGone,
            Found::Foreign(what) => Removal::Left(what),
        })
    }

    /// Checks the snapshot, moves out what it lists as kept, and discards the folder.
    fn remove_whole(
        &self,
        project: &Project<'_>,
        checked_out: ChangeTime,
        saved: &Saved,
    ) -> Result<()> {
        if !project.is_complete(self.site, &saved.reference)? {
            return Err(failed(format!("{} no longer holds all of the work", saved.reference))
                .hint("try again, which saves the work anew"));
        }
        self.clear_keep()?;
        self.reach(Stage::Removing { checked_out, copied: Vec::new() })?;
        if !saved.kept.is_empty() {
            let copied = self.move_out(&project.manifest(&saved.reference)?)?;
            self.reach(Stage::Removing { checked_out, copied: copied.clone() })?;
            self.copy_out(&copied)?;
        }
        self.job.check_cancelled()?;
        self.trash.discard(&self.site.path)
    }

    /// Discards a folder in which no agent has run, after moving out any kept files again.
    pub(crate) fn remove_unsaved(&self, project: &Project<'_>, found: &Found) -> Result<()> {
        if let Found::Ours(Stage::Partial { snapshot: Some(snapshot) }) = found {
            self.copy_out(&self.move_out(&project.manifest(snapshot)?)?)?;
        }
        if let Found::Ours(_) = found { self.trash.discard(&self.site.path) } else { Ok(()) }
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
        self.discard_kept()
    }
}
