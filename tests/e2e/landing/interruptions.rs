//! Kills, stops, time-outs and other changes while a check runs.

use super::{assert_no_check_runs, assert_refused, await_held, checked_scene, hold, release, runs};
use crate::assert_has;

#[test]
fn a_kill_or_a_cancel_ends_the_check_and_the_rest_of_its_batch_lands() {
    for order in [&["kill", "app-1"][..], &["merge", "--cancel", "app-1"]] {
        let scene = checked_scene("");
        let [id, other] = [(); 2].map(|()| scene.start_work(&[]));
        hold(&scene);
        let merge = scene.ao(["merge", &id, &other]).start();
        await_held(&scene);
        let check = scene.processes_of("app-0");
        scene.ao(order).ok();
        assert!(!check.is_empty() && !check.iter().any(|process| process.is_alive()));
        release(&scene);
        let merged = merge.finish().expect(1);
        assert_has(&merged.stderr, "app-1 was not merged: that was called off, because");
        assert_eq!(scene.app().sh("echo app-*"), "app-2.txt");
        assert_no_check_runs(&scene);
        scene.ao(["merge", &id]).ok();
    }
}

#[test]
fn a_kill_of_all_sessions_returns_only_once_the_check_has_ended() {
    let scene = checked_scene("");
    let id = scene.start_work(&[]);
    hold(&scene);
    scene.ao(["merge", &id, "--no-wait"]).ok();
    await_held(&scene);
    scene.ao(["kill", "--all", "--yes"]).ok();
    assert_no_check_runs(&scene);
}

#[test]
fn a_stop_ends_the_check_and_a_start_takes_the_order_up_again() {
    for stop in [&["stop"][..], &["stop", "--project", "app"], &["stop", "--keep-running"]] {
        let scene = checked_scene("");
        let id = scene.start_work(&[]);
        hold(&scene);
        scene.ao(["merge", &id, "--no-wait"]).ok();
        await_held(&scene);
        scene.ao(stop).ok();
        assert_no_check_runs(&scene);
        release(&scene);
        assert_eq!(scene.app().read("app-1.txt"), "");
        scene.ao(["start"]).ok();
        scene.await_end(&id, "branch_merged");
    }
}

#[test]
fn a_merge_whose_session_is_stopped_says_so_and_does_not_wait() {
    let scene = checked_scene("");
    let id = scene.start_work(&[]);
    hold(&scene);
    let merge = scene.ao(["merge", &id]).start();
    await_held(&scene);
    scene.ao(["stop", "--project", "app"]).ok();
    assert!(merge.finish().expect(1).stderr.contains("its landing waits for a restore"));
    release(&scene);
    scene.ao(["restore", &id]).ok();
    scene.await_end(&id, "branch_merged");
}

#[test]
fn a_merge_goes_on_waiting_across_a_crash_and_the_dead_daemons_check_is_ended() {
    let scene = checked_scene("");
    let id = scene.start_work(&[]);
    hold(&scene);
    let merge = scene.ao(["merge", &id]).start();
    await_held(&scene);
    let (check, daemon) = (scene.processes_of("app-0"), scene.daemon());
    hold(&scene);
    daemon.kill();
    scene.ao(["ls"]).ok();
    await_held(&scene);
    assert!(!check.iter().any(|process| process.is_alive()));
    release(&scene);
    assert_has(&merge.finish().expect(0).stdout, "Merged app-1 into main");
    assert_no_check_runs(&scene);
}

#[test]
fn a_check_that_takes_too_long_is_ended_and_fails() {
    let scene = checked_scene("check_timeout = '2s'");
    scene.program("tests", "[ -e app-1.txt ] || exit 0; setsid sleep 1000 & sleep 1000");
    let id = scene.start_work(&[]);
    assert_refused(
        &scene,
        &[&id],
        "CHECK_FAILED",
        "`tests` does not finish within 2s with its work",
    );
    assert_no_check_runs(&scene);
}

#[test]
fn only_the_head_that_was_ordered_lands_and_on_the_base_as_it_is_by_then() {
    let scene = checked_scene("");
    let id = &scene.start(&[]);
    let seen = scene.commit(id, "left");
    hold(&scene);
    let merge = scene.ao(["merge", id, "--head", &seen[..7]]).start();
    await_held(&scene);
    scene.commit(id, "unseen");
    scene.app().sh("touch mine; git add .; git commit -qm Mine");
    release(&scene);
    merge.finish().expect(0);
    assert_eq!((runs(&scene), &*scene.app().sh("echo *")), (2, "README.md left mine"));
    scene.assert_lives(id);
    assert_refused(&scene, &[id, "--head", &seen], "HEAD_MOVED", &format!("not {}", &seen[..7]));
    assert_refused(&scene, &[id, "--head", "main"], "INVALID_INPUT", "is not the id of a commit");
}

#[test]
fn two_merges_of_one_session_make_one_and_why_says_whose() {
    let scene = checked_scene("");
    let id = &scene.start_work(&[]);
    hold(&scene);
    let first = scene.ao(["merge", id]).start();
    await_held(&scene);
    let (pid, second) = (first.process().pid, scene.ao(["merge", id]).start());
    assert_has(&scene.ao(["merge", id, "--no-wait"]).ok(), "was in the landing queue already");
    release(&scene);
    assert_has(&first.finish().expect(0).stdout, "Merged app-1");
    assert_has(&second.finish().expect(0).stdout, "Nothing to do");
    scene.await_end(id, "branch_merged");
    assert_eq!((scene.events("merge_made").len(), runs(&scene)), (1, 1));
    let why = scene.ao(["why", id]).ok();
    assert_has(
        why.lines().find(|line| line.contains("through main")).unwrap(),
        &format!("pid {pid}"),
    );
}

#[test]
fn a_cleanup_leaves_an_exited_session_that_is_in_the_queue() {
    let scene = checked_scene("");
    let id = &scene.spawn("touch work; git add .; git commit -qm Work");
    scene.await_status(id, "exited");
    hold(&scene);
    scene.ao(["merge", id, "--no-wait"]).ok();
    scene.ao(["cleanup", "--yes"]).ok();
    release(&scene);
    scene.await_end(id, "branch_merged");
}
