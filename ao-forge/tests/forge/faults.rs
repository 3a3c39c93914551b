//! A GitHub that answers badly gives an error, never a part of the truth.

use ao_core::{ErrorCode, ports::Forge};
use ao_forge::testkit::{FakeRepo, Fault};

use crate::{Watcher, branches, forges_for, skip, summary, watched_github};

/// Three of everything that comes in pages.
pub(crate) fn fill(repo: &FakeRepo) {
    let pull = repo.open_pull("fix", "a");
    for name in ["one", "two", "three"] {
        pull.status(name, "FAILURE", "it broke");
        pull.review(name, "CHANGES_REQUESTED", "no");
        let thread = pull.comment(name, "a.rs", 1, "why?");
        thread.reply(name, "well?");
        thread.reply(name, "still there?");
    }
    repo.open_pull("fix", "b").close();
    repo.open_pull("fix", "c").merge();
}

#[tokio::test]
async fn each_bad_answer_is_a_clear_error_that_passes() {
    let (github, repo, watcher) = watched_github().await;
    repo.open_pull("fix", "a");
    let before = watcher.pull("fix").await;
    for (fault, words) in [
        (Fault::Status(401), "refused the token from GH_ENTERPRISE_TOKEN"),
        (Fault::Status(403), "403 Forbidden"),
        (Fault::Status(404), "404 Not Found"),
        (Fault::Status(500), "500 Internal Server Error"),
        (Fault::Status(200), "holds no data"),
        (Fault::NotJson, "is not JSON"),
        (Fault::CutOff, "was cut off"),
        (Fault::Partial, "did not answer in full"),
        (Fault::UnknownField, "doesn't exist on type"),
        (Fault::Huge(33 << 20), "over 32 MiB"),
    ] {
        github.fail(fault);
        let error = watcher.observe(&branches(&["fix"])).await.unwrap_err();
        assert!(error.message.contains(words), "{error}");
        assert_eq!((error.code, error.hint.is_some()), (ErrorCode::ForgeFailed, true));
        assert!(!format!("{error:?}").contains(&github.token()), "{error}");
        github.heal();
        assert_eq!(watcher.pull("fix").await, before);
    }
}

#[tokio::test]
async fn lists_are_read_to_their_end_and_the_loss_of_any_page_is_an_error() {
    let (github, repo, watcher) = watched_github().await;
    fill(&repo);
    let list = branches(&["fix"]);
    let whole = watcher.observe(&list).await.unwrap();
    assert_eq!((whole.pulls.len(), whole.pulls[0].1.len()), (3, 15));

    github.set_page_size(2);
    let afresh = async || forges_for(&github).observe(&watcher.repo, &list).await;
    github.take_requests();
    assert_eq!(afresh().await, Ok(whole));
    for good in 0..github.take_requests().len() {
        github.fail_after(good, Fault::Status(502));
        assert!(afresh().await.is_err(), "after {good} requests");
    }
}

#[tokio::test]
async fn a_rate_limit_silences_the_host_for_as_long_as_it_asks() {
    for fault in [Fault::RetryAfter(1200), Fault::RateLimit(1200)] {
        let (github, repo, watcher) = watched_github().await;
        let list = branches(&["fix"]);
        github.take_requests();
        github.fail(fault);
        let (first, queued) = tokio::join!(watcher.observe(&list), watcher.observe(&list));
        assert!(first.as_ref().unwrap_err().message.contains("limiting the rate"));
        assert_eq!(first, queued);
        github.heal();

        skip(900).await;
        assert!(watcher.forges.locate(&repo.url()).await.is_err());
        assert_eq!(github.take_requests().len(), 1);
        skip(300).await;
        watcher.observe(&list).await.unwrap();
    }
}

#[tokio::test]
async fn a_rest_rate_limit_pauses_logs_and_not_graphql() {
    let (github, repo, watcher) = watched_github().await;
    let pull = repo.open_pull("fix", "a");
    pull.check("test", Some("FAILURE"), Some("it broke"));
    github.fail(Fault::RestRateLimit(1200));
    watcher.pull("fix").await;
    pull.check("lint", Some("FAILURE"), Some("it broke"));
    assert_eq!(watcher.pull("fix").await.1.len(), 2);
    assert_eq!(github.take_requests().iter().filter(|request| request.status == 403).count(), 1);

    github.heal();
    skip(1200).await;
    assert!(watcher.pull("fix").await.1.iter().all(|failure| failure.text == "it broke"));
}

#[tokio::test]
async fn the_pause_grows_while_limits_name_no_time() {
    let (github, _repo, watcher) = watched_github().await;
    github.take_requests();
    github.fail(Fault::Status(429));
    for _ in 0..120 {
        watcher.observe(&branches(&["fix"])).await.unwrap_err();
        skip(30).await;
    }
    // After 0, 1, 3, 7, 15 and 31 minutes.
    assert_eq!(github.take_requests().len(), 6);
}

#[tokio::test]
async fn a_log_that_cannot_be_read_does_not_fail_the_observation() {
    for fault in [Fault::Status(500), Fault::RetryAfter(60)] {
        // The search and the pull request come first; then the log's link, then the log.
        for good in [2, 3] {
            let (github, repo, watcher) = watched_github().await;
            repo.open_pull("fix", "a").check("test", Some("FAILURE"), Some("it broke"));
            github.fail_after(good, fault.clone());
            assert_eq!(summary(&watcher.pull("fix").await.1), ["CheckFailed test: "]);
        }
    }
}

#[tokio::test]
async fn a_repo_that_cannot_be_seen_is_an_error_not_an_empty_answer() {
    let (github, _repo, Watcher { forges, mut repo }) = watched_github().await;
    let error = forges.locate(&format!("{}/team/none", github.url())).await.unwrap_err();
    assert!(error.message.contains("shows no repo team/none"), "{error}");
    repo.id = "deleted".into();
    let error = forges.observe(&repo, &branches(&["fix"])).await.unwrap_err();
    assert!(error.message.contains("shows no repo team/app"), "{error}");
}
