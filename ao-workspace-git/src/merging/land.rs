//! Landing a branch on its local base.
//!
//! The new commits are built outside every checkout, so a conflict leaves nothing to undo. The
//! base is then fast-forwarded to them.

use ao_core::{Error, ErrorCode, Result, ports::MergeMethod};

use super::detect::{merge_tree, merged_into};
use crate::{git::*, session::Session};

fn refused(message: String, hint: impl Into<String>) -> Error {
    Error::new(ErrorCode::MergeRefused, message).hint(hint)
}

/// Returns the base's new commit.
pub(crate) fn land(session: &Session, method: MergeMethod) -> Result<CommitId> {
    let (repo, branch, base) = (session.repo.require()?, &session.branch, &session.site.base);
    let (_lock, bases) = (repo.lock_file("merge")?, session.base_tips()?);
    let Some((_, old)) = bases.first().filter(|(name, _)| name == base) else {
        let message = format!("the base {base} is not a local branch that {branch} can land on");
        return Err(refused(message, format!("merge it by hand: `git merge {branch}`")));
    };
    let commits = match repo.tip(branch)? {
        Some(tip) if merged_into(session, &tip, &bases[..1], &[])?.is_some() => {
            return Ok(old.clone());
        }
        Some(tip) => repo.refs.range(&[&tip], &[old])?,
        None => Vec::new(),
    };
    let Some(tip) = commits.last() else {
        let message = format!("{branch} has no commits that {base} lacks");
        return Err(refused(message, "commit the session's work first"));
    };
    let Some(fork) = repo.refs.merge_base(old, tip)? else {
        return Err(refused(format!("{branch} and {base} share no history"), "merge it by hand"));
    };
    let commit = |parents: &[&str], message: String| {
        let tree = merged_tree(session, old, tip)?;
        commit_tree(repo, &tree, parents)?.input(message + "\n").text().map(CommitId::new)
    };
    let new = match method {
        MergeMethod::Squash if commits.len() == 1 => {
            commit(&[old], describe(repo, &commits, "%B")?)?
        }
        MergeMethod::Squash => {
            let subjects = describe(repo, &commits, "* %s")?;
            commit(&[old], format!("Squash branch '{branch}'\n\n{subjects}"))?
        }
        _ if fork == *old => tip.clone(),
        MergeMethod::Rebase => {
            commits.iter().try_fold(old.clone(), |onto, it| pick(session, onto, it))?
        }
        _ => commit(&[old, tip], format!("Merge branch '{branch}'"))?,
    };
    fast_forward(session, old, &new)?;
    Ok(new)
}

fn merged_tree(session: &Session, ours: &CommitId, theirs: &CommitId) -> Result<ObjectId> {
    let (branch, base) = (&session.branch, &session.site.base);
    merge_tree(session.repo.git(&[]), ours, theirs)?.map_err(|conflicts| {
        let hint = format!("have the session merge or rebase onto {base}, then try again");
        refused(format!("{branch} conflicts with {base}"), hint).detail(conflicts.join("\n"))
    })
}

/// The command that makes a commit as the user.
fn commit_tree(repo: &Repository, tree: &ObjectId, parents: &[&str]) -> Result<Command> {
    let git = repo.git(&["commit-tree", tree]).args(parents.iter().flat_map(|it| ["-p", it]));
    let signs = repo.git(&["config", "--type=bool", "commit.gpgSign"]).optional()?;
    Ok(git.args(signs.filter(|it| it == "true").and(Some("-S"))))
}

fn describe(repo: &Repository, commits: &[CommitId], format: &str) -> Result<String> {
    let log =
        repo.git(&["log", "--no-walk=unsorted", "--no-show-signature", "--date=raw", "--stdin"]);
    let input: String = commits.iter().flat_map(|commit| [commit, "\n"]).collect();
    log.args([format!("--format={format}")]).input(input).text()
}

/// Replays `commit` on `onto`. Like `git rebase`, it skips merges, and commits that become empty.
fn pick(session: &Session, onto: CommitId, commit: &CommitId) -> Result<CommitId> {
    let repo = &session.repo;
    let about = describe(repo, std::slice::from_ref(commit), "%P%n%an%n%ae%n%ad%n%B")?;
    let mut lines = about.splitn(5, '\n');
    let [parent, name, email, date, message] = [(); 5].map(|()| lines.next().unwrap_or(""));
    if parent.contains(' ') {
        return Ok(onto);
    }
    // Before 2.40, git cannot be given a merge base. This temporary commit makes `parent` the base.
    let ours = repo.git(&["commit-tree", &format!("{onto}^{{tree}}"), "-p", parent]).text()?;
    let tree = merged_tree(session, &CommitId::new(ours), commit)?;
    if Some(&tree) == repo.refs.tree(&onto)?.as_ref() {
        return Ok(onto);
    }
    let git = commit_tree(repo, &tree, &[&onto])?.input(format!("{message}\n"));
    let git = git.env("GIT_AUTHOR_NAME", name).env("GIT_AUTHOR_EMAIL", email);
    git.env("GIT_AUTHOR_DATE", date).text().map(CommitId::new)
}

/// Moves the base, together with the files of any worktree in which it is checked out.
fn fast_forward(session: &Session, old: &CommitId, new: &CommitId) -> Result<()> {
    let (repo, base) = (&session.repo, BranchName::new(&session.site.base));
    let why = format!("merge {}", session.branch);
    let Some((git_dir, folder)) = worktree_entry::users(repo, &base)?.into_iter().next() else {
        let _lock = repo.lock()?;
        return repo.update_ref(&base.to_ref(), &[], &[new, old, "-m", &why]);
    };
    let in_the_way = |what| {
        let message = format!("{what} in {} is in the way", folder.display());
        Error::new(ErrorCode::UncommittedWork, message)
            .hint("commit, stash or finish it, then try again")
    };
    if Refs::open(&repo.operation, &git_dir).current_branch()?.as_ref() != Some(&base) {
        return Err(in_the_way("a rebase"));
    }
    let merge = repo.operation.git_in(&git_dir, &folder, &["merge", "--ff-only", "--no-squash"]);
    let merge = merge.args(["--no-autostash", "--no-overwrite-ignore", "--quiet", new]);
    match merge.env("GIT_REFLOG_ACTION", why).run() {
        Err(error) if repo.tip(&base)?.as_ref() == Some(old) => {
            Err(in_the_way("uncommitted work").detail(error.detail.unwrap_or(error.message)))
        }
        merged => merged,
    }
}
