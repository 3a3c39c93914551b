//! A project's repo, opened for one job.

use std::{
    cell::OnceCell,
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use ao_core::{Error, ErrorCode, Result, SessionId, ports::Repo};

use crate::{
    disk::{self, IoContext},
    git::command::{NO_HOOKS, Operation, Run, text},
    git::path::{RepoPath, cut, records},
    git::refs::{self as store, Files, Id, Object, Store},
};

/// The oldest git that has every option used here. The newest is `git merge-tree --write-tree`.
const OLDEST_GIT: [u32; 2] = [2, 38];
/// The file that names a branch, or gives another ref's full name, while `ao` changes it.
const MOVING: &str = "moving";

/// All of git's settings, the strongest last.
pub(crate) type Config = std::sync::Arc<[(String, String)]>;

/// By common directory: its settings, and the inode and change time that its `config` file had.
pub(crate) type ConfigCache =
    parking_lot::Mutex<std::collections::HashMap<PathBuf, (Option<(u64, i64, i64)>, Config)>>;

pub(crate) struct Project<'a> {
    pub(crate) job: &'a Operation,
    pub(crate) repo: &'a Repo,
    pub(crate) store: Box<dyn Store + 'a>,
    pub(crate) config: OnceCell<Config>,
}

/// Accepts what `git --version` printed, if that git will do.
pub(crate) fn accept_version(printed: &str) -> Result<String> {
    let version = printed.split(' ').nth(2).unwrap_or(printed);
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    if numbers[..] < OLDEST_GIT[..] {
        let [major, minor] = OLDEST_GIT;
        return Err(Error::new(ErrorCode::ToolTooOld, format!("git {version} is too old"))
            .hint(format!("install git {major}.{minor} or later")));
    }
    Ok(format!("git {version}"))
}

pub(crate) fn discover(job: &Operation, path: &Path) -> Result<Repo> {
    let Some(folder) = path.ancestors().take(2).find(|it| it.is_dir()).filter(|_| path.exists())
    else {
        return Err(Error::new(ErrorCode::NotARepo, format!("{} does not exist", path.display()))
            .hint("give the path of a git repo"));
    };
    let [common_dir, checkout] = store::discover(job, folder)?;
    let mut repo = Repo::default();
    repo.common_dir = common_dir.canonicalize().context("find", &common_dir)?;
    repo.checkout = checkout.canonicalize().context("find", &checkout)?;
    let store = store::open(job, &repo.common_dir);
    if store.target("HEAD")?.is_none() && store.refs("refs/heads/")?.is_empty() {
        let message = format!("{} has no commit to start from", repo.checkout.display());
        return Err(Error::new(ErrorCode::NoCommits, message)
            .hint("make one: `git commit --allow-empty -m start`"));
    }
    Ok(repo)
}

pub(crate) fn has_gone(repo: &Repo) -> Result<bool> {
    Ok(disk::look(&repo.common_dir.join("HEAD"))?.is_none())
}

pub(crate) fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

pub(crate) fn session_ref(session: &SessionId, leaf: impl std::fmt::Display) -> String {
    format!("refs/ao/{session}/{leaf}")
}

impl<'a> Project<'a> {
    pub(crate) fn open(job: &'a Operation, repo: &'a Repo) -> Result<Self> {
        if has_gone(repo)? {
            let message = format!("the repo at {} has gone", repo.checkout.display());
            return Err(Error::new(ErrorCode::NotARepo, message).hint("put it back at that path"));
        }
        Ok(Self { job, repo, store: store::open(job, &repo.common_dir), config: OnceCell::new() })
    }

    /// A path in `ao`'s own folder of the common directory.
    pub(crate) fn own_path(&self, name: &str) -> PathBuf {
        self.repo.common_dir.join("ao").join(name)
    }

    /// Serialises changes to the worktree list and to refs, across data folders too.
    pub(crate) fn lock(&self) -> Result<File> {
        let lock = self.lock_file("lock")?;
        let note = self.own_path(MOVING);
        if let Some(branch) = disk::read(&note)? {
            // The last holder died as it moved this branch, and git would refuse it for ever.
            let name = text(&branch);
            let name = if name.starts_with("refs/") { name } else { branch_ref(&name) };
            disk::delete_file(&self.repo.common_dir.join(format!("{name}.lock")))?;
            disk::delete_file(&note)?;
        }
        Ok(lock)
    }

    /// Makes, moves or deletes a ref that is at `old`. The caller holds [`Self::lock`].
    pub(crate) fn update_ref(
        &self,
        name: &str,
        old: Option<&str>,
        new: Option<&str>,
        why: &str,
    ) -> Result<()> {
        let note = self.own_path(MOVING);
        // A lock file that is there already is another program's.
        if disk::look(&self.repo.common_dir.join(format!("{name}.lock")))?.is_none() {
            disk::write(&note, name)?;
        }
        // A hook could hang while the lock is held. A gc locks each ref briefly as it packs them.
        let mut settings =
            vec![NO_HOOKS, "core.filesRefLockTimeout=1000", "core.packedRefsTimeout=5000"];
        // A worktree is deleted on the strength of these refs, so they must outlast a power cut.
        settings.extend(
            (name.starts_with("refs/ao/") && !name.ends_with("/claim"))
                .then_some("core.fsync=reference"),
        );
        let job = self.job.uninterrupted();
        let git =
            job.git(&self.repo.common_dir, &[]).args(settings.iter().flat_map(|it| ["-c", it]));
        let change = new.map_or(["-d", name], |new| [name, new]);
        let updated =
            git.args(["update-ref", "-m", why]).args(change).args([old.unwrap_or("")]).bytes();
        disk::delete_file(&note).and(updated.map(drop))
    }

    pub(crate) fn git(&self, args: &[&str]) -> Run<'a> {
        self.job.git(&self.repo.common_dir, args)
    }

    /// What `git ls-tree` lists for `args`.
    pub(crate) fn list_tree(&self, args: &[&str]) -> Result<Files> {
        let parse = |record| {
            let (fields, name) = cut(record, b'\t')?;
            let mut fields = str::from_utf8(fields).ok()?.split(' ');
            let mode = u32::from_str_radix(fields.next()?, 8).ok()?;
            Some((RepoPath::new(name), Object { mode, id: fields.nth(1)?.to_owned() }))
        };
        let listed = self.git(&["ls-tree", "-z", "--full-tree"]).args(args).bytes()?;
        Ok(records(&listed).filter_map(parse).collect())
    }

    /// The contents of blobs, up to the first that is missing.
    pub(crate) fn read_blobs<'s>(
        &self,
        specs: impl IntoIterator<Item = &'s str>,
    ) -> Result<Vec<Vec<u8>>> {
        let input: String = specs.into_iter().flat_map(|spec| [spec, "\n"]).collect();
        let output = self.git(&["cat-file", "--batch=%(objectsize)"]).input(input).bytes()?;
        let mut rest = &output[..];
        let next = || {
            let (size, after) = cut(rest, b'\n')?;
            let (blob, after) = after.split_at_checked(text(size).parse().ok()?)?;
            rest = after.get(1..)?;
            Some(blob.to_vec())
        };
        Ok(std::iter::from_fn(next).collect())
    }

    pub(crate) fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.own_path(name);
        disk::make_parent(&path)?;
        let file = File::options().append(true).create(true).open(&path).context("open", &path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => self.job.check_cancelled()?,
                Err(TryLockError::Error(error)) => return Err(error).context("lock", &path),
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    pub(crate) fn tip(&self, branch: &str) -> Result<Option<Id>> {
        self.store.target(&branch_ref(branch))
    }

    /// Points one of `ao`'s own refs at `id`, wherever it was.
    pub(crate) fn set_ref(&self, name: &str, id: Option<&str>) -> Result<()> {
        let _lock = self.lock()?;
        let old = self.store.target(name)?;
        if old.as_deref() == id { Ok(()) } else { self.update_ref(name, old.as_deref(), id, "ao") }
    }

    pub(crate) fn config(&self) -> Result<&[(String, String)]> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let listed = self.git(&["config", "--list", "-z"]).bytes()?;
        let settings = records(&listed).map(text).map(|setting| {
            let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
            (key.to_owned(), value.to_owned())
        });
        Ok(self.config.get_or_init(|| settings.collect()))
    }

    /// Takes the settings from `cache` while the repo's `config` file is unchanged. Every session is
    /// checked whenever any branch moves, which must not cost a process each.
    pub(crate) fn share_config(&self, cache: &ConfigCache) -> Result<()> {
        use std::os::unix::fs::MetadataExt;
        let file = self.repo.common_dir.join("config").metadata().ok();
        let version = file.map(|file| (file.ino(), file.ctime(), file.ctime_nsec()));
        let cached = cache.lock().get(&self.repo.common_dir).filter(|it| it.0 == version).cloned();
        match cached {
            Some((_, config)) => drop(self.config.set(config)),
            None => {
                let config = self.config()?.into();
                cache.lock().insert(self.repo.common_dir.clone(), (version, config));
            }
        }
        Ok(())
    }

    /// One setting. The section and the last part of `key` must be in lower case.
    pub(crate) fn setting(&self, key: &str) -> Result<Option<&str>> {
        Ok(self.config()?.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str()))
    }

    pub(crate) fn flag(&self, key: &str) -> Result<Option<bool>> {
        Ok(self.setting(key)?.and_then(|value| git2::Config::parse_bool(value).ok()))
    }

    /// Changes the repo's config. The caller holds [`Self::lock`].
    pub(crate) fn configure(&self, args: &[&str]) -> Result<()> {
        self.job.git(&self.repo.common_dir, &["config", "--local"]).args(args).bytes().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_by_number() {
        assert_eq!(accept_version("git version 2.39.5 (Apple Git-154)").unwrap(), "git 2.39.5");
        assert_eq!(accept_version("git version 3.0.0-rc1").unwrap(), "git 3.0.0-rc1");
        assert_eq!(accept_version("git version 2.37.7").unwrap_err().code, ErrorCode::ToolTooOld);
    }
}
