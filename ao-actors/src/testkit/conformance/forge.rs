//! The rules of a forge.

use std::collections::BTreeSet;

use ao_core::{
    ErrorCode, Result,
    ports::{
        Checks, FeedbackKind, Forge, ForgeRepo, MergeMethod, Mergeability, PullRequest, PullState,
        Watchlist,
    },
    testkit::eventually_async,
};

use super::{code, rules};

const UNKNOWN: u64 = 9999;

/// What [`forge`] needs: one repo, in which the forge's user may merge.
pub trait ForgeFixture {
    /// A new value at each call.
    fn forge(&self) -> impl Forge;

    /// The repo's URL, as a remote would have it.
    fn url(&self) -> String;

    /// Makes a branch with a commit, and opens a pull request from it into `main` that can be
    /// merged. Returns its number and its head.
    fn open_pull(&self, branch: &str) -> (u64, String);

    /// Gives a pull request's head a failed check of this name.
    fn fail_check(&self, number: u64, head: &str, name: &str);

    /// Closes a pull request without a merge.
    fn close_pull(&self, number: u64);

    /// Opens an issue. Returns its number.
    fn open_issue(&self, title: &str, body: &str) -> u64;

    /// Closes an issue.
    fn close_issue(&self, number: u64);
}

/// Checks a [`Forge`].
///
/// # Panics
///
/// At the first rule that is broken.
pub async fn forge(fixture: &impl ForgeFixture) {
    let forge = &fixture.forge();
    let located = forge.locate(&fixture.url()).await.expect("the fixture's repo to be found");
    let harness = Harness { fixture, forge, repo: located.expect("its URL to name a forge").repo };
    rules!(
        &harness,
        async {},
        [
            a_url_names_one_repo_and_a_local_path_none,
            a_pull_request_is_seen_once_by_branch_or_number,
            each_failed_check_is_feedback_with_an_id_that_lasts,
            a_closed_pull_request_is_seen_and_is_not_merged,
            an_unknown_number_is_left_out_or_refused,
            an_issue_is_seen_until_and_after_it_is_closed,
            only_the_head_that_was_seen_is_merged,
        ]
    );
}

struct Harness<'a, F> {
    fixture: &'a F,
    forge: &'a dyn Forge,
    repo: ForgeRepo,
}

impl<F> Harness<'_, F> {
    async fn pulls(&self, branches: &[&str], numbers: &[u64]) -> Result<Vec<PullRequest>> {
        let mut list = Watchlist::default();
        list.branches = branches.iter().map(ToString::to_string).collect();
        list.pulls = numbers.to_vec();
        let seen = self.forge.observe(&self.repo, &list).await?;
        Ok(seen.pulls.into_iter().map(|(pull, _)| pull).collect())
    }

    async fn states(&self, branch: &str) -> Result<Vec<(PullState, String)>> {
        Ok(self.pulls(&[branch], &[]).await?.into_iter().map(|it| (it.state, it.head)).collect())
    }
}

async fn a_url_names_one_repo_and_a_local_path_none(
    harness: &Harness<'_, impl ForgeFixture>,
) -> Result<()> {
    let again = harness.fixture.forge().locate(&harness.fixture.url()).await?;
    assert!(again.is_some_and(|again| again.repo.is(&harness.repo) && again.parent.is_none()));
    assert_eq!(harness.forge.locate("/srv/git/app.git").await?, None);
    Ok(())
}

async fn a_pull_request_is_seen_once_by_branch_or_number(
    harness: &Harness<'_, impl ForgeFixture>,
) -> Result<()> {
    let (number, head) = harness.fixture.open_pull("fix");
    harness.fixture.open_pull("fix-more");
    assert_eq!(harness.pulls(&[], &[]).await?, []);
    for seen in [
        harness.pulls(&["fix"], &[]).await?,
        harness.pulls(&[], &[number]).await?,
        harness.pulls(&["fix", "no-such-branch"], &[number]).await?,
        vec![harness.forge.pull_request(&harness.repo, number).await?],
    ] {
        let [pull] = &seen[..] else { panic!("one pull request was expected: {seen:?}") };
        assert_eq!((pull.number, pull.state, &pull.head), (number, PullState::Open, &head));
        assert_eq!((&*pull.head_branch, &*pull.base_branch), ("fix", "main"));
        assert!(pull.repo.is(&harness.repo));
        assert_eq!(pull.head_repo_id.as_ref(), Some(&harness.repo.id));
    }
    Ok(())
}

async fn each_failed_check_is_feedback_with_an_id_that_lasts(
    harness: &Harness<'_, impl ForgeFixture>,
) -> Result<()> {
    let (number, head) = harness.fixture.open_pull("failing");
    let mut list = Watchlist::default();
    list.pulls = vec![number];
    let mut ids = BTreeSet::new();
    for (count, name) in (1..).zip(["test", "lint"]) {
        harness.fixture.fail_check(number, &head, name);
        let seen = harness.forge.observe(&harness.repo, &list).await?.pulls;
        let [(pull, feedback)] = &seen[..] else {
            panic!("one pull request was expected: {seen:?}")
        };
        assert_eq!((pull.checks, feedback.len()), (Checks::Failed, count));
        assert!(
            feedback.iter().any(|it| it.kind == FeedbackKind::CheckFailed && it.source == name)
        );
        ids.extend(feedback.iter().map(|it| it.id.clone()));
        assert_eq!(ids.len(), count, "{ids:?}");
    }
    Ok(())
}

async fn a_closed_pull_request_is_seen_and_is_not_merged(
    harness: &Harness<'_, impl ForgeFixture>,
) -> Result<()> {
    let (number, head) = harness.fixture.open_pull("dropped");
    let open = harness.forge.pull_request(&harness.repo, number).await?;
    harness.fixture.close_pull(number);
    assert!(harness.forge.merge(&open, MergeMethod::Merge).await.is_err());
    assert_eq!(harness.states("dropped").await?, [(PullState::Closed, head)]);
    Ok(())
}

async fn an_unknown_number_is_left_out_or_refused(
    harness: &Harness<'_, impl ForgeFixture>,
) -> Result<()> {
    let Harness { fixture, forge, repo } = harness;
    let ((pull, _), issue) = (fixture.open_pull("other"), fixture.open_issue("Other", "Text."));
    let mut list = Watchlist::default();
    (list.pulls, list.issues) = (vec![issue, UNKNOWN], vec![pull, UNKNOWN]);
    assert_eq!(forge.observe(repo, &list).await?, Default::default());
    for (as_pull, as_issue) in list.pulls.into_iter().zip(list.issues) {
        assert_eq!(code(forge.pull_request(repo, as_pull).await), Some(ErrorCode::PrNotFound));
        assert_eq!(code(forge.issue(repo, as_issue).await), Some(ErrorCode::IssueNotFound));
    }
    Ok(())
}

async fn an_issue_is_seen_until_and_after_it_is_closed(
    harness: &Harness<'_, impl ForgeFixture>,
) -> Result<()> {
    let number = harness.fixture.open_issue("Crash", "It breaks.");
    let issue = harness.forge.issue(&harness.repo, number).await?;
    assert_eq!((&*issue.title, &*issue.body, issue.closed_at), ("Crash", "It breaks.", None));
    let mut list = Watchlist::default();
    list.issues = vec![number];
    for is_closed in [false, true] {
        if is_closed {
            harness.fixture.close_issue(number);
        }
        let seen = harness.forge.observe(&harness.repo, &list).await?.issues;
        let seen: Vec<_> = seen.iter().map(|it| (it.number, it.closed_at.is_some())).collect();
        assert_eq!(seen, [(number, is_closed)]);
    }
    Ok(())
}

async fn only_the_head_that_was_seen_is_merged(
    harness: &Harness<'_, impl ForgeFixture>,
) -> Result<()> {
    let (number, head) = harness.fixture.open_pull("ready");
    let seen = eventually_async("it could be merged", async || {
        let pull = harness.forge.pull_request(&harness.repo, number).await;
        pull.map(|pull| (pull.mergeability == Mergeability::Clean).then_some(pull)).transpose()
    })
    .await?;
    let mut stale = seen.clone();
    stale.head = "e".repeat(head.len());
    let refused = harness.forge.merge(&stale, MergeMethod::Merge).await;
    assert_eq!(code(refused), Some(ErrorCode::HeadMoved));
    assert_eq!(harness.states("ready").await?, [(PullState::Open, head.clone())]);
    for _ in 0..2 {
        harness.forge.merge(&seen, MergeMethod::Merge).await?;
    }
    assert_eq!(harness.states("ready").await?, [(PullState::Merged, head)]);
    Ok(())
}
