//! Keeping a remote session's mirror and the project's repo in step.

use std::{path::PathBuf, time::Duration};

use ao_core::{
    Environment, ErrorCode, Result,
    ports::{Input, Workspace},
};
use ao_workspace_git::mirror::Tips;

use super::session::{Remote, Way};
use crate::{link::Connection, wire::MakesCalls};

/// The least time between two looks at a branch that keeps moving.
const PAUSE: Duration = Duration::from_millis(50);
/// The limit on a sync that nothing depends on.
const AFTERTHOUGHT_LIMIT: Duration = Duration::from_secs(10);

impl Remote {
    /// Makes the mirror if need be, and gives it `commits`, and all that a checkout of `commit` needs as it
    /// is now: the project's settings, included files and tags. Returns a warning if it could not take those last.
    pub(super) async fn furnish(
        &self,
        connection: &Connection,
        env: &Environment,
        commit: &str,
        commits: Vec<String>,
        local_files: &[PathBuf],
    ) -> Result<Option<String>> {
        let (open, repo) =
            (|| self.open_mirror(connection, env, commit, local_files), &self.site().repo);
        // It is still as shallow as the project's repo once was.
        let cut_off = open().await?;
        if !cut_off.is_empty() && self.git.has_commits(repo, cut_off.clone()).await? {
            self.send_pack(connection, env, [cut_off, Vec::new()]).await?;
            open().await?;
        }
        self.send(connection, env, commits).await?;

        let scratch = self.git.scratch()?;
        let Some((tags, parcel)) =
            self.git.lend_tags(repo, commit.to_owned(), scratch.path()).await?
        else {
            return Ok(None);
        };
        match connection
            .slow()
            .sending(Some(parcel), scratch.path())
            .take_tags(self.target(), tags)
            .await
        {
            Err(error) if error.code == ErrorCode::WorkspaceFailed => {
                Ok(Some(format!("its repo lacks some of your tags: {}", error.message)))
            }
            taken => taken.and(Ok(None)),
        }
    }

    async fn open_mirror(
        &self,
        connection: &Connection,
        env: &Environment,
        commit: &str,
        local_files: &[PathBuf],
    ) -> Result<Vec<String>> {
        let scratch = self.git.scratch()?;
        let (template, parcel) = self
            .git
            .template(self.site(), env, commit.to_owned(), local_files.to_vec(), scratch.path())
            .await?;
        connection
            .slow()
            .sending(Some(parcel), scratch.path())
            .open_mirror(self.target(), template)
            .await
    }

    /// Sends the mirror what it lacks of these commits. A sandbox lacks none, and needs them kept instead.
    async fn send(
        &self,
        connection: &Connection,
        env: &Environment,
        commits: Vec<String>,
    ) -> Result<()> {
        if matches!(self.way, Way::Sandbox(_)) {
            return self.git.hold(self.site(), commits).await;
        }
        let lacks = || connection.quick().lacks(self.target(), commits.clone());
        if lacks().await?.is_none() {
            return Ok(());
        }
        let _sending = self.link.sending.lock().await;
        let Some(known) = lacks().await? else { return Ok(()) };
        self.send_pack(connection, env, [commits.clone(), known]).await
    }

    /// `range` is the commits to send, and those that the mirror has.
    async fn send_pack(
        &self,
        connection: &Connection,
        env: &Environment,
        range: [Vec<String>; 2],
    ) -> Result<()> {
        let scratch = self.git.scratch()?;
        let parcel = self.git.pack(&self.site().repo, env, range, scratch.path()).await?;
        connection.slow().sending(Some(parcel), scratch.path()).unpack(self.target()).await
    }

    /// Gets what the project's repo lacks of these commits of the mirror's.
    pub(super) async fn fetch(&self, connection: &Connection, commits: Vec<String>) -> Result<()> {
        if self.git.has_commits(&self.site().repo, commits.clone()).await? {
            return Ok(());
        }
        let (scratch, known) = (self.git.scratch()?, self.git.known_here(self.site()).await?);
        connection.slow().receiving(scratch.path()).pack(self.target(), commits, known).await?;
        self.git.unpack(&self.site().repo, &Environment::default(), scratch.path(), false).await
    }

    /// Gives the mirror the base as it is now. Returns that, and where the session's branch is there.
    pub(super) async fn lend_base(
        &self,
        connection: &Connection,
    ) -> Result<(Option<String>, Option<Tips>)> {
        let base = self.git.newest_base(self.site()).await?;
        let exchange = || connection.quick().exchange(self.target(), base.clone());
        let mut tips = if matches!(self.way, Way::Sandbox(_)) { None } else { exchange().await? };
        if tips.is_none() {
            self.send(connection, &Environment::default(), Vec::from_iter(base.clone())).await?;
            tips = exchange().await?;
        }
        Ok((base, tips))
    }

    /// Gives the mirror the base, and moves the session's branch here to where it is there.
    pub(super) async fn sync(&self, connection: &Connection) -> Result<()> {
        let _syncing = self.syncing.lock().await;
        let (_, tips) = self.lend_base(connection).await?;
        self.follow(connection, tips).await
    }

    /// A message may tell the agent to rebase. It is typed whether or not the base could be sent.
    pub(super) async fn lend_base_before(&self, connection: &Connection, input: &Input) {
        if !matches!(input, Input::Keys(_)) {
            let _ = tokio::time::timeout(AFTERTHOUGHT_LIMIT, self.lend_base(connection)).await;
        }
    }

    /// Gets the last commits of an agent that has gone. Whatever needs them tries again, and says what is wrong.
    pub(super) async fn sync_after_end(&self) {
        if self.placement.has_worktree && self.placement.generation.is_none() {
            let _ = tokio::time::timeout(AFTERTHOUGHT_LIMIT, async {
                self.sync(&*self.running().await?).await
            })
            .await;
        }
    }

    async fn follow(&self, connection: &Connection, tips: Option<Tips>) -> Result<()> {
        let Some(tips) = tips else { return Ok(()) };
        self.fetch(connection, tips.commits()).await?;
        self.git.follow(self.site(), tips).await
    }

    /// Syncs whenever either end has moved, until signals wait. A repo that is broken must not keep
    /// those from being read, and whatever needs the commits says what is wrong with it.
    pub(super) async fn sync_until_signals(&self, connection: &Connection) -> Result<()> {
        let (site, git) = (self.site(), &self.git);
        loop {
            let mut seen = git.branches_moved(&site.repo, 0).await;
            let syncing = self.syncing.lock().await;
            let (base, tips) = match self.lend_base(connection).await {
                Ok(lent) => lent,
                Err(_) => (
                    git.newest_base(site).await.ok().flatten(),
                    connection.quick().exchange(self.target(), None).await.ok().flatten(),
                ),
            };
            if let Err(error) = self.follow(connection, tips.clone()).await {
                tracing::warn!("{}: {error}", site.session);
            }
            drop(syncing);
            let base_moves = async {
                seen = git.branches_moved(&site.repo, seen).await;
                while git.newest_base(site).await.ok().flatten() == base {
                    seen = git.branches_moved(&site.repo, seen).await;
                }
            };
            tokio::select! {
                has_signals = connection.slow().watch(self.target(), tips) => if has_signals? { return Ok(()) },
                () = base_moves => {}
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}
