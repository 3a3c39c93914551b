//! The forge in memory.

use ao_core::{
    Error, ErrorCode, Result,
    ports::{
        Forge, ForgeRepo, Issue, Located, MergeMethod, Mergeability, NewPullRequest, Observation,
        PullRequest, PullState, Watchlist, async_trait,
    },
};

use super::{
    Call,
    state::{Repository, State},
    world::World,
};

/// A [`Forge`] that shows what each [`FakeRepo`](super::FakeRepo) has been told.
#[derive(Clone, Debug)]
pub struct FakeForge(pub(super) World);

impl FakeForge {
    async fn call<T>(
        &self,
        call: Call,
        repo: &ForgeRepo,
        effect: impl FnOnce(&mut Repository) -> Result<T>,
    ) -> Result<T> {
        let in_repo = |state: &mut State| {
            let found = state.repos.values_mut().find(|known| known.hosted.is(repo));
            effect(found.ok_or_else(|| unknown(&repo.name))?)
        };
        self.0.call(call, None, in_repo).await
    }
}

fn unknown(repo: &str) -> Error {
    Error::new(ErrorCode::ForgeFailed, format!("the forge has no repo {repo}"))
}

fn find_pull(repo: &mut Repository, number: u64) -> Result<&mut PullRequest> {
    repo.pulls.get_mut(&number).map(|(pull, _)| pull).ok_or_else(|| {
        Error::new(ErrorCode::PrNotFound, format!("there is no pull request #{number}"))
    })
}

#[async_trait]
impl Forge for FakeForge {
    async fn locate(&self, url: &str) -> Result<Option<Located>> {
        let locate = |state: &mut State| {
            if url.starts_with(['/', '.']) {
                return Ok(None);
            }
            let found = state.repos.values().find(|repo| repo.url() == url);
            let mut located = Located::default();
            located.repo = found.ok_or_else(|| unknown(url))?.hosted.clone();
            Ok(Some(located))
        };
        self.0.call(Call::Locate, None, locate).await
    }

    async fn observe(&self, repo: &ForgeRepo, list: &Watchlist) -> Result<Observation> {
        self.call(Call::Observe, repo, |repo| {
            let mut seen = Observation::default();
            for (pull, feedback) in repo.pulls.values() {
                if list.pulls.contains(&pull.number) || list.branches.contains(&pull.head_branch) {
                    let feedback = feedback.iter().filter(|_| pull.state == PullState::Open);
                    seen.pulls.push((pull.clone(), feedback.cloned().collect()));
                }
            }
            let issues = repo.issues.values().filter(|issue| list.issues.contains(&issue.number));
            seen.issues = issues.cloned().collect();
            Ok(seen)
        })
        .await
    }

    async fn pull_request(&self, repo: &ForgeRepo, number: u64) -> Result<PullRequest> {
        self.call(Call::PullRequest, repo, |repo| find_pull(repo, number).cloned()).await
    }

    async fn issue(&self, repo: &ForgeRepo, number: u64) -> Result<Issue> {
        let missing = Error::new(ErrorCode::IssueNotFound, format!("there is no issue #{number}"));
        self.call(Call::Issue, repo, |repo| repo.issues.get(&number).cloned().ok_or(missing)).await
    }

    async fn open_pull_request(&self, new: &NewPullRequest) -> Result<PullRequest> {
        self.call(Call::OpenPull, &new.repo, |repo| {
            let is_twin = |pull: &PullRequest| {
                pull.head_branch == new.head_branch && pull.state == PullState::Open
            };
            if repo.pulls.values().any(|(pull, _)| is_twin(pull)) {
                return Err(Error::new(
                    ErrorCode::ForgeFailed,
                    format!("{} has a pull request already", new.head_branch),
                ));
            }
            let pull = repo.open_pull(&new.head_branch);
            (pull.title, pull.base_branch, pull.is_draft) =
                (new.title.clone(), new.base_branch.clone(), new.is_draft);
            Ok(pull.clone())
        })
        .await
    }

    async fn merge(&self, seen: &PullRequest, _: MergeMethod) -> Result<()> {
        self.call(Call::MergePull, &seen.repo, |repo| {
            let pull = find_pull(repo, seen.number)?;
            let why = match pull.state {
                _ if pull.head != seen.head => {
                    return Err(Error::new(
                        ErrorCode::HeadMoved,
                        format!("pull request #{} has a new head", seen.number),
                    ));
                }
                PullState::Closed => "is closed",
                PullState::Open if pull.mergeability == Mergeability::Conflict => "has a conflict",
                _ => {
                    pull.state = PullState::Merged;
                    return Ok(());
                }
            };
            Err(Error::new(ErrorCode::MergeRefused, format!("pull request #{} {why}", seen.number)))
        })
        .await
    }
}
