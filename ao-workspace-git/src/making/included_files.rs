//! The ignored files that a project wants in every worktree.

use std::{fs, os::unix::fs::symlink, path::Path};

use ao_core::Result;
use encoding_rs::Encoding;

use crate::{
    disk::{self, IoContext},
    git::command::failed,
    git::path::{RepoPath, listed, records},
    git::repository::Project,
    git::scratch::Scratch,
    ownership::SessionWorktree,
};

const PATTERNS: &str = ".worktreeinclude";

/// The file's patterns as git can read them: decoded if it has a byte order mark, else as they are.
fn read_patterns(path: &Path) -> Result<Option<Vec<u8>>> {
    if !path.is_file() {
        return Ok(None);
    }
    let bytes = fs::read(path).context("read", path)?;
    let patterns = match Encoding::for_bom(&bytes) {
        Some((encoding, _)) => encoding.decode(&bytes).0.as_bytes().to_vec(),
        None => bytes,
    };
    if patterns.contains(&0) {
        let message = format!("{} holds NUL bytes, so its patterns cannot be read", path.display());
        return Err(failed(message).hint("save it as UTF-8, then try again"));
    }
    Ok(Some(patterns))
}

impl SessionWorktree<'_> {
    /// Copies them from the project's checkout, where the worktree has nothing of that name.
    pub(crate) fn copy_included(&self, project: &Project<'_>) -> Result<()> {
        let repo = &self.site.repo;
        let Some(patterns) = read_patterns(&repo.checkout.join(PATTERNS))? else { return Ok(()) };
        let scratch = Scratch::new(project, None, None)?;
        disk::write(&scratch.path(PATTERNS), patterns)?;
        let git = |args| self.job.git_on(&repo.common_dir, &repo.checkout, args);
        let list = git(&["ls-files", "-z", "--others", "--ignored", "--exclude-from"]);
        let matching = list.args([scratch.path(PATTERNS)]).bytes()?;
        // A data folder inside the checkout holds other sessions' kept files.
        let home = self.home.canonicalize().context("find", self.home)?;
        let matching: Vec<_> = records(&matching)
            .map(RepoPath::new)
            .filter(|name| {
                !name.0.ends_with(b"/") && !name.under(&repo.checkout).starts_with(&home)
            })
            // Or a name that starts with `:` would be read as a pathspec.
            .map(|name| RepoPath::new(".").child(name.0))
            .collect();
        let ignored = git(&["check-ignore", "-z", "--stdin"]).input(listed(&matching)).output()?;
        if !matches!(ignored.status.code(), Some(0 | 1)) {
            return Err(ignored.failure("git check-ignore"));
        }
        for name in records(&ignored.stdout).map(RepoPath::new) {
            self.job.check_cancelled()?;
            let (from, to) = (name.under(&repo.checkout), name.under(&self.site.path));
            // A link that the branch has in a folder's place may lead anywhere.
            if !disk::is_free(&self.site.path, name.path()) {
                continue;
            }
            disk::make_parent(&to)?;
            match fs::read_link(&from) {
                Ok(target) => symlink(target, &to),
                Err(_) => fs::copy(&from, &to).map(drop),
            }
            .if_there("copy", &from)?;
        }
        Ok(())
    }
}
