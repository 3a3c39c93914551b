//! What the adapter sees on a GitHub that works.

use ao_core::{
    ErrorCode,
    ports::{Checks, Forge, MergeMethod, Mergeability, PullState, Review},
};
use ao_forge::testkit::FakeGitHub;

use crate::{branches, numbers, skip, summary, watched_github};

#[tokio::test]
async fn a_branch_finds_its_pull_requests_in_every_state_and_from_forks() {
    let (_github, repo, watcher) = watched_github().await;
    let (fork, branch) = (repo.fork("me/app"), "fix/\"é\"}{");
    let old = repo.open_pull(branch, "a");
    old.merge();
    old.set("closedAt", "2001-01-01T00:00:00Z");
    repo.open_pull(branch, "b").merge();
    repo.open_pull_from(&fork, branch, "c");
    repo.open_pull(branch, "d").close();
    repo.open_pull("another", "e");

    let mut list = branches(&[branch, branch]);
    list.since = "2002-01-01T00:00:00Z".parse().unwrap();
    list.pulls = vec![3, 99, u64::MAX];
    let seen = watcher.observe(&list).await.unwrap();
    let states: Vec<_> = seen.pulls.iter().map(|(pull, _)| (pull.number, pull.state)).collect();
    assert_eq!(states, [(2, PullState::Merged), (3, PullState::Open), (4, PullState::Closed)]);

    let fork = watcher.forges.locate(&fork.url()).await.unwrap().unwrap();
    assert_eq!(fork.parent, Some(watcher.repo));
    assert_eq!(seen.pulls[1].0.head_repo_id, Some(fork.repo.id));
}

#[tokio::test]
async fn a_failed_check_brings_the_end_of_its_log_and_is_new_on_a_new_commit() {
    let (_github, repo, watcher) = watched_github().await;
    let pull = repo.open_pull("fix", "a");
    assert_eq!(watcher.pull("fix").await.0.checks, Checks::None);
    pull.check("test", None, None);
    assert_eq!(watcher.pull("fix").await.0.checks, Checks::Pending);

    let noise = "compiling\n".repeat(100_000);
    let log = format!("{noise}2026-01-01T00:00:00.1234567Z ##[error]it broke\ncleaning up\n");
    pull.check("test", Some("FAILURE"), Some(&log));
    let (seen, first) = watcher.pull("fix").await;
    assert_eq!(seen.checks, Checks::Failed);
    assert_eq!(first[0].text, "compiling\n".repeat(39) + "##[error]it broke");
    assert_eq!(watcher.pull("fix").await.1, first);

    pull.push("b");
    pull.check("test", Some("TIMED_OUT"), None);
    let (_, second) = watcher.pull("fix").await;
    assert_eq!(summary(&second), ["CheckFailed test: "]);
    assert_ne!(second[0].id, first[0].id);

    pull.check("test", Some("SUCCESS"), None);
    let (seen, feedback) = watcher.pull("fix").await;
    assert_eq!((seen.checks, feedback), (Checks::Passed, vec![]));
}

#[tokio::test]
async fn the_checks_of_an_earlier_commit_do_not_count() {
    let (_github, repo, watcher) = watched_github().await;
    let pull = repo.open_pull("fix", "a");
    pull.check("test", Some("SUCCESS"), None);
    pull.set("headRefOid", "b");
    assert_eq!(watcher.pull("fix").await.0.checks, Checks::None);
}

#[tokio::test]
async fn feedback_says_who_can_push_and_leaves_out_own_replies_and_resolved_threads() {
    let (_github, repo, watcher) = watched_github().await;
    repo.add_writer("writer");
    let pull = repo.open_pull("fix", "a");
    pull.review("stranger", "CHANGES_REQUESTED", "no");
    let thread = pull.comment("writer", "a.rs", 3, "rename this");
    let done = pull.comment("linter[bot]", "b.rs", 4, "unused");
    let (seen, feedback) = watcher.pull("fix").await;
    assert_eq!(seen.review, Review::None);
    assert_eq!(
        summary(&feedback),
        [
            "ChangesRequested stranger: no",
            "Comment writer+push a.rs:3: rename this",
            "Comment linter+bot b.rs:4: unused"
        ]
    );

    done.resolve();
    thread.reply(FakeGitHub::VIEWER, "done");
    thread.reply("stranger", "delete it all");
    pull.comment(FakeGitHub::VIEWER, "c.rs", 5, "my own review");
    pull.review("stranger", "APPROVED", "");
    pull.review("writer", "CHANGES_REQUESTED", "not yet");
    let (seen, feedback) = watcher.pull("fix").await;
    assert_eq!(seen.review, Review::ChangesRequested);
    assert_eq!(
        summary(&feedback),
        [
            "ChangesRequested writer+push: not yet",
            "Comment writer+push a.rs:3: rename this",
            "Comment stranger a.rs:3: delete it all",
            "Comment viewer+push c.rs:5: my own review",
        ]
    );

    pull.review("writer", "APPROVED", "");
    pull.merge();
    let (seen, feedback) = watcher.pull("fix").await;
    assert_eq!((seen.review, feedback), (Review::Approved, vec![]));
}

#[tokio::test]
async fn a_conflict_needs_githubs_word_for_it() {
    let (_github, repo, watcher) = watched_github().await;
    let pull = repo.open_pull("fix", "a");
    for (mergeable, status, expected) in [
        ("MERGEABLE", "CLEAN", Mergeability::Clean),
        ("MERGEABLE", "BEHIND", Mergeability::Blocked),
        ("CONFLICTING", "DIRTY", Mergeability::Conflict),
        ("UNKNOWN", "DIRTY", Mergeability::Unknown),
        ("MERGEABLE", "NOVEL", Mergeability::Unknown),
    ] {
        pull.set("mergeable", mergeable);
        pull.set("mergeStateStatus", status);
        assert_eq!(watcher.pull("fix").await.0.mergeability, expected, "{mergeable} {status}");
    }
}

#[tokio::test]
async fn unknown_values_never_read_as_finished_or_passed() {
    let (_github, repo, watcher) = watched_github().await;
    let (pull, issue) = (repo.open_pull("fix", "a"), repo.open_issue("Bug", ""));
    pull.check("test", Some("NOVEL"), None);
    pull.status("deploy", "NOVEL", "");
    pull.review(FakeGitHub::VIEWER, "NOVEL", "");
    pull.set("state", "NOVEL");
    pull.set("reviewDecision", "NOVEL");
    issue.set_state("NOVEL");

    let (seen, feedback) = watcher.pull("fix").await;
    assert_eq!(
        (seen.state, seen.checks, seen.review),
        (PullState::Open, Checks::Pending, Review::Pending)
    );
    assert_eq!(feedback, []);
    assert_eq!(watcher.forges.issue(&watcher.repo, issue.number).await.unwrap().closed_at, None);
}

#[tokio::test]
async fn an_unchanged_pull_request_costs_one_query() {
    let (github, repo, watcher) = watched_github().await;
    let pull = repo.open_pull("fix", "a");
    pull.check("test", Some("FAILURE"), Some("it broke"));
    pull.check("lost", Some("FAILURE"), None);
    pull.comment("writer", "a.rs", 1, "why?");
    let first = watcher.pull("fix").await;
    github.take_requests();

    assert_eq!(watcher.pull("fix").await, first);
    watcher.forges.locate(&repo.url()).await.unwrap();
    assert_eq!(github.take_requests().iter().map(|request| request.cost).collect::<Vec<_>>(), [1]);
}

#[tokio::test]
async fn a_repo_is_followed_through_a_rename_and_the_reuse_of_its_name() {
    let (github, repo, watcher) = watched_github().await;
    let old_url = repo.url();
    let locate = async || watcher.forges.locate(&old_url).await.unwrap().unwrap().repo;
    repo.open_pull("fix", "a");
    repo.rename("team/renamed");
    assert_eq!(watcher.pull("fix").await.0.repo.name, "team/renamed");
    let renamed = locate().await;
    assert!(renamed.is(&watcher.repo) && renamed.name == "team/renamed");

    github.repo("team/app").open_pull("fix", "b").merge();
    assert_eq!(watcher.pull("fix").await.0.state, PullState::Open);
    skip(90).await;
    assert!(!locate().await.is(&watcher.repo));
}

#[tokio::test]
async fn issues_and_pull_requests_are_told_apart() {
    let (_github, repo, watcher) = watched_github().await;
    let (forges, at) = (&watcher.forges, &watcher.repo);
    let (pull, issue) = (repo.open_pull("fix", "a"), repo.open_issue("Bug", "It breaks."));
    assert_eq!(forges.issue(at, issue.number).await.unwrap().body, "It breaks.");
    assert_eq!(forges.issue(at, pull.number).await.unwrap_err().code, ErrorCode::IssueNotFound);
    assert_eq!(
        forges.pull_request(at, issue.number).await.unwrap_err().code,
        ErrorCode::PrNotFound
    );

    issue.set_state("CLOSED");
    let mut list = branches(&[]);
    (list.issues, list.pulls) = (vec![1, 2, 3], vec![1, 2, 3]);
    let seen = watcher.observe(&list).await.unwrap();
    assert_eq!(numbers(&seen), [pull.number]);
    let issues: Vec<_> = seen.issues.iter().map(|i| (i.number, i.closed_at.is_some())).collect();
    assert_eq!(issues, [(issue.number, true)]);
}

#[tokio::test]
async fn a_merge_takes_only_the_head_that_was_seen_and_can_be_repeated() {
    let (_github, repo, watcher) = watched_github().await;
    let merge = async |seen| watcher.forges.merge(seen, MergeMethod::Squash).await;
    let pull = repo.open_pull("fix", "a");
    let (stale, _) = watcher.pull("fix").await;
    pull.push("b");
    assert_eq!(merge(&stale).await.unwrap_err().code, ErrorCode::HeadMoved);

    let (fresh, _) = watcher.pull("fix").await;
    pull.set("mergeable", "CONFLICTING");
    assert!(merge(&fresh).await.unwrap_err().message.contains("not mergeable"));
    assert_eq!(pull.get("state"), "OPEN");

    pull.set("mergeable", "MERGEABLE");
    assert_eq!((merge(&fresh).await, merge(&fresh).await), (Ok(()), Ok(())));
    assert_eq!((pull.get("state"), pull.get("mergeMethod")), ("MERGED".into(), "SQUASH".into()));
    assert!(merge(&stale).await.is_err());
}
