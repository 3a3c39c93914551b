//! The calls with which `ao-hosts` keeps a [mirror](crate::mirror) and its repo in step.

use std::path::{Path, PathBuf};

use ao_core::{
    Environment, Result,
    ports::{Repo, Saved, Site},
};
use tempfile::TempDir;

use crate::{
    Git,
    git::{self, Repository},
    mirror::*,
    session::Session,
};

/// For either end.
#[doc(hidden)]
impl Git {
    /// A temporary folder, which [`empty_trash`](ao_core::ports::Workspace::empty_trash) removes after a crash.
    pub fn scratch(&self) -> Result<TempDir> {
        git::scratch_folder(&self.home)
    }

    /// Takes a folder of `ao`'s own away at once, and deletes it in the background.
    pub async fn discard(&self, path: PathBuf) -> Result<()> {
        let trash = self.trash.clone();
        self.run(None, move |_| trash.discard(&path)).await
    }

    pub async fn has_commits(&self, repo: &Repo, commits: Vec<String>) -> Result<bool> {
        self.in_repo(repo, None, move |repo| objects::has_all(repo, &commits)).await
    }

    /// What `wanted` needs and `known` lacks. Some of it is written in `folder`.
    pub async fn pack(
        &self,
        repo: &Repo,
        env: &Environment,
        [wanted, known]: [Vec<String>; 2],
        folder: &Path,
    ) -> Result<Parcel> {
        let folder = folder.to_owned();
        self.in_repo(repo, Some(env), move |repo| objects::pack(repo, &wanted, &known, &folder))
            .await
    }

    pub async fn unpack(
        &self,
        repo: &Repo,
        env: &Environment,
        folder: &Path,
        is_trusted: bool,
    ) -> Result<()> {
        let folder = folder.to_owned();
        self.in_repo(repo, Some(env), move |repo| objects::unpack(repo, &folder, is_trusted)).await
    }

    async fn for_session<T: Send + 'static>(
        &self,
        site: &Site,
        env: Option<&Environment>,
        work: impl FnOnce(&Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let site = site.clone();
        self.run(env, move |operation| work(&Session::new(operation, site))).await
    }
}

/// For the project's end.
#[doc(hidden)]
impl Git {
    pub async fn template(
        &self,
        site: &Site,
        env: &Environment,
        commit: String,
        local_files: Vec<PathBuf>,
        folder: &Path,
    ) -> Result<(Template, Parcel)> {
        let (folder, is_here) = (folder.to_owned(), site.host.is_none());
        self.in_repo(&site.repo, Some(env), move |repo| {
            template::describe(repo, &commit, &local_files, is_here, &folder)
        })
        .await
    }

    pub async fn lend(&self, site: &Site, saved: Option<Saved>) -> Result<Loan> {
        self.for_session(site, None, move |session| lending::lend(session, saved.as_ref())).await
    }

    /// The tags of the history of `commit`, unless the repo has none at all. Their pack is written in `folder`.
    pub async fn lend_tags(
        &self,
        repo: &Repo,
        commit: String,
        folder: &Path,
    ) -> Result<Option<(Tags, Parcel)>> {
        let folder = folder.to_owned();
        self.in_repo(repo, None, move |repo| tags::lend(repo, &commit, &folder)).await
    }

    /// Deletes the branches of a standby whose worktree is elsewhere.
    pub async fn delete_branches(&self, repo: &Repo, names: Vec<String>) -> Result<()> {
        let repo = repo.clone();
        self.run(None, move |it| {
            crate::making::standby::delete_branches(
                &Repository::new(it, repo),
                &Vec::from_iter(names.iter().map(String::as_str)),
            )
        })
        .await
    }

    /// Keeps commits from garbage collection, for a mirror that reads this repo's objects.
    pub async fn hold(&self, site: &Site, commits: Vec<String>) -> Result<()> {
        self.for_session(site, None, move |session| lending::hold(session, &commits)).await
    }

    pub async fn release(&self, site: &Site) -> Result<()> {
        self.for_session(site, None, lending::release).await
    }

    pub async fn known_here(&self, site: &Site) -> Result<Vec<String>> {
        self.for_session(site, None, lending::known).await
    }

    pub async fn follow(&self, site: &Site, tips: Tips) -> Result<()> {
        self.for_session(site, None, move |session| lending::follow(session, &tips)).await
    }

    pub async fn accept(
        &self,
        site: &Site,
        generation: u32,
        saved: Saved,
        side_refs: SideRefs,
    ) -> Result<Saved> {
        self.for_session(site, None, move |session| {
            lending::accept(session, generation, saved, &side_refs)
        })
        .await
    }

    pub async fn require_whole(&self, site: &Site, saved: Saved) -> Result<()> {
        self.for_session(site, None, move |session| lending::require_whole(session, &saved)).await
    }

    /// The session's commits as a diff, from `since` if that is given.
    pub async fn diff_commits(&self, site: &Site, since: Option<String>) -> Result<String> {
        self.for_session(site, None, move |session| {
            crate::saving::diff::of_commits(session, since.map(git::CommitId::new))
        })
        .await
    }
}

/// For the mirror's end.
#[doc(hidden)]
impl Git {
    pub async fn open_mirror(
        &self,
        repo: &Repo,
        template: Template,
        folder: &Path,
        borrowed: Option<PathBuf>,
    ) -> Result<Vec<String>> {
        let (repo, folder) = (repo.clone(), folder.to_owned());
        self.run(None, move |it| {
            template::apply(&Repository::new(it, repo), &template, &folder, borrowed.as_deref())
        })
        .await
    }

    pub async fn known_there(&self, repo: &Repo) -> Result<Vec<String>> {
        self.in_repo(repo, None, borrowing::known).await
    }

    pub async fn take_loan(&self, site: &Site, env: &Environment, loan: Loan) -> Result<()> {
        self.for_session(site, Some(env), move |session| borrowing::take_loan(session, &loan)).await
    }

    pub async fn set_base(&self, site: &Site, env: &Environment, commit: String) -> Result<()> {
        self.for_session(site, Some(env), move |it| {
            branches::set_base(&it.repo, &it.site.base, &commit)
        })
        .await
    }

    pub async fn tips(&self, site: &Site) -> Result<Tips> {
        self.for_session(site, None, borrowing::tips).await
    }

    pub async fn side_refs(&self, site: &Site, is_shared: bool) -> Result<SideRefs> {
        self.for_session(site, None, move |session| side_refs::of_session(session, is_shared)).await
    }

    pub async fn note_side_refs_taken(&self, site: &Site) -> Result<()> {
        self.for_session(site, None, side_refs::note_taken).await
    }

    /// The names of the refs and worktrees that would be lost with a mirror that has no session left.
    pub async fn only_in_mirror(&self, repo: &Repo) -> Result<Vec<String>> {
        self.in_repo(repo, None, side_refs::only_here).await
    }

    pub async fn take_tags(
        &self,
        repo: &Repo,
        env: &Environment,
        tags: Tags,
        folder: &Path,
    ) -> Result<()> {
        let folder = folder.to_owned();
        self.in_repo(repo, Some(env), move |repo| tags::take(repo, &tags, &folder)).await
    }

    pub async fn forget(&self, site: &Site, env: &Environment) -> Result<()> {
        self.for_session(site, Some(env), borrowing::forget).await
    }
}
