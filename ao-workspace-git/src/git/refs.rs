//! Reading refs, commits and the commit graph.
//!
//! These reads are frequent, so git2 does them without starting a process. The git program does
//! them in a repo that git2 cannot open, such as one with a reftable or SHA-256.

use std::path::{Path, PathBuf};

use ao_core::Result;
use git2::{ObjectType, RepositoryOpenFlags as Flags, Sort};

use super::{command::*, ids::*};

pub(crate) enum Object {
    Commit(CommitId),
    Tree(ObjectId),
    Blob(ObjectId),
}

/// The refs as one git directory sees them: the common directory, or a worktree's own.
pub(crate) struct Refs {
    operation: Operation,
    git_dir: PathBuf,
    git2: Option<git2::Repository>,
}

impl Refs {
    pub(crate) fn open(operation: &Operation, git_dir: &Path) -> Self {
        let flags = Flags::NO_SEARCH | Flags::NO_DOTGIT | Flags::BARE;
        let git2 = git2::Repository::open_ext(git_dir, flags, [""; 0]).ok();
        Self { operation: operation.clone(), git_dir: git_dir.to_owned(), git2 }
    }

    fn git(&self, args: &[&str]) -> Command {
        self.operation.git(&self.git_dir, args)
    }

    fn required<T>(&self, read: impl FnOnce() -> Result<T, git2::Error>) -> Result<T> {
        let folder = self.git_dir.display();
        read().map_err(|error| failed(format!("git failed in {folder}: {}", error.message())))
    }

    fn optional<T>(&self, read: Result<T, git2::Error>) -> Result<Option<T>> {
        use git2::ErrorCode::{Ambiguous, InvalidSpec, NotFound, Peel, UnbornBranch};
        match read.as_ref().map_err(git2::Error::code) {
            Err(NotFound | InvalidSpec | Ambiguous | Peel | UnbornBranch) => Ok(None),
            _ => self.required(|| read.map(Some)),
        }
    }

    /// The object that `spec` names, with tags peeled.
    pub(crate) fn find(&self, spec: &str) -> Result<Option<Object>> {
        let (id, kind) = if let Some(repo) = &self.git2 {
            let Some(object) = self.optional(repo.revparse_single(spec))? else { return Ok(None) };
            (object.id().to_string(), object.kind())
        } else {
            let line =
                self.git(&["cat-file", "--batch-check"]).input(format!("{spec}\n")).text()?;
            let [id, kind, _size] = line.split(' ').collect::<Vec<_>>()[..] else {
                return Ok(None);
            };
            (id.to_owned(), ObjectType::from_str(kind))
        };
        Ok(match kind {
            Some(ObjectType::Commit) => Some(Object::Commit(CommitId::new(id))),
            Some(ObjectType::Tree) => Some(Object::Tree(ObjectId::new(id))),
            Some(ObjectType::Blob) => Some(Object::Blob(ObjectId::new(id))),
            Some(ObjectType::Tag) => self.find(&format!("{id}^{{}}"))?,
            _ => None,
        })
    }

    pub(crate) fn commit(&self, spec: &str) -> Result<Option<CommitId>> {
        Ok(if let Some(Object::Commit(id)) = self.find(spec)? { Some(id) } else { None })
    }

    /// The commit with this full or abbreviated id. Other text, as from a forge, finds nothing.
    pub(crate) fn commit_by_id(&self, id: &str) -> Result<Option<CommitId>> {
        let is_id = (4..=64).contains(&id.len()) && id.bytes().all(|it| it.is_ascii_hexdigit());
        if is_id { self.commit(id) } else { Ok(None) }
    }

    /// The first parent is number 1.
    pub(crate) fn parent(&self, commit: &CommitId, number: u8) -> Result<Option<CommitId>> {
        self.commit(&format!("{commit}^{number}"))
    }

    /// The blob or tree at `path` in a commit.
    pub(crate) fn object_at(&self, commit: &CommitId, path: &str) -> Result<Option<ObjectId>> {
        let found = self.find(&format!("{commit}:{path}"))?;
        Ok(if let Some(Object::Tree(id) | Object::Blob(id)) = found { Some(id) } else { None })
    }

    pub(crate) fn tree(&self, commit: &CommitId) -> Result<Option<ObjectId>> {
        self.object_at(commit, "")
    }

    /// The full names of the refs that match a glob.
    pub(crate) fn list(&self, glob: &str) -> Result<Vec<String>> {
        let Some(repo) = &self.git2 else {
            let names = self.git(&["for-each-ref", "--format=%(refname)", glob]).text()?;
            return Ok(names.lines().map(str::to_owned).collect());
        };
        self.required(|| repo.references_glob(glob)?.map(|it| Ok(text(it?.name_bytes()))).collect())
    }

    /// What the ref with exactly this name points at.
    pub(crate) fn target(&self, name: &str) -> Result<Option<CommitId>> {
        Ok(match &self.git2 {
            Some(repo) => self.optional(repo.refname_to_id(name))?.map(CommitId::new),
            None => self.git(&["rev-parse", "-q", "--verify", name]).optional()?.map(CommitId::new),
        })
    }

    /// The ref that a symbolic ref names.
    pub(crate) fn follow(&self, name: &str) -> Result<Option<String>> {
        let Some(repo) = &self.git2 else {
            return self.git(&["symbolic-ref", "-q", name]).optional();
        };
        let reference = self.optional(repo.find_reference(name))?;
        Ok(reference.and_then(|it| it.symbolic_target_bytes().map(text)))
    }

    pub(crate) fn current_branch(&self) -> Result<Option<BranchName>> {
        Ok(self.follow("HEAD")?.as_deref().and_then(BranchName::from_ref))
    }

    /// Where a ref has been, each with the reason, newest first.
    pub(crate) fn reflog(&self, name: &str) -> Result<Vec<(CommitId, String)>> {
        match &self.git2 {
            // git2 would create a log that does not exist.
            Some(repo) if self.required(|| repo.reference_has_log(name))? => {
                let why = |it: &git2::ReflogEntry<'_>| text(it.message_bytes().unwrap_or_default());
                let log = self.required(|| repo.reflog(name))?;
                Ok(log.iter().map(|it| (CommitId::new(it.id_new()), why(&it))).collect())
            }
            None if self.target(name)?.is_some() => {
                let log = ["log", "-g", "--no-show-signature", "--format=%H %gs", name, "--"];
                let log = self.git(&log).text()?;
                let entries = log.lines().filter_map(|line| line.split_once(' '));
                Ok(entries.map(|(id, why)| (CommitId::new(id), why.to_owned())).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    pub(crate) fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        let Some(repo) = &self.git2 else {
            return Ok(self.git(&["merge-base", one, other]).optional()?.map(CommitId::new));
        };
        let base = one.parse().and_then(|one| repo.merge_base(one, other.parse()?));
        Ok(self.optional(base)?.map(CommitId::new))
    }

    pub(crate) fn contains(&self, tip: &CommitId, commit: &CommitId) -> Result<bool> {
        Ok(tip == commit || self.merge_base(tip, commit)?.as_ref() == Some(commit))
    }

    /// The commits that `tips` contain and `hidden` do not, parents first.
    pub(crate) fn range(&self, tips: &[&CommitId], hidden: &[&CommitId]) -> Result<Vec<CommitId>> {
        let Some(repo) = &self.git2 else {
            let git = self.git(&["rev-list", "--topo-order", "--reverse"]);
            let git = git.args(tips.iter().map(ToString::to_string));
            let commits = git.args(hidden.iter().map(|it| format!("^{it}"))).text()?;
            return Ok(commits.lines().map(CommitId::new).collect());
        };
        self.required(|| {
            let mut walk = repo.revwalk()?;
            walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE)?;
            tips.iter().try_for_each(|tip| walk.push(tip.parse()?))?;
            hidden.iter().try_for_each(|tip| walk.hide(tip.parse()?))?;
            walk.map(|id| id.map(CommitId::new)).collect()
        })
    }
}
