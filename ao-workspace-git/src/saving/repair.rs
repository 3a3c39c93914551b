//! Replacing a snapshot that has lost objects with one that holds what is left.

use std::collections::HashSet;

use ao_core::{
    Error, Result,
    ports::{Saved, Site},
    text::counted,
};

use crate::{
    git::command::failed,
    git::path::RepoPath,
    git::refs::{Id, TREE},
    git::repository::Project,
    git::scratch::Scratch,
    saving::snapshot::Commits,
};

/// Repoints the ref of `saved`, which also lets `git gc` run again. Returns the error that tells
/// the user what was lost.
pub(crate) fn salvage(
    project: &Project<'_>,
    site: &Site,
    saved: &Saved,
    snapshot: &str,
) -> Result<Error> {
    let (manifest, state) = (project.manifest(snapshot)?, project.state_of(snapshot)?);
    let scratch = Scratch::new(project, None, None)?;
    let objects =
        project.git(&[]).args(project.list_own_objects(site, snapshot, "print")?).text()?;
    let mut filter = Filter { scratch: &scratch, objects: objects.lines().collect(), lost: vec![] };
    let state_tree = filter.tree(&format!("{state}^{{tree}}"), &RepoPath::new(".git"))?;
    let files = filter.tree(&format!("{snapshot}^{{tree}}"), &RepoPath::default())?;
    let mentioned = project.git(&["rev-parse", &format!("{state}^@")]).text()?;
    let commits = Commits {
        head: manifest.head.as_deref(),
        files: &files,
        mentioned: mentioned.lines().map(Id::from).collect(),
        state: format!("M 040000 {state_tree} \"\"\n").into_bytes(),
    };
    let (commit, _) = commits.write(&scratch, site)?;
    scratch.publish_snapshot(site, &commit, &saved.reference)?;

    let (count, session) = (counted(filter.lost.len(), "path"), &site.session);
    let message = format!("the repo no longer has {count} of the saved work of {session}");
    let lost: Vec<_> = filter.lost.iter().map(RepoPath::to_string).collect();
    let hint = format!("run `ao restore {session}` again to get the rest of the work");
    Ok(failed(message).hint(hint).detail(lost.join("\n")))
}

struct Filter<'a> {
    scratch: &'a Scratch<'a>,
    /// The snapshot's own objects, with `?` before those that are missing.
    objects: HashSet<&'a str>,
    lost: Vec<RepoPath>,
}

impl Filter<'_> {
    /// Writes `tree` again without its missing objects.
    fn tree(&mut self, tree: &str, folder: &RepoPath) -> Result<Id> {
        let mut entries = Vec::new();
        for (name, mut object) in self.scratch.project.list_tree(&[tree])? {
            if self.objects.contains(format!("?{}", object.id).as_str()) {
                self.lost.push(folder.child(&name.0));
                continue;
            }
            if object.mode == TREE && self.objects.contains(object.id.as_str()) {
                object.id = self.tree(&object.id, &folder.child(&name.0))?;
            }
            entries.extend(object.record(&name));
        }
        self.scratch.git(&["mktree", "-z", "--missing"]).input(entries).text()
    }
}
