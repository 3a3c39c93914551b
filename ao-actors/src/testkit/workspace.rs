//! The workspace in memory.

use std::{collections::BTreeSet, path::Path};

use ao_core::{
    ChangeSize, Environment, Error, ErrorCode, Permit, ProjectId, Result, SessionId,
    ports::{
        BaseTip, Branch, BranchFate, BranchRequest, Candidate, Comparison, Head, Origin, Presence,
        PullState, Pushed, QueueSite, Removal, Repo, Saved, Site, Workspace, Worktree, async_trait,
    },
    text::counted,
};

use super::{
    Call,
    state::{Files, MAIN, State, changed, no_repo, tracked},
    world::World,
};

/// A [`Workspace`] over the [`FakeRepo`](super::FakeRepo)s. Every merge is a merge commit, and a
/// diff replaces whole files.
#[derive(Clone, Debug)]
pub struct FakeWorkspace(pub(super) World);

/// Marks a worktree as being changed, until the call returns, panics or is dropped.
struct ChangeGuard<'a>(&'a World, &'a SessionId);

impl Drop for ChangeGuard<'_> {
    fn drop(&mut self) {
        self.0.change(|state| state.changing.remove(self.1));
    }
}

impl FakeWorkspace {
    async fn change<T>(
        &self,
        call: Call,
        site: &Site,
        effect: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        self.0.change(|state| {
            let overlaps = !state.changing.insert(site.session.clone());
            state.note_breach_if(overlaps, &site.session, "two calls changed its worktree at once");
        });
        let _guard = ChangeGuard(&self.0, &site.session);
        self.0.call(call, Some(&site.session), effect).await
    }

    async fn read<T>(&self, call: Call, site: &Site, read: impl FnOnce(&State) -> T) -> Result<T> {
        self.0.call(call, Some(&site.session), |state| Ok(read(state))).await
    }
}

impl State {
    /// The commits that the session has added to its starting point.
    fn own_commits(&self, site: &Site) -> BTreeSet<String> {
        &self.history.ancestors(&self.head(site)) - &self.history.ancestors(&site.base_commit)
    }

    /// Those of them that neither the base nor `commit` has.
    fn unmerged(&self, site: &Site, commit: Option<&str>) -> usize {
        let base = self.repos.get(&site.repo.checkout).and_then(|it| it.branches.get(&site.base));
        let tips = base.map(String::as_str).into_iter().chain(commit);
        let merged = tips.flat_map(|tip| self.history.ancestors(tip)).collect();
        self.own_commits(site).difference(&merged).count()
    }
}

fn check_permit(permit: &Permit, site: &Site) -> Result<()> {
    let refusal = format!("the permit is for {}, not {}", permit.session(), site.session);
    let is_its = *permit.session() == site.session;
    is_its.then_some(()).ok_or(Error::new(ErrorCode::NotPermitted, refusal))
}

#[async_trait]
impl Workspace for FakeWorkspace {
    async fn check(&self) -> Result<String> {
        self.0.call(Call::CheckWorkspace, None, |_| Ok("a workspace in memory".to_owned())).await
    }

    async fn open(&self, path: &Path) -> Result<Repo> {
        let open = |state: &mut State| {
            let mut sites = state.sessions.values().map(|session_files| &session_files.site);
            let own = sites.find(|site| path.starts_with(&site.path)).map(|it| &it.repo.checkout);
            let found = own.or_else(|| state.repos.keys().rfind(|repo| path.starts_with(repo)));
            let mut repo = Repo::default();
            repo.checkout = found.ok_or_else(|| no_repo(path))?.clone();
            repo.common_dir = repo.checkout.clone();
            Ok(repo)
        };
        self.0.call(Call::Open, None, open).await
    }

    async fn plan(&self, repo: &Repo, request: &BranchRequest) -> Result<Origin> {
        let plan = |state: &mut State| {
            let mut origin = Origin::default();
            origin.base = request.base.as_deref().unwrap_or(MAIN).to_owned();
            let as_commit = Some(&origin.base).filter(|base| state.history.has(base));
            let branches = &state.repo(&repo.checkout)?.branches;
            let existing = request.branch.as_ref().and_then(|branch| branches.get(branch));
            let base = branches.get(&origin.base).or(as_commit).ok_or_else(|| {
                Error::new(ErrorCode::InvalidRef, format!("there is no base {}", origin.base))
            })?;
            origin.commit = existing.unwrap_or(base).clone();
            origin.branch_exists = existing.is_some();
            Ok(origin)
        };
        self.0.call(Call::Plan, None, plan).await
    }

    async fn claim(&self, repo: &Repo, project: &ProjectId, first: u64) -> Result<SessionId> {
        let claim = |state: &mut State| {
            let repo = state.repo(&repo.checkout)?;
            let mut id = SessionId::new(project, first);
            while repo.branches.keys().any(|branch| branch.starts_with(&format!("ao/{id}/")))
                || !repo.claimed.insert(id.clone())
            {
                id = SessionId::new(project, id.number() + 1);
            }
            Ok(id)
        };
        self.0.call(Call::Claim, None, claim).await
    }

    async fn make(
        &self,
        Worktree { site, .. }: &Worktree,
        saved: Option<&Saved>,
    ) -> Result<Vec<String>> {
        self.0.change(|state| state.begin_making(site, saved))?;
        self.change(Call::Make, site, |state| state.finish_making(site, saved))
            .await
            .and(Ok(Vec::new()))
    }

    async fn inspect(&self, site: &Site) -> Presence {
        let presence = self.read(Call::Inspect, site, |state| match state.tree(&site.session) {
            Some(tree) if tree.is_locked => Presence::Locked,
            Some(_) => Presence::Present,
            None => Presence::Missing,
        });
        presence.await.unwrap_or_else(|error| Presence::Foreign(error.message))
    }

    async fn save(
        &self,
        Worktree { site, .. }: &Worktree,
        generation: u32,
        disposable: &[String],
    ) -> Result<Saved> {
        self.change(Call::Save, site, |state| Ok(state.save(site, generation, disposable))).await
    }

    async fn remove(
        &self,
        permit: &Permit,
        Worktree { site, .. }: &Worktree,
        saved: Option<&Saved>,
    ) -> Result<Removal> {
        check_permit(permit, site)?;
        self.0.change(|state| state.begin_removal(site, saved));
        self.change(Call::Remove, site, |state| Ok(state.remove(site, saved))).await
    }

    async fn cancel_removal(&self, Worktree { site, .. }: &Worktree, _: &Saved) -> Result<()> {
        self.change(Call::CancelRemoval, site, |state| {
            state.cancel_removal(site);
            Ok(())
        })
        .await
    }

    async fn restore_discarded(
        &self,
        Worktree { site, .. }: &Worktree,
        earlier: &Saved,
    ) -> Result<()> {
        self.change(Call::RestoreDiscarded, site, |state| {
            state.restore_discarded(site, earlier);
            Ok(())
        })
        .await
    }

    async fn retire_branch(
        &self,
        permit: &Permit,
        Worktree { site, .. }: &Worktree,
        merged_head: Option<&str>,
    ) -> Result<BranchFate> {
        check_permit(permit, site)?;
        self.change(Call::RetireBranch, site, |state| {
            Ok(match state.unmerged(site, merged_head) {
                _ if state.tip(site).is_none() => BranchFate::AlreadyGone,
                _ if !site.owns_branch => BranchFate::Kept("ao did not make it".to_owned()),
                0 => {
                    state.repo(&site.repo.checkout)?.set_branch(&site.branch, None);
                    BranchFate::Deleted
                }
                own => BranchFate::Kept(format!("it has {}", counted(own, "unmerged commit"))),
            })
        })
        .await
    }

    async fn expire(&self, Worktree { site, .. }: &Worktree, _: &Saved) -> Result<()> {
        self.change(Call::Expire, site, |state| {
            state.session_files(site).kept.clear();
            Ok(())
        })
        .await
    }

    async fn purge(&self, Worktree { site, .. }: &Worktree) -> Result<()> {
        self.change(Call::Purge, site, |state| {
            let is_there = state.tree(&site.session).is_some();
            state.note_breach_if(is_there, &site.session, "it was purged with its worktree there");
            state.sessions.remove(&site.session);
            Ok(())
        })
        .await
    }

    async fn empty_trash(&self) -> Result<()> {
        self.0.call(Call::EmptyTrash, None, |_| Ok(())).await
    }

    async fn diff(
        &self,
        Worktree { site, .. }: &Worktree,
        saved: Option<&Saved>,
    ) -> Result<String> {
        self.read(Call::Diff, site, |state| state.diff(site, saved, &site.base_commit)).await
    }

    async fn diff_since(
        &self,
        Worktree { site, .. }: &Worktree,
        saved: Option<&Saved>,
        since: &str,
    ) -> Result<String> {
        self.read(Call::DiffSince, site, |state| state.diff(site, saved, since)).await
    }

    async fn size(&self, site: &Site) -> Result<ChangeSize> {
        self.read(Call::Size, site, |state| {
            let [old, new] =
                [&site.base_commit, &state.head(site)].map(|it| state.history.files(it));
            let lines =
                |files: &Files, name| files.get(name).map_or(0, |text| text.lines().count());
            let mut size = ChangeSize::default();
            for name in changed(&old, &new) {
                (size.files, size.added, size.removed) = (
                    size.files + 1,
                    size.added + lines(&new, name),
                    size.removed + lines(&old, name),
                );
            }
            size
        })
        .await
    }

    async fn follow_base(&self, Worktree { site, .. }: &Worktree) -> Result<Option<String>> {
        self.change(Call::FollowBase, site, |state| Ok(state.follow_base(site))).await
    }

    async fn is_dirty(&self, Worktree { site, .. }: &Worktree) -> Result<bool> {
        self.read(Call::IsDirty, site, |state| {
            tracked(state.files(site)) != state.history.files(&state.head(site))
        })
        .await
    }

    async fn find_base(&self, repo: &Repo, queue: &QueueSite) -> Result<BaseTip> {
        self.0
            .call(Call::FindBase, None, |state| {
                let mut tip = BaseTip::default();
                tip.local = state.base_tip(repo, &queue.base)?;
                tip.start.clone_from(&tip.local);
                Ok(tip)
            })
            .await
    }

    async fn build_candidate(
        &self,
        _: &Repo,
        queue: &QueueSite,
        start: &str,
        heads: &[Head],
    ) -> Result<Candidate> {
        self.0
            .call(Call::BuildCandidate, None, |state| {
                Ok(state.build_candidate(&queue.path, start, heads))
            })
            .await
    }

    async fn note_setup(&self, _: &Repo, queue: &QueueSite, setup: Option<&str>) -> Result<()> {
        self.0
            .call(Call::NoteSetup, None, |state| {
                state.queues.entry(queue.path.clone()).or_default().setup =
                    setup.map(str::to_owned);
                Ok(())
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
        self.0
            .call(Call::MoveBase, None, |state| {
                let is_there = state.base_tip(repo, &queue.base)? == from;
                if is_there {
                    state.repo(&repo.checkout)?.set_branch(&queue.base, Some(to.to_owned()));
                }
                Ok(is_there)
            })
            .await
    }

    async fn base_contains(&self, repo: &Repo, queue: &QueueSite, commit: &str) -> Result<bool> {
        self.0
            .call(Call::BaseContains, None, |state| {
                let tip = state.base_tip(repo, &queue.base).unwrap_or_default();
                Ok(state.history.ancestors(&tip).contains(commit))
            })
            .await
    }

    async fn remove_queue(&self, _: &Repo, queue: &QueueSite) -> Result<()> {
        self.0
            .call(Call::RemoveQueue, None, |state| {
                state.queues.remove(&queue.path);
                Ok(())
            })
            .await
    }

    async fn conflicts(&self, sites: &[Site]) -> Result<Vec<Vec<String>>> {
        self.0
            .call(Call::Conflicts, None, |state| {
                Ok(sites.iter().map(|site| state.conflicts(site, sites)).collect())
            })
            .await
    }

    async fn push(&self, Worktree { site, .. }: &Worktree, to: &str) -> Result<Pushed> {
        self.0
            .call(Call::Push, Some(&site.session), |state| {
                let (head, own) = (state.head(site), state.unmerged(site, None));
                if own == 0 {
                    return Err(Error::new(
                        ErrorCode::MergeRefused,
                        format!("{} has no commits of its own", site.branch),
                    ));
                }
                let repo = state.repo(&site.repo.checkout)?;
                let pulls = repo.pulls.values_mut().map(|(pull, _)| pull);
                pulls
                    .filter(|pull| pull.head_branch == to && pull.state == PullState::Open)
                    .for_each(|pull| pull.head.clone_from(&head));
                let mut pushed = Pushed::default();
                (pushed.url, pushed.base_url) = (repo.url(), repo.url());
                pushed.messages = vec![format!("Work of {}", site.session); own];
                Ok(pushed)
            })
            .await
    }

    async fn branch(&self, site: &Site) -> Result<Branch> {
        self.read(Call::Branch, site, |state| {
            let [old, new] =
                [&site.base_commit, &state.head(site)].map(|it| state.history.files(it));
            let is_merged = old != new && state.unmerged(site, None) == 0;
            let mut branch = Branch::default();
            (branch.tip, branch.merged_into) =
                (state.tip(site), is_merged.then(|| site.base.clone()));
            branch.base_tip = state.base_tip(&site.repo, &site.base).ok();
            branch.names.extend((site.branch != site.base).then(|| site.branch.clone()));
            branch
        })
        .await
    }

    async fn compare(&self, site: &Site, commit: &str) -> Result<Comparison> {
        self.read(Call::Compare, site, |state| {
            let mut comparison = Comparison::default();
            comparison.is_ours = state.own_commits(site).contains(commit);
            comparison.later =
                state.history.has(commit).then(|| state.unmerged(site, Some(commit)));
            comparison
        })
        .await
    }

    async fn remotes(&self, repo: &Repo) -> Result<Vec<String>> {
        self.0.call(Call::Remotes, None, |state| Ok(vec![state.repo(&repo.checkout)?.url()])).await
    }

    async fn fetch(&self, repo: &Repo, _: &Environment) -> Result<()> {
        self.0.call(Call::Fetch, None, |state| state.repo(&repo.checkout).map(drop)).await
    }

    async fn branches_moved(&self, repo: &Repo, seen: u64) -> u64 {
        let moved = |state: &State| {
            let moves = state.repos.get(&repo.checkout).map_or(1, |repo| repo.moves);
            (moves != seen).then_some(moves)
        };
        self.0.watch(Call::BranchesMoved, None, moved).await
    }
}
