//! What is decided before a worktree is made: its base, its branch and its session's id.

use std::path::{Path, PathBuf};

use ao_core::{
    Error, ErrorCode, ProjectId, Result, SessionId,
    ports::{BRANCH_FOLDERS, BranchRequest, ExistingWorktree, Origin},
};

use super::start::{self, invalid};
use crate::{disk, git::*, mirror::home_refs, session::*};

pub(crate) fn plan(repo: &Repository, request: &BranchRequest) -> Result<Origin> {
    let hint = "use letters, digits, `-`, `_` and `/`, as in `fix/login`";
    let parse = |it| {
        BranchName::parse(it).ok_or(invalid(format!("{it:?} is not a valid branch name"), hint))
    };
    let (branch, mut branch_folder) = (request.branch.as_deref().map(parse).transpose()?, None);
    match &branch {
        Some(branch) if repo.tip(branch)?.is_some() => {
            worktree_entry::check_free(repo, branch, None)?
        }
        Some(branch) => require_no_clash(repo, branch)?,
        None => branch_folder = Some(free_branch_folder(repo)?.to_owned()),
    }
    let mut origin = start::of_base(repo, request)?;
    branch.map_or(Ok(()), |branch| start::of_branch(repo, &branch, &mut origin))?;
    let (commit, own) =
        (CommitId::new(&origin.commit), Refs::open(&repo.operation, &repo.checkout_git_dir()));
    // What the user has checked out is theirs by now.
    if request.seeks_makers && own.target("HEAD")?.as_ref() != Some(&commit) {
        origin.makers = home_refs::makers_of(repo, &commit)?;
    }
    let top = request.from.as_ref().and_then(|from| checkout_at(repo, from));
    origin.cwd = folder(repo, request, top.as_deref(), &commit)?;
    (origin.branch_folder, origin.spawned_in) =
        (branch_folder, top.filter(|top| *top != repo.checkout));
    Ok(origin)
}

/// A branch of the same name, here or at a remote, would be in the way of every branch in a folder.
fn free_branch_folder(repo: &Repository) -> Result<&'static str> {
    let [usual, other] = BRANCH_FOLDERS;
    let name = BranchName::new(usual);
    if repo.tip(&name)?.is_none() && remotes::tips(repo, &name)?.is_empty() {
        return Ok(usual);
    }
    require_no_clash(repo, &BranchName::new(format!("{other}/<session>"))).and(Ok(other))
}

/// The folder that was asked for. Otherwise the spawner's, or the nearest above it that `commit` has.
fn folder(
    repo: &Repository,
    request: &BranchRequest,
    top: Option<&Path>,
    commit: &CommitId,
) -> Result<Option<PathBuf>> {
    let is_there = |folder: &Path| -> Result<bool> {
        let Some(name) =
            folder.to_str().filter(|_| folder.is_relative() && !folder.starts_with(".."))
        else {
            return Ok(false);
        };
        Ok(name.is_empty()
            || !name.contains('\n')
                && matches!(repo.refs.find(&format!("{commit}:{name}"))?, Some(Object::Tree(_))))
    };
    let within = |path: &Path, top: &Path| {
        Some(
            path.canonicalize()
                .unwrap_or_else(|_| disk::resolved(path))
                .strip_prefix(top)
                .ok()?
                .to_owned(),
        )
    };
    let mut folder = request
        .from
        .as_ref()
        .zip(top)
        .and_then(|(from, top)| within(from, top))
        .unwrap_or_default();
    if let Some(cwd) = request.cwd.as_deref().map(disk::normalised) {
        let top = cwd.is_absolute().then(|| checkout_at(repo, &cwd)).flatten();
        folder = top.and_then(|top| within(&cwd, &top)).unwrap_or(cwd);
        if !is_there(&folder)? {
            let message = format!(
                "the commit {commit:.7}, which the session starts from, has no folder {}",
                folder.display()
            );
            return Err(Error::new(ErrorCode::InvalidInput, message)
                .hint("name a folder of the repo that has committed files"));
        }
    }
    while !is_there(&folder)? && folder.pop() {}
    Ok(Some(folder).filter(|folder| folder.components().next().is_some()))
}

/// See [`Workspace::examine`](ao_core::ports::Workspace::examine).
pub(crate) fn examine(repo: &Repository, path: &Path, request: &BranchRequest) -> Result<Origin> {
    let refused = |why: &str, hint: &str| {
        Error::new(
            ErrorCode::InvalidInput,
            format!("{} cannot be taken over: {why}", path.display()),
        )
        .hint(hint)
    };
    let top = checkout_at(repo, path)
        .ok_or_else(|| refused("it is in no worktree", "`git worktree list` shows them"))?;
    let entry = worktree_entry::of_folder(&repo.common_dir, &top)?.filter(|_| top != repo.checkout);
    let entry = entry.ok_or_else(|| {
        refused(
            "it is the project's own checkout, or git does not list it",
            "use `ao spawn`, or `git worktree repair`",
        )
    })?;
    let home = disk::resolved(&repo.operation.home);
    let holds_more = worktree_entry::folders(repo)?
        .iter()
        .chain([&repo.common_dir, &home])
        .any(|it| it.starts_with(&top) && *it != top);
    if holds_more || top.starts_with(&home) {
        return Err(refused(
            "it is ao's, or holds the repo, the data folder or another worktree",
            "use `ao spawn`",
        ));
    }
    let refs = Refs::open(&repo.operation, &entry);
    let on_branch = refs.current_branch()?.zip(refs.target("HEAD")?);
    let (branch, head) = on_branch.ok_or_else(|| {
        refused("it is on no branch", "finish any rebase, or run `git switch -c NAME` there")
    })?;
    let mut origin = start::of_base(repo, request)?;
    if origin.base == *branch {
        return Err(refused(
            &format!("it is on the base, {branch}"),
            "run `git switch -c NAME` there, or give --base",
        ));
    }
    origin.commit =
        refs.merge_base(&head, &CommitId::new(&origin.commit))?.unwrap_or(head.clone()).to_string();
    let mut place = request.clone();
    place.from = Some(path.to_owned());
    (origin.cwd, origin.branch_exists) = (folder(repo, &place, Some(&top), &head)?, true);
    let (Some(name), Some(_)) = (entry.file_name().and_then(|it| it.to_str()), top.to_str()) else {
        return Err(refused("its path is not UTF-8", "rename it with `git worktree move`"));
    };
    let existing = origin.existing.insert(ExistingWorktree::default());
    (existing.entry, existing.branch, existing.path) = (name.to_owned(), branch.to_string(), top);
    Ok(origin)
}

/// Fails if git cannot make `branch` because of another's name, as with `fix` and `fix/login`.
pub(super) fn require_no_clash(repo: &Repository, branch: &BranchName) -> Result<()> {
    let Some(other) = repo.clashes_with(branch)?.into_iter().next() else { return Ok(()) };
    let hint = format!("choose another branch name, or run `git branch -m {other} NEW-NAME`");
    Err(invalid(format!("git cannot have a branch {branch} beside the branch {other}"), hint))
}

/// Makes a branch. The caller holds [`Repository::lock`].
pub(crate) fn create_branch(repo: &Repository, name: &BranchName, at: &CommitId) -> Result<()> {
    // Noticing a merge needs the reflog, which git then keeps up whatever the repo's settings say.
    let args = [&**at, "", "--create-reflog", "-m", &format!("branch: Created from {at}")];
    let created = repo.update_ref(&name.to_ref(), &[], &args);
    created.or_else(|error| require_no_clash(repo, name).and(Err(error)))
}

/// Reserves an id with a ref to the empty blob, which keeps no history alive and stays out of
/// `git log --all`.
pub(crate) fn claim(repo: &Repository, project: &ProjectId, first: u64) -> Result<SessionId> {
    let mut branches = Vec::new();
    for glob in ["refs/heads/ao*/**", "refs/remotes/*/ao*/**"] {
        branches.extend(repo.refs.list(glob)?);
    }
    let _lock = repo.lock()?;
    for number in first..=u64::MAX {
        let session = SessionId::new(project, number);
        let (claim, folder) = (session_ref(&session, CLAIM), format!("/{session}/"));
        let is_used = branches.iter().any(|branch| format!("{branch}/").contains(&folder));
        if is_used || repo.refs.target(&claim)?.is_some() || repo.ref_lock(&claim).exists() {
            continue;
        }
        let write = |blob: &str| repo.update_ref(&claim, &[], &[blob, ""]);
        // If the claim before this one exists, the blob is already safe from `git gc`.
        let before = session_ref(&SessionId::new(project, number.saturating_sub(1)), CLAIM);
        if let Some(Object::Blob(blob)) = repo.refs.find(&before)? {
            return write(&blob).and(Ok(session));
        }
        let scratch = Scratch::new(repo)?;
        let blob = scratch.git(&["hash-object", "-w", "--stdin"]).text()?;
        return scratch.publish(&blob, CLAIM, || write(&blob)).and(Ok(session));
    }
    Err(Error::new(ErrorCode::TooLarge, format!("{project} has no session number left")))
}
