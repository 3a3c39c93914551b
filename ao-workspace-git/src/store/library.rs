//! The store through git2.

use std::{
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use ao_core::Result;
use git2::{ErrorCode, ObjectType, Odb, Oid, Repository, RepositoryOpenFlags, Sort, Tree};

use super::{Files, Id, Kind, Object, Store, TREE};
use crate::{
    job::{failed, text},
    name::{Name, cut},
};

type Git2<T> = Result<T, git2::Error>;

pub(super) struct Library(Repository);

pub(super) fn discover(path: &Path) -> Option<[PathBuf; 2]> {
    let mut repo = Repository::open_ext(path, RepositoryOpenFlags::empty(), [""; 0]).ok()?;
    if repo.is_worktree() {
        repo = Repository::open(repo.commondir()).ok()?;
    }
    Some([repo.commondir(), repo.workdir().unwrap_or(repo.commondir())].map(Path::to_owned))
}

impl Library {
    pub(super) fn open(git_dir: &Path) -> Option<Self> {
        use RepositoryOpenFlags as Flags;
        let flags = Flags::NO_SEARCH | Flags::NO_DOTGIT | Flags::BARE;
        Repository::open_ext(git_dir, flags, [""; 0]).ok().map(Self)
    }

    fn ask<T>(&self, question: impl FnOnce(&Repository) -> Git2<T>) -> Result<T> {
        question(&self.0).map_err(|error| {
            failed(format!("git failed in {}: {}", self.0.path().display(), error.message()))
        })
    }

    fn seek<T>(&self, question: impl FnOnce(&Repository) -> Git2<T>) -> Result<Option<T>> {
        use ErrorCode::{Ambiguous, InvalidSpec, NotFound, Peel, UnbornBranch};
        self.ask(|repo| match question(repo) {
            Err(e)
                if matches!(e.code(), NotFound | InvalidSpec | Ambiguous | Peel | UnbornBranch) =>
            {
                Ok(None)
            }
            result => result.map(Some),
        })
    }
}

fn tree_of<'a>(repo: &'a Repository, spec: &str) -> Git2<Tree<'a>> {
    repo.revparse_single(spec)?.peel_to_tree()
}

fn swap(repo: &Repository, name: &str, old: Oid, new: Option<&str>, why: &str) -> Git2<()> {
    if let Some(new) = new {
        return repo.reference_matching(name, new.parse()?, true, old, why).map(drop);
    }
    let mut reference = repo.find_reference(name)?;
    if reference.target() != Some(old) {
        return Err(git2::Error::from_str(&format!("{name} has moved")));
    }
    reference.delete()
}

/// Writes the tree of `files`, whose names all begin with the same folder of `depth` bytes.
///
/// The order of full names is the order that trees need. git2's own builder would look up every
/// blob, which is slow, and fails in a partial clone.
fn write_tree(odb: &Odb<'_>, mut files: &[(&Name, &Object)], depth: usize) -> Git2<Oid> {
    let mut tree = Vec::new();
    while let Some((name, object)) = files.first() {
        let rest = &name.0[depth..];
        let (mode, entry, id, count) = match cut(rest, b'/') {
            Some((folder, _)) => {
                let prefix = &name.0[..=depth + folder.len()];
                let count = files.partition_point(|(name, _)| name.0.starts_with(prefix));
                (TREE, folder, write_tree(odb, &files[..count], prefix.len())?, count)
            }
            None => (object.mode, rest, object.id.parse()?, 1),
        };
        for part in [format!("{mode:o} ").as_bytes(), entry, b"\0", id.as_bytes()] {
            tree.extend_from_slice(part);
        }
        files = &files[count..];
    }
    odb.write(ObjectType::Tree, &tree)
}

impl Store for Library {
    fn find(&self, spec: &str) -> Result<Option<(Id, Kind)>> {
        self.seek(|repo| {
            let mut object = repo.revparse_single(spec)?;
            if object.kind() == Some(ObjectType::Tag) {
                object = object.peel(ObjectType::Any)?;
            }
            let kind = match object.kind() {
                Some(ObjectType::Commit) => Kind::Commit,
                Some(ObjectType::Tree) => Kind::Tree,
                _ => Kind::Blob,
            };
            Ok((object.id().to_string(), kind))
        })
    }

    fn refs(&self, folder: &str) -> Result<Vec<String>> {
        self.ask(|repo| {
            repo.references_glob(&format!("{folder}*"))?
                .map(|reference| Ok(text(reference?.name_bytes())))
                .collect()
        })
    }

    fn target(&self, name: &str) -> Result<Option<Id>> {
        self.seek(|repo| Ok(repo.refname_to_id(name)?.to_string()))
    }

    fn follow(&self, name: &str) -> Result<Option<String>> {
        Ok(self
            .seek(|repo| Ok(repo.find_reference(name)?.symbolic_target_bytes().map(text)))?
            .flatten())
    }

    fn swap(&self, name: &str, old: Option<&str>, new: Option<&str>, why: &str) -> Result<()> {
        self.ask(|repo| {
            let old = old.map_or(Ok(Oid::ZERO_SHA1), str::parse)?;
            // Like git itself, wait out another program's brief hold on a ref.
            for _ in 0..100 {
                match swap(repo, name, old, new, why) {
                    Err(error) if error.code() == ErrorCode::Locked => {
                        thread::sleep(Duration::from_millis(10));
                    }
                    result => return result,
                }
            }
            swap(repo, name, old, new, why)
        })
    }

    fn reflog(&self, name: &str) -> Result<Vec<(Id, String)>> {
        self.ask(|repo| {
            // Reading a log that is not there would create it.
            if !repo.reference_has_log(name)? {
                return Ok(Vec::new());
            }
            let log = repo.reflog(name)?;
            let entries = log.iter().map(|entry| {
                (entry.id_new().to_string(), text(entry.message_bytes().unwrap_or_default()))
            });
            Ok(entries.collect())
        })
    }

    fn config(&self) -> Result<Vec<(String, String)>> {
        self.ask(|repo| {
            let mut settings = Vec::new();
            repo.config()?.entries(None)?.for_each(|entry| {
                let value = if entry.has_value() { entry.value_bytes() } else { b"true" };
                settings.push((text(entry.name_bytes()), text(value)));
            })?;
            Ok(settings)
        })
    }

    fn read(&self, blob: &str) -> Result<Vec<u8>> {
        self.ask(|repo| Ok(repo.revparse_single(blob)?.peel_to_blob()?.content().to_vec()))
    }

    fn write(&self, kind: Kind, bytes: &[u8]) -> Result<Id> {
        let kind = match kind {
            Kind::Blob => ObjectType::Blob,
            Kind::Tree => ObjectType::Tree,
            Kind::Commit => ObjectType::Commit,
        };
        self.ask(|repo| Ok(repo.odb()?.write(kind, bytes)?.to_string()))
    }

    fn write_tree(&self, files: &Files) -> Result<Id> {
        let files: Vec<_> = files.iter().collect();
        self.ask(|repo| Ok(write_tree(&repo.odb()?, &files, 0)?.to_string()))
    }

    fn merge_base(&self, one: &str, other: &str) -> Result<Option<Id>> {
        self.seek(|repo| Ok(repo.merge_base(one.parse()?, other.parse()?)?.to_string()))
    }

    fn range(&self, tips: &[&str], hidden: &[&str]) -> Result<Vec<Id>> {
        self.ask(|repo| {
            let mut walk = repo.revwalk()?;
            walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
            tips.iter().try_for_each(|tip| walk.push(tip.parse()?))?;
            hidden.iter().try_for_each(|tip| walk.hide(tip.parse()?))?;
            walk.map(|id| Ok(id?.to_string())).collect()
        })
    }

    fn changed(&self, old: &str, new: &str) -> Result<Vec<Name>> {
        self.ask(|repo| {
            let mut changed = Vec::new();
            let trees = [Some(tree_of(repo, old)?), Some(tree_of(repo, new)?)];
            compare(repo, &Name::default(), trees, &mut changed)?;
            Ok(changed)
        })
    }

    fn merge(&self, base: &str, ours: &str, theirs: &str) -> Result<Result<Id, Vec<Name>>> {
        self.ask(|repo| {
            let [base, ours, theirs] = [base, ours, theirs].map(|commit| tree_of(repo, commit));
            let mut index = repo.merge_trees(&base?, &ours?, &theirs?, None)?;
            if !index.has_conflicts() {
                return Ok(Ok(index.write_tree_to(repo)?.to_string()));
            }
            let conflicts = index.conflicts()?.collect::<Git2<Vec<_>>>()?.into_iter();
            let sides = conflicts.filter_map(|sides| sides.our.or(sides.their).or(sides.ancestor));
            Ok(Err(sides.map(|side| Name(side.path)).collect()))
        })
    }
}

/// Adds the files that differ to `changed`. Unlike git2's diff, it never enters equal folders.
fn compare(
    repo: &Repository,
    folder: &Name,
    trees: [Option<Tree<'_>>; 2],
    changed: &mut Vec<Name>,
) -> Git2<()> {
    let mut entries = std::collections::BTreeMap::<_, [Option<(i32, Oid)>; 2]>::new();
    for (side, tree) in trees.iter().enumerate() {
        for entry in tree.iter().flatten() {
            let sides = entries.entry(entry.name_bytes().to_vec()).or_default();
            sides[side] = Some((entry.filemode(), entry.id()));
        }
    }
    let is_tree = |(mode, _): &(i32, Oid)| mode.cast_unsigned() == TREE;
    for (name, sides) in entries.into_iter().filter(|(_, [old, new])| old != new) {
        let name = folder.child(name);
        let [old, new] = sides.map(|side| side.filter(is_tree).map(|(_, id)| repo.find_tree(id)));
        compare(repo, &name, [old.transpose()?, new.transpose()?], changed)?;
        if !sides.iter().flatten().all(is_tree) {
            changed.push(name);
        }
    }
    Ok(())
}
