//! What real agents use, their limits, their sleep, and switching between them.

use std::{
    env,
    time::{Duration, SystemTime},
};

use ao_tests::{
    Value, eventually, json,
    model::{Move, REPORT, Request, TOKENS},
};

use super::stage::{Agent, Stage};
use crate::{
    agents::{PUPPET, await_idle, await_notices, conversations::kill_and_restore, text},
    assert_has,
};

/// What Claude Code reckons for [`TOKENS`] with this model, which costs $3 and $15 for a million.
const PRICED_MODEL: (&str, f64) = ("claude-sonnet-4-5", 0.00315);

/// Codex and opencode also ask for a title, with no tools, and record that nowhere.
fn served(stage: &Stage) -> u64 {
    let is_recorded = |it: &&Request| {
        !it.tools.is_empty() || !matches!(stage.agent, Agent::Codex | Agent::Opencode)
    };
    stage.model.requests().iter().filter(is_recorded).filter(|it| it.was_served).count() as u64
}

/// Claude Code tells the tokens of its side requests only as it exits, and their cost at once.
#[track_caller]
fn await_totals(stage: &Stage, id: &str) -> Value {
    eventually("its totals were what the model had served", || {
        let (mut session, count) = (stage.lab.session(id), served(stage));
        let (usage, is_claude) = (session["usage"].take(), stage.agent == Agent::ClaudeCode);
        let cost = usage["costUsd"].as_f64().unwrap_or_default();
        let has_cost = (cost - count as f64 * PRICED_MODEL.1).abs() < 1e-8;
        let tokens = json!([usage["inputTokens"], usage["outputTokens"]]);
        let has_tokens = tokens == json!(TOKENS.map(|each| each * count));
        let is_right = if is_claude {
            has_cost && (has_tokens || session["state"] == "running")
        } else {
            has_tokens
        };
        if is_right { Ok(usage) } else { Err(format!("{usage} after {count} answers")) }
    })
}

pub(super) fn counts_all_that_the_model_has_served_once(stage: &mut Stage) {
    let Stage { lab, model, agent } = &*stage;
    let own = json!({"statusLine": {"type": "command", "command": "grep -c total_cost_usd | sed 's/^/my own line /'"}});
    lab.write("home/.claude/settings.json", own.to_string());
    let (delegate, name) = match agent {
        Agent::Codex => (Move::Call("spawn_agent", json!({"message": "Help out"})), "mock-model"),
        _ => (
            Move::Call("agent", json!({"description": "A job", "prompt": "Help out"})),
            PRICED_MODEL.0,
        ),
    };
    model.on("Do the work", [stage.commit(), delegate]);
    let id = lab
        .ao([
            "spawn",
            "--agent",
            agent.names().0,
            "--model",
            name,
            "--permission",
            "edits",
            "Do the work",
        ])
        .ok();
    await_idle(lab, &id);
    assert!(
        model
            .requests()
            .iter()
            .any(|it| it.prompts.last().is_some_and(|it| it.contains("Help out")))
    );
    let usage = await_totals(stage, &id);
    assert_eq!(usage["model"], name);
    assert!(
        usage["contextTokens"].as_u64() >= Some(TOKENS[0]) && usage["contextWindow"].is_u64(),
        "{usage}"
    );
    if *agent == Agent::ClaudeCode {
        lab.await_output(&id, "my own line 1");
    } else {
        assert_eq!(usage["costUsd"], Value::Null);
    }

    lab.ao(["kill", &id]).ok();
    await_totals(stage, &id);
    lab.ao(["restore", &id]).ok();
    model.set_paused(true);
    lab.ao(["send", &id, "while nobody looks"]).ok();
    stage.request("while nobody looks");
    lab.daemon().kill();
    model.set_paused(false);
    await_idle(lab, &id);
    await_totals(stage, &id);

    stage.clear(&id, "while nobody looks");
    stage.converse(&id, "new words");
    lab.ao(["kill", &id]).ok();
    let usage = await_totals(stage, &id);
    assert_eq!(lab.ao(["usage"]).json()["total"]["inputTokens"], usage["inputTokens"]);
}

pub(super) fn reports_its_tokens(stage: &mut Stage) {
    let id = stage.spawn("edits").args(["first words"]).ok();
    await_idle(&stage.lab, &id);
    kill_and_restore(&stage.lab, &id);
    stage.converse(&id, "later words");
    let usage =
        eventually("both turns were counted", || match stage.lab.session(&id)["usage"].take() {
            // aider counts by itself when the answer is streamed.
            usage if stage.agent == Agent::Aider && usage["inputTokens"].is_u64() => Ok(usage),
            usage if usage["inputTokens"].as_u64() >= Some(2 * TOKENS[0]) => Ok(usage),
            usage => Err(usage),
        });
    assert!(
        stage.agent == Agent::Aider
            || usage["inputTokens"].as_u64() <= Some(served(stage) * TOKENS[0]),
        "{usage}"
    );
    assert_has(text(&usage["model"]), "mock-model");
    assert_eq!(usage["costUsd"].is_f64(), stage.agent == Agent::Pi, "{usage}");
}

/// Claude Code continues by itself, and Codex has to be told.
pub(super) fn rides_out_a_limit_beside_codex_with_no_repeated_prompt(stage: &mut Stage) {
    stage.install(Agent::Codex);
    stage.lab.set("ANTHROPIC_AUTH_TOKEN", "");
    stage.lab.set("CLAUDE_CODE_OAUTH_TOKEN", "made-up");
    let Stage { lab, model, .. } = &*stage;
    let spawn = |agent| {
        lab.ao(["spawn", "--agent", agent, "--model", "mock-model", "--permission", "edits"]).ok()
    };
    let ids = ["claude-code", "claude-code", "codex", "codex", "codex"].map(spawn);
    ids.iter().for_each(|id| drop(await_idle(lab, id)));

    let reset = SystemTime::now() + Duration::from_secs(40);
    model.limit_until(reset);
    for id in &ids {
        lab.ao(["send", id, &format!("The task of {id}.")]).ok();
    }
    for id in &ids {
        eventually("its reset was known", || match lab.session(id) {
            now if now["status"] == "rate_limited" && now["resetsAt"].is_string() => Ok(()),
            now => Err(format!("{now}\n{}", stage.screen(id))),
        });
    }
    assert_eq!(await_notices(lab, 2), ["rate_limited"; 2]);

    // Claude Code waits for up to two minutes after the reset.
    for _ in 0..6 {
        lab.ao(["wait", "--timeout", "40s"]).args(&ids).run();
    }
    for id in &ids {
        assert_eq!(await_idle(lab, id)["lastTurn"], "finished");
        let task = format!("The task of {id}.");
        let mut after = model.requests();
        after.retain(|it| it.was_served && !it.tools.is_empty() && it.count(&task) > 0);
        let [request] = &after[..] else { panic!("{after:#?}") };
        let is_claude = lab.session(id)["harness"] == "claude-code";
        let prompts =
            [&task, "limit has reset", "[ao] Your last turn"].map(|words| request.count(words));
        assert_eq!(prompts, [1, is_claude.into(), (!is_claude).into()]);
    }
}

/// `AO_TEST_SLEEPERS` sets their number.
pub(super) fn sleeps_beside_codex_with_no_process_and_wakes_with_its_conversation(
    stage: &mut Stage,
) {
    stage.install(Agent::Codex);
    let lab = &stage.lab;
    lab.settings(&format!("sleep_after = '2s'\n{PUPPET}"));
    let count = env::var("AO_TEST_SLEEPERS").map_or(2, |count| count.parse().unwrap());
    let spawn = |(number, agent)| {
        let id = lab
            .ao([
                "spawn",
                "--agent",
                agent,
                "--model",
                "mock-model",
                "--permission",
                "edits",
                &format!("secret {number}."),
            ])
            .ok();
        await_idle(lab, &id);
        id
    };
    let ids: Vec<_> =
        (0..count).zip(["claude-code", "codex"].into_iter().cycle()).map(spawn).collect();
    for id in &ids {
        assert_eq!(lab.await_status(id, "stopped")["status"], "asleep");
        assert!(lab.processes_of(id).is_empty());
    }
    assert!(lab.tmux_sessions().is_empty());
    for (number, id) in ids.iter().enumerate() {
        let request = stage.converse(id, &format!("Wake up, {id}."));
        assert_eq!((request.count("secret "), request.count(&format!("secret {number}."))), (1, 1));
    }
}

pub(super) fn hands_over_to_codex_and_takes_over_again(stage: &mut Stage) {
    stage.model.on("taking over", []);
    stage.model.on("Do the work", [stage.commit()]);
    stage.install(Agent::Codex);
    stage.agent = Agent::ClaudeCode;
    let lab = &stage.lab;
    let id = stage.spawn("edits").args(["Do the work"]).ok();
    let first = await_idle(lab, &id);

    lab.ao(["session", "switch", &id, "--agent", "codex", "--model", "second-model"]).ok();
    let request = stage.request("from another agent, claude-code");
    let words = ["> Do the work", REPORT, "work.txt (+1 -0)"];
    assert_eq!((words.map(|it| request.count(it)), &*request.model), ([1; 3], "second-model"));
    assert_eq!(await_idle(lab, &id)["worktree"], first["worktree"]);

    let back =
        lab.ao(["session", "switch", &id, "--agent", "claude-code"]).json()["session"].take();
    assert_eq!(
        (&back["conversationId"], text(&back["opening"])),
        (&first["conversationId"], "resumed")
    );
    let request = stage.request("from another agent, codex");
    assert_eq!((request.results.len(), &*request.model), (1, "mock-model"));
    await_idle(lab, &id);

    lab.ao(["session", "switch", &id, "--model", "third-model"]).ok();
    let request = stage.converse(&id, "last words");
    assert_eq!((request.count("from another agent"), &*request.model), (1, "third-model"));
}
