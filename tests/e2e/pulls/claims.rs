//! Which pull requests and issues are a session's: found, claimed, or given at its spawn.

use super::scene::{Hub, QUICK, SLOW, numbers, text};
use crate::assert_has;

#[test]
fn a_forks_pull_request_is_found_in_its_parent_and_a_strangers_is_not() {
    let hub = Hub::new(QUICK);
    let (mine, theirs) = (hub.repo.fork("me/app"), hub.repo.fork("stranger/app"));
    hub.app().git(["remote", "set-url", "forge", &mine.url()]);
    let id = hub.start_work(&[]);
    let (branch, head) = hub.tip(&id);
    hub.repo.open_pull_from(&theirs, &branch, &head).merge();
    let pull = hub.repo.open_pull_from(&mine, &branch, &head);
    hub.await_pull(&id, &pull, "open");
    pull.merge();
    assert_eq!(numbers(&hub.await_end(&id, "pr_merged")), [pull.number]);
}

#[test]
fn a_branch_pushed_under_another_name_counts_and_one_that_was_only_visited_does_not() {
    let hub = Hub::new(QUICK);
    let theirs = hub.app().sh("git checkout -qb theirs; git commit -q --allow-empty -m Theirs
         git rev-parse HEAD; git checkout -q main");
    let id = hub.start_work(&[]);
    let head = hub.checkout(&id).sh("git checkout -q theirs; git checkout -q -
         git push -qu origin HEAD:nicer-name; git rev-parse HEAD");
    hub.repo.open_pull("theirs", &theirs);
    let pull = hub.repo.open_pull("nicer-name", &head);
    hub.await_pull(&id, &pull, "open");
    assert_eq!(numbers(&hub.session(&id)), [pull.number]);
}

#[test]
fn a_pull_request_is_claimed_by_number_or_url_and_then_followed() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let [first, second] = ["one", "two"].map(|branch| hub.repo.open_pull(branch, &hub.tip(&id).1));
    let claimed = hub.ao(["session", "claim-pr", &id, &format!("{}/files", first.url())]).ok();
    assert_has(&claimed, &format!("#1 Work on one ({})", first.url()));
    hub.order(&id, "ao session claim-pr '#2'; ao session claim-pr 2");
    hub.await_pull(&id, &second, "open");
    hub.await_idle(&id);
    let kinds: Vec<_> =
        hub.events("pull_request_seen").iter().map(|event| text(&event["cause"]["kind"])).collect();
    assert_eq!(kinds, ["cli", "agent"]);

    first.close();
    second.close();
    assert_eq!(hub.await_end(&id, "pr_closed")["status"], "terminated");
}

#[test]
fn a_bad_claim_or_issue_is_a_clear_error_that_changes_nothing() {
    let hub = Hub::new(SLOW);
    let (id, holder) = (hub.start(&[]), hub.start(&[]));
    hub.repo.open_pull("held", "a");
    hub.repo.open_issue("Bug", "");
    hub.ao(["session", "claim-pr", &holder, "1"]).ok();
    let foreign = hub.github.repo("other/app").open_pull("fix", "a").url();
    let before = hub.events("");

    for (reference, code, words) in [
        (foreign.as_str(), "PR_PROJECT_MISMATCH", "not one of team/app"),
        ("https://unknown.invalid/team/app/pull/1", "PR_PROJECT_MISMATCH", "not one of team/app"),
        ("99", "PR_NOT_FOUND", "team/app has no pull request #99"),
        ("2", "PR_NOT_FOUND", "no pull request #2"),
        ("99999999999", "PR_NOT_FOUND", "no pull request #99999999999"),
        ("1", "BRANCH_IN_USE", "belongs to app-2"),
        ("the latest", "INVALID_INPUT", "does not name a pull request"),
    ] {
        for command in [&["session", "claim-pr", &id][..], &["spawn", "--claim-pr"]] {
            let error = hub.ao(command).args([reference]).json_exiting(1);
            assert_eq!(error["code"], code, "{error}");
            assert_has(&text(&error["message"]), words);
            assert!(error["hint"].is_string(), "{error}");
        }
    }
    for number in ["1", "99"] {
        assert_eq!(hub.ao(["spawn", "--issue", number]).json_exiting(1)["code"], "ISSUE_NOT_FOUND");
    }
    assert_eq!(hub.events(""), before);
}

#[test]
fn an_issue_makes_the_prompt_and_the_branch_name() {
    let hub = Hub::new(QUICK);
    hub.repo.open_issue("Login fails: $(reboot)", "Steps:\r\n1. log in\x1b[2J");
    let id = hub.start(&["--issue", "1", "Add a test too."]);
    let session = hub.session(&id);
    assert_eq!(session["branch"], "ao/app-1/1-login-fails-reboot");
    assert_eq!(session["summary"], "Login fails: $(reboot)");
    insta::assert_snapshot!(hub.heard(&id).replace(&hub.repo.url(), "REPO"), @r"
    Resolve issue #1 (REPO/issues/1). Its title and text are quoted here.

    > Login fails: $(reboot)
    >
    > Steps:
    > 1. log in␛[2J

    Add a test too.
    ");
}

#[test]
fn a_spawn_for_a_pull_request_works_on_its_branch() {
    let hub = Hub::new(QUICK);
    let head = hub
        .colleague()
        .sh("git checkout -qb feature; echo begun > feature.txt; git add .; git commit -qm Begin
         git push -q origin feature; git rev-parse HEAD");
    let pull = hub.repo.open_pull("feature", &head);
    pull.comment("reviewer", "feature.txt", 1, "please finish");
    let id = hub.start(&["--claim-pr", &pull.url()]);
    assert_eq!(hub.tip(&id), ("feature".to_owned(), head));
    assert_has(&hub.ao(["diff", &id]).ok(), "+begun");
    hub.await_heard(&id, "> please finish");

    hub.order(&id, "echo more >> feature.txt; git commit -qam More; git push -q");
    hub.await_idle(&id);
    pull.push(&hub.repo_at("origin.git").git(["rev-parse", "feature"]));
    assert_eq!(pull.get("headRefOid"), hub.tip(&id).1, "a plain `git push` reaches it");
    pull.merge();
    hub.await_end(&id, "pr_merged");
}

#[test]
fn what_was_finished_before_a_spawn_does_not_end_it() {
    let hub = Hub::new(QUICK);
    hub.repo.open_issue("Bug", "").set_state("CLOSED");
    let fork = hub.repo.fork("stranger/app");
    hub.repo.open_pull_from(&fork, "abandoned", &"f".repeat(40)).close();
    let spawned = hub.ao(["spawn", "--claim-pr", "2"]).exits(0);
    assert_has(&spawned.stderr, "it does not start at fffffff, the head of pull request #2");
    let for_issue = hub.start(&["--issue", "1"]);
    hub.await_polls();
    assert_eq!(numbers(&hub.assert_lives("app-1")), [2]);
    hub.assert_lives(&for_issue);
}

#[test]
fn tracking_and_claims_outlive_a_rename_and_any_change_of_the_remote() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let (first, head) = (hub.open(&id), hub.tip(&id).1);
    let by_old_name = hub.repo.open_pull("two", &head);
    hub.repo.rename("company/product");
    hub.await_field(&id, "/prs/0/repo/name", "company/product");
    hub.ao(["session", "claim-pr", &id, &by_old_name.url()]).ok();

    let by_ssh = "git@127.0.0.1:company/product.git";
    hub.app().git(["remote", "set-url", "forge", by_ssh]);
    let by_new_name = hub.repo.open_pull("three", &head);
    hub.ao(["session", "claim-pr", &id, &by_new_name.url()]).ok();

    hub.app().git(["remote", "set-url", "forge", "my-alias:company/product.git"]);
    hub.await_unwatched("my-alias is not a known forge");
    for pull in [by_old_name, by_new_name] {
        pull.close();
    }
    first.merge();
    assert_eq!(numbers(&hub.await_end(&id, "pr_merged")), [1, 2, 3]);
}
