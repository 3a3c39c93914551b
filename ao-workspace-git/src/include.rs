//! The ignored files that a project wants in every worktree.

use std::{fs, os::unix::fs::symlink};

use ao_core::Result;

use crate::{
    disk::{self, Doing},
    name::{Name, listed, records},
    place::Place,
};

const PATTERNS: &str = ".worktreeinclude";

impl Place<'_> {
    /// Copies them from the project's checkout, where the worktree has nothing of that name.
    pub(crate) fn copy_included(&self) -> Result<()> {
        let repo = &self.site.repo;
        if !repo.checkout.join(PATTERNS).is_file() {
            return Ok(());
        }
        let git = |args| self.job.git_on(&repo.common_dir, &repo.checkout, args);
        let matching =
            git(&["ls-files", "-z", "--others", "--ignored", "--exclude-from", PATTERNS])
                .bytes()?;
        // A data folder inside the checkout holds other sessions' kept files.
        let home = self.home.canonicalize().doing("find", self.home)?;
        let matching: Vec<_> = records(&matching)
            .map(Name::new)
            .filter(|name| {
                !name.0.ends_with(b"/") && !name.under(&repo.checkout).starts_with(&home)
            })
            // Or a name that starts with `:` would be read as a pathspec.
            .map(|name| Name::new(".").child(name.0))
            .collect();
        let ignored = git(&["check-ignore", "-z", "--stdin"]).input(listed(&matching)).output()?;
        if !matches!(ignored.status.code(), Some(0 | 1)) {
            return Err(ignored.failure("git check-ignore"));
        }
        for name in records(&ignored.stdout).map(Name::new) {
            self.job.still_wanted()?;
            let (from, to) = (name.under(&repo.checkout), name.under(&self.site.path));
            // A link that the branch has in a folder's place may lead anywhere.
            let blocked = name.path().ancestors().skip(1).any(|above| {
                self.site.path.join(above).symlink_metadata().is_ok_and(|found| !found.is_dir())
            });
            if blocked || disk::look(&to)?.is_some() {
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
