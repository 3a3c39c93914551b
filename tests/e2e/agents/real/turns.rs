//! When a real agent's turn is over, and how it ended.

use ao_tests::{eventually, json, model::Move};

use super::stage::{Agent, Stage};
use crate::{
    agents::{PUPPET, await_idle, await_notices, press, text},
    assert_has,
};

/// Checks that a wait does not end. It lasts longer than `ao` takes to believe an idle screen.
#[track_caller]
fn assert_keeps_working(stage: &Stage, id: &str) {
    stage.lab.ao(["wait", id, "--timeout", "5s"]).exits(124);
    assert_eq!(stage.lab.session(id)["status"], "working");
}

pub(super) fn has_failed_after_an_api_error_and_not_after_an_interrupt(stage: &mut Stage) {
    let Stage { lab, model, agent } = &*stage;
    model.on("Now fail", [Move::Fail]);
    model.on("Now think", [Move::Stall]);
    let id = stage.spawn("edits").args(["Now fail"]).ok();
    assert_has(&lab.ao(["wait", &id]).exits(1).stderr, "the mock model refuses");
    assert_eq!(lab.session(&id)["status"], "failed");
    let again = lab.ao(["send", &id, "--wait", "Now fail again"]).json_exiting(1);
    assert_eq!(again["code"], "TURN_FAILED");

    // The mock model would go by the script of a prompt that has had no answer.
    model.on("Now answer", []);
    stage.converse(&id, "Now answer");
    let thinking = lab.ao(["send", &id, "--wait", "Now think"]).start();
    stage.request("Now think");
    press(lab, &id, &[if *agent == Agent::Aider { "C-c" } else { "Escape" }]);
    if matches!(agent, Agent::Opencode | Agent::Copilot) {
        lab.await_output(&id, "again to");
        press(lab, &id, &["Escape"]);
    }
    assert_has(&thinking.finish().expect(0).stdout, "idle (its turn was interrupted)");

    // Claude Code has put the prompt back into its box.
    model.release();
    for words in ["next words", "last words"] {
        let sent = stage.converse(&id, words);
        assert!(!sent.prompts.iter().any(|it| it.contains(&format!("Now think{words}"))));
    }
    let notices = await_notices(lab, 5);
    assert_eq!(notices, ["failed", "failed", "finished", "finished", "finished"]);
}

pub(super) fn is_working_while_it_retries_a_request(stage: &mut Stage) {
    stage.model.on("Try hard", [Move::Overload]);
    let id = stage.spawn("edits").args(["Try hard"]).ok();
    stage.request("Try hard");
    assert_keeps_working(stage, &id);
    stage.model.release();
    stage.lab.ao(["wait", &id]).ok();
}

pub(super) fn is_working_and_is_not_ended_until_its_subagent_is_done(stage: &mut Stage) {
    let Stage { lab, model, agent } = &*stage;
    let delegate = match agent {
        Agent::Codex => Move::Call("spawn_agent", json!({"message": "Help out"})),
        _ => Move::Call(
            "agent",
            json!({"description": "A job", "prompt": "Help out", "run_in_background": true}),
        ),
    };
    model.on("Do the work", [stage.commit(), delegate]);
    model.on("Help out", [Move::Stall]);
    let id = stage.spawn("edits").args(["Do the work"]).ok();
    eventually("its own turn was over", || lab.session(&id)["note"] == "it waits for 1 subagent");
    lab.app().git(["merge", "-q", "--no-edit", text(&lab.session(&id)["branch"])]);
    assert_keeps_working(stage, &id);

    model.release();
    assert_eq!(lab.await_status(&id, "terminated")["cause"]["kind"], "branch_merged");
    assert_eq!(await_notices(lab, 1)[0], "finished");
}

pub(super) fn is_working_while_a_stop_hook_sends_it_on(stage: &mut Stage) {
    let Stage { lab, model, agent } = &*stage;
    let hook = lab.program(
        "once-more",
        r#"grep -q '"stop_hook_active": *true' || echo '{"decision":"block","reason":"Not yet"}'"#,
    );
    let hooks = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": hook}]}]}});
    if *agent == Agent::Codex {
        lab.write("home/.codex/hooks.json", hooks.to_string());
        lab.settings(&format!("agents.codex.args = ['--dangerously-bypass-hook-trust']\n{PUPPET}"));
    } else {
        lab.write("home/.claude/settings.json", hooks.to_string());
    }
    model.on("Not yet", [Move::Stall]);
    let id = stage.spawn("edits").args(["Do the work"]).ok();
    stage.request("Not yet");
    assert_keeps_working(stage, &id);
    assert_eq!(lab.read("home/notices"), "");

    model.release();
    assert_eq!(await_idle(lab, &id)["lastTurn"], "finished");
    assert_eq!(await_notices(lab, 1), ["finished"]);
}

pub(super) fn is_working_while_it_compacts(stage: &mut Stage) {
    let Stage { lab, model, .. } = &*stage;
    let id = stage.spawn("edits").args(["first words"]).ok();
    await_idle(lab, &id);
    model.set_paused(true);
    let command = if stage.agent == Agent::Qwen { "/compress" } else { "/compact" };
    lab.ao(["send", &id, "--raw", command]).ok();
    lab.await_status(&id, "working");
    assert_keeps_working(stage, &id);
    model.set_paused(false);
    assert_eq!(await_idle(lab, &id)["status"], "idle");
}

pub(super) fn waits_a_limited_time_for_a_background_command(stage: &mut Stage) {
    let Stage { lab, model, .. } = &*stage;
    let profile = "args = ['--allowedTools', 'Bash', 'Read'], background_wait = '8s'";
    lab.settings(&format!("agents.claude-code = {{ {profile} }}\n{PUPPET}"));
    let serve = json!({"command": "tail -f /dev/null", "run_in_background": true});
    model.on("Serve it", [stage.commit(), Move::Call("bash", serve)]);
    let id = stage.spawn("edits").args(["Serve it"]).ok();
    let await_note = |words| eventually(words, || text(&lab.session(&id)["note"]).contains(words));
    await_note("it waits for 1 background command");
    assert_has(&lab.ao(["wait", &id]).ok(), "idle (1 background command still running)");

    lab.app().git(["merge", "-q", "--no-edit", text(&lab.session(&id)["branch"])]);
    await_note("merged, kept up to 10 minutes for a background command");
}
