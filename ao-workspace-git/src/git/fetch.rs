//! Fetching from a remote, with a time limit and no password prompt.

use std::time::Duration;

use ao_core::{Error, Result};

use super::{command::Command, ids::*, remotes, repository::Repository};

/// How long to wait for a remote that may not be reachable.
pub(crate) const SHORT_WAIT: Duration = Duration::from_secs(5);
/// How long a fetch may take in the background, or once the remote is known to answer.
pub(crate) const LONG_WAIT: Duration = Duration::from_secs(60);

/// A branch's commit as the remote has it now, or `None` if it has no such branch. The branch is
/// named in full, since a clone may be set to fetch only one, or none.
///
/// Callers who ask together share a fetch. With `must_begin`, it is one that began after the call.
pub(crate) fn branch(
    repo: &Repository,
    remote: &str,
    branch: &BranchName,
    limit: Duration,
    must_begin: bool,
) -> Result<Option<CommitId>> {
    let into = |local: &str| {
        let refspec = format!("+{}:{local}", branch.to_ref());
        match git_fetch(repo, limit).args(["--refmap=", "--", remote, &refspec]).run() {
            Err(error) if says(&error, "couldn't find remote ref") => Ok(None),
            fetched => fetched.and_then(|()| repo.refs.target(local)),
        }
    };
    let key = format!("{} {remote} {branch}", repo.common_dir.display());
    repo.operation.fetches.get(key, must_begin, || {
        let tip = into(&format!("refs/remotes/{remote}/{branch}")).or_else(|error| {
            // Another fetch holds the ref, or one that the remote has deleted is in its way.
            if !says(&error, "lock ref")
                && !says(&error, "refs could not be updated")
                && !says(&error, "cannot create")
            {
                return Err(error);
            }
            let _lock = repo.lock_file("fetched")?;
            into("refs/ao/fetched")
        });
        if repo.operation.check_cancelled().is_ok() { Ok(tip) } else { Err(tip) }
    })
}

/// The remote's default branch, as it is now.
pub(crate) fn default_branch(repo: &Repository, remote: &str) -> Result<Option<BranchName>> {
    let listed =
        git(repo, SHORT_WAIT).args(["ls-remote", "--symref", "--", remote, "HEAD"]).text()?;
    let head = listed
        .lines()
        .find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
    Ok(head.and_then(BranchName::parse))
}

pub(crate) fn tag(repo: &Repository, remote: &str, name: &BranchName) -> Result<()> {
    git_fetch(repo, SHORT_WAIT)
        .args(["--refmap=", "--", remote, &format!("refs/tags/{name}:refs/tags/{name}")])
        .run()
}

/// Fetches the branches that the clone follows, from the remote of `base`.
pub(crate) fn all(repo: &Repository, base: Option<&str>, limit: Duration) -> Result<()> {
    let Some(remote) = remotes::names(repo, base)?.into_iter().next() else { return Ok(()) };
    // A bare clone follows none.
    let follows_none = repo.setting(&format!("remote.{remote}.fetch"))?.is_none();
    let every = follows_none.then(|| format!("+refs/heads/*:refs/remotes/{remote}/*"));
    git_fetch(repo, limit).args(["--", remote]).args(every).run()
}

fn git_fetch(repo: &Repository, limit: Duration) -> Command {
    git(repo, limit).skipping_broken_refs().args([
        "fetch",
        "--quiet",
        "--no-auto-gc",
        "--no-write-fetch-head",
        "--no-recurse-submodules",
    ])
}

/// It runs in the checkout, because a remote's path may be relative to that.
fn git(repo: &Repository, limit: Duration) -> Command {
    let git = repo.operation.git_from(&repo.checkout, &[]).env("GIT_DIR", &repo.common_dir);
    git.env("LC_ALL", "C").without_prompts().time_limit(limit)
}

fn says(error: &Error, words: &str) -> bool {
    error.detail.as_ref().is_some_and(|detail| detail.contains(words))
}
