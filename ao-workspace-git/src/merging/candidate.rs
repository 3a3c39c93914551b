//! Merging heads into a base in the queue's worktree.
//!
//! The git program does it, so merge drivers, rename detection, hooks and signing are the user's.

use std::{ffi::OsString, os::unix::ffi::OsStrExt, path::Path};

use ao_core::{
    Result,
    ports::{Candidate, Head, LeftOut, MergeMethod, QueueSite},
};
use rustix::fs::{Access, access};

use super::{queue_worktree::QueueWorktree, untrusted};
use crate::{disk, git::*, submodules, trash::Trash};

/// The hooks that have a say in a commit. The others would act on a commit that may never land.
const HOOKS: [&str; 5] =
    ["pre-merge-commit", "pre-commit", "prepare-commit-msg", "commit-msg", "pre-rebase"];

pub(crate) fn build(
    repo: &Repository,
    queue: &QueueSite,
    start: &str,
    heads: &[Head],
    trash: &Trash,
) -> Result<Candidate> {
    let mut commit = CommitId::new(start);
    let confined = queue
        .is_untrusted
        .then(|| untrusted::without_commands(repo, &repo.checkout_git_dir(), &[]));
    let confined = confined.transpose()?;
    let repo = confined.as_ref().unwrap_or(repo);
    let worktree = QueueWorktree::at(repo, &queue.path, &commit, trash)?;
    let merger = Merger { settings: settings(&worktree, queue)?, worktree };
    let mut candidate = Candidate::default();
    for head in heads {
        let left_out = merger.merge(&commit, head)?;
        match left_out {
            Some(_) => merger.worktree.reset(&commit)?,
            None => commit = merger.worktree.head()?,
        }
        candidate.left_out.push(left_out);
    }
    candidate.lacks = submodules::check_out(repo, &merger.worktree.path, |_| !queue.is_untrusted)?;
    candidate.commit = commit.to_string();
    candidate.dependencies = merger.worktree.dependencies()?;
    candidate.setup = merger.worktree.setup_name()?;
    Ok(candidate)
}

struct Merger<'a> {
    worktree: QueueWorktree<'a>,
    /// Each is `key=value`.
    settings: Vec<OsString>,
}

impl Merger<'_> {
    fn git(&self, args: &[&str]) -> Command {
        let settings =
            self.settings.iter().flat_map(|setting| ["-c".as_ref(), setting.as_os_str()]);
        self.worktree.git(&[]).args(settings).args(args).env("GIT_EDITOR", ":")
    }

    /// Merges `head` into the worktree, which is at `onto`.
    fn merge(&self, onto: &CommitId, head: &Head) -> Result<Option<LeftOut>> {
        let (refs, commit) = (&self.worktree.repo.refs, &CommitId::new(&head.commit));
        if refs.commit_by_id(commit)?.is_none() {
            return Ok(Some(LeftOut::Refused(format!(
                "the commit {commit} is no longer in the repo"
            ))));
        } else if refs.contains(onto, commit)? {
            return Ok(None);
        }
        self.worktree.make_way(onto, commit)?;
        let (mut commit, mut method) = (commit.clone(), head.method);
        if let Some(fork) = self.inherited_fork(onto, &commit, &head.inherited)? {
            let replay =
                ["rebase", "--no-update-refs", "--no-autosquash", "--onto", onto, &fork, &commit];
            if self.git(&replay).output()?.status.success() {
                commit = self.worktree.head()?;
            } else {
                // Its agent may have resolved the conflict in a merge, which a replay drops.
                method = MergeMethod::Squash;
            }
            self.worktree.reset(onto)?;
        }
        let commit = &commit;
        let output = match method {
            MergeMethod::Squash => {
                let merged = self.git(&["merge", "--squash", "--ff", commit]).output()?;
                let is_empty =
                    || self.git(&["diff", "--cached", "--quiet", "--no-ext-diff"]).optional();
                if !merged.status.success() || is_empty()?.is_some() {
                    merged
                } else {
                    let message = self.squash_message(onto, commit, &head.branch)?;
                    self.git(&["commit", "--file=-"]).input(message).output()?
                }
            }
            // `rebase.updateRefs` would move the session's own branch.
            MergeMethod::Rebase => self
                .git(&["rebase", "--no-update-refs", "--no-autosquash", onto, commit])
                .output()?,
            _ => {
                let message = format!("Merge branch '{}'", head.branch);
                self.git(&["merge", "--commit", "--no-squash", "--no-edit", "-m", &message, commit])
                    .output()?
            }
        };
        if output.status.success() {
            return Ok(None);
        }
        let unmerged = self.git(&["diff-files", "-z", "--name-only", "--diff-filter=U"]).bytes()?;
        let files: Vec<_> = split_paths(&unmerged).map(|path| path.to_string()).collect();
        Ok(Some(if files.is_empty() {
            LeftOut::Refused(text(&[output.stdout, output.stderr].concat()))
        } else {
            LeftOut::Conflict(files)
        }))
    }

    /// The last commit of `head` that is inherited and that `onto` lacks, because it was squashed or rebased.
    fn inherited_fork(
        &self,
        onto: &CommitId,
        head: &CommitId,
        inherited: &[String],
    ) -> Result<Option<CommitId>> {
        let (refs, mut newest) = (&self.worktree.repo.refs, None);
        for id in inherited {
            if let Some(commit) = refs.commit_by_id(id)?
                && let Some(fork) = refs.merge_base(&commit, head)?
                && !refs.contains(onto, &fork)?
                && newest.as_ref().map_or(Ok(true), |newest| refs.contains(&fork, newest))?
            {
                newest = Some(fork);
            }
        }
        Ok(newest)
    }

    fn squash_message(&self, onto: &CommitId, head: &CommitId, branch: &str) -> Result<String> {
        let log = |format| {
            self.git(&[
                "log",
                "--reverse",
                "--no-show-signature",
                format,
                &format!("{onto}..{head}"),
                "--",
            ])
            .text()
        };
        match self.worktree.repo.refs.range(&[head], &[onto])?.len() {
            1 => log("--format=%B"),
            _ => Ok(format!("Squash branch '{branch}'\n\n{}", log("--format=* %s")?)),
        }
    }
}

/// The settings that make git act in the queue's worktree as it would on the base in a checkout.
fn settings(worktree: &QueueWorktree<'_>, queue: &QueueSite) -> Result<Vec<OsString>> {
    let (repo, base) = (worktree.repo, &BranchName::new(&queue.base));
    let users = worktree_entry::users(repo, base)?;
    let git_dir = users.first().map_or(&repo.common_dir, |(git_dir, _)| git_dir);
    let list = |git_dir| repo.operation.git(git_dir, &["config", "--list", "-z"]).bytes();
    let (theirs, ours) = (list(git_dir)?, list(&worktree.entry)?);
    let theirs: Vec<String> = records(&theirs).map(|it| text(it).replacen('\n', "=", 1)).collect();
    let ours: Vec<String> = records(&ours).map(|it| text(it).replacen('\n', "=", 1)).collect();

    // The two differ by `includeIf "onbranch:…"`, `includeIf "gitdir:…"` and `config.worktree`.
    // All values of such a key are passed, so that the last of them still wins.
    let key = |setting: &str| setting.split('=').next().unwrap_or_default().to_owned();
    let is_shared = |key: &String| !key.starts_with("core.") && !key.starts_with("include");
    let differing: Vec<_> =
        theirs.iter().filter(|it| !ours.contains(it)).map(|it| key(it)).filter(is_shared).collect();
    let mut settings: Vec<OsString> =
        theirs.iter().filter(|it| differing.contains(&key(it))).map(Into::into).collect();

    // With no branch checked out, git reads these options under the name HEAD.
    let options = format!("branch.{base}.mergeoptions=");
    let options = theirs.iter().rev().find_map(|it| it.strip_prefix(&options));
    settings.extend(options.map(|it| format!("branch.HEAD.mergeoptions={it}").into()));
    // Nobody resolves a conflict here, so none is recorded, and no gc may outlive the merge.
    settings.extend(
        ["rerere.enabled=false", "gc.auto=0", "maintenance.auto=false", "submodule.recurse=false"]
            .map(Into::into),
    );

    if queue.is_untrusted {
        settings.retain(|it| untrusted::override_of(&key(&it.to_string_lossy()), &[]).is_none());
        return Ok(settings);
    }
    let hooks = worktree.entry.join("ao-hooks");
    forward_hooks(&repo.hooks_folder(repo.ask_for_hooks_path().optional()?), &hooks)?;
    settings
        .push([std::ffi::OsStr::new("core.hooksPath="), hooks.as_os_str()].into_iter().collect());
    Ok(settings)
}

/// Gives the folder `to` a script for each of the [`HOOKS`] in `from`. A link would not do, because
/// a hook may look for its helpers beside itself.
fn forward_hooks(from: &Path, to: &Path) -> Result<()> {
    for name in HOOKS {
        let hook = from.join(name);
        if access(&hook, Access::EXEC_OK).is_ok() {
            let parts: Vec<_> = hook.as_os_str().as_bytes().split(|byte| *byte == b'\'').collect();
            let script = [b"exec '", &parts.join(&br"'\''"[..])[..], b"' \"$@\""].concat();
            disk::write_script(&to.join(name), script)?;
        } else {
            disk::delete_file(&to.join(name))?;
        }
    }
    Ok(())
}
