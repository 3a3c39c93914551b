//! The text of reviews, and the comments in conversations and on issues, on GitHub.

use ao_core::ports::Forge;
use ao_forge::testkit::FakeGitHub;

use crate::{branches, numbers, summary, watched_github};

#[tokio::test]
async fn reviews_and_conversations_say_who_can_push_and_which_are_the_users_own() {
    let (github, repo, watcher) = watched_github().await;
    github.set_page_size(2);
    repo.add_writer("writer");
    repo.add_writer("talker");
    let pull = repo.open_pull("fix", "a");
    pull.review("writer", "COMMENTED", "some thoughts");
    pull.review("writer", "APPROVED", "");
    pull.review("stranger", "APPROVED", "fine, but");
    pull.review(FakeGitHub::VIEWER, "PENDING", "a draft");
    for login in ["talker", "stranger", "linter[bot]", FakeGitHub::VIEWER] {
        pull.say(login, "hello");
    }
    let (_, feedback) = watcher.pull("fix").await;
    assert_eq!(
        summary(&feedback),
        [
            "Review writer+push: some thoughts",
            "Review stranger: fine, but",
            "Conversation talker+push: hello",
            "Conversation stranger: hello",
            "Conversation linter+bot: hello",
            "Conversation viewer+push: hello",
        ]
    );
    assert!(feedback.iter().all(|item| item.is_own == (item.source == FakeGitHub::VIEWER)));

    pull.say("talker", "again");
    assert_eq!(summary(&watcher.pull("fix").await.1[6..]), ["Conversation talker+push: again"]);
}

#[tokio::test]
async fn a_token_that_cannot_push_trusts_only_those_whose_reviews_show_that_they_can() {
    let (github, repo, watcher) = watched_github().await;
    github.forbid("collaborators");
    repo.add_writer("writer");
    let pull = repo.open_pull("fix", "a");
    pull.review("writer", "COMMENTED", "");
    pull.say("writer", "hello");
    pull.say("member", "hello");
    assert_eq!(
        summary(&watcher.pull("fix").await.1),
        ["Conversation writer+push: hello", "Conversation member: hello"]
    );
}

#[tokio::test]
async fn an_issue_brings_its_comments_and_asks_for_them_only_when_they_change() {
    let (github, repo, watcher) = watched_github().await;
    repo.add_writer("writer");
    let issue = repo.open_issue("Bug", "It breaks.");
    issue.say("writer", "only on Fridays");
    let alone = watcher.forges.issue(&watcher.repo, issue.number).await.unwrap();
    assert_eq!(summary(&alone.comments), ["Conversation writer+push: only on Fridays"]);

    let mut list = branches(&[]);
    list.issues = vec![issue.number];
    github.take_requests();
    assert_eq!(watcher.observe(&list).await.unwrap().issues[0].comments, alone.comments);
    assert_eq!(github.take_requests().len(), 1);
    issue.say("stranger", "me too");
    let later = watcher.observe(&list).await.unwrap().issues.remove(0).comments;
    assert_eq!(summary(&later[1..]), ["Conversation stranger: me too"]);
}

#[tokio::test]
async fn issues_that_the_token_may_not_read_are_reported_and_hide_no_pull_request() {
    let (github, repo, watcher) = watched_github().await;
    let (pull, issue) = (repo.open_pull("fix", "a"), repo.open_issue("Bug", ""));
    github.forbid("issue");
    github.forbid("parent");
    let mut list = branches(&["fix"]);
    list.issues = vec![issue.number];
    let seen = watcher.observe(&list).await.unwrap();
    assert_eq!((numbers(&seen), seen.issues), (vec![pull.number], vec![]));
    assert!(seen.unreadable.unwrap().message.contains("the issues of team/app cannot be read"));
    let refused = watcher.forges.issue(&watcher.repo, issue.number).await.unwrap_err();
    assert!(refused.message.contains("Resource not accessible"), "{refused}");
}
