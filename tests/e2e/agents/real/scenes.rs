//! What the real agents are put through. Each name follows an agent's, as a sentence.

use std::time::{Duration, Instant};

use ao_tests::{
    eventually, json,
    model::{Move, REPORT},
};

use super::stage::{Agent, Stage, User};
use crate::{
    agents::{await_idle, conversations::kill_and_restore, press, text},
    assert_has,
};

pub(super) fn commits_and_keeps_its_conversation_through_kills_and_stops(stage: &mut Stage) {
    let Stage { lab, model, .. } = &*stage;
    model.on("Do the work", [stage.commit()]);
    model.set_paused(true);
    let id = stage.spawn(stage.committing_mode()).args(["--prompt=-Do the work;\n$(now)"]).ok();
    stage.request("Do the work");
    lab.await_status(&id, "working");
    model.set_paused(false);
    await_idle(lab, &id);

    let (first, worktree) = (stage.request("-Do the work;\n$(now)"), lab.worktree(&id));
    assert_has(&first.model, "mock-model");
    assert_has(&format!("{first:?}"), &format!("You are the worker session {id}"));
    assert_eq!(worktree.git(["show", "HEAD:work.txt"]), "done");
    // aider keeps a cache there.
    let ignored = if stage.agent == Agent::Aider { "--ignored=no" } else { "--ignored" };
    assert_eq!(worktree.git(["status", "--porcelain", ignored]), "");

    let turns =
        ["first kill", "first stop", "second kill", "second stop", "third kill", "third stop"];
    for (round, turn) in turns.iter().enumerate() {
        if turn.ends_with("kill") {
            kill_and_restore(lab, &id);
        } else {
            lab.sh("ao stop && ao start").ok();
        }
        assert_eq!(lab.session(&id)["opening"], "resumed");
        let request = stage.converse(&id, turn);
        for earlier in turns[..round].iter().chain(&["Do the work"]) {
            assert_eq!(request.count(earlier), 1, "{earlier:?} in {:?}", request.prompts);
        }
    }
    let configs = "cat .claude.json .claude/settings.json .codex/config.toml .gemini/settings.json .config/opencode/*.json";
    assert!(!lab.sh(configs).dir("home").run().stdout.contains("AO_SIGNAL"));
}

pub(super) fn is_restored_before_its_first_prompt(stage: &mut Stage) {
    let id = stage.spawn("plan").ok();
    await_idle(&stage.lab, &id);
    assert_eq!(kill_and_restore(&stage.lab, &id)["state"], "running");
    let first = stage.converse(&id, "first words");
    assert_has(&format!("{first:?}"), &format!("You are the worker session {id}"));
    assert_eq!(kill_and_restore(&stage.lab, &id)["opening"], "resumed");
    assert_eq!(stage.converse(&id, "later words").count("first words"), 1);
}

pub(super) fn is_restored_to_the_conversation_that_followed_a_clear(stage: &mut Stage) {
    let lab = &stage.lab;
    let id = stage.spawn("edits").args(["old words"]).ok();
    let old = await_idle(lab, &id)["conversationId"].take();
    lab.await_output(&id, REPORT);
    stage.clear(&id, "old words");
    stage.converse(&id, "new words");

    let restored = kill_and_restore(lab, &id);
    let reports_ids = !matches!(stage.agent, Agent::Gemini | Agent::Aider);
    assert!(restored["conversationId"] != old || !reports_ids);
    let request = stage.converse(&id, "last words");
    assert_eq!((request.count("old words"), request.count("new words")), (0, 1));
}

pub(super) fn is_restored_to_an_empty_conversation_straight_after_a_clear(stage: &mut Stage) {
    let id = stage.spawn("edits").args(["old words"]).ok();
    await_idle(&stage.lab, &id);
    stage.clear(&id, "old words");
    kill_and_restore(&stage.lab, &id);
    assert_eq!(stage.converse(&id, "new words").count("old words"), 0);
}

pub(super) fn gets_no_message_until_a_person_has_answered_its_dialog(stage: &mut Stage) {
    let Stage { lab, model, agent } = &*stage;
    let (mode, write) = match agent {
        Agent::Codex => {
            let arguments = json!({"cmd": "touch work.txt", "sandbox_permissions": "require_escalated", "justification": "May I?"});
            ("ask", Move::Call("exec_command", arguments))
        }
        Agent::Aider => ("edits", stage.commit()),
        _ => ("ask", Move::Run("touch work.txt".to_owned())),
    };
    model.on("Do the work", [write]);
    let id = stage.spawn(mode).args(["Do the work"]).ok();
    let (asks, offers) = match agent {
        Agent::ClaudeCode => ("touch work.txt", "1. Yes"),
        Agent::Codex => ("touch work.txt", "Yes, proceed"),
        Agent::Opencode => ("touch work.txt", "Allow once"),
        Agent::Gemini => ("Allow execution", "Allow once"),
        Agent::Aider => ("Create new file?", "(Y)es"),
        Agent::Copilot => ("touch work.txt", "1. Yes"),
        Agent::Qwen => ("touch work.txt", "Yes, allow once"),
        Agent::Pi => unreachable!("pi never asks"),
    };
    assert_has(text(&lab.await_status(&id, "needs_input")["note"]), asks);
    assert_eq!(lab.ao(["send", &id, "yes, all of it"]).json()["delivery"], "queued");

    // The hook comes before the dialog, which Codex holds back for as long as keys are pressed.
    lab.await_output(&id, offers);
    let work = lab.worktree(&id).path.join("work.txt");
    assert!(
        !work.exists() && model.requests().iter().all(|request| request.count("yes, all") == 0)
    );
    // An agent ignores keys just after it has drawn a dialog.
    eventually("the dialog was answered", || {
        press(lab, &id, &["Enter"]);
        work.exists()
    });
    await_idle(lab, &id);
    assert_eq!(stage.request("yes, all of it").count("yes, all of it"), 1);
}

pub(super) fn takes_commands_as_text_and_messages_in_mid_turn(stage: &mut Stage) {
    let Stage { lab, model, .. } = &*stage;
    let id = stage.spawn("edits").ok();
    let long = "a line of a long message\n".repeat(400) + "and its end";
    for message in ["!touch ran", "/exit", "quit", "a backslash \\", &long] {
        stage.converse(&id, message);
    }
    assert!(!lab.worktree(&id).path.join("ran").exists());

    model.set_paused(true);
    lab.ao(["send", &id, "Now think"]).ok();
    stage.request("Now think");
    let sending = lab.ao(["send", &id, "and also this"]).start();
    if stage.agent == Agent::Aider {
        sending.finish();
    } else {
        lab.await_output(&id, "and also this");
    }
    model.set_paused(false);
    assert_eq!(await_idle(lab, &id)["uncertainMessages"], 0);
    assert_eq!(stage.request("and also this").count("and also this"), 1);
}

pub(super) fn orchestrates_two_workers_through_mcp(stage: &mut Stage) {
    let Stage { lab, model, agent } = &*stage;
    let spawn = |name| Move::Call("spawn_worker", json!({"name": name, "prompt": "hi"}));
    let kill = |id| Move::Call("kill_session", json!({"session": id, "reason": "it is done"}));
    model.on("Split the task", [spawn("left"), spawn("right"), kill("precious")]);
    // Their news may come in one message, or in two.
    model.on("Your worker app-", [kill("app-3"), kill("app-4")]);
    if *agent == Agent::Codex {
        let approved =
            r#"agents.codex.args = ["-c", "mcp_servers.ao.default_tools_approval_mode='approve'"]"#;
        lab.settings(&format!("{approved}\n{}", crate::agents::PUPPET));
    }
    let boss = stage.spawn("edits").args(["--kind", "orchestrator"]).ok();
    let pinned = lab.ao(["spawn", "--pin", "--name", "precious"]).ok();
    lab.ao(["send", &boss, "Split the task"]).ok();

    eventually("two workers were spawned", || lab.sessions().len() == 4);
    for worker in ["app-3", "app-4"] {
        assert_eq!(lab.await_status(worker, "terminated")["cause"]["sessionId"], *boss);
        let why = lab.ao(["why", worker]).ok();
        assert!(why.contains(&boss) && why.contains("it is done"), "{why}");
    }
    await_idle(lab, &boss);
    let last = stage.request("Your worker app-");
    assert!(last.count("worker app-3") <= 1 && last.count("worker app-4") <= 1, "{last:?}");
    assert_has(&last.results[2].1, "SESSION_PINNED");
    assert_eq!(lab.session(&pinned)["state"], "running");
}

pub(super) fn waits_at_its_trust_dialog_and_says_so(stage: &mut Stage) {
    stage.set_up(User::NewToTheRepo);
    let lab = &stage.lab;
    let warning = stage.spawn("edits").args(["first words"]).exits(0).stderr;
    assert_has(&warning, "whether you trust");
    assert_has(&warning, "ao attach app-1");
    assert_eq!(lab.ao(["send", "app-1", "later words"]).json()["delivery"], "queued");

    trust(stage, "app-1");
    await_idle(lab, "app-1");
    assert_eq!(stage.request("later words").count("first words"), 1);
}

/// Answers the trust dialog with yes.
pub(super) fn trust(stage: &Stage, id: &str) {
    let lab = &stage.lab;
    if stage.agent == Agent::ClaudeCode {
        // It may draw the dialog anew just after the first time, back at "No", and takes no Enter at
        // first. Nothing shows when that is over, so the choice has to hold for a while.
        let mut chosen = Instant::now();
        eventually("the answer stayed chosen", || {
            if !lab.ao(["output", id]).ok().contains("❯ Yes") {
                // Not Down, which goes round to "No" if it is pressed once too often.
                press(lab, id, &["End"]);
                chosen = Instant::now();
            }
            chosen.elapsed() > Duration::from_secs(2)
        });
    }
    press(lab, id, &["Enter"]);
}

pub(super) fn says_that_it_is_not_logged_in(stage: &mut Stage) {
    stage.set_up(User::LoggedOut);
    let id = stage.spawn("edits").args(["hi"]).ok();
    eventually("a person was wanted for the login", || match stage.lab.session(&id) {
        now if now["needsPerson"] == true && text(&now["note"]).contains("ot logged in") => Ok(()),
        now => Err(now),
    });
}

pub(super) fn can_commit_from_its_sandbox_and_cannot_write_a_git_hook(stage: &mut Stage) {
    let hook = stage.lab.path("app/.git/hooks/post-commit");
    stage.model.on("Do the work", [Move::Run(format!("touch {}", hook.display())), stage.commit()]);
    let id = stage.spawn("workspace-write").args(["Do the work"]).ok();
    await_idle(&stage.lab, &id);
    assert_eq!(stage.lab.worktree(&id).git(["show", "HEAD:work.txt"]), "done");
    assert!(!hook.exists());
}
