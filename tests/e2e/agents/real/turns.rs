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
    stage.sandbox.ao(["wait", id, "--timeout", "5s"]).exits(124);
    assert_eq!(stage.sandbox.session(id)["status"], "working");
}

pub(super) fn has_failed_after_an_api_error_and_not_after_an_interrupt(stage: &mut Stage) {
    let Stage { sandbox, model, agent } = &*stage;
    model.on("Now fail", [Move::Fail]);
    model.on("Now think", [Move::Stall]);
    let id = stage.spawn("edits").args(["Now fail"]).ok();
    assert_has(&sandbox.ao(["wait", &id]).exits(1).stderr, "the mock model refuses");
    assert_eq!(sandbox.session(&id)["status"], "failed");
    let again = sandbox.ao(["send", &id, "--wait", "Now fail again"]).json_exiting(1);
    assert_eq!(again["code"], "TURN_FAILED");

    // The mock model would go by the script of a prompt that has had no answer.
    model.on("Now answer", []);
    stage.converse(&id, "Now answer");
    let thinking = sandbox.ao(["send", &id, "--wait", "Now think"]).start();
    stage.request("Now think");
    press(sandbox, &id, &[if *agent == Agent::Aider { "C-c" } else { "Escape" }]);
    if matches!(agent, Agent::Opencode | Agent::Copilot) {
        sandbox.await_output(&id, "again to");
        press(sandbox, &id, &["Escape"]);
    }
    assert_has(&thinking.finish().expect(0).stdout, "idle (its turn was interrupted)");

    // Claude Code has put the prompt back into its box.
    model.release();
    for words in ["next words", "last words"] {
        let sent = stage.converse(&id, words);
        assert!(!sent.prompts.iter().any(|it| it.contains(&format!("Now think{words}"))));
    }
    let notices = await_notices(sandbox, 5);
    assert_eq!(notices, ["failed", "failed", "finished", "finished", "finished"]);
}

pub(super) fn is_working_while_it_retries_a_request(stage: &mut Stage) {
    stage.model.on("Try hard", [Move::Overload]);
    let id = stage.spawn("edits").args(["Try hard"]).ok();
    stage.request("Try hard");
    assert_keeps_working(stage, &id);
    stage.model.release();
    stage.sandbox.ao(["wait", &id]).ok();
}

pub(super) fn is_working_and_is_not_ended_until_its_subagent_is_done(stage: &mut Stage) {
    let Stage { sandbox, model, agent } = &*stage;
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
    eventually("its own turn was over", || {
        sandbox.session(&id)["note"] == "it waits for 1 subagent"
    });
    sandbox.app().git(["merge", "-q", "--no-edit", text(&sandbox.session(&id)["branch"])]);
    assert_keeps_working(stage, &id);

    model.release();
    assert_eq!(sandbox.await_status(&id, "terminated")["cause"]["kind"], "branch_merged");
    assert_eq!(await_notices(sandbox, 1)[0], "finished");
}

pub(super) fn is_working_while_a_stop_hook_sends_it_on(stage: &mut Stage) {
    let Stage { sandbox, model, agent } = &*stage;
    let hook = sandbox.program(
        "once-more",
        r#"grep -q '"stop_hook_active": *true' || echo '{"decision":"block","reason":"Not yet"}'"#,
    );
    let hooks = json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": hook}]}]}});
    if *agent == Agent::Codex {
        sandbox.write("home/.codex/hooks.json", hooks.to_string());
        sandbox.settings(&format!(
            "agents.codex.args = ['--dangerously-bypass-hook-trust']\n{PUPPET}"
        ));
    } else {
        sandbox.write("home/.claude/settings.json", hooks.to_string());
    }
    model.on("Not yet", [Move::Stall]);
    let id = stage.spawn("edits").args(["Do the work"]).ok();
    stage.request("Not yet");
    assert_keeps_working(stage, &id);
    assert_eq!(sandbox.read("home/notices"), "");

    model.release();
    assert_eq!(await_idle(sandbox, &id)["lastTurn"], "finished");
    assert_eq!(await_notices(sandbox, 1), ["finished"]);
}

pub(super) fn is_working_while_it_compacts(stage: &mut Stage) {
    let Stage { sandbox, model, .. } = &*stage;
    let id = stage.spawn("edits").args(["first words"]).ok();
    await_idle(sandbox, &id);
    model.set_paused(true);
    let command = if stage.agent == Agent::Qwen { "/compress" } else { "/compact" };
    sandbox.ao(["send", &id, "--raw", command]).ok();
    sandbox.await_status(&id, "working");
    assert_keeps_working(stage, &id);
    model.set_paused(false);
    assert_eq!(await_idle(sandbox, &id)["status"], "idle");
}

pub(super) fn waits_a_limited_time_for_a_background_command(stage: &mut Stage) {
    let Stage { sandbox, model, .. } = &*stage;
    let profile = "args = ['--allowedTools', 'Bash', 'Read'], background_wait = '8s'";
    sandbox.settings(&format!("agents.claude-code = {{ {profile} }}\n{PUPPET}"));
    let serve = json!({"command": "tail -f /dev/null", "run_in_background": true});
    model.on("Serve it", [stage.commit(), Move::Call("bash", serve)]);
    let id = stage.spawn("edits").args(["Serve it"]).ok();
    let await_note =
        |words| eventually(words, || text(&sandbox.session(&id)["note"]).contains(words));
    await_note("it waits for 1 background command");
    assert_has(&sandbox.ao(["wait", &id]).ok(), "idle (1 background command still running)");

    sandbox.app().git(["merge", "-q", "--no-edit", text(&sandbox.session(&id)["branch"])]);
    await_note("merged, kept up to 10 minutes for a background command");
}
