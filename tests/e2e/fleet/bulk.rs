//! Orders for many sessions: their plans, dry runs and confirmations.

use ao_tests::{eventually, json};
use insta::assert_snapshot;

use super::{MORTAL, NONE, ids, in_state, make_exit, work_in};
use crate::{assert_has, lab};

#[test]
fn without_a_yes_a_bulk_order_changes_nothing() {
    let lab = lab();
    lab.witnesses("app", 2);
    make_exit(&lab, &lab.spawn(MORTAL), "0");
    eventually("it was cleared", || !lab.events("launch_cleared").is_empty());
    lab.ao(["kill", "app-2"]).ok();
    let before = lab.events("");
    for order in [
        &["kill", "--all"][..],
        &["cleanup"],
        &["project", "rm", "app"],
        &["session", "purge", "--older-than", "0s"],
    ] {
        assert_eq!(lab.ao(order).json_exiting(2)["code"], "NOT_CONFIRMED");
        assert_has(&lab.ao(order).args(["--dry-run", "--yes"]).ok(), "This would");
        // Enter alone means no, and so does the end of input.
        for answer in ["\r", "\x04"] {
            lab.ao(order).terminal().expect("[y/N]").press(answer).finish().expect(1);
        }
    }
    assert_has(&lab.ao(["kill", "app-1", "--dry-run"]).ok(), "This would end 1 session");
    assert_eq!(lab.events(""), before);
}

#[test]
fn a_yes_covers_only_what_the_plan_listed_and_the_list_is_stored_first() {
    let lab = lab();
    lab.witnesses("app", 3);
    lab.ao(["pin", "app-3"]).ok();
    let mut terminal = lab.ao(["kill", "--all", "--reason", "new plan"]).terminal();
    terminal.expect("[y/N]");
    lab.witnesses("app", 1);
    lab.ao(["pin", "app-2"]).ok();
    lab.ao(["unpin", "app-3"]).ok();
    assert_snapshot!(terminal.press("y\r").finish().expect(0).stdout, @"
    This would end 2 sessions:
      app: 2 sessions: app-1, app-2
    Would leave app-3 running: app-3 is pinned
    hint: run `ao unpin app-3`, or add --force
    Go ahead? [y/N] y
    Terminated 1 session:
      app: 1 session: app-1
    Left app-2 running: app-2 is pinned
    hint: run `ao unpin app-2`, or add --force
    ");
    assert_eq!(in_state(&lab, "running"), ["app-2", "app-3", "app-4"]);
    let [order, ending] = ["bulk_ordered", "termination_ordered"].map(|it| lab.events(it));
    assert_eq!(json!([order[0]["trigger"], order[0]["sessions"]]), json!(["kill", ["app-1"]]));
    assert!(order[0]["seq"].as_u64() < ending[0]["seq"].as_u64());
    assert_eq!(ending[0]["cause"], order[0]["cause"]);
    assert_eq!(ending[0]["cause"]["reason"], "new plan");
}

#[test]
fn cleanup_takes_only_the_exited_and_not_one_restored_since_its_plan() {
    let lab = lab();
    lab.repo("web");
    lab.witnesses("web", 1);
    lab.ao(["stop", "--project", "web"]).ok();
    for id in [(); 2].map(|()| lab.spawn(MORTAL)) {
        make_exit(&lab, &id, "1");
    }
    lab.witnesses("app", 1);
    let mut terminal = lab.ao(["cleanup"]).terminal();
    terminal.expect("app: 2 sessions: app-1, app-2").expect("[y/N]");
    lab.ao(["restore", "app-2"]).ok();
    assert_has(&terminal.press("y\r").finish().expect(0).stdout, "Cleaned up 1 session");
    assert_eq!(in_state(&lab, "terminated"), ["app-1"]);
    lab.assert_holds_nothing("app-1");
}

#[test]
fn a_project_goes_whole_or_not_at_all_and_its_work_comes_back_with_it() {
    let lab = lab();
    lab.repo("web");
    lab.witnesses("web", 1);
    lab.witnesses("app", 2);
    lab.ao(["pin", "app-2"]).ok();
    let (work, checkout) = (work_in(&lab, "app-1"), lab.app().fingerprint());
    let remove = lab.ao(["project", "rm", "app"]);
    assert_has(&remove.clone().args(["--dry-run"]).exits(3).stderr, "app would stay, with all");
    assert_eq!(lab.events("order_refused").len(), 0);
    assert_eq!(remove.clone().args(["--yes"]).json_exiting(3)["code"], "SESSION_PINNED");
    assert_eq!(in_state(&lab, "terminated"), NONE);
    assert_eq!(lab.events("order_refused")[0]["sessionId"], "app-2");

    let removed = remove.args(["--force"]).terminal().expect("[y/N]").press("y\r").finish();
    assert_has(&removed.expect(0).stdout, "Removed app.");
    assert_eq!(ids(&lab.ao(["project", "ls"]).json()["projects"]), ["web"]);
    assert_eq!(in_state(&lab, "running"), ["web-1"]);
    assert_eq!(lab.app().worktrees().len(), 0);
    assert_eq!(lab.app().fingerprint(), checkout);

    assert_has(&lab.ao(["restore", "app-1"]).exits(1).stderr, "ao project add");
    lab.ao(["project", "add"]).ok();
    lab.ao(["restore", "app-1"]).ok();
    assert_eq!(lab.worktree("app-1").fingerprint(), work);
}

#[test]
fn restore_all_takes_the_stopped_and_since_takes_what_ended_after_then() {
    let lab = lab();
    lab.repo("web");
    lab.witnesses("web", 2);
    lab.witnesses("app", 3);
    lab.ao(["kill", "app-1"]).ok();
    lab.ao(["pin", "app-2"]).ok();
    let since = lab.events("session_pinned")[0]["at"].take();
    lab.ao(["kill", "app-2", "app-3", "web-1", "--force"]).ok();
    lab.ao(["stop", "--project", "web"]).ok();
    // A job that has finished is not run again.
    lab.await_status(&lab.spawn("true"), "exited");

    let restored = |flags: &[&str]| ids(&lab.ao(["restore"]).args(flags).json()["sessions"]);
    let since = super::text(&since);
    assert_eq!(restored(&["--since", since, "--dry-run"]), ["app-2", "app-3", "web-1", "web-2"]);
    assert_eq!(restored(&["--all"]), ["web-2"]);
    assert_eq!(restored(&["--since", since, "--project", "app"]), ["app-2", "app-3"]);
    assert_eq!(in_state(&lab, "terminated"), ["app-1", "web-1"]);
    lab.audit();
}

#[test]
fn purge_forgets_only_terminated_work_frees_its_disk_and_keeps_the_id_taken() {
    let lab = lab();
    for id in lab.witnesses("app", 3) {
        lab.worktree(&id).sh("echo local.db > .gitignore; head -c 1M /dev/urandom > local.db");
    }
    lab.ao(["kill", "app-2", "app-3"]).ok();
    lab.ao(["pin", "app-2"]).ok();
    let megabytes = || lab.status()["savedBytes"].as_u64().unwrap() >> 20;
    assert_eq!(megabytes(), 2);
    assert_has(&lab.ao(["status"]).ok(), "saved work");

    let purge = |args: &[&str]| lab.ao(["session", "purge", "--yes"]).args(args);
    assert_eq!(purge(&["app-1"]).json_exiting(1)["code"], "WRONG_STATE");
    assert_eq!(ids(&purge(&["--older-than", "1h"]).json()["sessions"]), NONE);
    assert_eq!(ids(&purge(&["--merged"]).json()["sessions"]), NONE);
    let purged = purge(&["--older-than", "0s"]).json();
    assert_eq!([ids(&purged["sessions"]), ids(&purged["skipped"])], [["app-3"], ["app-2"]]);
    assert_eq!(megabytes(), 1);
    let refs = lab.app().git(["for-each-ref", "--format=%(refname)", "refs/ao/*/[0-9]*"]);
    assert_eq!(refs, "refs/ao/app-2/1");
    assert_eq!(lab.ao(["restore", "app-3"]).json_exiting(1)["code"], "SESSION_NOT_FOUND");
    assert_has(&lab.ao(["why", "app-3"]).exits(1).stderr, "app-3 was purged, because a script");
    assert_eq!(purge(&["app-3"]).ok(), "app-3 was already purged");
    assert_eq!(purge(&["app-9"]).json_exiting(1)["code"], "SESSION_NOT_FOUND");
    assert_has(&lab.ao(["purge", "app-2"]).exits(2).stderr, "'ao session purge'");
    assert_eq!(lab.witnesses("app", 1), ["app-4"]);
    lab.audit();
}
