//! What is decided before a worktree is made: its base, its branch and its session's id.

use ao_core::{
    Error, ErrorCode, ProjectId, Result, SessionId,
    ports::{BranchRequest, Origin},
};

use crate::{git::*, session::*};

fn invalid(message: String, hint: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidRef, message).hint(hint)
}

pub(crate) fn plan(repo: &Repository, request: &BranchRequest) -> Result<Origin> {
    let (branch, base) = (request.branch.as_deref(), request.base.as_deref());
    let hint = "use letters, digits, `-`, `_` and `/`, as in `fix/login`";
    let mut origin = Origin::default();
    let parse = |it| {
        BranchName::parse(it).ok_or(invalid(format!("{it:?} is not a valid branch name"), hint))
    };
    let branch = branch.map(parse).transpose()?;
    match &branch {
        Some(branch) if repo.tip(branch)?.is_some() => {
            worktree_entry::check_free(repo, branch, None)?
        }
        Some(branch) => require_no_clash(repo, branch)?,
        None => require_no_clash(repo, &BranchName::new("ao/<session>"))?,
    }
    let (default, head) = (remotes::default_base(repo)?, repo.refs.target("HEAD")?);
    let base = base.or(default.as_deref());
    let fetch = if request.must_fetch { remotes::fetch_now } else { remotes::fetch_if_stale };
    let mut fetched = fetch(repo, base);
    let base = base.or(head.as_deref()).unwrap_or_default();
    let mut start = resolve_base(repo, base, &mut origin.warnings)?;
    if start.is_none() && fetched.is_ok() {
        // It may have been pushed since the last fetch.
        fetched = remotes::fetch(repo, Some(base), remotes::SHORT_WAIT);
        start = resolve_base(repo, base, &mut origin.warnings)?;
    }
    let hint = "choose a base that `git branch --all` or `git tag` lists";
    let (base, mut commit) =
        start.ok_or(invalid(format!("there is no branch, tag or commit {base:?}"), hint))?;
    origin.is_stale = fetched.is_err();
    origin.warnings.extend(fetched.err().map(|it| format!("{base} may be out of date: {it}")));
    if let Some(branch) = &branch {
        let (local, remote) = (repo.tip(branch)?, remotes::tips(repo, branch)?.into_iter().next());
        origin.branch_exists = local.is_some();
        commit = local.or(remote.map(|(_, tip)| tip)).unwrap_or(commit);
    }
    (origin.base, origin.commit) = (base, commit.to_string());
    Ok(origin)
}

/// The name under which `base` is recorded, and the commit to start from.
fn resolve_base(
    repo: &Repository,
    base: &str,
    warnings: &mut Vec<String>,
) -> Result<Option<(String, CommitId)>> {
    let refs = &repo.refs;
    // `HEAD` will move and no work can land on it, so its branch or commit is recorded instead.
    if ["HEAD", "@"].contains(&base) {
        let (branch, head) = (refs.current_branch()?, refs.commit("HEAD")?);
        return Ok(head.map(|it| (branch.as_deref().unwrap_or(&it).to_owned(), it)));
    }
    if let Some(name) = BranchName::parse(base.strip_prefix("refs/heads/").unwrap_or(base)) {
        let commit = match (repo.tip(&name)?, remotes::tips(repo, &name)?.into_iter().next()) {
            (Some(here), Some((_, there))) if refs.contains(&here, &there)? => Some(here),
            (Some(here), Some((remote, there))) if !refs.contains(&there, &here)? => {
                let theirs = format!("{remote}/{name}");
                warnings.push(format!("{name} and {theirs} have diverged; starting from {theirs}"));
                Some(there)
            }
            (here, there) => there.map(|(_, tip)| tip).or(here),
        };
        if let Some(commit) = commit {
            return Ok(Some((name.to_string(), commit)));
        }
    }
    if base.is_empty() || base.starts_with('-') || base.contains(char::is_control) {
        return Ok(None);
    }
    let short = base.strip_prefix("refs/remotes/").unwrap_or(base);
    let branch_at = |remote| BranchName::parse(short.strip_prefix(remote)?.strip_prefix('/')?);
    let branch = remotes::names(repo, None)?.into_iter().find_map(branch_at);
    Ok(refs.commit(base)?.map(|commit| (branch.as_deref().unwrap_or(base).to_owned(), commit)))
}

/// Fails if git cannot make `branch` because of another's name, as with `fix` and `fix/login`.
pub(super) fn require_no_clash(repo: &Repository, branch: &BranchName) -> Result<()> {
    let below = repo.refs.list(&format!("{}/**", branch.to_ref()))?;
    let mut clash = below.first().and_then(|name| BranchName::from_ref(name));
    for above in branch.match_indices('/').map(|(slash, _)| BranchName::new(&branch[..slash])) {
        clash = repo.tip(&above)?.and(Some(above)).or(clash);
    }
    let Some(other) = clash else { return Ok(()) };
    let hint = format!("choose another branch name, or run `git branch -m {other} NEW-NAME`");
    Err(invalid(format!("git cannot have a branch {branch} beside the branch {other}"), hint))
}

/// Makes a branch. The caller holds [`Repository::lock`].
pub(super) fn create_branch(repo: &Repository, name: &BranchName, at: &CommitId) -> Result<()> {
    // Noticing a merge needs the reflog, which git then keeps up whatever the repo's settings say.
    let args = [&**at, "", "--create-reflog", "-m", &format!("branch: Created from {at}")];
    let created = repo.update_ref(&name.to_ref(), &[], &args);
    created.or_else(|error| require_no_clash(repo, name).and(Err(error)))
}

/// Reserves an id with a ref to the empty blob, which keeps no history alive and stays out of
/// `git log --all`.
pub(crate) fn claim(repo: &Repository, project: &ProjectId, first: u64) -> Result<SessionId> {
    let branches =
        [repo.refs.list("refs/heads/ao/**")?, repo.refs.list("refs/remotes/*/ao/**")?].concat();
    let _lock = repo.lock()?;
    for number in first..=u64::MAX {
        let session = SessionId::new(project, number);
        let (claim, folder) = (session_ref(&session, CLAIM), format!("/ao/{session}/"));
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
