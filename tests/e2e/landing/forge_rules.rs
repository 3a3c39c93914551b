//! A pull request is merged only as the forge would let anyone merge it. The fake's user is an admin.

use ao_tests::eventually;

use super::{assert_refused, await_empty_queue};
use crate::{
    assert_has,
    pulls::scene::{Hub, QUICK, SLOW},
};

#[test]
fn a_forge_that_cannot_be_asked_is_not_taken_to_have_no_pull_request() {
    let hub = Hub::with_token(SLOW, |lab, _| lab.set("GH_ENTERPRISE_TOKEN", "revoked"));
    let id = &hub.start_work(&[]);
    assert_refused(&hub, &[id], "FORGE_FAILED", "because it may have a pull request");
    hub.ao(["merge", id, "--local"]).ok();
    assert_eq!(hub.app().read("app-1.txt"), "app-1\n");
}

#[test]
fn a_red_or_blocked_pull_request_is_not_merged() {
    let hub = Hub::new(QUICK);
    let id = &hub.start_work(&[]);
    let pull = hub.open(id);
    assert_refused(&hub, &[id, "--local"], "MERGE_REFUSED", "has the open pull request #1");
    pull.set("isDraft", true);
    assert_refused(&hub, &[id], "MERGE_REFUSED", "it is a draft");
    pull.set("isDraft", false);
    for state in ["BLOCKED", "BEHIND"] {
        pull.set("mergeStateStatus", state);
        assert_refused(
            &hub,
            &[id, "--no-check"],
            "MERGE_REFUSED",
            "a rule of the repo holds it back",
        );
    }
    pull.set("mergeStateStatus", "UNSTABLE");
    pull.check("lint", None, None);
    assert_refused(&hub, &[id], "MERGE_REFUSED", "its checks are still running");
    pull.check("tests", Some("FAILURE"), None);
    assert_refused(&hub, &[id], "CHECK_FAILED", "a check has failed");
    assert_eq!(pull.get("state"), "OPEN");

    hub.ao(["merge", id, "--no-check"]).ok();
    assert_eq!(pull.get("state"), "MERGED");
}

#[test]
fn a_merge_queue_is_joined_and_waited_for() {
    let hub = Hub::new(QUICK);
    let id = &hub.start_work(&[]);
    let pull = hub.open(id);
    pull.set("isMergeQueueEnabled", true);
    let enqueue = || {
        let merge = hub.ao(["merge", id]).start();
        hub.await_field(id, "/note", "the forge will merge #1 when its rules are met");
        assert_eq!(
            [pull.get("isInMergeQueue"), pull.get("state")],
            [true.into(), ao_tests::json!("OPEN")]
        );
        merge
    };
    let dropped = enqueue();
    pull.set("isInMergeQueue", false);
    assert_has(&dropped.finish().expect(1).stderr, "it left the merge queue");

    let merge = enqueue();
    pull.merge();
    assert_has(&merge.finish().expect(0).stdout, "Merged pull request #1");
    hub.await_end(id, "pr_merged");
}

#[test]
fn auto_merge_waits_for_a_rule_and_is_turned_off_by_a_new_head_or_a_kill() {
    let hub = Hub::new(QUICK);
    hub.repo.allow_auto_merge();
    let id = &hub.start_work(&[]);
    let pull = hub.open(id);
    pull.set("mergeStateStatus", "BLOCKED");
    let schedule = || {
        hub.ao(["merge", id, "--squash", "--no-wait"]).ok();
        eventually("auto-merge was on", || pull.get("autoMergeRequest").is_object());
        assert_eq!(pull.get("mergeMethod"), "SQUASH");
    };
    let assert_off = |code: &str| {
        await_empty_queue(&hub);
        assert_eq!(hub.ao(["queue"]).json()["results"][0]["error"]["code"], code);
        assert!(pull.get("autoMergeRequest").is_null() && pull.get("state") == "OPEN");
    };
    schedule();
    let head = hub.commit(id, "unseen");
    pull.push(&head);
    assert_off("HEAD_MOVED");

    hub.await_field(id, "/prs/0/head", head);
    schedule();
    hub.ao(["kill", id]).ok();
    assert_off("WRONG_STATE");
}

#[test]
fn pr_pushes_and_opens_one_pull_request_that_closes_the_issue() {
    let hub = Hub::new(QUICK);
    hub.take_pushes();
    let issue = hub.repo.open_issue("Login fails", "It says no.");
    let id = &hub.start(&["--issue", &issue.number.to_string()]);
    assert_has(&hub.ao(["pr", id]).exits(1).stderr, "no commits");
    hub.commit(id, "fix");
    let (branch, head) = hub.tip(id);

    hub.order(id, "ao pr --draft; echo status $?");
    assert_has(&hub.await_output(id, "status 0"), "Opened draft #2 for app-1");
    let [pull] = &hub.repo.pulls()[..] else { panic!("one pull request was expected") };
    assert_eq!(
        [pull.get("title"), pull.get("body"), pull.get("headRefName")],
        ["Login fails", "- Add fix\n\nCloses #1", &branch]
    );
    assert_eq!(hub.repo_at("origin.git").git(["rev-parse", &branch]), head);

    let head =
        hub.checkout(id).sh("git commit -q --amend -m Reworded; touch loose; git rev-parse HEAD");
    pull.push(&head);
    let again = hub.ao(["pr", id]).ok();
    assert_has(&again, "Pushed app-1; its draft #2 is at");
    assert_has(&again, "has uncommitted work, which was not pushed");
    assert_eq!(
        (hub.repo_at("origin.git").git(["rev-parse", &branch]), hub.repo.pulls().len()),
        (head, 1)
    );
    assert_eq!(hub.events("push_ordered")[1]["cause"]["kind"], "agent");
}
