//! What is settled before a worktree is made: its base, its branch and its id.

use ao_core::{
    Error, ErrorCode, ProjectId, Result, SessionId,
    ports::{Origin, Wish},
};

use crate::{
    git::refs::Id,
    git::remotes::SHORT_WAIT,
    git::repository::{Project, branch_ref, session_ref},
    git::scratch::Scratch,
};

/// The leaf of the ref that reserves a session's id.
pub(crate) const CLAIM: &str = "claim";

pub(crate) fn is_branch_name(name: &str) -> bool {
    // Each part becomes a file's name, with `.lock` after it.
    let fits = name.split('/').all(|part| part.len() <= 250);
    let special =
        name.starts_with('-') || name.starts_with("refs/") || ["HEAD", "@"].contains(&name);
    fits && !special && !name.contains('\0') && git2::Reference::is_valid_name(&branch_ref(name))
}

impl Project<'_> {
    pub(crate) fn plan(&self, wish: &Wish) -> Result<Origin> {
        match &wish.branch {
            Some(branch) if !is_branch_name(branch) => {
                let message = format!("{branch:?} is not a valid branch name");
                return Err(Error::new(ErrorCode::InvalidRef, message)
                    .hint("use letters, digits, `-`, `_` and `/`, as in `fix/login`"));
            }
            Some(branch) if self.tip(branch)?.is_some() => self.require_free(branch, None)?,
            Some(branch) => self.require_room(branch)?,
            None => self.require_no_branch_above("ao/<session>")?,
        }
        let mut origin = Origin::default();
        let base = match &wish.base {
            Some(base) => Some(base.clone()),
            None => self.default_branch()?,
        };
        let mut fetched = self.fetch_if_old(base.as_deref());
        let base = base.map_or_else(|| self.store.target("HEAD"), |base| Ok(Some(base)))?;
        let base = base.unwrap_or_default();
        let mut start = self.start_of(&base, &mut origin.warnings)?;
        if start.is_none() && fetched.is_ok() {
            // It may have been pushed since the last fetch.
            fetched = self.fetch(Some(&base), SHORT_WAIT);
            start = self.start_of(&base, &mut origin.warnings)?;
        }
        (origin.base, origin.commit) = start.ok_or_else(|| {
            Error::new(ErrorCode::InvalidRef, format!("there is no branch, tag or commit {base:?}"))
                .hint("choose a base that `git branch --all` or `git tag` lists")
        })?;
        if let Err(error) = fetched {
            origin.warnings.push(format!("{} may be out of date: {error}", origin.base));
        }
        if let Some(branch) = &wish.branch {
            let here = self.tip(branch)?;
            origin.branch_exists = here.is_some();
            let there = self.at_remote(branch)?.map(|(_, tip)| tip);
            origin.commit = here.or(there).unwrap_or(origin.commit);
        }
        Ok(origin)
    }

    /// The first remote that has `branch`, and its tip there.
    pub(crate) fn at_remote(&self, branch: &str) -> Result<Option<(&str, Id)>> {
        for remote in self.remotes(Some(branch))? {
            if let Some(tip) = self.store.target(&format!("refs/remotes/{remote}/{branch}"))? {
                return Ok(Some((remote, tip)));
            }
        }
        Ok(None)
    }

    /// The name under which `base` is recorded, and the commit to start from.
    fn start_of(&self, base: &str, warnings: &mut Vec<String>) -> Result<Option<(String, Id)>> {
        // `HEAD` moves on, and no work can land on it.
        if ["HEAD", "@"].contains(&base) {
            let Some(commit) = self.store.commit("HEAD")? else { return Ok(None) };
            let on = self.store.follow("HEAD")?;
            let branch = on.as_deref().and_then(|on| on.strip_prefix("refs/heads/"));
            return Ok(Some((branch.unwrap_or(&commit).to_owned(), commit)));
        }
        let name = base.strip_prefix("refs/heads/").unwrap_or(base);
        if is_branch_name(name) {
            let commit = match (self.tip(name)?, self.at_remote(name)?) {
                (Some(here), Some((_, there))) if self.store.contains(&here, &there)? => Some(here),
                (Some(here), Some((remote, there))) => {
                    if !self.store.contains(&there, &here)? {
                        warnings.push(format!(
                            "{name} and {remote}/{name} have diverged; starting from {remote}/{name}"
                        ));
                    }
                    Some(there)
                }
                (here, there) => here.or(there.map(|(_, tip)| tip)),
            };
            if let Some(commit) = commit {
                return Ok(Some((name.to_owned(), commit)));
            }
        }
        if base.is_empty() || base.starts_with('-') || base.contains(char::is_control) {
            return Ok(None);
        }
        let Some(commit) = self.store.commit(base)? else { return Ok(None) };
        let short = base.strip_prefix("refs/remotes/").unwrap_or(base);
        let remotes = self.remotes(None)?;
        let branch =
            remotes.iter().find_map(|remote| short.strip_prefix(remote)?.strip_prefix('/'));
        Ok(Some((branch.filter(|it| is_branch_name(it)).unwrap_or(base).to_owned(), commit)))
    }

    /// Fails if another branch's name keeps git from making `branch`.
    pub(crate) fn require_room(&self, branch: &str) -> Result<()> {
        self.require_no_branch_above(branch)?;
        match self.store.refs(&format!("{}/", branch_ref(branch)))?.first() {
            Some(below) => Err(in_the_way(below.trim_start_matches("refs/heads/"), branch)),
            None => Ok(()),
        }
    }

    fn require_no_branch_above(&self, branch: &str) -> Result<()> {
        for (slash, _) in branch.match_indices('/') {
            if self.tip(&branch[..slash])?.is_some() {
                return Err(in_the_way(&branch[..slash], branch));
            }
        }
        Ok(())
    }

    pub(crate) fn claim(&self, project: &ProjectId, first: u64) -> Result<SessionId> {
        let mut branches = self.store.refs("refs/heads/ao/")?;
        branches.extend(self.store.refs("refs/remotes/*/ao/")?);
        let _lock = self.lock()?;
        for number in first..=u64::MAX {
            let session = SessionId::new(project, number);
            let (claim, folder) = (session_ref(&session, CLAIM), format!("/ao/{session}/"));
            if !branches.iter().any(|branch| format!("{branch}/").contains(&folder))
                && self.store.target(&claim)?.is_none()
                && !self.repo.common_dir.join(format!("{claim}.lock")).exists()
            {
                let before = session_ref(&SessionId::new(project, number.saturating_sub(1)), CLAIM);
                self.write_claim(&claim, &before)?;
                return Ok(session);
            }
        }
        Err(Error::new(ErrorCode::TooLarge, format!("{project} has no session number left")))
    }

    /// Points `claim` at the empty blob, which keeps no history alive and stays out of
    /// `git log --all`. If the claim `before` exists, the blob is already safe from `git gc`.
    fn write_claim(&self, claim: &str, before: &str) -> Result<()> {
        let write = |blob: &str| self.update_ref(claim, None, Some(blob), "ao");
        if let Some((blob, _)) = self.store.find(before)? {
            return write(&blob);
        }
        let scratch = Scratch::new(self, None, None)?;
        let blob = scratch.git(&["hash-object", "-w", "--stdin"]).text()?;
        scratch.publish(format!("{blob}\n").into(), CLAIM, || write(&blob))
    }
}

fn in_the_way(other: &str, branch: &str) -> Error {
    let message = format!("git cannot have a branch {branch} beside the branch {other}");
    Error::new(ErrorCode::InvalidRef, message)
        .hint(format!("choose another branch name, or run `git branch -m {other} NEW-NAME`"))
}
