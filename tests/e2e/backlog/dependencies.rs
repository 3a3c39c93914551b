//! Tasks that wait for others or are stacked on them, and the commit that each starts from.

use super::{await_item, await_landed, inbox, scene, turn};
use crate::assert_has;

#[test]
fn a_task_is_blocked_while_what_it_waits_for_has_ended_without_landing() {
    let scene = scene("");
    let first = &scene.start_work(&[]);
    let [second, third] = [(); 2].map(|()| scene.ao(["spawn", "--after", first]).ok());
    assert_eq!(scene.session(&second)["status"], "waiting");
    scene.ao(["stop"]).ok();
    scene.ao(["start"]).ok();
    assert_eq!(scene.session(&second)["status"], "waiting");

    scene.ao(["kill", first]).ok();
    assert_has(
        await_item(&scene, &second, "blocked")["hint"].as_str().unwrap(),
        "ao session start app-2",
    );
    assert_eq!(scene.ao(["wait", &third]).json()["session"]["status"], "blocked");
    assert_eq!(scene.await_notices("blocked", 2).len(), 2);

    assert_has(&scene.ao(["session", "start", &second]).ok(), "app-2 is running");
    assert_eq!(scene.checkout(&second).read("app-1.txt"), "");
    scene.ao(["restore", first]).ok();
    scene.await_status(&third, "waiting");
    scene.ao(["merge", first]).ok();
    scene.await_status(&third, "running");
    assert_eq!(scene.checkout(&third).read("app-1.txt"), "app-1\n");
}

#[test]
fn a_waiting_task_that_is_killed_and_restored_still_waits() {
    let scene = scene("");
    let first = &scene.start_work(&[]);
    let second = &scene.ao(["spawn", "--after", first]).ok();
    scene.ao(["kill", second]).ok();
    assert_has(&scene.ao(["restore", second]).ok(), "it waits for other sessions");
    assert_eq!(scene.app().worktrees().len(), 1);
    scene.ao(["merge", first]).ok();
    scene.await_status(second, "running");
    assert_eq!(scene.checkout(second).read("app-1.txt"), "app-1\n");
}

#[test]
fn a_spawn_that_waited_for_a_place_starts_from_the_base_as_it_is_then() {
    let scene = scene("max_running = 1");
    let first = &scene.start_work(&[]);
    let second = &scene.ao(["spawn"]).ok();
    assert_eq!(scene.session(second)["status"], "queued");
    scene.ao(["merge", first]).ok();
    let started = scene.await_status(second, "running");
    assert_eq!(started["baseCommit"], scene.app().git(["rev-parse", "main"]));
    assert_eq!(scene.checkout(second).read("app-1.txt"), "app-1\n");
}

#[test]
fn with_no_remote_the_base_is_not_the_branch_that_happens_to_be_checked_out() {
    let scene = scene("");
    scene.app().sh("git switch -qc experiment; touch mine; git add .; git commit -qm Mine");
    let id = &scene.start(&[]);
    assert_eq!(scene.session(id)["base"], "main");
    assert!(!scene.checkout(id).path.join("mine").exists());
}

#[test]
fn a_stacked_session_takes_its_parents_base_and_lands_only_its_own_commits() {
    for method in ["--squash", "--rebase", "--no-check"] {
        let scene = scene("");
        let parent = &scene.start_work(&["--name", "parent"]);
        scene.checkout(parent).sh("echo more >> app-1.txt; git commit -qam More");
        let child = &scene.start_work(&["--base", "parent"]);
        let head = scene.tip(child).1;
        assert_eq!(scene.session(child)["stackedOn"], *parent.as_str());

        scene.app().sh("touch other; git add .; git commit -qm Other");
        scene.ao(["merge", parent, method]).ok();
        await_landed(&scene, parent);
        scene.await_field(child, "/base", "main");
        scene.await_field(child, "/changes/files", 1);
        assert_eq!(scene.ao(["diff", child]).json()["files"].as_array().unwrap().len(), 1);
        if method != "--no-check" {
            scene.await_heard(child, "git rebase --onto main");
        }
        assert_eq!(scene.tip(child).1, head, "the branch was rewritten under its agent");

        // What the parent added has changed since, and must not come back.
        scene.app().sh("echo final > app-1.txt; git commit -qam Final");
        scene.ao(["merge", child]).ok();
        await_landed(&scene, child);
        assert_eq!(
            [scene.app().read("app-1.txt"), scene.app().read("app-2.txt")],
            ["final\n", "app-2\n"]
        );
    }
}

#[test]
fn a_stacked_session_lands_after_its_parent_and_is_not_done_by_a_merge_into_that() {
    let scene = scene("");
    let parent = &scene.start_work(&[]);
    let child = &scene.start(&["--base", parent, "--land"]);
    turn(&scene, child, "work child; ao done");
    scene.checkout(parent).git(["merge", "-q", "--no-ff", "-m", "Take it", &scene.tip(child).0]);
    scene.await_field(parent, "/changes/files", 2);
    assert_eq!(scene.assert_lives(child)["status"], "ready");
    assert_has(&scene.ao(["merge", child]).exits(1).stderr, parent);
    assert!(!inbox(&scene, &[]).contains(&"app-2 landed".to_owned()));

    scene.ao(["merge", parent]).ok();
    await_landed(&scene, child);
    assert_eq!(scene.app().read("child"), "app-2\n");
}
