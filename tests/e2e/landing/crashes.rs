//! The daemon dies before and after each step of a landing.

use ao_tests::{Value, eventually};

use super::{assert_no_check_runs, await_empty_queue, checked_scene};
use crate::{
    assert_has,
    pulls::scene::{Hub, SLOW, Scene},
};

const LANDS: [&str; 9] = [
    "before:landing_ordered",
    "after:landing_ordered",
    "after:build_candidate",
    "after:run_checks",
    "before:base_moving",
    "after:base_moving",
    "after:move_base",
    "before:merge_made",
    "after:merge_made",
];
const FAILS: [&str; 2] = ["before:landing_failed", "after:landing_failed"];
const THROUGH_PULL: [&str; 3] = ["after:landing_ordered", "after:merge_pull", "before:merge_made"];

pub(crate) fn points() -> Vec<String> {
    [&LANDS[..], &FAILS, &THROUGH_PULL].concat().into_iter().map(str::to_owned).collect()
}

/// Orders a squash of the sessions from a daemon that dies at `point`, and lets the next one finish.
/// Gives the pid of the order.
#[track_caller]
fn crash(scene: &Scene, point: &str, ids: &[String]) -> u32 {
    scene.write("data/daemon/log", "");
    scene.ao(["restart"]).env("AO_FAIL_AT", point).ok();
    let daemon = scene.daemon();
    let order = scene.ao(["merge", "--squash", "--no-wait"]).args(ids).start();
    let pid = order.process().pid;
    order.finish();
    eventually(&format!("the daemon died at {point}"), || !daemon.is_alive());
    assert_has(&scene.read("data/daemon/log"), &format!("dying at {point}\n"));
    await_empty_queue(scene);
    assert_no_check_runs(scene);
    pid
}

fn causes(scene: &Scene, of_type: &str, id: &str) -> Vec<Value> {
    let events = scene.events(of_type).into_iter().filter(|event| event["sessionId"] == id);
    events.map(|event| event["cause"]["pid"].clone()).collect()
}

#[test]
fn every_head_lands_once_with_its_first_cause_or_not_at_all() {
    let scene = checked_scene("");
    scene.program("tests", "setsid sleep 1000 &");
    scene.app().write("README.md", "mine\n");
    for point in LANDS {
        let ids = [(); 2].map(|()| scene.start_work(&[]));
        let pid = crash(&scene, point, &ids);
        let times = usize::from(point != "before:landing_ordered");
        for id in &ids {
            assert_eq!(causes(&scene, "merge_made", id), vec![pid; times], "at {point}");
            let log = scene.app().git(["log", "--format=%s", "main"]);
            assert_eq!(log.matches(&format!("Add {id}.txt")).count(), times, "at {point}");
            if times == 1 {
                scene.await_end(id, "branch_merged");
            }
        }
        assert_eq!(scene.app().git(["status", "-s"]), " M README.md", "at {point}");
    }
}

#[test]
fn a_head_that_fails_never_lands_and_its_agent_is_told_once() {
    let scene = checked_scene("");
    for point in FAILS {
        let id = scene.start(&[]);
        scene.commit(&id, "bad");
        let pid = crash(&scene, point, std::slice::from_ref(&id));
        assert_eq!(causes(&scene, "landing_failed", &id), [pid], "at {point}");
        assert_eq!(scene.await_heard(&id, "> 1 test failed").matches("[ao]").count(), 1);
    }
    assert_eq!(scene.app().git(["rev-list", "--count", "main"]), "1");
}

#[test]
fn a_pull_request_is_merged_in_the_name_of_its_order() {
    let hub = Hub::new(SLOW);
    for point in THROUGH_PULL {
        let id = hub.start_work(&[]);
        let pull = hub.open_unseen(&id);
        let pid = crash(&hub, point, std::slice::from_ref(&id));
        assert_eq!(
            (causes(&hub, "merge_made", &id), pull.get("state")),
            (vec![pid.into()], "MERGED".into()),
            "at {point}"
        );
        hub.await_end(&id, "pr_merged");
    }
}
