//! The adapter against a real Gitea.

use ao_core::{
    ErrorCode,
    ports::{Checks, Forge, MergeMethod, Mergeability, PullRequest, PullState, Review},
    testkit::eventually_async,
};
use ao_forge::testkit::{Gitea, GiteaRepo, GiteaRunner, GiteaUser};
use serde_json::{Value, json};

use crate::{Watcher, branches, forges, numbers, skip, summary};

async fn watch(gitea: &Gitea, user: &GiteaUser, repo: &GiteaRepo) -> Watcher {
    Watcher::new(forges(&[("GITEA_TOKEN", &user.token)]).host(gitea.host()), &repo.url()).await
}

/// Returns the new branch's commit.
fn work(repo: &GiteaRepo, branch: &str) -> String {
    repo.branch(branch);
    repo.add_file(branch, &format!("{branch}.txt"), "one\ntwo\nthree\n")
}

/// Gitea works out mergeability in the background.
async fn once_it_is(mergeability: Mergeability, watcher: &Watcher, branch: &str) -> PullRequest {
    let once_known =
        async || Some(watcher.pull(branch).await.0).filter(|it| it.mergeability == mergeability);
    eventually_async(&format!("{branch} was {mergeability:?}"), once_known).await
}

/// Gitea is slow to start, so its cases share one, each with a repo of its own.
#[tokio::test]
async fn a_real_gitea_is_read_and_merged_on() {
    let Some(gitea) = Gitea::start() else { return };
    let users = ["boss", "author", "writer", "guest"].map(|name| gitea.user(name));
    checks_and_reviews_are_seen_by_owners_and_writers_alike(&gitea, users.clone()).await;
    in_an_organisation_a_stranger_is_never_taken_for_a_writer(&gitea, users.clone()).await;
    discussions_are_seen_and_a_token_that_may_not_read_them_says_so(&gitea, users.clone()).await;
    a_failed_job_brings_its_log_and_no_namesake_hides_it(&gitea, users.clone()).await;
    a_merged_pull_request_keeps_its_head_and_branch_whatever_follows(&gitea, users.clone()).await;
    pull_requests_and_issues_are_found_across_pages_forks_and_a_rename(&gitea, users).await;
}

async fn checks_and_reviews_are_seen_by_owners_and_writers_alike(
    gitea: &Gitea,
    [owner, author, writer, stranger]: [GiteaUser; 4],
) {
    let repo = owner.repo("reviewed");
    repo.add_writer(&author);
    repo.add_writer(&writer);
    let head = work(&repo, "fix");
    let number = repo.by(&author).open_pull("fix");
    let watcher = watch(gitea, &author, &repo).await;
    let (pull, feedback) = watcher.pull("fix").await;
    assert_eq!(
        (&pull.head, pull.checks, pull.review, feedback),
        (&head, Checks::None, Review::None, vec![])
    );

    for (name, state) in
        [("lint", "failure"), ("test", "pending"), ("lint", "success"), ("test", "failure")]
    {
        repo.status(&head, name, state, "2 failed");
    }
    repo.by(&writer).comment(number, "fix.txt", 2, "rename this");
    repo.by(&author).comment(number, "fix.txt", 2, "done");
    repo.by(&stranger).comment(number, "fix.txt", 3, "delete it all");
    repo.by(&stranger).review(number, "APPROVED", "");
    repo.review(number, "REQUEST_CHANGES", "not yet");
    let (pull, feedback) = watcher.pull("fix").await;
    assert_eq!((pull.checks, pull.review), (Checks::Failed, Review::ChangesRequested));
    let mut expected = vec![
        "CheckFailed test: 2 failed",
        "ChangesRequested boss+push: not yet",
        "Comment writer+push fix.txt:2: rename this",
        "Comment guest fix.txt:3: delete it all",
    ];
    assert_eq!(summary(&feedback), expected);
    expected.insert(3, "Comment author+push fix.txt:2: done");
    assert_eq!(summary(&watch(gitea, &owner, &repo).await.pull("fix").await.1), expected);

    repo.status(&head, "test", "success", "");
    repo.review(number, "APPROVED", "");
    let (pull, later) = watcher.pull("fix").await;
    assert_eq!((pull.checks, pull.review), (Checks::Passed, Review::Approved));
    assert_eq!(later, feedback[2..]);
}

async fn in_an_organisation_a_stranger_is_never_taken_for_a_writer(
    gitea: &Gitea,
    [owner, author, _, stranger]: [GiteaUser; 4],
) {
    owner.api("POST", "orgs", json!({ "username": "team" }));
    let mut repo = owner.repo("shared");
    repo.api("POST", "/transfer", json!({ "new_owner": "team" }));
    repo.name = "team/shared".into();
    repo.add_writer(&author);
    work(&repo, "fix");
    let number = repo.by(&author).open_pull("fix");
    repo.review(number, "REQUEST_CHANGES", "not yet");
    repo.by(&stranger).review(number, "REQUEST_CHANGES", "no");
    let (_, feedback) = watch(gitea, &author, &repo).await.pull("fix").await;
    assert_eq!(
        summary(&feedback),
        ["ChangesRequested boss+push: not yet", "ChangesRequested guest: no"]
    );

    let issue = repo.open_issue("Bug", "");
    repo.say(issue, "hello");
    repo.by(&stranger).say(issue, "hello");
    let comments = async || {
        let watcher = watch(gitea, &author, &repo).await;
        summary(&watcher.forges.issue(&watcher.repo, issue).await.unwrap().comments)
    };
    assert_eq!(comments().await, ["Conversation boss+push: hello", "Conversation guest: hello"]);

    let units = json!({ "repo.code": "read", "repo.issues": "read", "repo.pulls": "read" });
    let readers =
        json!({ "name": "readers", "units_map": units, "includes_all_repositories": true });
    let team = owner.api("POST", "orgs/team/teams", readers)["id"].take();
    owner.api("PUT", &format!("teams/{team}/members/{}", stranger.login), Value::Null);
    assert_eq!(comments().await[1], "Conversation guest: hello");
}

async fn discussions_are_seen_and_a_token_that_may_not_read_them_says_so(
    gitea: &Gitea,
    [owner, author, _, stranger]: [GiteaUser; 4],
) {
    let repo = owner.repo("discussed");
    repo.add_writer(&author);
    let head = work(&repo, "fix");
    let number = repo.by(&author).open_pull("fix");
    let watcher = watch(gitea, &author, &repo).await;
    repo.status(&head, "lint", "warning", "");
    repo.review(number, "COMMENT", "some thoughts");
    repo.by(&stranger).say(number, "hello");
    let (pull, feedback) = watcher.pull("fix").await;
    assert_eq!(
        repo.api("GET", &format!("/commits/{head}/status"), Value::Null)["state"],
        "success"
    );
    assert_eq!(pull.checks, Checks::Passed);
    assert_eq!(
        summary(&feedback),
        ["Review boss+push: some thoughts", "Conversation guest: hello"]
    );
    repo.by(&author).say(number, "done");
    let (_, feedback) = watcher.pull("fix").await;
    assert_eq!(feedback.iter().map(|item| item.is_own).collect::<Vec<_>>(), [false, false, true]);

    let mut list = branches(&["fix"]);
    list.issues = vec![repo.open_issue("Bug", "")];
    for scopes in [&["read:repository"][..], &["read:repository", "read:user"]] {
        let limited = watch(gitea, &author.with_scopes(scopes), &repo).await;
        let seen = limited.observe(&list).await.unwrap();
        assert_eq!((numbers(&seen), seen.issues), (vec![number], vec![]));
        assert!(seen.unreadable.unwrap().hint.unwrap().contains("read:issue"));
    }
}

async fn a_failed_job_brings_its_log_and_no_namesake_hides_it(
    gitea: &Gitea,
    [owner, ..]: [GiteaUser; 4],
) {
    let repo = owner.repo("built");
    let runner = GiteaRunner::register(&repo);
    repo.branch("fix");
    for name in ["bad", "good"] {
        let job = format!("{{ runs-on: tests, steps: [{{ run: {name} }}] }}");
        // Gitea handles a push in the background, and may take it for one to the open pull request.
        let on = "{ pull_request: { types: [opened] } }";
        let workflow = format!("name: CI\non: {on}\njobs:\n  test: {job}\n");
        repo.add_file("fix", &format!(".gitea/workflows/{name}.yml"), &workflow);
    }
    repo.open_pull("fix");
    let mut jobs = [runner.take_job(), runner.take_job()];
    jobs.sort_by_key(|(_, workflow)| workflow.contains("good"));
    runner.finish(&jobs[0].0, "FAILURE", "compiling\nit broke");
    runner.finish(&jobs[1].0, "SUCCESS", "compiling");

    let (pull, feedback) = watch(gitea, &owner, &repo).await.pull("fix").await;
    assert_eq!(pull.checks, Checks::Failed);
    assert_eq!(summary(&feedback), ["CheckFailed CI / test (pull_request): compiling\nit broke"]);
    assert!(feedback[0].url.as_ref().unwrap().starts_with(&gitea.url()));
}

async fn a_merged_pull_request_keeps_its_head_and_branch_whatever_follows(
    gitea: &Gitea,
    [owner, ..]: [GiteaUser; 4],
) {
    let repo = owner.repo("merged");
    let head = work(&repo, "fix");
    repo.branch("rival");
    repo.add_file("rival", "fix.txt", "something else\n");
    repo.open_pull("fix");
    repo.open_pull("rival");
    let watcher = watch(gitea, &owner, &repo).await;
    let merge = async |seen| watcher.forges.merge(seen, MergeMethod::Squash).await;

    let seen = once_it_is(Mergeability::Clean, &watcher, "fix").await;
    let mut stale = seen.clone();
    stale.head = "1".repeat(40);
    assert_eq!(merge(&stale).await.unwrap_err().code, ErrorCode::HeadMoved);
    assert_eq!((merge(&seen).await, merge(&seen).await), (Ok(()), Ok(())));

    repo.add_file("fix", "later.txt", "later\n");
    let afresh = watch(gitea, &owner, &repo).await;
    let merged = afresh.forges.pull_request(&afresh.repo, seen.number).await.unwrap();
    assert_eq!((merged.state, &merged.head), (PullState::Merged, &head));
    repo.api("DELETE", "/branches/fix", Value::Null);
    assert_eq!(afresh.pull("fix").await.0, merged);

    once_it_is(Mergeability::Unknown, &watcher, "rival").await;
    skip(10).await;
    let rival = once_it_is(Mergeability::Conflict, &watcher, "rival").await;
    assert_eq!(merge(&rival).await.unwrap_err().code, ErrorCode::MergeRefused);
}

async fn pull_requests_and_issues_are_found_across_pages_forks_and_a_rename(
    gitea: &Gitea,
    [owner, .., guest]: [GiteaUser; 4],
) {
    let mut repo = owner.repo("app");
    let fork = guest.fork(&repo);
    for branch in ["a", "b", "c", "d", "e"] {
        work(&repo, branch);
        repo.open_pull(branch);
    }
    work(&fork, "a");
    repo.by(&guest).open_pull("guest:a");
    repo.close(2);
    repo.merge(3, "merge");
    let issue = repo.open_issue("Bug", "It breaks.");
    repo.close(issue);
    let (watcher, old_url) = (watch(gitea, &owner, &repo).await, repo.url());
    let (forges, at) = (&watcher.forges, &watcher.repo);
    let locate = async |url| forges.locate(url).await.unwrap().unwrap();

    repo.rename("renamed");
    let mut list = branches(&["a", "b", "c"]);
    (list.pulls, list.issues) = (vec![5, issue, 99, u64::MAX], vec![issue, 1, 99, u64::MAX]);
    let seen = watcher.observe(&list).await.unwrap();
    assert_eq!(numbers(&seen), [1, 2, 3, 5, 6]);
    assert_eq!(
        (seen.pulls[1].0.state, seen.pulls[2].0.state),
        (PullState::Closed, PullState::Merged)
    );
    assert!(matches!(&seen.issues[..], [only] if only.closed_at.is_some()));
    let fork_url = fork.url();
    let fork = locate(&fork_url).await;
    assert!(fork.parent.unwrap().is(at));
    assert_eq!(seen.pulls[4].0.head_repo_id, Some(fork.repo.id));
    assert_eq!(locate(&old_url).await.repo.name, "boss/renamed");

    owner.empty_repo("app");
    skip(90).await;
    let usurper = locate(&old_url).await.repo;
    assert_eq!(forges.observe(&usurper, &list).await.unwrap(), Default::default());
    list.since = "2999-01-01T00:00:00Z".parse().unwrap();
    assert_eq!(numbers(&watcher.observe(&list).await.unwrap()), [1, 5, 6]);
    assert_eq!(forges.issue(at, issue).await.unwrap().body, "It breaks.");
    assert_eq!(forges.pull_request(at, issue).await.unwrap_err().code, ErrorCode::PrNotFound);

    let expired = crate::forges(&[("GITEA_TOKEN", "expired")]).host(gitea.host());
    assert!(expired.locate(&old_url).await.unwrap_err().message.contains("refused the token"));
}
