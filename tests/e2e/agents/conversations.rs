//! A restore brings the conversation back, with an agent that is strict about its ids.

use ao_tests::{Sandbox, Value};

use super::{await_idle, heard, puppet_sandbox, text};
use crate::{assert_has, sandbox};

#[track_caller]
pub(super) fn kill_and_restore(sandbox: &Sandbox, id: &str) -> Value {
    sandbox.ao(["kill", id]).ok();
    sandbox.ao(["restore", id]).json()["session"].take()
}

#[test]
fn three_rounds_of_kill_and_restore_resume_one_conversation_and_repeat_no_prompt() {
    let sandbox = puppet_sandbox();
    let id = sandbox.ao(["spawn", "begin"]).ok();
    let conversation = await_idle(&sandbox, &id)["conversationId"].take();
    for round in ["one", "two", "three"] {
        assert_eq!(kill_and_restore(&sandbox, &id)["opening"], "resumed");
        sandbox.ao(["send", &id, "--wait", round]).ok();
    }
    let transcript = sandbox.read(format!("home/transcript.{}", text(&conversation)));
    assert_eq!(transcript, "begin\none\ntwo\nthree\n");
}

#[test]
fn a_session_killed_before_its_first_prompt_starts_afresh_and_says_so() {
    let sandbox = puppet_sandbox();
    let id = sandbox.ao(["spawn"]).ok();
    sandbox.ao(["kill", &id]).ok();
    assert_has(&sandbox.ao(["restore", &id]).exits(0).all(), "fresh conversation");
    sandbox.ao(["send", &id, "--wait", "begin"]).ok();
    assert_eq!(kill_and_restore(&sandbox, &id)["opening"], "resumed");
}

#[test]
fn a_resume_that_fails_once_fails_the_command_and_keeps_the_id() {
    let sandbox = puppet_sandbox();
    let id = sandbox.ao(["spawn", "begin"]).ok();
    let conversation = await_idle(&sandbox, &id)["conversationId"].take();
    sandbox.ao(["kill", &id]).ok();
    let offline = sandbox.write("home/offline", "");
    assert_has(&sandbox.ao(["restore", &id]).exits(1).stderr, "The network is down");

    std::fs::remove_file(offline).unwrap();
    sandbox.ao(["restore", &id]).ok();
    let launches = format!("start {0}\nresume {0}\nresume {0}\n", text(&conversation));
    assert_eq!(sandbox.read("home/launches"), launches);
}

#[test]
fn the_conversation_is_followed_when_the_agent_changes_it() {
    let sandbox = puppet_sandbox();
    let id = sandbox.ao(["spawn", r#"run id=second; "$AO_SIGNAL" ready $id"#]).ok();
    sandbox.ao(["send", &id, "--wait", "hello"]).ok();
    let restored = kill_and_restore(&sandbox, &id);
    assert_eq!(
        (text(&restored["opening"]), text(&restored["conversationId"])),
        ("resumed", "second")
    );
}

#[test]
fn a_fresh_restore_gets_the_first_prompt_again() {
    let sandbox = puppet_sandbox();
    let id = sandbox.ao(["spawn", "begin"]).ok();
    let first = await_idle(&sandbox, &id)["conversationId"].take();
    sandbox.ao(["kill", &id]).ok();
    sandbox.ao(["restore", &id, "--fresh"]).ok();
    assert_ne!(await_idle(&sandbox, &id)["conversationId"], first);
    assert_eq!(heard(&sandbox, &id), ["begin", "begin"]);
}

#[test]
fn start_continue_tells_only_those_stopped_in_mid_turn_to_go_on() {
    let sandbox = puppet_sandbox();
    let (busy, idle) =
        (sandbox.ao(["spawn", "run hold never"]).ok(), sandbox.ao(["spawn", "hi"]).ok());
    sandbox.await_file(format!("home/heard.{busy}"), "hold");
    await_idle(&sandbox, &idle);
    sandbox.ao(["stop"]).ok();
    sandbox.ao(["start", "--continue"]).ok();

    await_idle(&sandbox, &busy);
    await_idle(&sandbox, &idle);
    assert_has(&heard(&sandbox, &busy)[1], "Go on from where you were");
    assert_eq!(heard(&sandbox, &idle), ["hi"]);
}

#[test]
fn a_missing_program_is_named_with_the_way_to_install_it() {
    let sandbox = sandbox();
    sandbox.settings("agents.codex.command = ['no-such-codex']");
    let error = sandbox.ao(["spawn", "--agent", "codex", "hi"]).exits(1).stderr;
    assert_has(&error, "no-such-codex");
    assert_has(&error, "npm install -g @openai/codex");
    assert_eq!(sandbox.app().worktrees().len(), 0);
}
