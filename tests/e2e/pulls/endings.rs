//! When a pull request or an issue ends a session, and when it does not.

use super::scene::{Hub, QUICK, SLOW, numbers};
use crate::assert_has;

#[test]
fn an_old_merged_pull_request_of_the_same_branch_name_is_not_the_sessions() {
    let hub = Hub::new(QUICK);
    let old = hub.repo.open_pull("fix", &hub.app().git(["rev-parse", "HEAD"]));
    old.set("createdAt", "2020-01-01T00:00:00Z");
    old.merge();
    let id = hub.start_work(&["--branch", "fix"]);
    hub.await_polls();
    assert_eq!(numbers(&hub.assert_lives(&id)), [0; 0]);

    let new = hub.open(&id);
    new.merge();
    assert_eq!(numbers(&hub.await_end(&id, "pr_merged")), [new.number]);
}

#[test]
fn a_merge_waits_while_the_agent_works_and_while_it_asks() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let pull = hub.open(&id);
    hub.order(&id, r#"hold worked; "$AO_SIGNAL" needs_input "May I?"; hold answered"#);
    hub.await_status(&id, "working");
    pull.merge();
    hub.await_pull(&id, &pull, "merged");
    for (status, release) in [("working", "home/worked"), ("needs_input", "home/answered")] {
        hub.await_status(&id, status);
        hub.await_polls();
        assert_eq!(hub.assert_lives(&id)["status"], status);
        hub.write(release, "");
    }
    let cause = hub.await_end(&id, "pr_merged")["cause"].take();
    assert_eq!((&cause["url"], &cause["head"]), (&pull.get("url"), &pull.get("headRefOid")));
}

#[test]
fn a_merge_waits_for_quiet_from_an_agent_that_reports_nothing() {
    let hub = Hub::new(QUICK);
    let id = hub.spawn(r#"until [ -e ~/hush ]; do echo busy; sleep 0.1; done; touch ~/done; cat"#);
    hub.commit(&id, "a.txt");
    let pull = hub.open(&id);
    pull.merge();
    hub.await_pull(&id, &pull, "merged");
    hub.await_polls();
    hub.write("home/hush", "");
    hub.await_end(&id, "pr_merged");
    assert!(hub.path("home/done").exists(), "it was ended while it printed");
}

#[test]
fn a_merge_waits_for_another_pull_request_even_one_opened_while_the_daemon_was_down() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let (own, _) = hub.tip(&id);
    let first = hub.open(&id);
    let second = hub.while_down(|| {
        hub.checkout(&id).git(["checkout", "-qb", "follow-up"]);
        hub.commit(&id, "more.txt");
        let second = hub.open_unseen(&id);
        hub.checkout(&id).git(["checkout", "-q", &own]);
        first.merge();
        second
    });
    hub.await_pull(&id, &first, "merged");
    hub.await_polls();
    assert_eq!(hub.assert_lives(&id)["status"], "pr_open");
    assert_has(&hub.ao(["ls"]).ok(), "#1,#2");

    second.close();
    assert_eq!(hub.await_end(&id, "pr_merged")["cause"]["number"], first.number);
}

#[test]
fn later_commits_spare_a_merged_session_until_they_are_merged_too() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let pull = hub.open(&id);
    hub.commit(&id, "one.txt");
    pull.merge();
    hub.await_field(&id, "/note", "merged, 1 later commit");
    hub.commit(&id, "two.txt");
    hub.await_field(&id, "/note", "merged, 2 later commits");
    hub.assert_lives(&id);
    assert_has(&hub.ao(["ls"]).ok(), "merged, 2 later commits");

    hub.open(&id).merge();
    assert_eq!(hub.await_end(&id, "pr_merged")["cause"]["number"], 2);
}

#[test]
fn a_commit_that_the_forge_added_does_not_make_the_sessions_own_look_later() {
    let hub = Hub::new(QUICK);
    let id = hub.start_work(&[]);
    let pull = hub.open(&id);
    pull.push(&"f".repeat(40));
    pull.merge();
    hub.await_end(&id, "pr_merged");
}

#[test]
fn a_pull_request_that_was_never_seen_open_ends_its_session() {
    let hub = Hub::new(SLOW);
    let [first, second] = [(); 2].map(|()| hub.start_work(&[]));
    hub.while_down(|| hub.open_unseen(&first).merge());
    hub.await_end(&first, "pr_merged");

    // A restore is followed by a poll, and there is no other within the hour.
    hub.open_unseen(&second).merge();
    hub.ao(["restore", &first]).ok();
    hub.await_end(&second, "pr_merged");
    hub.assert_lives(&first);
}

#[test]
fn exited_stopped_and_queued_sessions_are_watched_and_ended_too() {
    let hub = Hub::new(&format!("{QUICK}\nmax_running = 1"));
    let stopped = hub.start_work(&[]);
    hub.ao(["stop"]).ok();
    hub.ao(["start", "--no-restore"]).ok();
    let exited = hub.start_work(&[]);
    hub.order(&exited, "exit 3");
    hub.await_status(&exited, "exited");
    for (id, state) in [(&stopped, "stopped"), (&exited, "exited")] {
        let pull = hub.open(id);
        assert_eq!(hub.session(id)["state"], state);
        pull.merge();
        assert_eq!(hub.await_end(id, "pr_merged")["status"], "merged");
    }

    hub.start(&[]);
    let issue = hub.repo.open_issue("Bug", "");
    let queued = hub.ao(["spawn", "--no-wait", "--issue", &issue.number.to_string()]).ok();
    hub.await_status(&queued, "queued");
    issue.set_state("CLOSED");
    hub.await_end(&queued, "issue_closed");
    assert_eq!(hub.heard(&queued), "", "its agent was started");
}

#[test]
fn a_pinned_session_ends_when_it_is_unpinned_and_an_orchestrator_never() {
    let hub = Hub::new(QUICK);
    let pinned = hub.start_work(&["--pin"]);
    let leader = hub.start_work(&["--kind", "orchestrator"]);
    hub.open(&pinned).merge();
    hub.open(&leader).merge();
    hub.await_field(&leader, "/note", "merged, kept as the orchestrator");
    hub.await_field(&pinned, "/note", "merged, pinned");
    assert_eq!(hub.ao(["ls"]).ok().matches("pinned").count(), 1);
    assert_has(&hub.ao(["why", &pinned]).ok(), "pull request #1 was merged");

    hub.ao(["unpin", &pinned]).ok();
    hub.await_end(&pinned, "pr_merged");
    hub.assert_lives(&leader);
}

#[test]
fn each_ending_can_be_set_to_tell_a_person_once_instead() {
    let endings =
        "endings = { pr_merged = 'notify', pr_closed = 'notify', issue_closed = 'notify' }";
    let hub = Hub::new(&format!("{QUICK}\n{endings}"));
    let issue = hub.repo.open_issue("Bug", "");
    let id = hub.start_work(&["--issue", "1"]);
    issue.set_state("CLOSED");
    hub.await_notices("ending", 1);
    hub.open(&id).close();
    hub.await_notices("ending", 2);
    hub.open(&id).merge();
    hub.await_notices("ending", 3);
    hub.ao(["restart"]).ok();
    hub.await_polls();

    let notices = hub.steady(&hub.await_notices("ending", 3).join("\n"));
    insta::assert_snapshot!(notices, @r"
    issue #1 was closed
    pull request #2 was closed without a merge
    pull request #3 was merged at COMMIT
    ");
    assert_eq!(hub.assert_lives(&id)["status"], "merged");
}

#[test]
fn an_open_pull_request_holds_back_the_closing_of_its_issue() {
    let hub = Hub::new(QUICK);
    let issue = hub.repo.open_issue("Bug", "");
    let id = hub.start_work(&["--issue", "1"]);
    let pull = hub.open(&id);
    issue.set_state("CLOSED");
    hub.await_polls();
    assert!(hub.assert_lives(&id)["issue"]["closedAt"].is_string());
    pull.merge();
    hub.await_end(&id, "pr_merged");
}
