//! Finding a base, and moving it together with the checkout that is on it.
//!
//! `git merge --ff-only` changes the files first and the branch afterwards, so a locked branch
//! leaves the files staged. Here one `git update-ref` locks the branch and checks where it is, has
//! its `reference-transaction` hook change the files, and moves the branch only if that succeeded.
//! Nothing cancels that process, and it runs to its end even if this one dies.

use std::{
    fs::File,
    time::{Duration, Instant},
};

use ao_core::{
    Error, ErrorCode, Result,
    ports::{BaseTip, QueueSite},
    text::counted,
};

use super::{local_changes::Checkout, untrusted};
use crate::{
    disk::{self, IoContext},
    git::*,
};

/// How long to wait for another git to release the index or the branch.
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// The file that is locked while a base moves.
const MOVE_LOCK: &str = "merge";

const UPDATE_FILES: &str = r#"[ "$1" = prepared ] || exit 0
exec git -c core.hooksPath=/dev/null read-tree -m -u --no-recurse-submodules "$AO_FROM" "$AO_TO""#;

pub(crate) fn find(repo: &Repository, base: &str) -> Result<BaseTip> {
    let refused =
        |message, hint: String| Err(Error::new(ErrorCode::MergeRefused, message).hint(hint));
    let branch = BranchName::parse(base).unwrap_or_default();
    if let Some((remote, _)) = remotes::tips(repo, &branch)?.first()
        && let Err(error) = fetch::branch(repo, remote, &branch, fetch::SHORT_WAIT, true)
    {
        tracing::warn!(%error, base, "the base is taken to be where the last fetch left it");
    }
    let Some(local) = repo.tip(&branch)? else {
        let hint = format!("run `git branch {base}` if a remote has it, or else merge by hand");
        return refused(format!("its base {base} is not a local branch"), hint);
    };
    let mut tip = BaseTip::default();
    (tip.local, tip.start) = (local.to_string(), local.to_string());
    if let Some((remote, theirs)) = remotes::tips(repo, &branch)?.first()
        && !repo.refs.contains(&local, theirs)?
    {
        if !repo.refs.contains(theirs, &local)? {
            let behind = counted(repo.refs.range(&[theirs], &[&local])?.len(), "commit");
            let message =
                format!("{base} and {remote}/{base} have diverged, and {base} lacks {behind}");
            let hint = format!(
                "on {base}, run `git merge {remote}/{base}` or `git rebase {remote}/{base}`, then try again"
            );
            return refused(message, hint);
        }
        tip.start = theirs.to_string();
    }
    Ok(tip)
}

pub(crate) fn contains(repo: &Repository, base: &str, commit: &str) -> Result<bool> {
    let _lock = repo.lock_file(MOVE_LOCK)?;
    match (repo.tip(&BranchName::new(base))?, repo.refs.commit_by_id(commit)?) {
        (Some(tip), Some(commit)) => repo.refs.contains(&tip, &commit),
        _ => Ok(false),
    }
}

/// Returns whether the base was at `from`, and so is at `to` now.
pub(crate) fn fast_forward(
    repo: &Repository,
    queue: &QueueSite,
    from: &CommitId,
    to: &CommitId,
) -> Result<bool> {
    let (base, lock) = (BranchName::new(&queue.base), repo.lock_file(MOVE_LOCK)?);
    let mut confined = None;
    if let Some(checkout) = Checkout::on(repo, &base)?.filter(|_| queue.is_untrusted) {
        untrusted::require_no_filter(repo, &checkout.git_dir, [from, to])?;
        confined =
            Some(untrusted::without_commands(repo, &checkout.git_dir, &untrusted::KNOWN_FILTERS)?);
    }
    let repo = confined.as_ref().unwrap_or(repo);
    let checkout = Checkout::on(repo, &base)?;
    let began = Instant::now();
    loop {
        if repo.tip(&base)?.as_ref() != Some(from) {
            return Ok(false);
        }
        let ready = checkout.as_ref().map_or(Ok(()), |it| it.check_free(from, to));
        match ready.and_then(|()| update(repo, queue, checkout.as_ref(), [from, to], &lock)) {
            Ok(()) => break,
            Err(error) if !is_locked_out(&error) && repo.tip(&base)?.as_ref() == Some(from) => {
                return Err(error);
            }
            Err(error) if began.elapsed() > LOCK_WAIT => {
                return Err(
                    error.hint("if no git is running, delete that lock file; then try again")
                );
            }
            Err(_) => std::thread::sleep(Duration::from_millis(50)),
        }
    }
    drop(lock);
    if let Some(checkout) = checkout.filter(|_| from != to && !queue.is_untrusted) {
        // As with `git merge`, the hook's failure changes nothing.
        let hook = checkout.git(&["hook", "run", "--ignore-missing", "post-merge", "--", "0"]);
        if let Err(error) = hook.time_limit(queue.time_limit).run() {
            tracing::warn!(%error, "the post-merge hook failed");
        }
    }
    Ok(true)
}

/// git's words depend on the user's language, but the name of a lock file does not.
fn is_locked_out(error: &Error) -> bool {
    error.code == ErrorCode::WorkspaceFailed
        && error.detail.as_ref().is_some_and(|it| it.contains(".lock"))
}

fn update(
    repo: &Repository,
    queue: &QueueSite,
    checkout: Option<&Checkout<'_>>,
    [from, to]: [&CommitId; 2],
    lock: &File,
) -> Result<()> {
    repo.operation.check_cancelled()?;
    let operation = Operation { cancellation: Default::default(), ..repo.operation.clone() };
    let git = match checkout {
        Some(checkout) => {
            let hooks = disk::resolved(&disk::with_suffix(&queue.path, ".hooks"));
            disk::write_script(&hooks.join("reference-transaction"), UPDATE_FILES)?;
            // A hook that reads `ORIG_HEAD` learns from it what the merge has brought.
            checkout.git(&["-c", NO_HOOKS, "update-ref", "ORIG_HEAD", from]).run()?;
            let git = operation.git_in(&checkout.git_dir, &checkout.folder, &["-c"]);
            git.args([format!("core.hooksPath={}", hooks.display())])
                .env("AO_FROM", &**from)
                .env("AO_TO", &**to)
        }
        None => operation.git(&repo.common_dir, &["-c", NO_HOOKS]),
    };
    let name = BranchName::new(&queue.base).to_ref();
    let git = git.settings(&["core.fsync=reference"]).args([
        "update-ref",
        "-m",
        "merge: landed by ao",
        &name,
        to,
        from,
    ]);
    let lock = lock.try_clone().context("lock", &repo.own_path(MOVE_LOCK))?;
    let updated = git.reading(lock).time_limit(queue.time_limit).run();
    if let (Err(error), Some(checkout)) = (&updated, checkout)
        && !is_locked_out(error)
    {
        checkout.undo(from, to)?;
    }
    updated
}
