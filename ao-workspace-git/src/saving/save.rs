//! Saving a worktree as a [snapshot].

use std::collections::BTreeSet;

use ao_core::{
    Result,
    ports::{Kept, KeptKind, Saved},
};

use super::{capture::*, kept_files, snapshot, snapshot::Draft};
use crate::{
    disk,
    git::{worktree_entry::Contents, *},
    ownership::*,
    session::*,
};

fn kept(path: String, kind: KeptKind) -> Kept {
    let mut kept = Kept::default();
    (kept.path, kept.kind) = (path, kind);
    kept
}

pub(crate) fn save(folder: &Folder<'_>, generation: u32, caches: &[String]) -> Result<Saved> {
    let (repo, state) = (folder.repo, kept_files::cancel_removal(folder)?);
    if !repo.exists()? {
        let mut saved = Saved::default();
        saved.kept.extend(state.is_ours().then(|| kept(".".into(), KeptKind::Work)));
        saved.note = Some("the repo has gone, so nothing could be committed".into());
        return Ok(saved);
    }
    let ref_of = |generation| session_ref(&folder.session.site.session, generation);
    let (name, current) = (ref_of(generation), repo.refs.target(&ref_of(generation))?);
    let last = current.clone().or(repo.refs.target(&ref_of(generation.saturating_sub(1)))?);
    // Neither a half-restored worktree nor a removed one may replace a good snapshot.
    let good = match state {
        State::Partial { snapshot } => snapshot,
        State::Whole { .. } | State::Removing { .. } => None,
        State::Missing | State::Foreign(_) if folder.was_whole()? => current,
        State::Missing | State::Foreign(_) => last.clone(),
    };
    if let Some(commit) = good {
        repo.set_ref(&name, &commit)?;
        let mut saved = snapshot::manifest(repo, &commit)?.summary;
        (saved.reference, saved.commit) = (name, commit.to_string());
        return Ok(saved);
    }
    let attempt = |blobs| write(folder, capture(folder, caches, blobs)?, &name, last.as_ref());
    // A gc may have deleted an object that git took for present, and therefore did not write.
    attempt(Blobs::New).or_else(|_| attempt(Blobs::All))
}

/// Points the ref `name` at a snapshot of `capture`, which is `last` if nothing has changed.
pub(super) fn write(
    folder: &Folder<'_>,
    mut capture: Capture<'_>,
    name: &str,
    last: Option<&CommitId>,
) -> Result<Saved> {
    let Folder { session, repo, .. } = *folder;
    capture.manifest.summary.changed_files = capture.count_changed();
    describe(folder, &mut capture.manifest)?;
    let draft = draft(session, &capture)?;
    let (mut commit, state) = draft.write()?;
    if let Some(last) = last
        && repo.refs.tree(last)?.as_ref() == Some(&draft.files)
        && snapshot::is_complete(session, last)?
        && repo.refs.tree(&snapshot::state_commit(repo, last)?)? == Some(state)
    {
        commit = last.clone();
        repo.set_ref(name, &commit)?;
    } else {
        draft.publish(&commit, name)?;
    }
    let mut saved = capture.manifest.summary;
    (saved.reference, saved.commit) = (name.to_owned(), commit.to_string());
    Ok(saved)
}

/// Adds what the manifest says about branches, and the summary for the user.
fn describe(folder: &Folder<'_>, manifest: &mut snapshot::Manifest) -> Result<()> {
    let (session, entry) = (folder.session, folder.session.entry()?);
    manifest.head_branch = session.worktree_refs()?.map_or(Ok(None), |it| it.current_branch())?;
    manifest.entry_name = entry.as_ref().and_then(|it| Some(it.file_name()?.display().to_string()));
    manifest.fork = session.fork_point(manifest.head.as_ref())?;
    manifest.summary.tip = folder.repo.tip(&session.branch)?.map(|tip| tip.to_string());
    let lost = |how| Some(format!("the worktree had {how}, so only what git held of it was saved"));
    manifest.summary.note = match folder.state()? {
        State::Whole { .. } if entry.is_some() => None,
        State::Whole { .. } => Some("git had dropped the worktree's index".into()),
        State::Foreign(_) => lost("been replaced"),
        _ => lost("gone"),
    };
    for (path, kind) in &manifest.kept {
        let slash = if disk::is_folder(&path.under(folder.path)) { "/" } else { "" };
        manifest.summary.kept.push(kept(format!("{path}{slash}"), *kind));
    }
    Ok(())
}

fn draft<'a>(session: &'a Session, capture: &'a Capture<'a>) -> Result<Draft<'a>> {
    let (Capture { scratch, manifest, .. }, (staged, files)) = (capture, capture.write_trees()?);
    let contents =
        session.entry()?.map_or(Ok(Contents::new()), |it| worktree_entry::contents(&it))?;
    let json = serde_json::to_vec(manifest).map_err(|error| failed(error.to_string()))?;
    let mut state = format!("M 040000 {staged} index\n").into_bytes();
    let entry =
        contents.iter().map(|(path, bytes)| (RepoPath::new("entry").join(path.path()), bytes));
    for (path, bytes) in entry.chain([(RepoPath::new(snapshot::MANIFEST), &json)]) {
        let (path, length) = (path.quoted_line(), format!("data {}\n", bytes.len()));
        state.extend([b"M 100644 inline ", &*path, length.as_bytes(), bytes].concat());
    }
    let mut ids = mentioned_ids(session, &contents)?;
    ids.extend(manifest.summary.tip.iter().cloned().chain([manifest.fork.to_string()]));
    ids.extend(capture.index.conflict_blobs.iter().map(ObjectId::to_string));
    let mut state_parents = BTreeSet::new();
    for id in ids {
        match session.repo.refs.find(&id)? {
            Some(Object::Commit(id)) => _ = state_parents.insert(id),
            Some(Object::Tree(id)) => state.extend(format!("M 040000 {id} objects/{id}\n").bytes()),
            Some(Object::Blob(id)) => state.extend(format!("M 100644 {id} objects/{id}\n").bytes()),
            None => {}
        }
    }
    Ok(Draft { session, scratch, head: manifest.head.clone(), files, state_parents, state })
}

/// The words in an entry's files that may be object ids. Those objects must outlast `git gc`.
fn mentioned_ids(session: &Session, contents: &Contents) -> Result<BTreeSet<String>> {
    let (repo, mut ids) = (&session.repo, BTreeSet::new());
    let binary = [&b"index"[..], b"sharedindex.", b"reftable/"];
    let is_text = |path: &RepoPath| !binary.iter().any(|name| path.0.starts_with(name));
    for (path, bytes) in contents.iter().filter(|(path, _)| is_text(path)) {
        // The to-do list of a rebase or a cherry-pick abbreviates its ids.
        let lengths = if path.0.ends_with(b"todo") { 4..=64 } else { 40..=64 };
        let words =
            bytes.split(u8::is_ascii_whitespace).filter(|word| lengths.contains(&word.len()));
        let hex = words.filter(|word| word.iter().all(u8::is_ascii_hexdigit));
        ids.extend(hex.filter(|word| word.iter().any(|&digit| digit != b'0')).map(text));
    }
    // A reftable is binary, so git is asked for the worktree's own refs and reflog.
    if let Some(entry) = session.entry()?.filter(|_| repo.has_reftable()) {
        let own = ["*HEAD", "*AUTO*", "refs/bisect", "refs/rewritten", "refs/worktree"];
        let list = ["for-each-ref", "--include-root-refs", "--format=%(objectname)"];
        ids.extend(repo.operation.git(&entry, &list).args(own).text()?.lines().map(str::to_owned));
        let reflog = Refs::open(&repo.operation, &entry).reflog("HEAD")?;
        ids.extend(reflog.iter().map(|(commit, _)| commit.to_string()));
    }
    Ok(ids)
}
