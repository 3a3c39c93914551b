//! The daemon or the bridge dies at each step of a spawn and of a teardown.

use ao_tests::{Call, eventually};

use super::Scene;
use crate::assert_has;

super::play!([sandboxed, on_hosts, in_pods]: [
    the_daemon_dies_at_each_step_of_a_teardown_and_a_start,
    the_daemon_dies_at_each_step_of_a_spawn,
]);

mod bridge {
    use super::the_bridge_dies_at_each_step;

    crate::remote::play!([on_hosts, in_pods]: [the_bridge_dies_at_each_step]);
}

/// It fails at once if an earlier agent of its session still runs.
const ALONE: &str =
    r#"exec 9>> "$HOME/$AO_SESSION_ID.lock"; flock -n 9 || exit 9; setsid sleep 100000 & exec cat"#;

const START: [&str; 6] = [
    "before:worktree_made",
    "after:worktree_made",
    "before:setup_finished",
    "before:agent_launching",
    "after:agent_launching",
    "before:session_started",
];
const TEARDOWN: [&str; 10] = [
    "after:termination_ordered",
    "after:end_processes",
    "before:work_saved",
    "after:work_saved",
    "before:teardown_commands_finished",
    "before:worktree_removing",
    "after:worktree_removing",
    "after:collect_work",
    "after:remove_worktree",
    "before:session_terminated",
];

fn spawn(scene: &Scene) -> Call {
    scene.settings("setup = ['true']\nteardown = ['(setsid sleep 1000 &)']");
    scene.spawning(&["--", "sh", "-c", ALONE])
}

/// Gives the order to a daemon that dies at `point`. The next must bring the session to `state`, in that order's name.
#[track_caller]
fn crash(scene: &Scene, point: &str, order: Call, id: &str, state: &str) {
    scene.sh("[ ! -e ../data/daemon/log ] || : > ../data/daemon/log").ok();
    scene.ao(["restart"]).env("AO_FAIL_AT", point).ok();
    let (daemon, order) = (scene.daemon(), order.start());
    let pid = order.process().pid;
    order.finish();
    eventually(&format!("the daemon died at {point}"), || !daemon.is_alive());
    assert_has(&scene.read("data/daemon/log"), &format!("dying at {point}\n"));
    assert_eq!(scene.await_status(id, state)["cause"]["pid"], pid, "at {point}");
}

fn the_daemon_dies_at_each_step_of_a_teardown_and_a_start(scene: &mut Scene) {
    let id = &spawn(scene).ok();
    let work = scene.work(id);
    for (ending, starting) in TEARDOWN.into_iter().zip(START.into_iter().cycle()) {
        crash(scene, ending, scene.ao(["kill", "--yes", id]), id, "terminated");
        scene.far.assert_is_empty(scene);
        crash(scene, starting, scene.ao(["restore", id]), id, "running");
        assert_eq!(scene.fingerprint(id), work, "at {ending} and {starting}");
    }
}

fn the_daemon_dies_at_each_step_of_a_spawn(scene: &mut Scene) {
    for (point, number) in ["after:session_spawned"].into_iter().chain(START).zip(1..) {
        crash(scene, point, spawn(scene), &format!("app-{number}"), "running");
    }
    scene.finish();
}

fn the_bridge_dies_at_each_step(scene: &mut Scene) {
    let crash = |point: &str, order: Call, id: &str, state| {
        scene.ao(["stop", "--keep-running"]).ok();
        scene.arm_bridges(&format!("bridge:{point}"));
        let order = order.start();
        scene.await_bridges_death();
        order.finish();
        scene.await_status(id, state);
    };
    // A pod goes with its claim, and has no need to forget anything.
    let forget = matches!(scene.far, super::Far::Hosts(_)).then_some("after:forget");
    let endings =
        ["after:end", "after:save", "after:run", "after:remove"].into_iter().chain(forget).cycle();
    let starts = [
        "after:unpack",
        "after:open_mirror",
        "after:make",
        "after:run",
        "before:launch",
        "after:launch",
    ];
    for ((starting, ending), number) in starts.into_iter().zip(endings).zip(1..) {
        let id = &format!("app-{number}");
        crash(starting, spawn(scene), id, "running");
        let work = scene.work(id);
        crash(ending, scene.ao(["kill", "--yes", id]), id, "terminated");
        scene.far.assert_is_empty(scene);
        scene.ao(["restore", "--here", id]).ok();
        assert_eq!(scene.fingerprint(id), work, "at {starting} and {ending}");
        scene.ao(["kill", "--yes", id]).ok();
    }
}
