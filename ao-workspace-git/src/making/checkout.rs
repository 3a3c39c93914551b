//! Making a worktree from its branch.

use std::path::{Path, PathBuf};

use ao_core::{Error, ErrorCode, Result, ports::Saved};
use rustix::fs::{Access, access};

use crate::{
    disk,
    git::command::{failed, text},
    git::refs as store,
    git::repository::{Project, branch_ref, session_ref},
    git::worktree_entry as entry,
    ownership::{ChangeTime, Found, SessionWorktree, Stage},
    saving::capture::Blobs,
    saving::repair::salvage,
    trash::unique_name,
};

impl SessionWorktree<'_> {
    pub(crate) fn make(&self, saved: Option<&Saved>) -> Result<()> {
        let project = Project::open(self.job, &self.site.repo)?;
        let found = self.cancel_removal()?;
        let snapshot = match (&found, saved.filter(|saved| saved.is_committed())) {
            (Found::Ours(Stage::Whole { .. }), _) => return self.mend(&project),
            (Found::Foreign(what), _) => {
                return Err(failed(what).hint("move it out of the way, then try again"));
            }
            (_, Some(saved)) => {
                let snapshot = project.snapshot_of(saved)?;
                if !project.is_complete(self.site, &snapshot)? {
                    return Err(salvage(&project, self.site, saved, &snapshot)?);
                }
                Some(snapshot)
            }
            (Found::Ours(Stage::Partial { snapshot }), None) => snapshot.clone(),
            _ => None,
        };
        let checked_out = match snapshot {
            Some(snapshot) => self.restore(&project, &found, &snapshot)?,
            // There was no repo to commit to.
            None if saved.is_some_and(|saved| !saved.kept.is_empty()) => {
                self.bring_back_whole()?;
                return self.mend(&project);
            }
            None => self.check_out(&project, &found)?,
        };
        self.clear_keep()?;
        self.reach(Stage::Whole { checked_out })
    }

    /// Links a whole worktree to its repo again, if need be. Its files stay as they are.
    fn mend(&self, project: &Project<'_>) -> Result<()> {
        let folder = &self.site.path;
        if disk::look(&folder.join(".git"))?.is_some_and(|link| !link.is_file()) {
            return Ok(());
        }
        match entry::find(self.site)? {
            Some(entry) if entry::is_linked(folder, &entry) => Ok(()),
            Some(entry) => entry::link(folder, &entry),
            None => {
                let lock = project.lock()?;
                self.ensure_branch(project)?;
                let entry = project.register(self.site, None, &Vec::new())?;
                drop(lock);
                self.job.git_on(&entry, folder, &["read-tree", "HEAD"]).bytes().map(drop)
            }
        }
    }

    fn check_out(&self, project: &Project<'_>, found: &Found) -> Result<ChangeTime> {
        let folder = &self.site.path;
        let stale = entry::find(self.site)?;
        self.rescue(project, found, stale.as_deref())?;
        self.remove_unsaved(project, found)?;
        let lock = project.lock()?;
        let entry = match stale {
            // The entry of a folder that was deleted by hand still has its HEAD and staged work.
            Some(entry) => {
                self.found(None)?;
                entry::link(folder, &entry)?;
                disk::delete_file(&entry.join("index.lock"))?;
                entry
            }
            None => {
                self.ensure_branch(project)?;
                self.found(None)?;
                project.register(self.site, None, &Vec::new())?
            }
        };
        drop(lock);
        let args: &[&str] = if entry.join("index").exists() {
            &["checkout-index", "--all", "--force", "--index"]
        } else {
            &["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"]
        };
        self.job.git_on(&entry, folder, args).bytes()?;
        let checked_out = self.now()?;
        self.copy_included(project)?;
        self.run_hook(project, &entry)?;
        Ok(checked_out)
    }

    /// Saves what a deleted worktree's entry holds, since a half-made worktree is removed unsaved.
    pub(crate) fn rescue(
        &self,
        project: &Project<'_>,
        found: &Found,
        stale: Option<&Path>,
    ) -> Result<()> {
        if matches!(found, Found::Nothing)
            && stale.is_some_and(|entry| entry.join("index").exists())
        {
            let name = session_ref(&self.site.session, format_args!("rescued-{}", unique_name()));
            self.snapshot(project, found, &[], &name, None, Blobs::New)?;
        }
        Ok(())
    }

    /// Makes the branch if it is missing. The caller holds the project's lock.
    fn ensure_branch(&self, project: &Project<'_>) -> Result<()> {
        let branch = &self.site.branch;
        if project.tip(branch)?.is_some() {
            return project.require_free(branch, None);
        }
        let start = project.last_tip(self.site)?.ok_or_else(|| {
            let message = format!("the commit {} is no longer in the repo", self.site.base_commit);
            Error::new(ErrorCode::InvalidRef, message).hint("fetch it, or spawn a new session")
        })?;
        project.create_branch(branch, &start)?;
        if let Some((remote, _)) = project.at_remote(branch)? {
            project.configure(&[&format!("branch.{branch}.remote"), remote])?;
            project.configure(&[&format!("branch.{branch}.merge"), &branch_ref(branch)])?;
        }
        Ok(())
    }

    /// Runs the project's post-checkout hook as `git worktree add` does.
    pub(crate) fn run_hook(&self, project: &Project<'_>, entry: &Path) -> Result<()> {
        let repo = &self.site.repo;
        let hooks = match project.setting("core.hookspath")? {
            Some(path) if path.starts_with(['~', '%']) => {
                let git =
                    self.job.git(&repo.common_dir, &["config", "--type=path", "core.hooksPath"]);
                PathBuf::from(git.text()?)
            }
            Some(path) => repo.checkout.join(path),
            None => repo.common_dir.join("hooks"),
        };
        let hook = hooks.join("post-checkout");
        if access(&hook, Access::EXEC_OK).is_err() {
            return Ok(());
        }
        let Some(head) = store::open(self.job, entry).target("HEAD")? else { return Ok(()) };
        // Through the shell, which also runs a script that names no interpreter.
        let shell = self.job.program("/bin/sh", &self.site.path).args(["-c", r#""$0" "$@" 2>&1"#]);
        let output = shell.args([&hook]).args([&"0".repeat(head.len()), &head, "1"]).output()?;
        if output.status.success() {
            return Ok(());
        }
        Err(failed(format!("the post-checkout hook failed ({})", output.status))
            .hint(format!("mend {}, then try again", hook.display()))
            .detail(text(&output.stdout).trim_end()))
    }
}

impl Project<'_> {
    /// The caller holds [`Self::lock`].
    pub(crate) fn create_branch(&self, branch: &str, start: &str) -> Result<()> {
        let why = format!("branch: Created from {start}");
        self.update_ref(&branch_ref(branch), None, Some(start), &why)
            .map_err(|error| self.require_room(branch).err().unwrap_or(error))
    }
}
