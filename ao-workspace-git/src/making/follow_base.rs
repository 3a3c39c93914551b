//! Keeping a worktree that has no work of its own at its base.

use ao_core::Result;

use crate::{git::*, ownership::Folder, saving::diff::is_dirty};

/// See [`Workspace::follow_base`](ao_core::ports::Workspace::follow_base).
pub(crate) fn follow_base(folder: &Folder<'_>) -> Result<Option<String>> {
    let (session, repo) = (folder.session, folder.repo.require()?);
    let (Some(entry), Some(own)) = (session.entry()?, session.worktree_refs()?) else {
        return Ok(None);
    };
    let (Some(tip), Some(base)) = (repo.tip(&session.branch)?, session.newest_base()?) else {
        return Ok(None);
    };
    let is_on_branch = own.follow("HEAD")? == Some(session.branch.to_ref());
    if !is_on_branch
        || !repo.refs.contains(&base, &tip)?
        || !session.authored(&tip)?.is_empty()
        || is_dirty(folder)?
    {
        return Ok(None);
    }
    folder
        .git(
            &entry,
            &["-c", NO_HOOKS, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore", &base],
        )
        .run()?;
    Ok(Some(base.to_string()))
}
