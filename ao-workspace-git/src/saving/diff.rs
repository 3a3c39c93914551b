//! Showing a session's work.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use ao_core::{
    Result,
    ports::{KeptKind, Saved},
};

use super::{capture::*, scan::LARGEST_UNTRACKED, snapshot};
use crate::{disk, git::*, ownership::Folder, session::Session};

pub(crate) fn diff(
    folder: &Folder<'_>,
    saved: Option<&Saved>,
    since: Option<&CommitId>,
) -> Result<String> {
    let repo = folder.repo.require()?;
    let git = || diff_tree(repo);
    let (patch, manifest) = if let Some(saved) = saved {
        let commit = snapshot::commit_of(repo, saved)?;
        let manifest = snapshot::manifest(repo, &commit)?;
        (patch(folder.session, git, [&manifest.fork, &commit], since)?, manifest)
    } else {
        // The agent may delete a file after it is listed and before it is read.
        let now = capture(folder, &[], Blobs::New).or_else(|_| capture(folder, &[], Blobs::New))?;
        let fork = folder.session.fork_point(now.manifest.head.as_ref())?;
        let (_, files) = now.write_trees()?;
        let git = || git().env("GIT_OBJECT_DIRECTORY", now.scratch.path("objects"));
        (patch(folder.session, git, [&fork, &files], since)?, now.manifest)
    };
    let mut diff = as_text(&patch);
    // Diff viewers list a header that has no changes, and `git apply` skips one at the end.
    for (path, _) in manifest.kept.iter().filter(|(_, kind)| *kind == KeptKind::Work) {
        if let Some(what) = omitted(folder.keep, path).or_else(|| omitted(folder.path, path)) {
            let path = path.to_string().replace(char::is_control, "?");
            diff += &format!("diff --git a/{path} b/{path}\nNot shown: {what}\n");
        }
    }
    Ok(diff)
}

/// The same for a session that has no uncommitted work.
pub(crate) fn of_commits(session: &Session, since: Option<CommitId>) -> Result<String> {
    let (repo, head) = (session.repo.require()?, session.head()?);
    let fork = session.fork_point(head.as_ref())?;
    let ends = [&*fork, head.as_deref().unwrap_or(&fork)];
    Ok(as_text(&patch(session, || diff_tree(repo), ends, since.as_ref())?))
}

/// A plumbing command ignores the user's settings for colour, prefixes and viewers.
fn diff_tree(repo: &Repository) -> Command {
    repo.git(&["--literal-pathspecs", "-c", "core.quotePath=false", "diff-tree", "-r"])
}

fn as_text(patch: &[u8]) -> String {
    let is_exact = str::from_utf8(patch).is_ok();
    text(patch)
        + if is_exact {
            ""
        } else {
            "Not shown exactly: bytes that are not UTF-8 appear above as \u{fffd}\n"
        }
}

/// The patch from `fork` to `files`, or else from `since` on. That is limited to the files which the
/// session has changed, then or now, so that a merge of the base does not show as its work.
fn patch(
    session: &Session,
    git: impl Fn() -> Command,
    [fork, files]: [&str; 2],
    since: Option<&CommitId>,
) -> Result<Vec<u8>> {
    let Some(since) = since else { return git().args(["--patch", "-M", fork, files]).bytes() };
    let names = |from: &str, to: &str| git().args(["-z", "--name-only", from, to]).bytes();
    let names = [names(fork, files)?, names(&session.fork_point(Some(since))?, since)?].concat();
    if names.is_empty() {
        return Ok(Vec::new());
    }
    git()
        .args(["--patch", "-M", since, files, "--"])
        .args(records(&names).map(OsStr::from_bytes))
        .bytes()
}

/// What a kept path in `folder` is, unless it is a file that the patch shows in converted form.
fn omitted(folder: &Path, path: &RepoPath) -> Option<String> {
    let (file, found) = (path.under(folder), path.under(folder).symlink_metadata().ok()?);
    Some(match found.file_type() {
        kind if kind.is_dir() && !disk::can_enter(&file) => "a folder that cannot be read".into(),
        kind if kind.is_dir() => "the files of a nested repo or submodule".into(),
        kind if kind.is_symlink() || path.is_reserved() => "a name that git refuses".into(),
        kind if !kind.is_file() => "a pipe, socket or device".into(),
        _ if found.len() > LARGEST_UNTRACKED => format!("a file of {} MB", found.len() / 1_000_000),
        _ => std::fs::File::open(file).err().map(|_| "a file that cannot be read")?.into(),
    })
}

pub(crate) fn is_dirty(folder: &Folder<'_>) -> Result<bool> {
    let status = ["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"];
    Ok(match (folder.state()?.checked_out(), folder.session.entry()?) {
        (None, _) => false,
        // With no index to compare them to, the files cannot be called clean.
        (_, None) => true,
        (_, Some(entry)) => !folder.git(&entry, &status).bytes()?.is_empty(),
    })
}
