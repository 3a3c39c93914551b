//! The guard's table, a row to a test, with callers that the daemon must recognise by itself.

use ao_tests::{Sandbox, Value, eventually, json};

use super::{MORTAL, NONE, OBEDIENT, as_agent, ids, in_state, make_exit, text};
use crate::{assert_has, sandbox};

const WORKER: &str = "app-1";
const PINNED: &str = "app-2";
const ORCHESTRATOR: &str = "app-3";

/// One session for each column.
fn columns(agent: &str) -> Sandbox {
    let sandbox = sandbox();
    for flags in [&[][..], &["--pin"], &["--kind", "orchestrator"]] {
        sandbox.spawning(flags, agent).ok();
    }
    sandbox
}

/// The codes of the stored refusals.
fn refusals(sandbox: &Sandbox) -> Vec<String> {
    let stored = sandbox.events("order_refused");
    stored.iter().map(|event| text(&event["error"]["code"]).to_owned()).collect()
}

#[test]
fn a_person_ends_anything_by_name_but_needs_force_for_a_pin() {
    let sandbox = columns("exec cat");
    let kill = |args: &[&str]| sandbox.ao(["kill"]).args(args).terminal().finish();
    kill(&[WORKER, PINNED, ORCHESTRATOR]).expect(3);
    assert_eq!(in_state(&sandbox, "running"), [PINNED]);
    kill(&[PINNED, "--force"]).expect(0);
    assert_has(&sandbox.ao(["why", PINNED]).ok(), "a person at a terminal ordered it");
    assert_eq!(refusals(&sandbox), ["SESSION_PINNED"]);
}

#[test]
fn a_script_needs_force_for_a_pin_and_a_flag_for_an_orchestrator() {
    let sandbox = columns("exec cat");
    let kill = |flag| sandbox.ao(["kill", WORKER, PINNED, ORCHESTRATOR, flag]);
    kill("--yes").exits(3);
    assert_eq!(in_state(&sandbox, "running"), [PINNED, ORCHESTRATOR]);
    kill("--force").exits(3);
    assert_eq!(in_state(&sandbox, "running"), [ORCHESTRATOR]);
    kill("--include-orchestrator").ok();
    assert_eq!(in_state(&sandbox, "running"), NONE);
}

#[test]
fn an_api_client_needs_the_same() {
    let sandbox = columns("exec cat");
    let kill = |id: &str, body| sandbox.http("POST", &format!("/api/v1/sessions/{id}/kill"), &body);
    let (force, include) = (json!({ "force": true }), json!({ "includeOrchestrator": true }));
    assert_eq!(kill(PINNED, include.clone()).1["code"], "SESSION_PINNED");
    assert_eq!(kill(ORCHESTRATOR, force.clone()).1["code"], "ORCHESTRATOR_PROTECTED");
    for (id, body) in [(WORKER, Value::Null), (PINNED, force), (ORCHESTRATOR, include)] {
        assert_eq!(kill(id, body).1["session"]["state"], "terminated");
    }
}

#[test]
fn a_bulk_order_skips_pins_and_orchestrators_unless_each_is_included() {
    let sandbox = columns("exec cat");
    let ended = |flags: &[&str]| ids(&sandbox.ao(["kill", "--all"]).args(flags).json()["sessions"]);
    assert_eq!(ended(&["--dry-run", "--force"]), [WORKER, PINNED]);
    assert_eq!(ended(&["--dry-run", "--include-orchestrator"]), [WORKER, ORCHESTRATOR]);
    assert_eq!(refusals(&sandbox), NONE);

    sandbox.ao(["kill", "--all", "--yes"]).terminal().finish().expect(0);
    assert_eq!(in_state(&sandbox, "terminated"), [WORKER]);
    assert_eq!(refusals(&sandbox), ["SESSION_PINNED", "ORCHESTRATOR_PROTECTED"]);
    assert_eq!(ended(&["--yes", "--force", "--include-orchestrator"]), [PINNED, ORCHESTRATOR]);
}

#[test]
fn a_stop_suspends_an_orchestrator_and_a_pin_only_with_force() {
    let sandbox = columns("exec cat");
    let stopped = sandbox.ao(["stop"]).json();
    assert_eq!(ids(&stopped["sessions"]), [WORKER, ORCHESTRATOR]);
    assert_eq!(stopped["leftRunning"], json!([PINNED]));
    assert_ne!(sandbox.processes_of(PINNED), []);
    assert_eq!(ids(&sandbox.ao(["stop", "--force"]).json()["sessions"]), [PINNED]);
    assert_eq!(sandbox.processes_of(PINNED), []);
    assert_eq!(ids(&sandbox.ao(["start"]).json()["sessions"]), [WORKER, PINNED, ORCHESTRATOR]);
    assert_eq!(sandbox.session(PINNED)["isPinned"], true);
}

#[test]
fn a_worker_ends_only_itself_however_it_hides_and_each_refusal_is_stored() {
    let sandbox = columns(OBEDIENT);
    let other = sandbox.spawn("exec cat");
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
        let before = refusals(&sandbox).len();
        assert_has(&as_agent(&sandbox, WORKER, order), "status 3");
        let stored = sandbox.events("order_refused");
        assert!(stored.len() > before, "the refusal of `{order}` was not stored");
        assert_eq!(stored[before]["cause"]["sessionId"], WORKER, "{order}");
    }
    assert_has(&as_agent(&sandbox, PINNED, "ao kill . --force"), "status 3");
    assert_eq!(in_state(&sandbox, "running"), [WORKER, PINNED, ORCHESTRATOR, &other]);

    sandbox.ao(["send", WORKER, "ao kill ."]).ok();
    assert_eq!(sandbox.await_status(WORKER, "terminated")["cause"]["sessionId"], WORKER);
    sandbox.assert_holds_nothing(WORKER);
}

#[test]
fn an_orchestrator_ends_and_restores_only_its_own_projects_workers() {
    let sandbox = columns(OBEDIENT);
    sandbox.repo("web");
    sandbox.witnesses("web", 1);
    let order = |command| as_agent(&sandbox, ORCHESTRATOR, command);
    assert_has(&order("ao kill app-2 app-3 web-1 --force --include-orchestrator"), "status 3");
    assert_eq!(in_state(&sandbox, "terminated"), NONE);
    assert_has(&order("ao kill app-1"), "status 0");
    sandbox.ao(["kill", "web-1"]).ok();

    assert_has(&as_agent(&sandbox, PINNED, "ao restore app-1"), "status 3");
    assert_has(&order("ao session purge app-1 --yes"), "status 3");
    assert_has(&order("ao restore --since 1h --yes"), "status 3");
    assert_eq!(in_state(&sandbox, "terminated"), ["web-1"]);
}

#[test]
fn a_time_out_ends_a_worker_a_pinned_one_only_once_unpinned_and_never_an_orchestrator() {
    let sandbox = columns(MORTAL);
    sandbox.settings("exited_ttl = '1ms'");
    for id in [PINNED, ORCHESTRATOR] {
        make_exit(&sandbox, id, "0");
    }
    sandbox.ao(["send", WORKER, "0"]).ok();
    assert_eq!(sandbox.await_status(WORKER, "terminated")["cause"]["kind"], "timeout");
    assert_has(&sandbox.ao(["why", WORKER]).ok(), "exited_ttl (1ms) ran out");
    sandbox.assert_holds_nothing(WORKER);
    eventually("the other two were refused", || refusals(&sandbox).len() == 2);
    assert_eq!(in_state(&sandbox, "exited"), [PINNED, ORCHESTRATOR]);

    sandbox.ao(["unpin", PINNED]).ok();
    sandbox.await_status(PINNED, "terminated");
    assert_eq!(in_state(&sandbox, "exited"), [ORCHESTRATOR]);
}

#[test]
fn a_locked_worktree_is_a_pin_and_the_way_out_works() {
    let sandbox = sandbox();
    let id = sandbox.spawn("exec cat");
    sandbox.app().git(["worktree", "lock", &id]);
    assert_eq!(ids(&sandbox.ao(["kill", "--all", "--yes"]).json()["skipped"]), [WORKER]);
    let refusal = sandbox.ao(["kill", &id]).json_exiting(3);
    sandbox.sh(text(&refusal["hint"]).split('`').nth(1).unwrap()).ok();
    sandbox.ao(["kill", &id]).ok();
}
