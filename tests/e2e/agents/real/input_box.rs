//! A message goes into a real agent's empty input box, and nowhere else.

use std::{
    env,
    time::{Duration, Instant},
};

use ao_tests::{eventually, json};

use super::stage::{Agent, Stage};
use crate::{
    agents::{await_idle, press, text},
    assert_has,
};

pub(super) fn keeps_a_persons_draft_and_gets_the_message_once_that_is_gone(stage: &mut Stage) {
    let sandbox = &stage.sandbox;
    let id = stage.spawn("edits").args(["first words"]).ok();
    await_idle(sandbox, &id);
    press(sandbox, &id, &["-l", "half a thought"]);
    sandbox.await_output(&id, "half a thought");

    let sent = sandbox.ao(["send", &id, "later words"]).json();
    assert_has(text(&sent["waitsFor"]), "draft");
    assert_has(&sandbox.ao(["wait", &id]).ok(), "needs_input (a message waits for a person");
    assert_has(&stage.screen(&id), "half a thought");

    press(sandbox, &id, &["C-u"]);
    let request = stage.request("later words");
    assert_eq!(request.count("half a thought"), 0);
    assert_eq!(await_idle(sandbox, &id)["uncertainMessages"], 0);
}

pub(super) fn gets_no_message_while_a_person_has_a_menu_open(stage: &mut Stage) {
    let sandbox = &stage.sandbox;
    let id = stage.spawn("edits").args(["first words"]).ok();
    await_idle(sandbox, &id);
    let menu = if stage.agent == Agent::Opencode { "/models" } else { "/model" };
    sandbox.ao(["send", &id, "--raw", menu]).ok();
    sandbox.await_status(&id, "needs_input");
    assert_has(text(&sandbox.ao(["send", &id, "later words"]).json()["waitsFor"]), "dialog");

    press(sandbox, &id, &["Escape"]);
    assert_has(&stage.request("later words").model, "mock-model");
    assert_eq!(await_idle(sandbox, &id)["uncertainMessages"], 0);
}

/// `AO_TEST_ROUNDS` repeats it.
pub(super) fn loses_no_message_to_its_offer_of_auto_mode(stage: &mut Stage) {
    let sandbox = &stage.sandbox;
    let (settings, config) =
        (json!({"permissions": {"defaultMode": "manual"}}), "home/.claude.json");
    let unasked = sandbox.read(config);
    sandbox.write("home/.claude/settings.json", settings.to_string());
    let rounds = env::var("AO_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let mut offers = 0;
    for round in 0..rounds {
        sandbox.write(config, &unasked);
        let (first, later) = (format!("first words {round}."), format!("later words {round}."));
        let id =
            sandbox.ao(["spawn", "--agent", "claude-code", "--model", "mock-model", &first]).ok();
        sandbox.ao(["wait", &id]).ok();
        sandbox.ao(["kill", &id, "--yes"]).ok();
        sandbox.ao(["restore", &id]).ok();
        let mut sending = sandbox.ao(["send", &id, "--wait", &later]).start();
        eventually("the message's turn was over", || {
            if text(&sandbox.session(&id)["note"]).contains("Make auto mode your default") {
                offers += 1;
                // A dialog that has only just opened ignores keys.
                let mut pressed_at: Option<Instant> = None;
                eventually("it closed", || {
                    let is_due = pressed_at.is_none_or(|at| at.elapsed() > Duration::from_secs(2));
                    if is_due && stage.screen(&id).contains("Make auto mode your default") {
                        press(sandbox, &id, &["Escape"]);
                        pressed_at = Some(Instant::now());
                    }
                    sandbox.session(&id)["status"] != "needs_input"
                });
            }
            !sending.is_running()
        });
        assert_has(&sending.finish().expect(0).stdout, "confirmed");
        let request = stage.request(&later);
        assert_eq!([request.count(&first), request.count(&later)], [1, 1]);
        assert_has(&sandbox.read("home/.claude/settings.json"), "manual");
        sandbox.ao(["kill", &id, "--yes"]).ok();
    }
    assert!(offers > 0, "it never made the offer");
}
