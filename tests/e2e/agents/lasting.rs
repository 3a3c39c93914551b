//! What an agent had finished, failed at or asked outlasts a stop and a reboot.

use ao_tests::{Lab, eventually};

use super::{await_idle, heard, puppet_lab, text};
use crate::assert_has;

/// The name, the first prompt, the status that it leads to, and the `lastTurn` and note after a stop.
const SESSIONS: [[&str; 5]; 4] = [
    ["finished", "a turn", "idle", "finished", ""],
    ["failed", r#"run "$AO_SIGNAL" failed 'no credit'"#, "failed", "failed", "no credit"],
    ["asking", "run ask 'May I?'", "needs_input", "cut_off", "while it asked: May I?"],
    ["busy", "run hold never", "working", "cut_off", "cut off in mid-turn"],
];

fn fleet() -> Lab {
    let lab = puppet_lab();
    for [name, prompt, status, ..] in SESSIONS {
        lab.ao(["spawn", "--name", name, prompt]).ok();
        lab.await_file(format!("home/heard.{}", text(&lab.session(name)["id"])), prompt);
        lab.await_status(name, status);
    }
    await_idle(&lab, "finished");
    lab
}

#[track_caller]
fn assert_each_needs_a_person(lab: &Lab, state: &str) {
    for [name, _, _, last_turn, note] in SESSIONS {
        let session = eventually(&format!("{name} was {state} and {last_turn}"), || {
            match lab.session(name) {
                it if it["state"] == state
                    && it["lastTurn"] == last_turn
                    && it["needsPerson"] == true =>
                {
                    Ok(it)
                }
                it => Err(it.to_string()),
            }
        });
        assert_has(text(&session["note"]), note);
        assert_eq!(session["isMidTurn"], last_turn == "cut_off", "{name}");
    }
}

fn start_and_check(lab: &Lab) {
    assert_each_needs_a_person(lab, "stopped");
    assert_has(&lab.ao(["start"]).ok(), "tells them to go on: app-3, app-4");
    assert_each_needs_a_person(lab, "running");
    assert_eq!(lab.session("failed")["status"], "failed");
    lab.ao(["wait", "failed"]).exits(1);
}

#[test]
fn a_stop_and_a_start_keep_how_each_turn_ended() {
    let lab = fleet();
    lab.ao(["stop"]).ok();
    start_and_check(&lab);

    // A turn that was cut off can still be taken up after another stop.
    lab.ao(["stop"]).ok();
    lab.ao(["start", "--continue"]).ok();
    lab.await_file("home/heard.app-4", "Go on");
    let busy = await_idle(&lab, "busy");
    assert_eq!((&busy["lastTurn"], &busy["isMidTurn"]), (&"finished".into(), &false.into()));
    assert_eq!(heard(&lab, "app-1"), ["a turn"]);
}

#[test]
fn a_reboot_keeps_how_each_turn_ended() {
    let lab = fleet();
    lab.daemon().kill();
    lab.tmux_server().kill();
    start_and_check(&lab);
}

#[test]
fn an_orchestrator_hears_that_the_turn_of_its_worker_was_cut_off() {
    let lab = puppet_lab();
    let boss = lab.ao(["spawn", "--kind", "orchestrator", "run ao spawn 'run hold never'"]).ok();
    await_idle(&lab, &boss);
    lab.await_file("home/heard.app-2", "hold never");
    lab.await_status("app-2", "working");
    lab.ao(["stop"]).ok();
    lab.ao(["start"]).ok();
    lab.await_file(
        format!("home/heard.{boss}"),
        "app-2: it was restored, and its last turn had been cut off",
    );
}
