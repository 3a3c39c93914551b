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
    let lab = &stage.lab;
    let id = stage.spawn("edits").args(["first words"]).ok();
    await_idle(lab, &id);
    press(lab, &id, &["-l", "half a thought"]);
    lab.await_output(&id, "half a thought");

    let sent = lab.ao(["send", &id, "later words"]).json();
    assert_has(text(&sent["waitsFor"]), "draft");
    assert_has(&lab.ao(["wait", &id]).ok(), "needs_input (a message waits for a person");
    assert_has(&stage.screen(&id), "half a thought");

    press(lab, &id, &["C-u"]);
    let request = stage.request("later words");
    assert_eq!(request.count("half a thought"), 0);
    assert_eq!(await_idle(lab, &id)["uncertainMessages"], 0);
}

pub(super) fn gets_no_message_while_a_person_has_a_menu_open(stage: &mut Stage) {
    let lab = &stage.lab;
    let id = stage.spawn("edits").args(["first words"]).ok();
    await_idle(lab, &id);
    let menu = if stage.agent == Agent::Opencode { "/models" } else { "/model" };
    lab.ao(["send", &id, "--raw", menu]).ok();
    lab.await_status(&id, "needs_input");
    assert_has(text(&lab.ao(["send", &id, "later words"]).json()["waitsFor"]), "dialog");

    press(lab, &id, &["Escape"]);
    assert_has(&stage.request("later words").model, "mock-model");
    assert_eq!(await_idle(lab, &id)["uncertainMessages"], 0);
}

/// `AO_TEST_ROUNDS` repeats it.
pub(super) fn loses_no_message_to_its_offer_of_auto_mode(stage: &mut Stage) {
    let lab = &stage.lab;
    let (settings, config) =
        (json!({"permissions": {"defaultMode": "manual"}}), "home/.claude.json");
    let unasked = lab.read(config);
    lab.write("home/.claude/settings.json", settings.to_string());
    let rounds = env::var("AO_TEST_ROUNDS").map_or(1, |rounds| rounds.parse().unwrap());
    let mut offers = 0;
    for round in 0..rounds {
        lab.write(config, &unasked);
        let (first, later) = (format!("first words {round}."), format!("later words {round}."));
        let id = lab.ao(["spawn", "--agent", "claude-code", "--model", "mock-model", &first]).ok();
        lab.ao(["wait", &id]).ok();
        lab.ao(["kill", &id, "--yes"]).ok();
        lab.ao(["restore", &id]).ok();
        let mut sending = lab.ao(["send", &id, "--wait", &later]).start();
        eventually("the message's turn was over", || {
            if text(&lab.session(&id)["note"]).contains("Make auto mode your default") {
                offers += 1;
                // A dialog that has only just opened ignores keys.
                let mut pressed_at: Option<Instant> = None;
                eventually("it closed", || {
                    let is_due = pressed_at.is_none_or(|at| at.elapsed() > Duration::from_secs(2));
                    if is_due && stage.screen(&id).contains("Make auto mode your default") {
                        press(lab, &id, &["Escape"]);
                        pressed_at = Some(Instant::now());
                    }
                    lab.session(&id)["status"] != "needs_input"
                });
            }
            !sending.is_running()
        });
        assert_has(&sending.finish().expect(0).stdout, "confirmed");
        let request = stage.request(&later);
        assert_eq!([request.count(&first), request.count(&later)], [1, 1]);
        assert_has(&lab.read("home/.claude/settings.json"), "manual");
        lab.ao(["kill", &id, "--yes"]).ok();
    }
    assert!(offers > 0, "it never made the offer");
}
