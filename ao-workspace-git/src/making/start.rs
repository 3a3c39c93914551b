//! The commit that a session starts from, going by what the remote has now.

use ao_core::{
    Error, ErrorCode, Result,
    ports::{BranchRequest, Origin},
};

use crate::git::{
    fetch::{LONG_WAIT, SHORT_WAIT},
    *,
};

pub(super) fn invalid(message: String, hint: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidRef, message).hint(hint)
}

/// The base's name and commit.
pub(super) fn of_base(repo: &Repository, request: &BranchRequest) -> Result<Origin> {
    let mut search =
        Search { repo, must_fetch: request.must_fetch, origin: Origin::default(), absent_at: None };
    let base = match &request.base {
        Some(base) => base.clone(),
        None => remotes::default_base(repo)?.map_or("HEAD".to_owned(), |it| it.to_string()),
    };
    let mut start = search.resolve(&base)?;
    // The remote may have renamed its default branch since the clone.
    if let Some(remote) = search.absent_at.take().filter(|_| request.base.is_none())
        && let Ok(Some(default)) = fetch::default_branch(repo, &remote)
    {
        start = search.resolve(&default)?.or(start);
    }
    let hint = "choose a base that `git branch --all` or `git tag` lists";
    let missing = || {
        invalid(format!("there is no branch, tag or commit {base:?}"), hint)
            .detail(search.origin.warnings.join("\n"))
    };
    let (base, commit) = start.ok_or_else(missing)?;
    (search.origin.base, search.origin.commit) = (base, commit.to_string());
    Ok(search.origin)
}

/// Moves the start to `branch`, if that exists here or at a remote.
pub(super) fn of_branch(repo: &Repository, branch: &BranchName, origin: &mut Origin) -> Result<()> {
    let (here, mut there) = (repo.tip(branch)?, None);
    for (number, remote) in remotes::names(repo, Some(branch))?.into_iter().enumerate() {
        // A remote that has failed to answer for the base is not waited for again.
        let limit = if number == 0 { LONG_WAIT } else { SHORT_WAIT };
        let asked = (!origin.is_stale).then(|| fetch::branch(repo, remote, branch, limit, false));
        let tip = match asked {
            Some(Ok(tip)) => tip,
            _ => {
                let unknown = format!("{remote} could not be asked what it has of {branch}");
                origin.warnings.extend((number == 0).then_some(unknown));
                repo.refs.target(&format!("refs/remotes/{remote}/{branch}"))?
            }
        };
        there = tip.map(|tip| (remote, tip));
        if there.is_some() || here.is_some() {
            break;
        }
    }
    if let Some((here, (remote, there))) = here.as_ref().zip(there.as_ref())
        && !repo.refs.contains(here, there)?
    {
        origin.warnings.push(format!(
            "{remote}/{branch} has commits that your {branch} lacks; starting from yours"
        ));
    }
    origin.branch_exists = here.is_some();
    if let Some(tip) = here.or(there.map(|(_, tip)| tip)) {
        origin.commit = tip.to_string();
    }
    Ok(())
}

struct Search<'a> {
    repo: &'a Repository,
    must_fetch: bool,
    origin: Origin,
    /// The remote that has said that it has no such branch.
    absent_at: Option<String>,
}

impl Search<'_> {
    /// The name under which `base` is recorded, and the commit to start from.
    fn resolve(&mut self, base: &str) -> Result<Option<(String, CommitId)>> {
        let (repo, refs) = (self.repo, &self.repo.refs);
        // `HEAD` will move and no work can land on it, so its branch or commit is recorded instead.
        if ["HEAD", "@"].contains(&base) {
            let own = Refs::open(&repo.operation, &repo.checkout_git_dir());
            let (branch, head) = (own.current_branch()?, own.commit("HEAD")?);
            return Ok(head.map(|it| (branch.as_deref().unwrap_or(&it).to_owned(), it)));
        } else if base.is_empty() || base.starts_with('-') || base.contains(char::is_control) {
            return Ok(None);
        }
        let name = BranchName::parse(base.strip_prefix("refs/heads/").unwrap_or(base));
        let here = name.as_ref().map_or(Ok(None), |name| repo.tip(name))?;
        let (short, all) = (
            base.strip_prefix("refs/remotes/").unwrap_or(base),
            remotes::names(repo, name.as_deref())?,
        );
        let at = |remote: &&str| {
            Some((
                remote.to_string(),
                BranchName::parse(short.strip_prefix(remote)?.strip_prefix('/')?)?,
            ))
        };
        if let Some((remote, name)) = all.iter().find_map(at).filter(|_| here.is_none()) {
            return Ok(self.fetch(&remote, &name)?.map(|tip| (name.to_string(), tip)));
        }
        let known_at = name.as_ref().map_or(Ok(Vec::new()), |name| remotes::tips(repo, name))?;
        let as_given = || Ok(refs.commit(base)?.map(|commit| (base.to_owned(), commit)));
        let remote = known_at.first().map(|(remote, _)| remote.as_str()).or(all.first().copied());
        let is_branch = here.is_some() || !known_at.is_empty() || refs.commit(base)?.is_none();
        let Some(name) = name.filter(|_| is_branch) else { return as_given() };
        let there = remote.map_or(Ok(None), |remote| self.fetch(remote, &name))?;
        let commit = match (here, there, remote) {
            (Some(here), Some(there), _) if refs.contains(&here, &there)? => here,
            (Some(here), Some(there), Some(remote)) if !refs.contains(&there, &here)? => {
                let theirs = format!("{remote}/{name}");
                self.origin
                    .warnings
                    .push(format!("{name} and {theirs} have diverged; starting from {theirs}"));
                there
            }
            (_, Some(commit), _) | (Some(commit), ..) => commit,
            // It may be a tag or a commit that is newer than the last fetch.
            (None, None, remote) => {
                if let Some(remote) = remote.filter(|_| !self.origin.is_stale) {
                    let _ = fetch::tag(repo, remote, &name)
                        .or_else(|_| fetch::all(repo, None, SHORT_WAIT));
                }
                return as_given();
            }
        };
        Ok(Some((name.to_string(), commit)))
    }

    /// The branch's commit at the remote: as it is now or, with a warning, as it last was.
    fn fetch(&mut self, remote: &str, name: &BranchName) -> Result<Option<CommitId>> {
        match fetch::branch(self.repo, remote, name, SHORT_WAIT, self.must_fetch) {
            Ok(tip) => {
                self.absent_at = tip.is_none().then(|| remote.to_owned());
                Ok(tip)
            }
            Err(error) => {
                self.origin.is_stale = true;
                self.origin.warnings.push(format!("{name} may be out of date: {error}"));
                self.repo.refs.target(&format!("refs/remotes/{remote}/{name}"))
            }
        }
    }
}
