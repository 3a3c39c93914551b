//! A runaway caller is stopped by the breaker, is named, and is undone by one command.

use std::thread;

use ao_tests::{Lab, Value};

use super::{NONE, OBEDIENT, as_agent, ids, in_state, text, work_in};
use crate::{assert_has, lab};

const PINNED: &str = "app-3";
const ORCHESTRATOR: &str = "app-14";

/// Lets `sweep` loose on 13 workers and their orchestrator. `ao why` must name the `culprit`.
fn survives(culprit: &str, sweep: impl FnOnce(&Lab, &[String])) {
    let lab = lab();
    // However slow the machine, the whole sweep falls in one window.
    lab.settings("breaker.window = '1h'");
    let workers = lab.witnesses("app", 13);
    lab.ao(["pin", PINNED]).ok();
    let orchestrator = lab.spawning(&["--kind", "orchestrator"], OBEDIENT).ok();
    let all = [&[orchestrator][..], &workers].concat();
    let work: Vec<_> = workers.iter().map(|id| work_in(&lab, id)).collect();
    let pinned = lab.witness(PINNED);

    sweep(&lab, &all);

    let ended = in_state(&lab, "terminated");
    assert_eq!(ended.len(), 5, "{ended:?}");
    assert!(pinned.is_alive());
    assert_eq!(lab.session(ORCHESTRATOR)["state"], "running");
    for id in &all {
        // The survivors tell who tried.
        assert_has(&lab.ao(["why", id]).ok(), culprit);
    }
    let refusals = lab.events("order_refused");
    let count = |code: &str| refusals.iter().filter(|it| it["error"]["code"] == code).count();
    assert_eq!(["SESSION_PINNED", "ORCHESTRATOR_PROTECTED", "BREAKER_OPEN"].map(count), [1, 1, 7]);
    lab.await_file("desktop", "breaker of app is open");

    assert_eq!(ids(&lab.ao(["restore", "--since", "1h"]).json()["sessions"]), ended);
    assert_eq!(in_state(&lab, "running").len(), 14);
    for (id, work) in workers.iter().zip(work).filter(|(id, _)| ended.contains(id)) {
        assert_eq!(lab.worktree(id).fingerprint(), work);
    }
}

fn one_by_one(all: &[String]) -> String {
    format!("for id in {}; do ao kill $id; done", all.join(" "))
}

#[test]
fn an_orchestrators_script_is_stopped_after_five_and_undone() {
    survives("the orchestrator app-14 ordered it", |lab, all| {
        // No flag of an agent's gets it past the guard or the breaker.
        let script = one_by_one(all).replace("kill", "kill --yes --force --include-orchestrator");
        assert_has(&as_agent(lab, ORCHESTRATOR, &script), "status 3");
    });
}

#[test]
fn a_cron_job_is_stopped_after_five_and_undone() {
    survives("a script ordered it (ao, run by nightly-tidy,", |lab, all| {
        lab.program("nightly-tidy", &one_by_one(all));
        lab.command("nightly-tidy", NONE).exits(3);
    });
}

#[test]
fn fourteen_api_calls_at_once_end_exactly_five() {
    let program = std::fs::read_to_string("/proc/self/comm").unwrap();
    survives(&format!("an API client ordered it ({}", program.trim()), |lab, all| {
        let kill = |id| lab.http("POST", &format!("/api/v1/sessions/{id}/kill"), &Value::Null);
        let mut statuses = thread::scope(|scope| {
            let calls: Vec<_> = all.iter().map(|id| scope.spawn(move || kill(id).0)).collect();
            calls.into_iter().map(|call| call.join().unwrap()).collect::<Vec<_>>()
        });
        statuses.retain(|status| *status == 200);
        assert_eq!(statuses.len(), 5);
    });
}

#[test]
fn an_open_breaker_is_shown_until_a_person_resets_it_and_stops_only_its_own_kind() {
    let lab = lab();
    lab.settings("breaker = { limit = 1, window = '1h' }");
    lab.repo("web");
    lab.witnesses("app", 6);
    lab.witnesses("web", 1);
    let agent = lab.spawn(OBEDIENT);
    lab.ao(["kill", "app-1"]).ok();
    let refusal = lab.ao(["kill", "app-2"]).json_exiting(3);
    assert_eq!(refusal["code"], "BREAKER_OPEN");
    assert_has(text(&refusal["message"]), "app-2 stays");
    assert_has(text(&refusal["hint"]), "ao project reset-breaker app");

    // Neither the end of the window, nor a new daemon, nor an agent closes it.
    lab.settings("breaker = { limit = 1, window = '1ms' }");
    lab.daemon().kill();
    assert_has(&as_agent(&lab, &agent, "ao project reset-breaker app"), "status 3");
    lab.ao(["kill", "app-2"]).exits(3);
    let warns = |command| lab.ao([command]).exits(0).all().contains("breaker of app is open");
    assert_eq!(["ls", "status"].map(warns), [true, true]);

    lab.ao(["kill", "app-3", "--yes"]).ok();
    lab.ao(["kill", "app-4"]).terminal().finish().expect(0);
    assert_eq!(lab.http("POST", "/api/v1/sessions/app-5/kill", &Value::Null).0, 200);
    lab.ao(["kill", "web-1"]).ok();

    lab.ao(["project", "reset-breaker", "app"]).terminal().finish().expect(0);
    assert_eq!(["ls", "status"].map(warns), [false, false]);
    lab.ao(["kill", "app-2"]).ok();
    assert_eq!(in_state(&lab, "running"), ["app-6", "app-7"]);
}

#[test]
fn the_breakers_count_outlasts_a_restart_and_a_crash() {
    let lab = lab();
    lab.settings("breaker.window = '1h'");
    let workers = lab.witnesses("app", 8);
    lab.sh(&one_by_one(&workers[..2])).ok();
    lab.ao(["restart"]).ok();
    lab.sh(&one_by_one(&workers[2..4])).ok();
    lab.daemon().kill();
    lab.sh(&one_by_one(&workers[4..])).exits(3);
    assert_eq!(in_state(&lab, "running"), workers[5..]);
}

#[test]
fn raw_input_goes_through_the_guard() {
    let lab = lab();
    let pinned = lab.spawning(&["--pin"], "exec cat").ok();
    let (other, worker) = (lab.spawn("exec cat"), lab.spawn(OBEDIENT));
    let boss = lab.spawning(&["--kind", "orchestrator"], OBEDIENT).ok();
    let ctrl_c = |to: &str| format!(r#"ao send {to} --raw "$(printf '\003')""#);
    for (from, to) in [(&worker, &pinned), (&worker, &other), (&worker, &boss), (&boss, &pinned)] {
        let said = as_agent(&lab, from, &(ctrl_c(to) + " --force --include-orchestrator"));
        assert_has(&said, "raw input could end its agent");
        assert_has(&said, "status 3");
    }
    assert_has(&lab.sh(&ctrl_c(&pinned)).exits(3).stderr, "--force");
    assert_has(&lab.sh(&ctrl_c(&boss)).exits(3).stderr, "--include-orchestrator");
    let keys = format!("/api/v1/sessions/{pinned}/keys");
    let (_, refusal) = lab.http("POST", &keys, &ao_tests::json!({"keys": "\u{3}"}));
    assert_eq!(refusal["code"], "SESSION_PINNED");
    assert_eq!(lab.events("order_refused").len(), 7);
    assert_eq!(in_state(&lab, "running").len(), 4);

    assert_has(&as_agent(&lab, &boss, &ctrl_c(&other)), "status 0");
    lab.sh(&(ctrl_c(&pinned) + " --force")).ok();
    for id in [&other, &pinned] {
        lab.await_status(id, "exited");
    }
}

#[test]
fn a_sweep_of_raw_ctrl_c_opens_the_breaker_and_other_raw_input_does_not() {
    let lab = lab();
    lab.settings("breaker = { limit = 1, window = '1h' }");
    let [first, second] = [(); 2].map(|()| lab.spawn("exec cat"));
    let raw = |id: &str, text: &str| lab.ao(["send", id, "--raw", text]);
    raw(&first, "/compact").ok();
    raw(&second, "/compact").ok();
    raw(&first, "\u{3}").ok();
    assert_eq!(raw(&second, "/exit").json_exiting(3)["code"], "BREAKER_OPEN");
    raw(&second, "\u{3}").args(["--yes"]).ok();
}
