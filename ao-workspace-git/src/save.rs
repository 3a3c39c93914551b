//! Saving a worktree as a [snapshot](crate::snapshot).

use std::{collections::BTreeSet, path::Path, time::SystemTime};

use ao_core::{
    Result,
    ports::{Kept, KeptKind, Saved},
};

use crate::{
    capture::Source,
    durable,
    entry::{self, Contents},
    job::failed,
    name::Name,
    place::{Found, Place, Stage},
    project::{self, Project, session_ref},
    snapshot::{MANIFEST, Manifest},
    store::{self, FILE, Files, Id, Kind, Object, TREE},
};

fn kept(path: String, kind: KeptKind) -> Kept {
    let mut kept = Kept::default();
    (kept.path, kept.kind) = (path, kind);
    kept
}

impl Place<'_> {
    pub(crate) fn save(&self, generation: u32, disposable: &[String]) -> Result<Saved> {
        let (began, found) = (SystemTime::now(), self.find()?);
        if project::has_gone(&self.site.repo)? {
            let mut saved = Saved::default();
            let whole = matches!(found, Found::Ours(_)).then(|| kept(".".into(), KeptKind::Work));
            saved.kept.extend(whole);
            saved.note = Some("the repo has gone, so nothing could be committed".into());
            return Ok(saved);
        }
        let project = Project::open(self.job, &self.site.repo)?;
        let reference = session_ref(&self.site.session, generation);
        let commit = match (&found, project.store.target(&reference)?) {
            // Neither half of a restore nor a removed worktree may replace a good snapshot.
            (Found::Ours(Stage::Partial { snapshot: Some(good) }), _) => good.clone(),
            (Found::Nothing | Found::Foreign(_), Some(good)) => good,
            _ => self.snapshot(&project, &found, disposable)?,
        };
        project.set_ref(&reference, Some(&commit))?;
        durable::sync(&self.site.repo.common_dir, &reference, began)?;

        // Read back with nothing cached: the worktree is about to go on the strength of this.
        let project = Project::open(self.job, &self.site.repo)?;
        if project.store.commit(&reference)?.as_ref() != Some(&commit)
            || project.store.tree(&commit)?.is_none()
        {
            return Err(failed(format!("{reference} does not hold the work that was just saved")));
        }
        let mut saved = project.manifest(&commit)?.summary;
        (saved.reference, saved.commit) = (reference, commit);
        Ok(saved)
    }

    pub(crate) fn snapshot(
        &self,
        project: &Project<'_>,
        found: &Found,
        disposable: &[String],
    ) -> Result<Id> {
        let (site, store) = (self.site, &project.store);
        let entry = entry::find(site)?;
        let entry = entry.as_deref();
        let mut manifest = Manifest::default();
        manifest.summary.tip = project.tip(&site.branch)?;
        if let Some(entry) = entry {
            let own = store::open(self.job, entry);
            let on = own.follow("HEAD")?;
            manifest.head_branch =
                on.and_then(|on| on.strip_prefix("refs/heads/").map(str::to_owned));
            manifest.head = own.target("HEAD")?;
            manifest.entry_name = entry.file_name().map(|name| name.to_string_lossy().into_owned());
        } else {
            manifest.head = project.last_tip(site)?;
        }
        manifest.fork = project.fork(site, manifest.head.as_deref())?;
        let (checked_out, note) = match found {
            Found::Ours(Stage::Whole { checked_out }) => (
                Some(*checked_out),
                entry.is_none().then_some("git had dropped the worktree's index"),
            ),
            Found::Foreign(_) => (
                None,
                Some("the worktree had been replaced, so only what git held of it was saved"),
            ),
            _ => (None, Some("the worktree had gone, so only what git held of it was saved")),
        };
        manifest.summary.note = note.map(str::to_owned);

        let head = manifest.head.as_deref();
        let capture = self.capture(project, &Source { entry, head, checked_out, disposable })?;
        let tree = store.write_tree(&capture.files)?;
        let staged = store.write_tree(&capture.listing.staged)?;
        let mut changed = BTreeSet::new();
        match head {
            Some(head) => changed
                .extend([store.changed(head, &tree)?, store.changed(head, &staged)?].concat()),
            None => changed.extend(capture.files.keys().cloned()),
        }
        let survey = capture.survey;
        changed.extend(
            survey
                .kept
                .iter()
                .filter(|it| capture.listing.untracked.contains(&it.0))
                .map(|it| it.0.clone()),
        );
        manifest.summary.changed_files = changed.len();
        manifest.summary.disposed = survey.disposed.iter().map(|name| format!("{name}/")).collect();
        for (name, kind) in &survey.kept {
            let is_folder = name.under(&site.path).symlink_metadata().is_ok_and(|it| it.is_dir());
            manifest
                .summary
                .kept
                .push(kept(format!("{name}{}", if is_folder { "/" } else { "" }), *kind));
        }
        (manifest.kept, manifest.folders, manifest.modes) =
            (survey.kept, survey.folders, survey.modes);
        (manifest.verbatim, manifest.absent) = (capture.verbatim, capture.absent);

        let mut state = Files::from([(Name::new("index"), Object { mode: TREE, id: staged })]);
        for id in capture.listing.sides {
            state.insert(Name::new("objects").child(&id), Object { mode: FILE, id });
        }
        let state = self.write_state(project, entry, &mut manifest, state)?;
        let subject = format!("Saved work of {}", site.session);
        project.write_commit(&tree, manifest.head.iter().chain([&state]), &subject)
    }

    fn write_state(
        &self,
        project: &Project<'_>,
        entry: Option<&Path>,
        manifest: &mut Manifest,
        mut state: Files,
    ) -> Result<Id> {
        let store = &project.store;
        let contents = entry.map(entry::contents).transpose()?.unwrap_or_default();
        for (name, bytes) in &contents {
            let id = store.write(Kind::Blob, bytes)?;
            manifest.entry_files.push((name.clone(), id.clone()));
            state.insert(Name::new("entry").child(&name.0), Object { mode: FILE, id });
        }
        let mut mentioned = mentions(&contents);
        if let Some(entry) = entry.filter(|_| project.has_reftable()) {
            mentioned.extend(self.reftable_mentions(entry)?);
        }
        mentioned.extend(manifest.summary.tip.iter().chain([&manifest.fork]).cloned());
        let mut parents = BTreeSet::new();
        for word in mentioned {
            match store.find(&word)? {
                Some((id, Kind::Commit)) => drop(parents.insert(id)),
                Some((id, kind)) => {
                    let mode = if kind == Kind::Tree { TREE } else { FILE };
                    state.insert(Name::new("objects").child(&id), Object { mode, id });
                }
                None => {}
            }
        }
        let json = serde_json::to_vec(manifest).map_err(|error| failed(error.to_string()))?;
        state.insert(
            Name::new(MANIFEST),
            Object { mode: FILE, id: store.write(Kind::Blob, &json)? },
        );
        let subject = format!("Index and state of {}", self.site.session);
        project.write_commit(&store.write_tree(&state)?, &parents, &subject)
    }

    /// A reftable is not text, so git is asked what the worktree's own refs and log mention.
    fn reftable_mentions(&self, entry: &Path) -> Result<Vec<Id>> {
        let own = ["*HEAD", "*AUTO*", "refs/bisect", "refs/rewritten", "refs/worktree"];
        let list = ["for-each-ref", "--include-root-refs", "--format=%(objectname)"];
        let ids = self.job.git(entry, &list).args(own).text()?;
        let log = store::open(self.job, entry).reflog("HEAD")?;
        Ok(ids.lines().map(str::to_owned).chain(log.into_iter().map(|(id, _)| id)).collect())
    }
}

/// The words in an entry's files that may be object ids. Those objects must outlast `git gc`.
fn mentions(contents: &Contents) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for (name, bytes) in contents {
        if ["index", "sharedindex.", "reftable/"].iter().any(|it| name.0.starts_with(it.as_bytes()))
        {
            continue;
        }
        // Lists of commits yet to be picked abbreviate them.
        let shortest = if name.0.ends_with(b"todo") { 4 } else { 40 };
        let is_id = |word: &&[u8]| {
            (shortest..=64).contains(&word.len())
                && word.iter().all(u8::is_ascii_hexdigit)
                && word.iter().any(|&digit| digit != b'0')
        };
        words.extend(bytes.split(u8::is_ascii_whitespace).filter(is_id).map(crate::job::text));
    }
    words
}
