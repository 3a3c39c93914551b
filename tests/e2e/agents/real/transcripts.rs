//! What a full-screen agent was asked and has answered can be read back.

use ao_tests::model::Move;

use super::stage::{Agent, Stage, play};
use crate::{agents::await_idle, assert_has};

#[test]
fn claude_codes_task_and_answers_can_be_read_after_its_termination() {
    play(Agent::ClaudeCode, read_back);
}

#[test]
fn codexs_task_and_answers_can_be_read_after_its_termination() {
    play(Agent::Codex, read_back);
}

#[test]
fn opencodes_task_and_answers_can_be_read_after_its_termination() {
    play(Agent::Opencode, read_back);
}

fn read_back(stage: &mut Stage) {
    let Stage { lab, model, .. } = &*stage;
    // Each is several screens long.
    let [task, answer] = ["step", "finding"].map(|word| {
        (1..=150).map(|number| format!("{word} number {number}.")).collect::<Vec<_>>().join("\n")
    });
    model.on("step number 150", [Move::Say(answer.clone())]);
    model.on("And then?", [Move::Say("That was all.".to_owned())]);
    let id = stage.spawn("edits").args([&task]).ok();
    await_idle(lab, &id);
    stage.converse(&id, "And then?");

    let whole = format!(
        "--- task\n{task}\n\n--- answer\n{answer}\n\n--- prompt\nAnd then?\n\n--- answer\nThat was all."
    );
    assert_has(&lab.ao(["output", &id]).ok(), &whole);
    lab.ao(["kill", &id]).ok();
    assert_eq!(lab.ao(["transcript", &id]).ok(), whole);
    assert_has(&lab.ao(["output", &id]).ok(), &whole);
}
