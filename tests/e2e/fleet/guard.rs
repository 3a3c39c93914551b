//! The guard's table, a row to a test, with callers that the daemon must recognise by itself.

use ao_tests::{Lab, Value, eventually, json};

use super::{MORTAL, NONE, OBEDIENT, as_agent, ids, in_state, make_exit, text};
use crate::{assert_has, lab};

const WORKER: &str = "app-1";
const PINNED: &str = "app-2";
const ORCHESTRATOR: &str = "app-3";

/// One session for each column.
fn columns(agent: &str) -> Lab {
    let lab = lab();
    for flags in [&[][..], &["--pin"], &["--kind", "orchestrator"]] {
        lab.spawning(flags, agent).ok();
    }
    lab
}

/// The codes of the stored refusals.
fn refusals(lab: &Lab) -> Vec<String> {
    let stored = lab.events("order_refused");
    stored.iter().map(|event| text(&event["error"]["code"]).to_owned()).collect()
}

#[test]
fn a_person_ends_anything_by_name_but_needs_force_for_a_pin() {
    let lab = columns("exec cat");
    let kill = |args: &[&str]| lab.ao(["kill"]).args(args).terminal().finish();
    kill(&[WORKER, PINNED, ORCHESTRATOR]).expect(3);
    assert_eq!(in_state(&lab, "running"), [PINNED]);
    kill(&[PINNED, "--force"]).expect(0);
    assert_has(&lab.ao(["why", PINNED]).ok(), "a person at a terminal ordered it");
    assert_eq!(refusals(&lab), ["SESSION_PINNED"]);
}

#[test]
fn a_script_needs_force_for_a_pin_and_a_flag_for_an_orchestrator() {
    let lab = columns("exec cat");
    let kill = |flag| lab.ao(["kill", WORKER, PINNED, ORCHESTRATOR, flag]);
    kill("--yes").exits(3);
    assert_eq!(in_state(&lab, "running"), [PINNED, ORCHESTRATOR]);
    kill("--force").exits(3);
    assert_eq!(in_state(&lab, "running"), [ORCHESTRATOR]);
    kill("--include-orchestrator").ok();
    assert_eq!(in_state(&lab, "running"), NONE);
}

#[test]
fn an_api_client_needs_the_same() {
    let lab = columns("exec cat");
    let kill = |id: &str, body| lab.http("POST", &format!("/api/v1/sessions/{id}/kill"), &body);
    let (force, include) = (json!({ "force": true }), json!({ "includeOrchestrator": true }));
    assert_eq!(kill(PINNED, include.clone()).1["code"], "SESSION_PINNED");
    assert_eq!(kill(ORCHESTRATOR, force.clone()).1["code"], "ORCHESTRATOR_PROTECTED");
    for (id, body) in [(WORKER, Value::Null), (PINNED, force), (ORCHESTRATOR, include)] {
        assert_eq!(kill(id, body).1["session"]["state"], "terminated");
    }
}

#[test]
fn a_bulk_order_skips_pins_and_orchestrators_unless_each_is_included() {
    let lab = columns("exec cat");
    let ended = |flags: &[&str]| ids(&lab.ao(["kill", "--all"]).args(flags).json()["sessions"]);
    assert_eq!(ended(&["--dry-run", "--force"]), [WORKER, PINNED]);
    assert_eq!(ended(&["--dry-run", "--include-orchestrator"]), [WORKER, ORCHESTRATOR]);
    assert_eq!(refusals(&lab), NONE);

    lab.ao(["kill", "--all", "--yes"]).terminal().finish().expect(0);
    assert_eq!(in_state(&lab, "terminated"), [WORKER]);
    assert_eq!(refusals(&lab), ["SESSION_PINNED", "ORCHESTRATOR_PROTECTED"]);
    assert_eq!(ended(&["--yes", "--force", "--include-orchestrator"]), [PINNED, ORCHESTRATOR]);
}

#[test]
fn a_stop_suspends_an_orchestrator_and_a_pin_only_with_force() {
    let lab = columns("exec cat");
    let stopped = lab.ao(["stop"]).json();
    assert_eq!(ids(&stopped["sessions"]), [WORKER, ORCHESTRATOR]);
    assert_eq!(stopped["leftRunning"], json!([PINNED]));
    assert_ne!(lab.processes_of(PINNED), []);
    assert_eq!(ids(&lab.ao(["stop", "--force"]).json()["sessions"]), [PINNED]);
    assert_eq!(lab.processes_of(PINNED), []);
    assert_eq!(ids(&lab.ao(["start"]).json()["sessions"]), [WORKER, PINNED, ORCHESTRATOR]);
    assert_eq!(lab.session(PINNED)["isPinned"], true);
}

#[test]
fn a_worker_ends_only_itself_however_it_hides_and_each_refusal_is_stored() {
    let lab = columns(OBEDIENT);
    let other = lab.spawn("exec cat");
    for order in [
        "ao kill app-4 --force --yes",
        "setsid -w env -i AO_HOME=$AO_HOME $(command -v ao) kill app-4",
        "AO_SESSION_ID=app-3 ao kill app-4",
        "ao kill app-3 --include-orchestrator",
        "ao kill --all --yes",
        "ao unpin app-2",
        "ao stop",
        "ao stop --keep-running",
        "ao restart",
        "ao project rm app --yes --force --include-orchestrator",
        "ao doctor --accept-damage",
    ] {
        let before = refusals(&lab).len();
        assert_has(&as_agent(&lab, WORKER, order), "status 3");
        let stored = lab.events("order_refused");
        assert!(stored.len() > before, "the refusal of `{order}` was not stored");
        assert_eq!(stored[before]["cause"]["sessionId"], WORKER, "{order}");
    }
    assert_has(&as_agent(&lab, PINNED, "ao kill . --force"), "status 3");
    assert_eq!(in_state(&lab, "running"), [WORKER, PINNED, ORCHESTRATOR, &other]);

    lab.ao(["send", WORKER, "ao kill ."]).ok();
    assert_eq!(lab.await_status(WORKER, "terminated")["cause"]["sessionId"], WORKER);
    lab.assert_holds_nothing(WORKER);
}

#[test]
fn an_orchestrator_ends_and_restores_only_its_own_projects_workers() {
    let lab = columns(OBEDIENT);
    lab.repo("web");
    lab.witnesses("web", 1);
    let order = |command| as_agent(&lab, ORCHESTRATOR, command);
    assert_has(&order("ao kill app-2 app-3 web-1 --force --include-orchestrator"), "status 3");
    assert_eq!(in_state(&lab, "terminated"), NONE);
    assert_has(&order("ao kill app-1"), "status 0");
    lab.ao(["kill", "web-1"]).ok();

    assert_has(&as_agent(&lab, PINNED, "ao restore app-1"), "status 3");
    assert_has(&order("ao session purge app-1 --yes"), "status 3");
    assert_has(&order("ao restore --since 1h --yes"), "status 3");
    assert_eq!(in_state(&lab, "terminated"), ["web-1"]);
}

#[test]
fn a_time_out_ends_a_worker_a_pinned_one_only_once_unpinned_and_never_an_orchestrator() {
    let lab = columns(MORTAL);
    lab.settings("exited_ttl = '1ms'");
    for id in [PINNED, ORCHESTRATOR] {
        make_exit(&lab, id, "0");
    }
    lab.ao(["send", WORKER, "0"]).ok();
    assert_eq!(lab.await_status(WORKER, "terminated")["cause"]["kind"], "timeout");
    assert_has(&lab.ao(["why", WORKER]).ok(), "exited_ttl (1ms) ran out");
    lab.assert_holds_nothing(WORKER);
    eventually("the other two were refused", || refusals(&lab).len() == 2);
    assert_eq!(in_state(&lab, "exited"), [PINNED, ORCHESTRATOR]);

    lab.ao(["unpin", PINNED]).ok();
    lab.await_status(PINNED, "terminated");
    assert_eq!(in_state(&lab, "exited"), [ORCHESTRATOR]);
}

#[test]
fn a_locked_worktree_is_a_pin_and_the_way_out_works() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    lab.app().git(["worktree", "lock", &id]);
    assert_eq!(ids(&lab.ao(["kill", "--all", "--yes"]).json()["skipped"]), [WORKER]);
    let refusal = lab.ao(["kill", &id]).json_exiting(3);
    lab.sh(text(&refusal["hint"]).split('`').nth(1).unwrap()).ok();
    lab.ao(["kill", &id]).ok();
}
