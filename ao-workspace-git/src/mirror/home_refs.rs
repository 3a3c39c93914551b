//! Reading the refs in which the project's repo holds what has come from mirrors.

use std::collections::BTreeSet;

use ao_core::{Result, SessionId};

use crate::{git::*, session::*};

/// The folder of a session's refs that holds its [side refs](super::SideRefs).
pub(super) const SIDE: &str = "side";
/// What the reflog says of a commit that was made in the mirror.
pub(super) const MADE: &str = "commit: in its own repo";

/// Says where the side refs are that a worktree of the project's own repo does not get back.
pub(crate) fn note_on_side_refs(session: &Session) -> Result<Option<String>> {
    let folder = session_ref(&session.site.session, SIDE);
    Ok((!refs_in(session, SIDE)?.is_empty()).then(|| {
        format!("its stashes and other branches are under {folder}/; `git for-each-ref {folder}` lists them")
    }))
}

/// The sessions in whose mirrors `commit` was made or saved.
pub(crate) fn makers_of(repo: &Repository, commit: &CommitId) -> Result<Vec<SessionId>> {
    let mut makers = Vec::new();
    for head in repo.refs.list(&format!("refs/ao/*/{REMOTE_HEAD}"))? {
        let Some(Ok(id)) = head.split('/').nth(2).map(str::parse) else { continue };
        let mut has_made =
            repo.refs.reflog(&head)?.iter().any(|(it, why)| it == commit && why == MADE);
        for snapshot in repo.refs.list(&session_ref(&id, "[0-9]*"))? {
            has_made |= repo.refs.target(&snapshot)?.as_ref() == Some(commit);
        }
        makers.extend(has_made.then_some(id));
    }
    Ok(makers)
}

/// The refs in a folder of the session's, by their names in it.
pub(super) fn refs_in(session: &Session, folder: &str) -> Result<Vec<(String, String)>> {
    let (refs, start) =
        (&session.repo.refs, session_ref(&session.site.session, format!("{folder}/")));
    let mut found = Vec::new();
    for name in BTreeSet::from_iter(refs.list(&format!("{start}**"))?) {
        found.extend(
            refs.target(&name)?.map(|commit| (name.replacen(&start, "", 1), commit.to_string())),
        );
    }
    Ok(found)
}
