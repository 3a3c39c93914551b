//! Showing a session's work.

use ao_core::{Result, ports::Saved};

use crate::{
    capture::Source,
    entry,
    job::text,
    place::{Found, Place, Stage},
    project::Project,
    store,
};

impl Place<'_> {
    pub(crate) fn diff(&self, saved: Option<&Saved>) -> Result<String> {
        let project = Project::open(self.job, &self.site.repo)?;
        let (fork, work) = match saved {
            Some(saved) => (project.manifest(&saved.commit)?.fork, saved.commit.clone()),
            None => {
                let entry = entry::find(self.site)?;
                let head = match &entry {
                    Some(entry) => store::open(self.job, entry).target("HEAD")?,
                    None => project.last_tip(self.site)?,
                };
                let checked_out = match self.find()? {
                    Found::Ours(Stage::Whole { checked_out }) => Some(checked_out),
                    _ => None,
                };
                let (entry, head) = (entry.as_deref(), head.as_deref());
                let source = Source { entry, head, checked_out, disposable: &[] };
                // The agent may delete a file between its listing and its reading.
                let capture = || self.capture(&project, &source);
                let files = capture().or_else(|_| capture())?.files;
                (project.fork(self.site, head)?, project.store.write_tree(&files)?)
            }
        };
        // Plumbing, so that the user's settings for colour, prefixes and viewers do not apply.
        let diff = ["-c", "core.quotePath=false", "diff-tree", "--patch", "-M", &fork, &work];
        Ok(text(&self.job.git(&self.site.repo.common_dir, &diff).bytes()?))
    }

    pub(crate) fn is_dirty(&self) -> Result<bool> {
        let Found::Ours(Stage::Whole { .. }) = self.find()? else { return Ok(false) };
        // With no index to compare them to, the files cannot be called clean.
        let Some(entry) = entry::find(self.site)? else { return Ok(true) };
        let status =
            ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
        Ok(!self.job.git_on(&entry, &self.site.path, &status).bytes()?.is_empty())
    }
}
