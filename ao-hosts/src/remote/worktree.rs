//! Making a remote worktree, and bringing all of its work home before the far end forgets it.

use ao_core::{
    Error, Result,
    ports::{Candidate, Head, QueueSite, Removal, Repo, Saved, StandbyPlace, Workspace, Worktree},
    text::one_line,
};

use super::session::{Remote, Way};
use crate::{
    files::{self, blocking},
    layout::{AGENT, KEPT},
    wire::MakesCalls,
};

/// How many warnings of the far end's go into the journal.
const MOST_WARNINGS: usize = 50;

impl Remote {
    pub(super) async fn make(
        &self,
        worktree: &Worktree,
        saved: Option<&Saved>,
    ) -> Result<Vec<String>> {
        let Worktree { env, local_files, .. } = worktree;
        let loan = match self.git.lend(self.site(), saved.cloned()).await {
            Ok(loan) => loan,
            // No teardown follows a restore that is refused, and it has been given a pod or a folder.
            Err(refusal) if self.is_collected() => return self.forget().await.and(Err(refusal)),
            Err(error) => return Err(error),
        };
        let connection = self.connect().await?;
        let lack = self
            .furnish(&connection, env, loan.commit_to_check_out(), loan.commits(), local_files)
            .await?;
        // The copy here stays until the next one replaces it, so a restore that is cut off loses nothing.
        let left =
            KEPT.iter().chain(&AGENT).map(|name| (name.into(), self.placement.folder.join(name)));
        let parcel =
            self.is_collected().then(|| left.filter(|(_, path)| files::is_folder(path)).collect());
        let scratch = self.git.scratch()?;
        let making = connection.slow().sending(parcel, scratch.path());
        let warnings =
            making.make(self.target(), loan, saved.cloned(), local_files.clone()).await?;
        self.lend_base(&connection).await?;
        let missing = match &self.way {
            Way::Sandbox(route) => route.sandbox.missing_paths().await?,
            _ => Vec::new(),
        };
        let all = missing.iter().chain(&lack).chain(&warnings);
        Ok(all.take(MOST_WARNINGS).map(|it| one_line(it, 500)).collect())
    }

    pub(super) async fn take_standby(
        &self,
        worktree: &Worktree,
        from: &StandbyPlace,
    ) -> Result<()> {
        let Worktree { site, env, local_files, .. } = worktree;
        self.git.delete_branches(&site.repo, vec![from.branch.clone()]).await?;
        let (loan, connection) = (self.git.lend(site, None).await?, self.connect().await?);
        self.furnish(&connection, env, loan.commit_to_check_out(), loan.commits(), local_files)
            .await?;
        connection.slow().take_standby(self.target(), from.clone(), local_files.clone()).await?;
        self.lend_base(&connection).await.map(drop)
    }

    pub(super) async fn save(&self, generation: u32, caches: &[String]) -> Result<Saved> {
        let connection = self.connect().await?;
        let (saved, side_refs) =
            connection.slow().save(self.target(), generation, caches.to_vec()).await?;
        if saved.is_committed() {
            let commits = side_refs.iter().map(|(_, commit)| commit).chain([&saved.commit]);
            self.fetch(&connection, commits.cloned().collect()).await?;
            // The snapshot has the branch's commits, even if the branch here cannot follow.
            if let Err(error) = self.sync(&connection).await {
                tracing::warn!("{}: {error}", self.site().session);
            }
        }
        self.git.accept(self.site(), generation, saved, side_refs).await
    }

    pub(super) async fn remove(&self, saved: Option<&Saved>) -> Result<Removal> {
        let removal = match saved {
            Some(saved) if !self.is_collected() => Some(self.collect(saved).await?),
            _ => None,
        };
        fail::fail_point!("after:collect_work");
        let forgotten =
            if self.placement.has_started { self.forget().await? } else { Removal::AlreadyGone };
        Ok(match removal.unwrap_or(forgotten) {
            Removal::Left(what) if !self.layout.kind.is_private() => {
                Removal::Left(one_line(&what, 500))
            }
            Removal::Left(_) => Removal::Removed,
            // A teardown that is tried again finds that it has removed the worktree itself.
            Removal::AlreadyGone
                if self.placement.has_worktree && saved.is_some_and(|it| it.note.is_none()) =>
            {
                Removal::Removed
            }
            removal => removal,
        })
    }

    /// Removes the worktree there, and brings here what the snapshot does not hold.
    async fn collect(&self, saved: &Saved) -> Result<Removal> {
        self.git.require_whole(self.site(), saved.clone()).await?;
        let (connection, scratch) = (self.connect().await?, self.git.scratch()?);
        let removal = connection
            .slow()
            .receiving(scratch.path())
            .remove(self.target(), Some(saved.clone()))
            .await?;
        for name in KEPT.iter().chain(&AGENT) {
            self.git.discard(self.placement.folder.join(name)).await?;
        }
        let (folder, mark, generation) =
            (self.placement.folder.clone(), self.collected_file(), self.placement.generation);
        blocking(move || {
            files::make_folder(&folder)?;
            for name in KEPT
                .iter()
                .chain(&AGENT)
                .filter(|name| files::is_folder(&scratch.path().join(name)))
            {
                let (from, to) = (scratch.path().join(name), folder.join(name));
                std::fs::rename(from, &to).map_err(|error| Error::io("write", &to, &error))?;
                files::sync_all(&to);
            }
            files::write(&mark, generation.unwrap_or_default().to_string())?;
            let synced =
                [&mark, &folder].iter().try_for_each(|it| std::fs::File::open(it)?.sync_all());
            synced.map_err(|error| Error::io("write", &mark, &error))
        })
        .await?;
        Ok(removal)
    }

    /// Deletes all that the far end has of the session.
    pub(super) async fn forget(&self) -> Result<Removal> {
        match &self.way {
            Way::Ssh(_) => return self.connect().await?.slow().forget(self.target()).await,
            Way::Pod(pod) => {
                let _closed = self.link.close().await;
                pod.delete(true).await?;
            }
            Way::Sandbox(route) => {
                let _closed = self.link.close().await;
                self.git.discard(route.sandbox.writable().to_owned()).await?;
                self.git.discard(route.sandbox.outside()).await?;
                self.git.release(self.site()).await?;
            }
        }
        Ok(Removal::AlreadyGone)
    }

    /// The merge is made here, where nothing of the work runs, so the commit that lands can be trusted.
    /// The sandbox only gets it to check.
    pub(super) async fn build_candidate(
        &self,
        repo: &Repo,
        queue: &QueueSite,
        start: &str,
        heads: &[Head],
    ) -> Result<Candidate> {
        let (mut candidate, connection) =
            (self.git.build_candidate(repo, queue, start, heads).await?, self.connect().await?);
        let lack =
            self.furnish(&connection, &queue.env, &candidate.commit, Vec::new(), &[]).await?;
        let there = connection.slow().check_out(self.target(), candidate.commit.clone()).await?;
        candidate.lacks = lack
            .iter()
            .chain(&there.lacks)
            .take(MOST_WARNINGS)
            .map(|it| one_line(it, 500))
            .collect();
        candidate.setup = there.setup;
        Ok(candidate)
    }
}
