//! A restore brings the conversation back, with an agent that is strict about its ids.

use ao_tests::{Lab, Value};

use super::{await_idle, heard, puppet_lab, text};
use crate::{assert_has, lab};

#[track_caller]
pub(super) fn kill_and_restore(lab: &Lab, id: &str) -> Value {
    lab.ao(["kill", id]).ok();
    lab.ao(["restore", id]).json()["session"].take()
}

#[test]
fn three_rounds_of_kill_and_restore_resume_one_conversation_and_repeat_no_prompt() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", "begin"]).ok();
    let conversation = await_idle(&lab, &id)["conversationId"].take();
    for round in ["one", "two", "three"] {
        assert_eq!(kill_and_restore(&lab, &id)["opening"], "resumed");
        lab.ao(["send", &id, "--wait", round]).ok();
    }
    let transcript = lab.read(format!("home/transcript.{}", text(&conversation)));
    assert_eq!(transcript, "begin\none\ntwo\nthree\n");
}

#[test]
fn a_session_killed_before_its_first_prompt_starts_afresh_and_says_so() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn"]).ok();
    lab.ao(["kill", &id]).ok();
    assert_has(&lab.ao(["restore", &id]).exits(0).all(), "fresh conversation");
    lab.ao(["send", &id, "--wait", "begin"]).ok();
    assert_eq!(kill_and_restore(&lab, &id)["opening"], "resumed");
}

#[test]
fn a_resume_that_fails_once_fails_the_command_and_keeps_the_id() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", "begin"]).ok();
    let conversation = await_idle(&lab, &id)["conversationId"].take();
    lab.ao(["kill", &id]).ok();
    let offline = lab.write("home/offline", "");
    assert_has(&lab.ao(["restore", &id]).exits(1).stderr, "The network is down");

    std::fs::remove_file(offline).unwrap();
    lab.ao(["restore", &id]).ok();
    let launches = format!("start {0}\nresume {0}\nresume {0}\n", text(&conversation));
    assert_eq!(lab.read("home/launches"), launches);
}

#[test]
fn the_conversation_is_followed_when_the_agent_changes_it() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", r#"run id=second; "$AO_SIGNAL" ready $id"#]).ok();
    lab.ao(["send", &id, "--wait", "hello"]).ok();
    let restored = kill_and_restore(&lab, &id);
    assert_eq!(
        (text(&restored["opening"]), text(&restored["conversationId"])),
        ("resumed", "second")
    );
}

#[test]
fn a_fresh_restore_gets_the_first_prompt_again() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", "begin"]).ok();
    let first = await_idle(&lab, &id)["conversationId"].take();
    lab.ao(["kill", &id]).ok();
    lab.ao(["restore", &id, "--fresh"]).ok();
    assert_ne!(await_idle(&lab, &id)["conversationId"], first);
    assert_eq!(heard(&lab, &id), ["begin", "begin"]);
}

#[test]
fn start_continue_tells_only_those_stopped_in_mid_turn_to_go_on() {
    let lab = puppet_lab();
    let (busy, idle) = (lab.ao(["spawn", "run hold never"]).ok(), lab.ao(["spawn", "hi"]).ok());
    lab.await_file(format!("home/heard.{busy}"), "hold");
    await_idle(&lab, &idle);
    lab.ao(["stop"]).ok();
    lab.ao(["start", "--continue"]).ok();

    await_idle(&lab, &busy);
    await_idle(&lab, &idle);
    assert_has(&heard(&lab, &busy)[1], "Go on from where you were");
    assert_eq!(heard(&lab, &idle), ["hi"]);
}

#[test]
fn a_missing_program_is_named_with_the_way_to_install_it() {
    let lab = lab();
    lab.settings("agents.codex.command = ['no-such-codex']");
    let error = lab.ao(["spawn", "--agent", "codex", "hi"]).exits(1).stderr;
    assert_has(&error, "no-such-codex");
    assert_has(&error, "npm install -g @openai/codex");
    assert_eq!(lab.app().worktrees().len(), 0);
}
