//! The daemon dies, or an actor panics, before and after each step of each order.

use std::{collections::BTreeSet, fs};

use ao_tests::{Call, Lab, Process, Value, WITNESS, eventually};

use super::{in_state, text, work_in};
use crate::{assert_has, lab};

const START: [&str; 8] = [
    "before:worktree_made",
    "after:worktree_made",
    "before:setup_finished",
    "after:setup_finished",
    "before:agent_launching",
    "after:agent_launching",
    "before:session_started",
    "after:session_started",
];
const END: [&str; 2] = ["after:save_screen", "after:end_processes"];
const STOP: [&str; 2] = ["before:session_stopped", "after:session_stopped"];
const REMOVE: [&str; 9] = [
    "before:work_saved",
    "after:work_saved",
    "before:teardown_commands_finished",
    "after:teardown_commands_finished",
    "before:worktree_removing",
    "after:worktree_removing",
    "after:remove_worktree",
    "before:session_terminated",
    "after:session_terminated",
];

/// The points around the event that stores an order, and then those of its `steps`.
fn points(intent: &str, steps: &[&[&str]]) -> Vec<String> {
    let own = ["before", "after"].map(|side| format!("{side}:{intent}"));
    own.into_iter().chain(steps.concat().into_iter().map(str::to_owned)).collect()
}

fn spawn_points() -> Vec<String> {
    points("session_spawned", &[&START])
}

fn restore_points() -> Vec<String> {
    points("restore_ordered", &[&START])
}

fn stop_points() -> Vec<String> {
    points("suspend_ordered", &[&END, &STOP])
}

fn kill_points() -> Vec<String> {
    points("termination_ordered", &[&END, &REMOVE])
}

/// `app-1` has work, and `app-2` is a bystander that no order is for.
struct Scene {
    lab: Lab,
    work: String,
    bystander: Process,
}

impl Scene {
    fn new() -> Self {
        let lab = lab();
        lab.settings("setup = ['true']\nteardown = ['(setsid sleep 1000 &)']");
        lab.witnesses("app", 1);
        let bystander = lab.witness(&lab.spawning(&["--pin"], WITNESS).ok());
        Self { work: work_in(&lab, "app-1"), lab, bystander }
    }

    /// Gives the order to a daemon that dies at `point`, and lets the next one settle. If the order
    /// was stored by then, gives its session, which must have been brought to `state` in its name.
    #[track_caller]
    fn crash(&self, point: &str, order: Call, state: &str) -> Option<Value> {
        let lab = &self.lab;
        lab.write("data/daemon/log", "");
        lab.ao(["restart"]).env("AO_FAIL_AT", point).ok();
        let (daemon, before) = (lab.daemon(), lab.stored_sessions());
        let order = order.start();
        let pid = order.process().pid;
        let said = order.finish();
        eventually(&format!("the daemon died at {point}"), || !daemon.is_alive());
        assert_has(&lab.read("data/daemon/log"), &format!("dying at {point}\n"));
        // After an order's last event, its answer may just get out.
        if !["started", "stopped", "terminated"]
            .iter()
            .any(|it| point == format!("after:session_{it}"))
        {
            assert_has(&said.expect(1).stderr, "the daemon went away");
        }

        let after = lab.audit();
        assert!(self.bystander.is_alive(), "at {point}");
        let mut changed: Vec<_> = after.into_iter().filter(|it| !before.contains(it)).collect();
        let was_stored = !matches!(point.split_once(':'), Some(("before", event))
            if event.ends_with("_ordered") || event == "session_spawned");
        assert_eq!(changed.len(), usize::from(was_stored), "at {point}: {changed:?}");
        changed.pop().inspect(|session| {
            assert_eq!(session["state"], state, "at {point}");
            assert_eq!(session["cause"]["pid"], pid, "at {point}");
        })
    }

    #[track_caller]
    fn assert_has_its_work(&self, point: &str) {
        assert_eq!(self.lab.worktree("app-1").fingerprint(), self.work, "at {point}");
    }

    fn ao(&self, line: &str) -> Call {
        self.lab.ao(line.split(' '))
    }
}

#[test]
fn every_fail_point_has_its_crash() {
    let tested = [
        spawn_points(),
        restore_points(),
        stop_points(),
        kill_points(),
        crate::landing::crashes::points(),
        crate::standby::POINTS.map(str::to_owned).into(),
    ]
    .concat();
    let tested: BTreeSet<_> = tested.iter().map(String::as_str).collect();
    assert_eq!(tested, ao_actors::FAIL_POINTS.iter().copied().collect());
}

#[test]
fn a_spawn_survives_a_crash_at_every_step() {
    let scene = Scene::new();
    for point in spawn_points() {
        if let Some(session) = scene.crash(&point, scene.lab.spawning(&[], WITNESS), "running") {
            assert_eq!(
                scene.lab.starts(text(&session["id"])),
                [text(&session["worktree"])].map(std::path::Path::new)
            );
        }
    }
    scene.ao("doctor").ok();
}

#[test]
fn a_teardown_survives_a_crash_at_every_step() {
    let scene = Scene::new();
    for point in kill_points() {
        if scene.crash(&point, scene.ao("kill app-1"), "terminated").is_some() {
            scene.ao("restore app-1").ok();
        }
        scene.assert_has_its_work(&point);
    }
}

#[test]
fn a_stop_survives_a_crash_at_every_step() {
    let scene = Scene::new();
    for point in stop_points() {
        scene.crash(&point, scene.ao("stop"), "stopped");
        scene.assert_has_its_work(&point);
        scene.ao("start").ok();
    }
}

#[test]
fn a_restore_survives_a_crash_at_every_step() {
    let scene = Scene::new();
    // A stopped session has its worktree, and so fewer steps.
    let of_stopped = points("restore_ordered", &[&START[4..]]);
    for (ending, points) in [("stop --project app", of_stopped), ("kill app-1", restore_points())] {
        for point in points {
            scene.ao(ending).ok();
            let starts = scene.lab.starts("app-1").len();
            if scene.crash(&point, scene.ao("restore app-1"), "running").is_some() {
                assert_eq!(scene.lab.starts("app-1").len(), starts + 1, "at {point}");
                scene.assert_has_its_work(&point);
            }
        }
    }
}

#[test]
fn what_a_dead_daemon_left_running_is_ended_before_the_step_is_repeated() {
    let lab = lab();
    let once = |step| {
        let alone = format!("flock -n 9 || echo {step} >> $HOME/twins");
        let hold = format!("[ -e $HOME/{step} ] || {{ echo > $HOME/{step}; sleep 1000; }}");
        format!("exec 9> $HOME/lock; {alone}; {hold}")
    };
    lab.settings(&format!("setup = ['{}']\nteardown = ['{}']", once("setup"), once("teardown")));
    fs::create_dir_all(lab.path("app/.git/hooks")).unwrap();
    let hook = lab.program("hook", &once("checkout"));
    fs::rename(hook, lab.path("app/.git/hooks/post-checkout")).unwrap();
    let crash_in = |step| {
        lab.await_file(format!("home/{step}"), "\n");
        lab.daemon().kill();
        lab.ao(["ls"]).ok();
    };
    let id = lab.spawning(&["--no-wait"], WITNESS).ok();
    crash_in("checkout");
    crash_in("setup");
    assert_eq!(lab.audit()[0]["state"], "running");
    let kill = lab.ao(["kill", &id]).start();
    crash_in("teardown");
    kill.finish();
    assert_eq!(lab.audit()[0]["state"], "terminated");
}

#[test]
fn the_next_daemon_finishes_emptying_the_trash() {
    let lab = lab();
    lab.ao(["ls"]).ok();
    lab.daemon().kill();
    lab.write("data/trash/half-deleted/node_modules/a/index.js", "");
    lab.audit();
    assert!(!lab.home().join("trash/half-deleted").exists());
}

#[test]
fn the_lock_on_a_branch_that_a_dead_daemon_was_making_is_cleared_and_no_other() {
    let lab = lab();
    let lock = lab.app().write(".git/refs/heads/topic.lock", "");
    let spawn = lab.spawning(&["--branch", "topic"], WITNESS);
    spawn.clone().exits(1);
    assert!(lock.exists());
    lab.app().write(".git/ao/moving", "topic");
    spawn.ok();
}

#[test]
fn a_panic_in_any_actor_ends_no_agent_and_loses_no_stored_order() {
    let scene = Scene::new();
    let lab = &scene.lab;
    lab.repo("web");
    for (point, order, state) in [
        ("before:project_added", "project add ../web", "running"),
        ("before:breaker_reset", "project reset-breaker app", "running"),
        ("after:suspend_ordered", "stop --project app", "stopped"),
        ("after:agent_launching", "restore app-1", "running"),
        ("after:work_saved", "kill app-1", "terminated"),
        ("after:worktree_made", "restore app-1", "running"),
    ] {
        lab.write("data/daemon/log", "");
        lab.ao(["restart"]).env("AO_FAIL_AT", format!("{point}=1*panic")).ok();
        let daemon = lab.daemon();
        scene.ao(order).run();
        lab.await_file("data/daemon/log", &format!("failpoint {point} panic"));
        lab.await_status("app-1", state);
        // The new actors take orders.
        scene.ao(order).ok();
        lab.audit();
        assert!(daemon.is_alive() && scene.bystander.is_alive(), "at {point}");
    }
    scene.assert_has_its_work("the end");
    scene.bystander.kill();
    lab.await_status("app-2", "exited");
}

#[test]
fn an_actor_that_keeps_panicking_marks_its_session_and_stops_nothing_else() {
    let scene = Scene::new();
    scene.ao("restart").env("AO_FAIL_AT", "before:work_saved=panic").ok();
    assert_has(&scene.ao("kill app-1").exits(1).stderr, "keeps failing");
    assert_has(&scene.ao("ls").ok(), "keeps failing");
    scene.assert_has_its_work("the panic");
    scene.lab.witnesses("app", 1);
    assert_eq!(in_state(&scene.lab, "running"), ["app-2", "app-3"]);

    scene.ao("restart").ok();
    scene.lab.await_status("app-1", "terminated");
    scene.lab.audit();
}
