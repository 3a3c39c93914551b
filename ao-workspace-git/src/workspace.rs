//! Implements the [`Workspace`] port by calling the other modules.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use ao_core::{
    ChangeSize, Environment, Error, ErrorCode, Permit, ProjectId, Result, SessionId, ports::*,
};
use parking_lot::Mutex;

use crate::{
    git::{self, CommitId, Operation, Repository, SingleFlight, fetch, remotes},
    making::{self, checkout, plan, standby},
    merging::{self, base, candidate, conflicts, queue_worktree},
    ownership::{self, Folder},
    saving::{diff, discarded, kept_files, remove, save},
    session::Session,
    trash::Trash,
    watching::{branch_status, ref_watcher::RefWatcher},
};

/// Worktrees of git repos.
pub struct Git {
    pub(crate) home: Arc<Path>,
    pub(crate) trash: Trash,
    version: tokio::sync::OnceCell<String>,
    /// One for each worktree that is being changed. It is held until the change has really ended,
    /// which may be after its future is dropped.
    locks: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
    configs: Arc<git::ConfigCache>,
    fetches: Arc<SingleFlight<Result<Option<CommitId>>>>,
    checks: Arc<branch_status::MergeChecks>,
    /// By the repo's common directory.
    conflicts: Mutex<HashMap<PathBuf, Arc<Mutex<conflicts::ConflictCache>>>>,
    watcher: Arc<RefWatcher>,
}

/// It leaves out the cached settings, which may hold tokens.
impl std::fmt::Debug for Git {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Git").field("home", &self.home).finish_non_exhaustive()
    }
}

impl Git {
    /// The workspace of the data folder `home`, in which it uses the folders `trash`, `deeds` and
    /// `scratch`. Nothing is read or made yet.
    pub fn new(home: impl Into<PathBuf>) -> Self {
        let (version, locks, configs, checks, conflicts, watcher) = Default::default();
        let home: Arc<Path> = home.into().into();
        let (trash, fetches) = (Trash::new(&home), Arc::new(SingleFlight::new()));
        Self { trash, home, version, locks, configs, fetches, checks, conflicts, watcher }
    }

    /// Runs `work` on a blocking thread, and cancels it if the returned future is dropped.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        env: Option<&Environment>,
        work: impl FnOnce(Operation) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (home, configs, fetches) =
            (self.home.clone(), self.configs.clone(), self.fetches.clone());
        let env = Arc::new(env.cloned().unwrap_or_default());
        let operation = Operation { home, env, configs, fetches, cancellation: Default::default() };
        let _cancel_on_drop = operation.cancellation.clone().drop_guard();
        tokio::task::spawn_blocking(|| operation.check_cancelled().and_then(|()| work(operation)))
            .await
            .map_err(|error| Error::new(ErrorCode::Internal, format!("git work broke: {error}")))?
    }

    pub(crate) async fn in_repo<T: Send + 'static>(
        &self,
        repo: &Repo,
        env: Option<&Environment>,
        work: impl FnOnce(&Repository) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let repo = repo.clone();
        self.run(env, |operation| work(Repository::new(operation, repo).require()?)).await
    }

    async fn read<T: Send + 'static>(
        &self,
        worktree: &Worktree,
        work: impl FnOnce(&Folder<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (Worktree { site, keep, env, .. }, trash) = (worktree.clone(), self.trash.clone());
        let work = move |operation| {
            let session = &Session::new(operation, site);
            let (repo, path) = (&session.repo, &session.site.path);
            work(&Folder { session, repo, path, keep: &keep, trash: &trash })
        };
        self.run(Some(&env), work).await
    }

    pub(crate) async fn change<T: Send + 'static>(
        &self,
        worktree: &Worktree,
        work: impl FnOnce(&Folder<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let lock = self.lock_for(&worktree.site.path).lock_owned().await;
        self.checks.lock().remove(&worktree.site.session);
        let work_then_unlock = move |folder: &Folder<'_>| (work(folder), drop(lock)).0;
        self.read(worktree, work_then_unlock).await
    }

    async fn in_queue<T: Send + 'static>(
        &self,
        repo: &Repo,
        queue: &QueueSite,
        work: impl FnOnce(&Repository, &QueueSite) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let lock = self.lock_for(&queue.path).lock_owned().await;
        let (repo, site) = (repo.clone(), queue.clone());
        let work_then_unlock =
            move |operation| (work(&Repository::new(operation, repo), &site), drop(lock)).0;
        self.run(Some(&queue.env), work_then_unlock).await
    }

    fn lock_for(&self, path: &Path) -> Arc<tokio::sync::Mutex<()>> {
        let mut locks = self.locks.lock();
        locks.retain(|_, lock| Arc::strong_count(lock) > 1);
        locks.entry(path.to_owned()).or_default().clone()
    }
}

fn require_permit(permit: &Permit, worktree: &Worktree) -> Result<()> {
    let (permitted, session) = (permit.session(), &worktree.site.session);
    let message = format!("a permit for {permitted} cannot end {session}");
    if permitted == session { Ok(()) } else { Err(Error::new(ErrorCode::NotPermitted, message)) }
}

#[async_trait::async_trait]
impl Workspace for Git {
    async fn check(&self) -> Result<String> {
        let ask =
            |it: Operation| git::accept_version(&it.git_from("/".as_ref(), &["version"]).text()?);
        self.version.get_or_try_init(|| self.run(None, ask)).await.cloned()
    }

    async fn open(&self, path: &Path) -> Result<Repo> {
        let path = path.to_owned();
        self.run(None, move |operation| git::discover(&operation, &path)).await
    }

    async fn plan(&self, repo: &Repo, request: &BranchRequest) -> Result<Origin> {
        let own = request.clone();
        self.in_repo(repo, Some(&request.env), move |repo| plan::plan(repo, &own)).await
    }

    async fn examine(&self, repo: &Repo, path: &Path, request: &BranchRequest) -> Result<Origin> {
        let (path, own) = (path.to_owned(), request.clone());
        self.in_repo(repo, Some(&request.env), move |repo| plan::examine(repo, &path, &own)).await
    }

    async fn claim(&self, repo: &Repo, project: &ProjectId, first: u64) -> Result<SessionId> {
        let project = project.clone();
        self.in_repo(repo, None, move |repo| plan::claim(repo, &project, first)).await
    }

    async fn make(&self, worktree: &Worktree, saved: Option<&Saved>) -> Result<Vec<String>> {
        let (saved, local) = (saved.cloned(), worktree.local_files.clone());
        self.change(worktree, move |folder| checkout::make(folder, saved.as_ref(), &local)).await
    }

    async fn inspect(&self, site: &Site) -> Presence {
        let site = site.clone();
        let presence = self.run(None, move |operation| ownership::inspect(&operation.home, &site));
        presence.await.unwrap_or_else(|error| Presence::Foreign(error.message))
    }

    async fn save(&self, worktree: &Worktree, generation: u32, caches: &[String]) -> Result<Saved> {
        let caches = caches.to_vec();
        self.change(worktree, move |folder| save::save(folder, generation, &caches)).await
    }

    async fn restore_discarded(&self, worktree: &Worktree, earlier: &Saved) -> Result<()> {
        let earlier = earlier.clone();
        self.change(worktree, move |folder| discarded::restore(folder, &earlier)).await
    }

    async fn remove(
        &self,
        permit: &Permit,
        worktree: &Worktree,
        saved: Option<&Saved>,
    ) -> Result<Removal> {
        require_permit(permit, worktree)?;
        let saved = saved.cloned();
        self.change(worktree, move |folder| remove::remove(folder, saved.as_ref())).await
    }

    async fn cancel_removal(&self, worktree: &Worktree, _: &Saved) -> Result<()> {
        self.change(worktree, |folder| kept_files::cancel_removal(folder).map(drop)).await
    }

    async fn retire_branch(
        &self,
        permit: &Permit,
        worktree: &Worktree,
        merged_head: Option<&str>,
    ) -> Result<BranchFate> {
        require_permit(permit, worktree)?;
        let head = merged_head.map(str::to_owned);
        self.change(worktree, move |it| merging::detect::delete_if_merged(it.session, head)).await
    }

    async fn expire(&self, worktree: &Worktree, saved: &Saved) -> Result<()> {
        let saved = saved.clone();
        self.change(worktree, move |folder| kept_files::expire(folder, &saved)).await
    }

    async fn purge(&self, worktree: &Worktree) -> Result<()> {
        self.change(worktree, remove::purge).await
    }

    async fn empty_trash(&self) -> Result<()> {
        let trash = self.trash.clone();
        self.run(None, move |it| trash.empty().and(git::delete_abandoned_scratch(&it.home))).await
    }

    async fn leftovers(&self) -> Vec<Error> {
        let trash = self.trash.clone();
        self.run(None, move |_| trash.leftovers()).await.unwrap_or_else(|error| vec![error])
    }

    async fn diff(&self, worktree: &Worktree, saved: Option<&Saved>) -> Result<String> {
        let saved = saved.cloned();
        self.read(worktree, move |folder| diff::diff(folder, saved.as_ref(), None)).await
    }

    async fn diff_since(
        &self,
        worktree: &Worktree,
        saved: Option<&Saved>,
        since: &str,
    ) -> Result<String> {
        let (saved, since) = (saved.cloned(), CommitId::new(since));
        self.read(worktree, move |folder| diff::diff(folder, saved.as_ref(), Some(&since))).await
    }

    async fn size(&self, site: &Site) -> Result<ChangeSize> {
        let site = site.clone();
        self.run(None, move |it| branch_status::size(&Session::new(it, site))).await
    }

    async fn follow_base(&self, worktree: &Worktree) -> Result<Option<String>> {
        self.change(worktree, making::follow_base::follow_base).await
    }

    async fn newest_base(&self, site: &Site) -> Result<Option<String>> {
        let site = site.clone();
        self.run(None, |it| Ok(Session::new(it, site).newest_base()?.map(|it| it.to_string())))
            .await
    }

    async fn setup_files(
        &self,
        worktree: &Worktree,
        patterns: Option<&[String]>,
    ) -> Result<SetupFiles> {
        let patterns = patterns.map(<[_]>::to_vec);
        self.read(worktree, move |it| standby::setup_files(it.session, patterns.as_deref())).await
    }

    async fn take_standby(&self, worktree: &Worktree, from: &StandbyPlace) -> Result<()> {
        let (from, local) = (from.clone(), worktree.local_files.clone());
        self.change(worktree, move |folder| standby::take(folder, &from, &local)).await
    }

    async fn discard_standby(&self, worktree: &Worktree, branch: &str) -> Result<()> {
        let branch = branch.to_owned();
        self.change(worktree, move |folder| standby::discard(folder, &branch)).await
    }

    async fn is_dirty(&self, worktree: &Worktree) -> Result<bool> {
        self.read(worktree, diff::is_dirty).await
    }

    async fn find_base(&self, repo: &Repo, queue: &QueueSite) -> Result<BaseTip> {
        self.in_queue(repo, queue, |repo, queue| base::find(repo.require()?, &queue.base)).await
    }

    async fn build_candidate(
        &self,
        repo: &Repo,
        queue: &QueueSite,
        start: &str,
        heads: &[Head],
    ) -> Result<Candidate> {
        let (start, heads, trash) = (start.to_owned(), heads.to_vec(), self.trash.clone());
        self.in_queue(repo, queue, move |repo, queue| {
            candidate::build(repo.require()?, queue, &start, &heads, &trash)
        })
        .await
    }

    async fn note_setup(&self, repo: &Repo, queue: &QueueSite, setup: Option<&str>) -> Result<()> {
        let name = setup.map(str::to_owned);
        self.in_queue(repo, queue, move |repo, queue| {
            queue_worktree::note_setup(repo, &queue.path, name.as_deref())
        })
        .await
    }

    async fn move_base(
        &self,
        repo: &Repo,
        queue: &QueueSite,
        from: &str,
        to: &str,
    ) -> Result<bool> {
        let [from, to] = [from, to].map(CommitId::new);
        self.in_queue(repo, queue, move |repo, queue| {
            base::fast_forward(repo.require()?, queue, &from, &to)
        })
        .await
    }

    async fn base_contains(&self, repo: &Repo, queue: &QueueSite, commit: &str) -> Result<bool> {
        let commit = commit.to_owned();
        self.in_queue(repo, queue, move |repo, queue| {
            base::contains(repo.require()?, &queue.base, &commit)
        })
        .await
    }

    async fn remove_queue(&self, repo: &Repo, queue: &QueueSite) -> Result<()> {
        let trash = self.trash.clone();
        self.in_queue(repo, queue, move |repo, queue| {
            queue_worktree::remove(repo, &queue.path, &trash)
        })
        .await
    }

    async fn conflicts(&self, sites: &[Site]) -> Result<Vec<Vec<String>>> {
        let Some(repo) = sites.first().map(|site| site.repo.common_dir.clone()) else {
            return Ok(Vec::new());
        };
        let (sites, cache) =
            (sites.to_vec(), self.conflicts.lock().entry(repo).or_default().clone());
        self.run(None, move |operation| {
            let sessions: Vec<_> =
                sites.into_iter().map(|site| Session::new(operation.clone(), site)).collect();
            conflicts::find(&sessions, &mut cache.lock())
        })
        .await
    }

    async fn push(&self, worktree: &Worktree, to: &str) -> Result<Pushed> {
        let to = git::BranchName::new(to);
        self.read(worktree, move |folder| merging::push::push(folder, &to)).await
    }

    async fn branch(&self, site: &Site) -> Result<Branch> {
        let (site, checks) = (site.clone(), self.checks.clone());
        self.run(None, move |it| branch_status::status(&Session::new(it, site), &checks)).await
    }

    async fn compare(&self, site: &Site, commit: &str) -> Result<Comparison> {
        let (site, commit) = (site.clone(), commit.to_owned());
        self.run(None, move |it| branch_status::compare(&Session::new(it, site), &commit)).await
    }

    async fn remotes(&self, repo: &Repo) -> Result<Vec<String>> {
        self.in_repo(repo, None, remotes::urls).await
    }

    async fn fetch(&self, repo: &Repo, env: &Environment) -> Result<()> {
        let fetch = |repo: &Repository| {
            fetch::all(repo, remotes::default_base(repo)?.as_deref(), fetch::LONG_WAIT)
        };
        self.in_repo(repo, Some(env), fetch).await
    }

    async fn branches_moved(&self, repo: &Repo, seen: u64) -> u64 {
        self.watcher.clone().moved(&repo.common_dir, seen).await
    }
}
