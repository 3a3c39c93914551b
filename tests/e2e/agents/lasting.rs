//! What an agent had finished, failed at or asked outlasts a stop and a reboot.

use ao_tests::{Sandbox, eventually};

use super::{await_idle, heard, puppet_sandbox, text};
use crate::assert_has;

/// The name, the first prompt, the status that it leads to, and the `lastTurn` and note after a stop.
const SESSIONS: [[&str; 5]; 4] = [
    ["finished", "a turn", "idle", "finished", ""],
    ["failed", r#"run "$AO_SIGNAL" failed 'no credit'"#, "failed", "failed", "no credit"],
    ["asking", "run ask 'May I?'", "needs_input", "cut_off", "while it asked: May I?"],
    ["busy", "run hold never", "working", "cut_off", "cut off in mid-turn"],
];

fn fleet() -> Sandbox {
    let sandbox = puppet_sandbox();
    for [name, prompt, status, ..] in SESSIONS {
        sandbox.ao(["spawn", "--name", name, prompt]).ok();
        sandbox.await_file(format!("home/heard.{}", text(&sandbox.session(name)["id"])), prompt);
        sandbox.await_status(name, status);
    }
    await_idle(&sandbox, "finished");
    sandbox
}

#[track_caller]
fn assert_each_needs_a_person(sandbox: &Sandbox, state: &str) {
    for [name, _, _, last_turn, note] in SESSIONS {
        let session = eventually(&format!("{name} was {state} and {last_turn}"), || match sandbox
            .session(name)
        {
            it if it["state"] == state
                && it["lastTurn"] == last_turn
                && it["needsPerson"] == true =>
            {
                Ok(it)
            }
            it => Err(it.to_string()),
        });
        assert_has(text(&session["note"]), note);
        assert_eq!(session["isMidTurn"], last_turn == "cut_off", "{name}");
    }
}

fn start_and_check(sandbox: &Sandbox) {
    assert_each_needs_a_person(sandbox, "stopped");
    assert_has(&sandbox.ao(["start"]).ok(), "tells them to go on: app-3, app-4");
    assert_each_needs_a_person(sandbox, "running");
    assert_eq!(sandbox.session("failed")["status"], "failed");
    sandbox.ao(["wait", "failed"]).exits(1);
}

#[test]
fn a_stop_and_a_start_keep_how_each_turn_ended() {
    let sandbox = fleet();
    sandbox.ao(["stop"]).ok();
    start_and_check(&sandbox);

    // A turn that was cut off can still be taken up after another stop.
    sandbox.ao(["stop"]).ok();
    sandbox.ao(["start", "--continue"]).ok();
    sandbox.await_file("home/heard.app-4", "Go on");
    let busy = await_idle(&sandbox, "busy");
    assert_eq!((&busy["lastTurn"], &busy["isMidTurn"]), (&"finished".into(), &false.into()));
    assert_eq!(heard(&sandbox, "app-1"), ["a turn"]);
}

#[test]
fn a_reboot_keeps_how_each_turn_ended() {
    let sandbox = fleet();
    sandbox.daemon().kill();
    sandbox.tmux_server().kill();
    start_and_check(&sandbox);
}

#[test]
fn an_orchestrator_hears_that_the_turn_of_its_worker_was_cut_off() {
    let sandbox = puppet_sandbox();
    let boss =
        sandbox.ao(["spawn", "--kind", "orchestrator", "run ao spawn 'run hold never'"]).ok();
    await_idle(&sandbox, &boss);
    sandbox.await_file("home/heard.app-2", "hold never");
    sandbox.await_status("app-2", "working");
    sandbox.ao(["stop"]).ok();
    sandbox.ao(["start"]).ok();
    sandbox.await_file(
        format!("home/heard.{boss}"),
        "app-2: it was restored, and its last turn had been cut off",
    );
}
