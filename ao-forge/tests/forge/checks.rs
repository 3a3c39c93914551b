//! How the checks on GitHub add up, also for a token that may not read them all.

use ao_core::ports::{Checks, PullState};
use ao_forge::testkit::CheckSource::{App, Workflow};

use crate::{skip, summary, watched_github};

#[tokio::test]
async fn no_finished_check_stays_pending_and_a_later_failure_is_a_new_item() {
    let (_github, repo, watcher) = watched_github().await;
    let pull = repo.open_pull("fix", "a");
    let mut ids = Vec::new();
    for (conclusion, expected) in [
        ("STALE", "CheckCancelled test: "),
        ("CANCELLED", "CheckCancelled test: "),
        ("ACTION_REQUIRED", "CheckNeedsAction test: "),
        ("FAILURE", "CheckFailed test: "),
    ] {
        pull.check("test", Some(conclusion), None);
        let (seen, feedback) = watcher.pull("fix").await;
        assert_eq!((seen.checks, summary(&feedback)), (Checks::Failed, vec![expected.to_owned()]));
        ids.push(feedback[0].id.clone());
    }
    ids.dedup();
    assert_eq!(ids.len(), 3);
    // Earlier releases stored this id, and the failure must not be sent again after an upgrade.
    assert_eq!(ids[2], "check:a:CI/pull_request/test");
}

#[tokio::test]
async fn a_cancelled_job_does_not_count_once_its_workflow_runs_again() {
    let (_github, repo, watcher) = watched_github().await;
    let pull = repo.open_pull("fix", "a");
    pull.check_from(Workflow { id: 1, run: 1 }, "deploy", Some("CANCELLED"), None);
    pull.check_from(Workflow { id: 2, run: 2 }, "lint", Some("SUCCESS"), None);
    assert_eq!(watcher.pull("fix").await.0.checks, Checks::Failed);
    pull.check_from(Workflow { id: 1, run: 3 }, "build", None, None);
    let (seen, feedback) = watcher.pull("fix").await;
    assert_eq!((seen.checks, feedback), (Checks::Pending, vec![]));
}

#[tokio::test]
async fn a_passing_check_does_not_hide_a_failing_one_of_the_same_name() {
    let workflows = [Workflow { id: 1, run: 1 }, Workflow { id: 2, run: 2 }];
    for ([first, second], forbidden) in
        [(workflows, None), (workflows, Some("workflowRun")), ([App(1), App(2)], None)]
    {
        let (github, repo, watcher) = watched_github().await;
        forbidden.into_iter().for_each(|name| github.forbid(name));
        let pull = repo.open_pull("fix", "a");
        pull.check_from(first, "test", Some("FAILURE"), None);
        pull.check_from(second, "test", Some("SUCCESS"), None);
        let (seen, one) = watcher.pull("fix").await;
        assert_eq!((seen.checks, one.len()), (Checks::Failed, 1), "{first:?} {forbidden:?}");

        pull.check_from(second, "test", Some("FAILURE"), None);
        let (_, both) = watcher.pull("fix").await;
        assert!(both[0].id == one[0].id && both[1].id != one[0].id, "{both:?}");
    }
}

#[tokio::test]
async fn a_later_run_of_a_workflow_replaces_its_failure() {
    let (_github, repo, watcher) = watched_github().await;
    let pull = repo.open_pull("fix", "a");
    pull.check_from(Workflow { id: 1, run: 1 }, "test", Some("FAILURE"), None);
    pull.check_from(Workflow { id: 1, run: 2 }, "test", Some("SUCCESS"), None);
    assert_eq!(watcher.pull("fix").await.0.checks, Checks::Passed);
}

#[tokio::test]
async fn a_fine_grained_token_gets_githubs_summary_and_the_failed_jobs() {
    let (github, repo, watcher) = watched_github().await;
    github.forbid("CheckRun");
    github.set_page_size(1);
    let pull = repo.open_pull("fix", "a");
    pull.status("deploy", "SUCCESS", "");
    for (conclusion, expected) in [(None, Checks::Pending), (Some("SUCCESS"), Checks::Passed)] {
        pull.check("test", conclusion, None);
        let (seen, feedback) = watcher.pull("fix").await;
        assert_eq!((seen.checks, feedback), (expected, vec![]));
    }
    assert!(github.take_requests().iter().all(|request| request.query.is_some()));

    pull.check("slow", None, None);
    pull.check("lint", Some("FAILURE"), Some("it broke"));
    let (seen, feedback) = watcher.pull("fix").await;
    assert_eq!(seen.checks, Checks::Failed);
    assert_eq!(summary(&feedback), ["CheckFailed lint: it broke"]);
    github.take_requests();
    assert_eq!(watcher.pull("fix").await.1, feedback);
    assert!(github.take_requests().iter().all(|request| request.query.is_some()));

    pull.push("b");
    pull.check_from(App(1), "scan", Some("FAILURE"), None);
    let (seen, feedback) = watcher.pull("fix").await;
    assert_eq!(seen.checks, Checks::Failed);
    assert_eq!(summary(&feedback), ["CheckFailed (name hidden from the token): "]);
}

#[tokio::test]
async fn checks_that_the_token_may_not_read_at_all_are_unknown_and_hide_no_merge() {
    let (github, repo, watcher) = watched_github().await;
    github.forbid("statusCheckRollup");
    let pull = repo.open_pull("fix", "a");
    pull.check("test", Some("FAILURE"), Some("it broke"));
    assert_eq!(summary(&watcher.pull("fix").await.1), ["CheckFailed test: it broke"]);

    github.forbid("workflowRun");
    skip(120).await;
    let (seen, feedback) = watcher.pull("fix").await;
    assert_eq!((seen.checks, feedback), (Checks::Unknown, vec![]));
    pull.merge();
    assert_eq!(watcher.pull("fix").await.0.state, PullState::Merged);
}
