//! Saving a worktree as a [snapshot](crate::saving::snapshot).

use std::{collections::BTreeSet, path::Path};

use ao_core::{
    Result,
    ports::{Kept, KeptKind, Saved},
};

use crate::{
    git::command::failed,
    git::path::RepoPath,
    git::refs::{self as store, Id, Kind},
    git::repository::{self as project, Project, session_ref},
    git::scratch::Scratch,
    git::worktree_entry::{self as entry, Contents},
    ownership::{Found, SessionWorktree, Stage},
    saving::capture::{Blobs, Source},
    saving::snapshot::{Commits, MANIFEST, Manifest},
};

fn kept(path: String, kind: KeptKind) -> Kept {
    let mut kept = Kept::default();
    (kept.path, kept.kind) = (path, kind);
    kept
}

impl SessionWorktree<'_> {
    pub(crate) fn save(&self, generation: u32, disposable: &[String]) -> Result<Saved> {
        let found = self.cancel_removal()?;
        if project::has_gone(&self.site.repo)? {
            let mut saved = Saved::default();
            let whole = matches!(found, Found::Ours(_)).then(|| kept(".".into(), KeptKind::Work));
            saved.kept.extend(whole);
            saved.note = Some("the repo has gone, so nothing could be committed".into());
            return Ok(saved);
        }
        let project = Project::open(self.job, &self.site.repo)?;
        let [reference, previous] = [generation, generation.saturating_sub(1)]
            .map(|it| session_ref(&self.site.session, it));
        let (current, previous) =
            (project.store.target(&reference)?, project.store.target(&previous)?);
        // Neither a half-restored worktree nor a removed one may replace a good snapshot.
        let good = match &found {
            Found::Ours(Stage::Partial { snapshot }) => snapshot.clone(),
            Found::Ours(_) => None,
            _ if self.was_whole()? => current.clone(),
            _ => current.clone().or(previous.clone()),
        };
        let (commit, mut saved) = match good {
            Some(good) => {
                project.set_ref(&reference, Some(&good))?;
                (good.clone(), project.manifest(&good)?.summary)
            }
            None => {
                let last = current.or(previous);
                let save = |blobs| {
                    self.snapshot(&project, &found, disposable, &reference, last.as_deref(), blobs)
                };
                // A gc may have deleted an object that git took for present, and so did not write.
                save(Blobs::New).or_else(|_| save(Blobs::All))?
            }
        };
        (saved.reference, saved.commit) = (reference, commit);
        Ok(saved)
    }

    /// Points `reference` at a snapshot of the worktree, which is `last` if nothing has changed.
    pub(crate) fn snapshot(
        &self,
        project: &Project<'_>,
        found: &Found,
        disposable: &[String],
        reference: &str,
        last: Option<&str>,
        blobs: Blobs,
    ) -> Result<(Id, Saved)> {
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

        let head = manifest.head.clone();
        let head = head.as_deref();
        let scratch = Scratch::new(project, entry, checked_out.map(|_| site.path.as_path()))?;
        let capture = Source { entry, head, checked_out, disposable }.capture(&scratch, blobs)?;
        let (staged, files) = capture.write_trees(&scratch)?;
        manifest.summary.changed_files = capture.count_changed();
        let survey = capture.survey;
        manifest.summary.disposed = survey.disposed.iter().map(|name| format!("{name}/")).collect();
        for (name, kind) in &survey.kept {
            let is_folder = name.under(&site.path).symlink_metadata().is_ok_and(|it| it.is_dir());
            let path = format!("{name}{}", if is_folder { "/" } else { "" });
            manifest.summary.kept.push(kept(path, *kind));
        }
        (manifest.kept, manifest.folders) = (survey.kept, survey.folders);
        (manifest.usual_mode, manifest.modes) = (survey.usual_mode, survey.modes);
        (manifest.verbatim, manifest.absent) = (capture.verbatim, capture.absent);

        let mut state = format!("M 040000 {staged} index\n").into_bytes();
        for id in capture.listing.sides {
            state.extend(format!("M 100644 {id} objects/{id}\n").bytes());
        }
        let mut commits = Commits { head, files: &files, mentioned: BTreeSet::new(), state };
        self.add_state(project, entry, &manifest, &mut commits)?;
        let (commit, state) = commits.write(&scratch, site)?;
        if let Some(last) = last
            && store.tree(last)? == Some(files)
            && project.is_complete(site, last)?
            && store.tree(&project.state_of(last)?)? == Some(state)
        {
            project.set_ref(reference, Some(last))?;
            return Ok((last.to_owned(), manifest.summary));
        }
        scratch.publish_snapshot(site, &commit, reference)?;
        Ok((commit, manifest.summary))
    }

    fn add_state(
        &self,
        project: &Project<'_>,
        entry: Option<&Path>,
        manifest: &Manifest,
        commits: &mut Commits<'_>,
    ) -> Result<()> {
        let contents = entry.map(entry::contents).transpose()?.unwrap_or_default();
        let json = serde_json::to_vec(manifest).map_err(|error| failed(error.to_string()))?;
        let files =
            contents.iter().map(|(name, bytes)| (RepoPath::new("entry").child(&name.0), bytes));
        for (name, bytes) in files.chain([(RepoPath::new(MANIFEST), &json)]) {
            let length = format!("data {}\n", bytes.len());
            commits.state.extend(
                [b"M 100644 inline ", &name.quoted_line()[..], length.as_bytes(), bytes, b"\n"]
                    .concat(),
            );
        }
        let mut mentioned = mentions(&contents);
        if let Some(entry) = entry.filter(|_| project.has_reftable()) {
            mentioned.extend(self.reftable_mentions(entry)?);
        }
        mentioned.extend(manifest.summary.tip.iter().chain([&manifest.fork]).cloned());
        for word in mentioned {
            match project.store.find(&word)? {
                Some((id, Kind::Commit)) => drop(commits.mentioned.insert(id)),
                Some((id, kind)) => {
                    let mode = if kind == Kind::Tree { "040000" } else { "100644" };
                    commits.state.extend(format!("M {mode} {id} objects/{id}\n").bytes());
                }
                None => {}
            }
        }
        Ok(())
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
        words.extend(
            bytes.split(u8::is_ascii_whitespace).filter(is_id).map(crate::git::command::text),
        );
    }
    words
}
