//! Gives ao's sessions git worktrees, and saves and restores their work.
//!
//! [`Git`] is the [`Workspace`] that a supervisor is built with. It needs git 2.38 or later.
//!
//! ```no_run
//! # async fn example() -> ao_core::Result<()> {
//! use ao_core::ports::{Wish, Workspace};
//!
//! let git = ao_workspace_git::Git::new("/var/lib/ao");
//! let repo = git.open("/srv/app".as_ref()).await?;
//! let origin = git.plan(&repo, &Wish::default()).await?;
//! println!("a session would start from {} at {}", origin.base, origin.commit);
//! # Ok(()) }
//! ```
//!
//! # Saved work
//!
//! Work is saved as the commit `refs/ao/<session>/<generation>`. Its tree is the worktree's files
//! and its first parent is HEAD, so `git show` and `git diff` read it. Its last parent holds the
//! index, any merge or rebase in progress, file modes and empty folders.
//!
//! What a commit cannot give back exactly is moved to the session's own folder: nested repos,
//! submodules, untracked files over 16 MiB, and files whose bytes git would convert. So are ignored
//! files, which never enter a commit. Only caches are deleted.
//!
//! # Who does what
//!
//! git2 reads refs, commits and the commit graph. The git program does everything else, and also
//! those reads in repos that git2 cannot open.

mod disk;
mod git;
mod making;
mod merging;
mod ownership;
mod saving;
mod trash;
mod watching;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
};

use ao_core::{
    Environment, Error, ErrorCode, Permit, ProjectId, Result, SessionId,
    ports::{
        Branch, BranchFate, Comparison, MergeMethod, Origin, Presence, Removal, Repo, Saved, Site,
        Wish, Workspace, Worktree,
    },
};
use async_trait::async_trait;
use tokio::sync::OnceCell;

use crate::{
    git::command::Operation,
    git::repository::Project,
    git::{remotes as remote, repository as project, scratch},
    ownership as place,
    ownership::SessionWorktree,
    trash::Trash,
    watching::branch_status::MergeCheck,
    watching::ref_watcher::Watch,
};

/// Worktrees of git repos.
#[derive(Debug)]
pub struct Git {
    home: PathBuf,
    trash: Trash,
    configs: Arc<project::ConfigCache>,
    version: OnceCell<String>,
    /// By worktree: held until a change has really ended, which may be after its call is dropped.
    turns: Mutex<HashMap<PathBuf, Weak<tokio::sync::Mutex<()>>>>,
    verdicts: Mutex<HashMap<PathBuf, MergeCheck>>,
    watch: Arc<Watch>,
}

/// No holder of these locks leaves its data half changed, so a poisoned one is still good.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Git {
    /// The workspace of the data folder `home`, in which it uses `trash`, `deeds` and `scratch`.
    /// Nothing is read or made yet.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        let home = home.into();
        Self {
            trash: Trash::of(&home),
            configs: Arc::default(),
            home,
            version: OnceCell::new(),
            turns: Mutex::default(),
            verdicts: Mutex::default(),
            watch: Arc::default(),
        }
    }

    async fn read<T: Send + 'static>(
        &self,
        worktree: &Worktree,
        work: impl FnOnce(&SessionWorktree<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (trash, mut worktree) = (self.trash.clone(), worktree.clone());
        Operation::start(&self.home, worktree.env.clone(), move |job| {
            // git is told this path while it runs in other folders.
            worktree.site.path = disk::resolved(&worktree.site.path);
            work(&SessionWorktree::new(job, &trash, &worktree))
        })
        .await
    }

    async fn change<T: Send + 'static>(
        &self,
        worktree: &Worktree,
        work: impl FnOnce(&SessionWorktree<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let turn = self.turn(&worktree.site.path).lock_owned().await;
        locked(&self.verdicts).remove(&worktree.site.path);
        self.read(worktree, move |place| {
            let _turn = turn;
            work(place)
        })
        .await
    }

    fn turn(&self, path: &Path) -> Arc<tokio::sync::Mutex<()>> {
        let mut turns = locked(&self.turns);
        turns.retain(|_, turn| turn.strong_count() > 0);
        let turn = turns.get(path).and_then(Weak::upgrade).unwrap_or_default();
        turns.insert(path.to_owned(), Arc::downgrade(&turn));
        turn
    }

    async fn in_repo<T: Send + 'static>(
        &self,
        repo: &Repo,
        env: Environment,
        work: impl FnOnce(&Project<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let repo = repo.clone();
        Operation::start(&self.home, env, move |job| work(&Project::open(job, &repo)?)).await
    }
}

fn require_permit(permit: &Permit, worktree: &Worktree) -> Result<()> {
    let (permitted, session) = (permit.session(), &worktree.site.session);
    if permitted == session {
        return Ok(());
    }
    Err(Error::new(
        ErrorCode::NotPermitted,
        format!("a permit for {permitted} cannot end {session}"),
    ))
}

#[async_trait]
impl Workspace for Git {
    async fn check(&self) -> Result<String> {
        let ask = |job: &Operation| {
            project::accept_version(&job.git_from(Path::new("/"), &["version"]).text()?)
        };
        self.version
            .get_or_try_init(|| Operation::start(&self.home, Environment::default(), ask))
            .await
            .cloned()
    }

    async fn open(&self, path: &Path) -> Result<Repo> {
        let path = path.to_owned();
        Operation::start(&self.home, Environment::default(), move |job| {
            project::discover(job, &path)
        })
        .await
    }

    async fn plan(&self, repo: &Repo, wish: &Wish) -> Result<Origin> {
        let wish = wish.clone();
        self.in_repo(repo, wish.env.clone(), move |project| project.plan(&wish)).await
    }

    async fn claim(&self, repo: &Repo, project: &ProjectId, first: u64) -> Result<SessionId> {
        let id = project.clone();
        self.in_repo(repo, Environment::default(), move |project| project.claim(&id, first)).await
    }

    async fn make(&self, worktree: &Worktree, saved: Option<&Saved>) -> Result<()> {
        let saved = saved.cloned();
        self.change(worktree, move |place| place.make(saved.as_ref())).await
    }

    async fn inspect(&self, site: &Site) -> Presence {
        let (home, site) = (self.home.clone(), site.clone());
        let presence = Operation::start(&self.home, Environment::default(), move |_| {
            place::inspect(&home, &site)
        });
        presence.await.unwrap_or_else(|error| Presence::Foreign(error.message))
    }

    async fn save(
        &self,
        worktree: &Worktree,
        generation: u32,
        disposable: &[String],
    ) -> Result<Saved> {
        let disposable = disposable.to_vec();
        self.change(worktree, move |place| place.save(generation, &disposable)).await
    }

    async fn remove(
        &self,
        permit: &Permit,
        worktree: &Worktree,
        saved: Option<&Saved>,
    ) -> Result<Removal> {
        require_permit(permit, worktree)?;
        let saved = saved.cloned();
        self.change(worktree, move |place| place.remove(saved.as_ref())).await
    }

    async fn cancel_removal(&self, worktree: &Worktree, _: &Saved) -> Result<()> {
        self.change(worktree, |place| place.cancel_removal().map(drop)).await
    }

    async fn restore_discarded(&self, worktree: &Worktree, earlier: &Saved) -> Result<()> {
        let earlier = earlier.clone();
        self.change(worktree, move |place| place.restore_discarded(&earlier)).await
    }

    async fn retire_branch(
        &self,
        permit: &Permit,
        worktree: &Worktree,
        merged_head: Option<&str>,
    ) -> Result<BranchFate> {
        require_permit(permit, worktree)?;
        let merged_head = merged_head.map(str::to_owned);
        self.change(worktree, move |&SessionWorktree { job, site, .. }| {
            if project::has_gone(&site.repo)? {
                return Ok(BranchFate::AlreadyGone);
            }
            Project::open(job, &site.repo)?.retire_branch(site, merged_head.as_deref())
        })
        .await
    }

    async fn expire(&self, worktree: &Worktree, saved: &Saved) -> Result<()> {
        let saved = saved.clone();
        self.change(worktree, move |place| place.expire(&saved)).await
    }

    async fn purge(&self, worktree: &Worktree) -> Result<()> {
        self.change(worktree, |place| place.purge()).await
    }

    async fn empty_trash(&self) -> Result<()> {
        let trash = self.trash.clone();
        let empty = move |job: &Operation| trash.empty().and(scratch::delete_abandoned(&job.home));
        Operation::start(&self.home, Environment::default(), empty).await
    }

    async fn leftovers(&self) -> Vec<Error> {
        let trash = self.trash.clone();
        let leftovers =
            Operation::start(&self.home, Environment::default(), move |_| trash.leftovers());
        leftovers.await.unwrap_or_else(|error| vec![error])
    }

    async fn diff(&self, worktree: &Worktree, saved: Option<&Saved>) -> Result<String> {
        let saved = saved.cloned();
        self.read(worktree, move |place| place.diff(saved.as_ref())).await
    }

    async fn is_dirty(&self, worktree: &Worktree) -> Result<bool> {
        self.read(worktree, |place| place.is_dirty()).await
    }

    async fn merge(&self, worktree: &Worktree, method: MergeMethod) -> Result<String> {
        let site = worktree.site.clone();
        let merge = move |project: &Project<'_>| project.merge(&site, method);
        self.in_repo(&worktree.site.repo, worktree.env.clone(), merge).await
    }

    async fn branch(&self, site: &Site) -> Result<Branch> {
        let mut verdict = locked(&self.verdicts).get(&site.path).cloned();
        let own = site.clone();
        let configs = self.configs.clone();
        let look = move |project: &Project<'_>| {
            project.share_config(&configs)?;
            Ok((project.branch(&own, &mut verdict)?, verdict))
        };
        let looked = self.in_repo(&site.repo, Environment::default(), look).await;
        let mut verdicts = locked(&self.verdicts);
        // A verdict whose commits have gone would fail every later look.
        verdicts.remove(&site.path);
        let (branch, verdict) = looked?;
        verdicts.extend(verdict.map(|verdict| (site.path.clone(), verdict)));
        Ok(branch)
    }

    async fn compare(&self, site: &Site, commit: &str) -> Result<Comparison> {
        let (own, commit) = (site.clone(), commit.to_owned());
        self.in_repo(&site.repo, Environment::default(), move |project| {
            project.compare(&own, &commit)
        })
        .await
    }

    async fn remotes(&self, repo: &Repo) -> Result<Vec<String>> {
        self.in_repo(repo, Environment::default(), |project| project.remote_urls()).await
    }

    async fn fetch(&self, repo: &Repo, env: &Environment) -> Result<()> {
        self.in_repo(repo, env.clone(), |project| {
            project.fetch(project.default_branch()?.as_deref(), remote::LONG_WAIT)
        })
        .await
    }

    async fn branches_moved(&self, repo: &Repo, seen: u64) -> u64 {
        self.watch.clone().moved(&repo.common_dir, seen).await
    }
}
