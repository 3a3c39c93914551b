//! Checking out in a worktree the submodules that the project's checkout has.
//!
//! Each gets a repo of its own in the worktree's entry, as with git. That is cloned from the
//! checkout's, so nothing is downloaded unless the checkout lacks the commit.

use std::path::{Path, PathBuf};

use ao_core::Result;

use crate::{
    disk,
    git::{fetch::LONG_WAIT, *},
};

/// Puts the `wanted` submodules of the worktree, and all of theirs, at their recorded commits. One
/// that has a repo and no files gets those of its own HEAD. Returns a warning for each that fails.
pub(crate) fn check_out(
    repo: &Repository,
    worktree: &Path,
    wanted: impl Fn(&RepoPath) -> bool,
) -> Result<Vec<String>> {
    let (operation, mut warnings) = (&repo.operation, Vec::new());
    let mut pending = list(operation, &repo.checkout, worktree)?;
    pending.retain(|submodule| wanted(&submodule.path));
    while let Some(submodule) = pending.pop() {
        match submodule
            .check_out(operation)
            .and_then(|()| list(operation, &submodule.original, &submodule.folder))
        {
            Ok(nested) => pending.extend(nested),
            Err(error) => {
                operation.check_cancelled()?;
                let error = operation.env.redact_error(error);
                warnings
                    .push(format!("the submodule {} is not checked out: {error}", submodule.path));
            }
        }
    }
    Ok(warnings)
}

struct Submodule {
    path: RepoPath,
    commit: CommitId,
    folder: PathBuf,
    git_dir: PathBuf,
    /// Its folder in the project's checkout, and its repo there.
    original: PathBuf,
    source: PathBuf,
}

/// The submodules of `worktree` that `checkout` has checked out.
fn list(operation: &Operation, checkout: &Path, worktree: &Path) -> Result<Vec<Submodule>> {
    let has_any = worktree.join(".gitmodules").is_file();
    let Some(git_dir) = has_any.then(|| disk::git_dir_of(worktree)).flatten() else {
        return Ok(Vec::new());
    };
    let git = |args| operation.git_in(&git_dir, worktree, args);
    let declared =
        git(&["config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$"])
            .output()?;
    let (index, mut found) = (Index::read(git(&[]), &[])?, Vec::new());
    for setting in records(&declared.stdout).map(text) {
        let named = setting.strip_prefix("submodule.").and_then(|it| it.split_once(".path\n"));
        // The name comes from a committed file, and becomes a path.
        let Some((name, path)) =
            named.filter(|(name, _)| !name.is_empty() && RepoPath::new(name).is_plain())
        else {
            continue;
        };
        let path = RepoPath::new(path.trim_end_matches('/'));
        let (folder, original) = (path.under(worktree), path.under(checkout));
        let recorded = index.tracked(&path).filter(|item| item.mode == SUBMODULE);
        let is_in_place = path.path().ancestors().all(|it| disk::is_folder(&worktree.join(it)));
        if let Some((item, source)) =
            recorded.filter(|_| is_in_place).zip(disk::git_dir_of(&original))
        {
            let (commit, git_dir) =
                (CommitId::new(&item.id), git_dir.join(worktree_entry::MODULES).join(name));
            found.push(Submodule { path, commit, folder, git_dir, original, source });
        }
    }
    Ok(found)
}

impl Submodule {
    fn check_out(&self, operation: &Operation) -> Result<()> {
        if !disk::exists(&self.git_dir)? {
            self.clone_repo(operation)?;
        } else if disk::exists(&self.folder.join(".git"))? {
            self.move_head(operation, &self.git_dir)?;
        }
        disk::delete_file(&self.git_dir.join("index.lock"))?;
        let files = ["read-tree", "--reset", "-u", "--no-recurse-submodules", "HEAD"];
        operation.git_in(&self.git_dir, &self.folder, &files).run()?;
        worktree_entry::link(&self.folder, &self.git_dir)
    }

    /// The clone is in its place only once it is whole. Its remote is the original's.
    fn clone_repo(&self, operation: &Operation) -> Result<()> {
        let draft = disk::with_suffix(&self.git_dir, ".ao-draft");
        disk::delete_all(&draft)?;
        disk::make_parent(&draft)?;
        let clone = ["-c", NO_HOOKS, "clone", "--quiet", "--bare", "--origin=origin", "--"];
        operation.git_from(&self.folder, &clone).args([&self.source, &draft]).run()?;
        let url = operation.git(&self.source, &["config", "remote.origin.url"]).optional()?;
        let large_files = Some(self.source.join("lfs")).filter(|it| it.exists());
        let settings = [
            ("remote.origin.url", url.map(PathBuf::from)),
            ("remote.origin.fetch", Some("+refs/heads/*:refs/remotes/origin/*".into())),
            ("lfs.storage", large_files),
            ("core.bare", Some("false".into())),
        ];
        for (key, value) in settings.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            operation.git(&draft, &["config", key]).args([value]).run()?;
        }
        fetch(operation, &draft)
            .args([&self.source])
            .args(["+refs/remotes/origin/*:refs/remotes/origin/*"])
            .run()?;
        self.move_head(operation, &draft)?;
        disk::rename(&draft, &self.git_dir)
    }

    fn move_head(&self, operation: &Operation, git_dir: &Path) -> Result<()> {
        if Refs::open(operation, git_dir).commit(&self.commit)?.is_none() {
            let from =
                |place: &Path| fetch(operation, git_dir).args([place]).args([&*self.commit]).run();
            from(&self.source).or_else(|_| from("origin".as_ref()))?;
        }
        operation
            .git(git_dir, &["-c", NO_HOOKS, "update-ref", "--no-deref", "HEAD", &self.commit])
            .run()
    }
}

fn fetch(operation: &Operation, git_dir: &Path) -> Command {
    let fetch =
        ["-c", NO_HOOKS, "fetch", "--quiet", "--no-auto-gc", "--no-recurse-submodules", "--"];
    operation.git(git_dir, &fetch).skipping_broken_refs().without_prompts().time_limit(LONG_WAIT)
}
