//! A project's repo: reading its config, and changing its refs under a lock.

use std::{
    cell::OnceCell,
    fs::{File, TryLockError},
    path::PathBuf,
};

use ao_core::{Error, ErrorCode, Result, ports::Repo};

use super::{command::*, config::Config, ids::*, path::records, refs::Refs};
use crate::disk::{self, IoContext};

/// The file that names a ref while `ao` changes it. A branch may be given by its short name.
const MOVING: &str = "moving";

/// A repo, opened for one operation.
pub(crate) struct Repository {
    pub(crate) operation: Operation,
    pub(crate) checkout: PathBuf,
    pub(crate) common_dir: PathBuf,
    pub(crate) refs: Refs,
    config: OnceCell<Config>,
}

impl Repository {
    /// This succeeds for a repo that has gone too.
    pub(crate) fn new(operation: Operation, repo: Repo) -> Self {
        let (refs, config) = (Refs::open(&operation, &repo.common_dir), OnceCell::new());
        Self { operation, checkout: repo.checkout, common_dir: repo.common_dir, refs, config }
    }

    /// The same repo, for an operation with other variables.
    pub(crate) fn with_operation(&self, operation: Operation) -> Self {
        let mut repo = Repo::default();
        (repo.checkout, repo.common_dir) = (self.checkout.clone(), self.common_dir.clone());
        Self::new(operation, repo)
    }

    pub(crate) fn exists(&self) -> Result<bool> {
        disk::exists(&self.common_dir.join("HEAD"))
    }

    pub(crate) fn require(&self) -> Result<&Self> {
        let message = format!("the repo at {} has gone", self.checkout.display());
        let gone = Error::new(ErrorCode::NotARepo, message).hint("put it back at that path");
        self.exists()?.then_some(self).ok_or(gone)
    }

    /// The git directory of the project's checkout.
    pub(crate) fn checkout_git_dir(&self) -> PathBuf {
        disk::git_dir_of(&self.checkout).unwrap_or_else(|| self.common_dir.clone())
    }

    pub(crate) fn has_reftable(&self) -> bool {
        self.common_dir.join("reftable").is_dir()
    }

    pub(crate) fn git(&self, args: &[&str]) -> Command {
        self.operation.git(&self.common_dir, args)
    }

    pub(crate) fn tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.refs.target(&branch.to_ref())
    }

    /// The branches whose names keep git from making `branch`, as `fix` does for `fix/login`.
    pub(crate) fn clashes_with(&self, branch: &BranchName) -> Result<Vec<BranchName>> {
        let mut clashes = Vec::new();
        for above in branch.match_indices('/').map(|(slash, _)| BranchName::new(&branch[..slash])) {
            clashes.extend(self.tip(&above)?.and(Some(above)));
        }
        let below = self.refs.list(&format!("{}/**", branch.to_ref()))?;
        clashes.extend(below.iter().filter_map(|name| BranchName::from_ref(name)));
        Ok(clashes)
    }

    /// A path in `ao`'s own folder of the common directory.
    pub(crate) fn own_path(&self, name: &str) -> PathBuf {
        self.common_dir.join("ao").join(name)
    }

    pub(crate) fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.own_path(name);
        disk::make_parent(&path)?;
        let file = File::options().append(true).create(true).open(&path).context("open", &path)?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => self.operation.check_cancelled()?,
                Err(TryLockError::Error(error)) => return Err(error).context("lock", &path),
            }
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }

    /// Serialises changes to refs and to the list of worktrees, across data folders too. No hook
    /// or filter may run while it is held, since one that hangs would hold up every session.
    pub(crate) fn lock(&self) -> Result<File> {
        let lock = self.lock_file("lock")?;
        if let Some(name) = disk::read(&self.own_path(MOVING))?.as_deref().map(text) {
            // The last holder died while changing this ref, and may have left git's lock on it.
            let name = BranchName::parse(&name).map_or(name, |branch| branch.to_ref());
            disk::delete_file(&self.ref_lock(&name))?;
            disk::delete_file(&self.own_path(MOVING))?;
        }
        Ok(lock)
    }

    pub(crate) fn ref_lock(&self, name: &str) -> PathBuf {
        self.common_dir.join(format!("{name}.lock"))
    }

    /// Runs `git update-ref` with `args` on the ref `name`. The caller holds [`Self::lock`].
    pub(crate) fn update_ref(&self, name: &str, settings: &[&str], args: &[&str]) -> Result<()> {
        // A lock file that exists already is another program's.
        if !disk::exists(&self.ref_lock(name))? {
            disk::write(&self.own_path(MOVING), name)?;
        }
        // This is quick, and is never cancelled, because a killed git could leave its lock files.
        let operation = Operation { cancellation: Default::default(), ..self.operation.clone() };
        // A gc locks each ref briefly while it packs them.
        let common = [NO_HOOKS, "core.filesRefLockTimeout=1000", "core.packedRefsTimeout=5000"];
        let git = operation.git(&self.common_dir, &[]).settings(&common).settings(settings);
        let updated = git.args(["update-ref", name]).args(args).run();
        disk::delete_file(&self.own_path(MOVING)).and(updated)
    }

    /// Points one of `ao`'s own refs at a commit, in a way that outlasts a power cut.
    pub(crate) fn set_ref(&self, name: &str, commit: &CommitId) -> Result<()> {
        let _lock = self.lock()?;
        self.update_ref(name, &["core.fsync=reference"], &[commit])
    }

    /// The command whose answer [`Self::hooks_folder`] takes.
    pub(crate) fn ask_for_hooks_path(&self) -> Command {
        self.git(&["config", "--type=path", "core.hooksPath"])
    }

    /// The hooks of the project's own checkout, which no session can have changed.
    pub(crate) fn hooks_folder(&self, setting: Option<String>) -> PathBuf {
        setting.map_or(self.common_dir.join("hooks"), |path| self.checkout.join(path))
    }

    /// The [cached](super::config) settings. For one that a user sets globally, ask git instead.
    pub(crate) fn config(&self) -> Result<&Config> {
        if let Some(config) = self.config.get() {
            return Ok(config);
        }
        let config = self.operation.configs.get(&self.common_dir.join("config"), || {
            let listed = self.git(&["config", "--list", "-z"]).bytes()?;
            let settings = records(&listed).map(text).map(|setting| {
                let (key, value) = setting.split_once('\n').unwrap_or((&setting, "true"));
                (key.to_owned(), value.to_owned())
            });
            Ok(settings.collect())
        })?;
        Ok(self.config.get_or_init(|| config))
    }

    /// One setting. The section and the last part of `key` must be in lower case.
    pub(crate) fn setting(&self, key: &str) -> Result<Option<&str>> {
        Ok(self.config()?.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str()))
    }

    pub(crate) fn flag(&self, key: &str) -> Result<Option<bool>> {
        Ok(self.setting(key)?.and_then(|value| git2::Config::parse_bool(value).ok()))
    }
}
