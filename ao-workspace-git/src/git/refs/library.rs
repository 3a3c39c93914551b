//! The store through git2.

use std::path::{Path, PathBuf};

use ao_core::Result;
use git2::{ErrorCode, ObjectType, Repository, RepositoryOpenFlags, Sort};

use super::{Id, Kind, Store};
use crate::git::command::{failed, text};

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
}
