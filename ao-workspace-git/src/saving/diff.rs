//! Showing a session's work.

use std::{fs::File, path::Path};

use ao_core::{
    Result,
    ports::{KeptKind, Saved},
};

use crate::{
    disk,
    git::command::text,
    git::path::RepoPath,
    git::refs as store,
    git::repository::Project,
    git::scratch::Scratch,
    git::worktree_entry as entry,
    ownership::{Found, SessionWorktree, Stage},
    saving::capture::{Blobs, Source},
    saving::scan::LARGEST_UNTRACKED,
};

/// A plumbing command, so that the user's settings for colour, prefixes and viewers do not apply.
const DIFF: [&str; 5] = ["-c", "core.quotePath=false", "diff-tree", "--patch", "-M"];

impl SessionWorktree<'_> {
    pub(crate) fn diff(&self, saved: Option<&Saved>) -> Result<String> {
        let project = Project::open(self.job, &self.site.repo)?;
        let (patch, kept) = match saved {
            Some(saved) => {
                let snapshot = project.snapshot_of(saved)?;
                let manifest = project.manifest(&snapshot)?;
                (project.git(&DIFF).args([&manifest.fork, &snapshot]).bytes()?, manifest.kept)
            }
            // The agent may delete a file after it is listed and before it is read.
            None => self.diff_files(&project).or_else(|_| self.diff_files(&project))?,
        };
        let mut diff = text(&patch);
        if str::from_utf8(&patch).is_err() {
            diff += "Not shown exactly: bytes that are not UTF-8 appear above as \u{fffd}\n";
        }
        // A header with no changes is listed by diff viewers, and `git apply` skips it at the end.
        for (name, _) in kept.iter().filter(|(_, kind)| *kind == KeptKind::Work) {
            let paths = [self.keep, &self.site.path].map(|folder| name.under(folder));
            if let Some(what) = paths.iter().find_map(|path| not_in_a_commit(name, path)) {
                let name = name.to_string().replace(char::is_control, "?");
                diff += &format!("diff --git a/{name} b/{name}\nNot shown: {what}\n");
            }
        }
        Ok(diff)
    }

    /// The patch for the worktree as it is now, and what a save would keep outside the commit.
    fn diff_files(&self, project: &Project<'_>) -> Result<(Vec<u8>, Vec<(RepoPath, KeptKind)>)> {
        let entry = entry::find(self.site)?;
        let head = match &entry {
            Some(entry) => store::open(self.job, entry).target("HEAD")?,
            None => project.last_tip(self.site)?,
        };
        let checked_out = match self.find()? {
            Found::Ours(Stage::Whole { checked_out } | Stage::Removing { checked_out, .. }) => {
                Some(checked_out)
            }
            _ => None,
        };
        let (entry, head) = (entry.as_deref(), head.as_deref());
        let scratch = Scratch::new(project, entry, checked_out.map(|_| self.site.path.as_path()))?;
        let capture =
            Source { entry, head, checked_out, disposable: &[] }.capture(&scratch, Blobs::New)?;
        let (fork, (_, files)) = (project.fork(self.site, head)?, capture.write_trees(&scratch)?);
        // Without the worktree's attributes, as for saved work.
        let git = project.git(&DIFF).env("GIT_OBJECT_DIRECTORY", scratch.path("objects"));
        Ok((git.args([fork, files]).bytes()?, capture.survey.kept))
    }

    pub(crate) fn is_dirty(&self) -> Result<bool> {
        let Found::Ours(Stage::Whole { .. } | Stage::Removing { .. }) = self.find()? else {
            return Ok(false);
        };
        // With no index to compare them to, the files cannot be called clean.
        let Some(entry) = entry::find(self.site)? else { return Ok(true) };
        let status =
            ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
        Ok(!self.job.git_on(&entry, &self.site.path, &status).bytes()?.is_empty())
    }
}

/// What the kept thing at `path` is, unless it is a file that the patch shows in converted form.
fn not_in_a_commit(name: &RepoPath, path: &Path) -> Option<String> {
    let found = path.symlink_metadata().ok()?;
    Some(match found.file_type() {
        kind if kind.is_dir() && !disk::can_enter(path) => "a folder that cannot be read".into(),
        kind if kind.is_dir() => "the files of a nested repo or submodule".into(),
        kind if kind.is_symlink() || name.is_reserved() => "a name that git refuses".into(),
        kind if !kind.is_file() => "a pipe, socket or device".into(),
        _ if found.len() > LARGEST_UNTRACKED => format!("a file of {} MB", found.len() / 1_000_000),
        _ => File::open(path).err().map(|_| "a file that cannot be read")?.into(),
    })
}
