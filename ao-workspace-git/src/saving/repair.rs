//! Replacing a snapshot that has lost objects with one that holds what is left.

use std::collections::HashSet;

use ao_core::{Error, Result, text::counted};

use super::snapshot;
use crate::{git::*, session::Session};

/// Moves the ref `name`, which also lets `git gc` run again. Returns the error that tells the user
/// what was lost.
pub(crate) fn repair(session: &Session, name: &str, damaged: &CommitId) -> Result<Error> {
    let (repo, id) = (&session.repo, &session.site.session);
    let head = snapshot::manifest(repo, damaged)?.head;
    let state = snapshot::state_commit(repo, damaged)?;
    let list = repo.git(&["rev-list", "--missing=print"]);
    let objects = snapshot::list_objects(list, session, damaged)?.text()?;
    let scratch = &Scratch::new(repo)?;
    let mut filter = Filter { scratch, objects: objects.lines().collect(), lost: Vec::new() };
    let (state_tree, files) = (filter.tree(&state, ".git/")?, filter.tree(damaged, "")?);
    let parents = repo.git(&["rev-parse", &format!("{state}^@")]).text()?;
    let state_parents = parents.lines().map(CommitId::new).collect();
    let state = format!("M 040000 {state_tree} \"\"\n").into_bytes();
    let draft = snapshot::Draft { session, scratch, head, files, state_parents, state };
    draft.publish(&draft.write()?.0, name)?;

    let count = counted(filter.lost.len(), "path");
    Ok(failed(format!("the repo no longer has {count} of the saved work of {id}"))
        .hint(format!("run `ao restore {id}` again to get the rest of the work"))
        .detail(filter.lost.join("\n")))
}

struct Filter<'a> {
    scratch: &'a Scratch<'a>,
    /// The snapshot's own objects, with `?` before those that are missing.
    objects: HashSet<&'a str>,
    lost: Vec<String>,
}

impl Filter<'_> {
    /// Writes a tree again without its missing objects. `prefix` is its path, for the report.
    fn tree(&mut self, tree: &str, prefix: &str) -> Result<ObjectId> {
        let mut records = Vec::new();
        for (name, mut item) in list_tree(self.scratch.repo, &[tree])? {
            if self.objects.contains(&*format!("?{}", item.id)) {
                self.lost.push(format!("{prefix}{name}"));
                continue;
            } else if item.mode == TREE && self.objects.contains(&*item.id) {
                item.id = self.tree(&item.id, &format!("{prefix}{name}/"))?;
            }
            records.extend(item.record(&name));
        }
        self.scratch.git(&["mktree", "-z", "--missing"]).input(records).text().map(ObjectId::new)
    }
}
