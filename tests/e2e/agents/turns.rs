//! How a turn's end is reported, since when a status has held, and what holds a message back.

use ao_tests::{Sandbox, Value, eventually};

use super::{PUPPET, await_idle, await_notices, heard, press, puppet_sandbox, text};
use crate::assert_has;

#[test]
fn a_turn_that_ends_in_an_error_fails_every_wait_until_the_next_turn() {
    let sandbox = puppet_sandbox();
    let fail = r#"run "$AO_SIGNAL" failed 'out of credit'"#;
    let id = sandbox.ao(["spawn", fail]).ok();
    assert_has(&sandbox.ao(["wait", &id]).exits(1).stderr, "its turn failed: out of credit");
    sandbox.ao(["wait", &id, "--for", "idle"]).exits(1);
    sandbox.ao(["wait", &id, "--for", "idle,failed"]).ok();
    assert_eq!(sandbox.ao(["send", &id, "--wait", fail]).json_exiting(1)["code"], "TURN_FAILED");

    sandbox.ao(["send", &id, "--wait", "try again"]).ok();
    assert_eq!(sandbox.ao(["wait", &id]).json()["session"]["status"], "idle");
    assert_eq!(await_notices(&sandbox, 3), ["failed", "failed", "finished"]);
}

#[test]
fn the_status_is_dated_by_its_last_change_across_signals_and_restarts() {
    let sandbox = puppet_sandbox();
    let script = r#"run hold one; "$AO_SIGNAL" ready other; "$AO_SIGNAL" working; hold two; "$AO_SIGNAL" idle; echo over > ~/said"#;
    let id = sandbox.ao(["spawn", script]).ok();
    let since = |session: Value| text(&session["statusSince"]).to_owned();
    let began = since(sandbox.await_status(&id, "working"));
    sandbox.write("home/one", "");
    eventually("the signal was read", || sandbox.session(&id)["conversationId"] == "other");
    sandbox.ao(["restart"]).ok();
    assert_eq!(since(sandbox.await_status(&id, "working")), began);

    sandbox.daemon().kill();
    sandbox.write("home/two", "");
    sandbox.await_file("home/said", "over");
    sandbox.ao(["start"]).ok();
    let ended = since(await_idle(&sandbox, &id));
    let said_at = sandbox.sh("date -r ~/said +%s%3N").ok();
    let ended_at = sandbox.sh(&format!("date -d {ended} +%s%3N")).ok();
    assert!(began < ended && ended_at <= said_at, "{began} {ended} {said_at}");
}

/// A puppet with screen rules, which prints `draws` before each line that it reads.
fn boxed(draws: &str) -> Sandbox {
    let sandbox = puppet_sandbox();
    let reading = format!("while printf '{draws}'; IFS= read -r line");
    sandbox
        .program("puppet", &include_str!("puppet.sh").replace("while IFS= read -r line", &reading));
    let rules =
        "screen = [{ means = 'idle', text = '^>', lines = 1 }]\ninput.text = '(?m)^>(.*)\\z'";
    sandbox.settings(&format!("{PUPPET}{rules}"));
    sandbox
}

#[test]
fn a_screen_that_no_rule_knows_holds_a_message_and_says_how_to_send_it() {
    let sandbox = boxed("a newer box: ");
    let id = sandbox.ao(["spawn", "begin"]).ok();
    await_idle(&sandbox, &id);
    assert_has(text(&sandbox.ao(["send", &id, "one"]).json()["waitsFor"]), "ao send --anyway");
    assert_has(text(&sandbox.await_status(&id, "needs_input")["note"]), "no screen rule finds");
    assert_eq!(await_notices(&sandbox, 2), ["finished", "needs_input"]);

    let by_agent = format!("ao send {id} --anyway; echo $? > ~/status; exec cat");
    sandbox.spawn(&by_agent);
    sandbox.await_file("home/status", "3");
    assert_eq!(heard(&sandbox, &id), ["begin"]);
    assert_eq!(sandbox.ao(["send", "--anyway", &id]).json()["delivery"], "confirmed");
    assert_eq!(heard(&sandbox, &id), ["begin", "one"]);
}

#[test]
fn a_draft_delays_an_automatic_ending_and_is_in_the_saved_screen() {
    let sandbox = boxed("> ");
    let id = sandbox.ao(["spawn", "run echo x > x; git add x; git commit -qm X"]).ok();
    let branch = await_idle(&sandbox, &id)["branch"].take();
    press(&sandbox, &id, &["-l", "half a thought"]);
    sandbox.await_output(&id, "half a thought");
    sandbox.app().git(["merge", "-q", "--no-edit", text(&branch)]);
    eventually("it was kept", || text(&sandbox.session(&id)["note"]).contains("for the draft"));

    sandbox.ao(["kill", &id]).ok();
    assert_has(&sandbox.ao(["output", &id]).ok(), "half a thought");
}

#[test]
fn a_paste_that_a_dialog_covers_gets_its_enter_once_the_dialog_has_gone() {
    let sandbox = crate::sandbox();
    sandbox.program(
        "sudden",
        r#"stty raw -echo; printf '>'; text=$(head -c 2); printf '\r\nSure?'; head -c 1 > ~/answer
        printf '\r\n> %s' "$text"; exec cat > ~/rest"#,
    );
    sandbox.settings(
        r"[agents.sudden]
        command = ['sudden']
        input.text = '(?m)^>(.*)\z'
        screen = [{ means = 'needs_input', text = 'Sure\?\z' }, { means = 'idle', text = '>' }]",
    );
    let id = sandbox.ao(["spawn", "--agent", "sudden"]).ok();
    let sending = sandbox.ao(["send", &id, "hi"]).start();
    sandbox.await_status(&id, "needs_input");
    press(&sandbox, &id, &["n"]);
    assert_eq!(sandbox.await_file("home/rest", "\r"), "\r");
    assert_eq!(sandbox.read("home/answer"), "n");
    sending.finish().expect(0);
}
