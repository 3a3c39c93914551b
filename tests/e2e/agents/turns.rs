//! How a turn's end is reported, since when a status has held, and what holds a message back.

use ao_tests::{Lab, Value, eventually};

use super::{PUPPET, await_idle, await_notices, heard, press, puppet_lab, text};
use crate::assert_has;

#[test]
fn a_turn_that_ends_in_an_error_fails_every_wait_until_the_next_turn() {
    let lab = puppet_lab();
    let fail = r#"run "$AO_SIGNAL" failed 'out of credit'"#;
    let id = lab.ao(["spawn", fail]).ok();
    assert_has(&lab.ao(["wait", &id]).exits(1).stderr, "its turn failed: out of credit");
    lab.ao(["wait", &id, "--for", "idle"]).exits(1);
    lab.ao(["wait", &id, "--for", "idle,failed"]).ok();
    assert_eq!(lab.ao(["send", &id, "--wait", fail]).json_exiting(1)["code"], "TURN_FAILED");

    lab.ao(["send", &id, "--wait", "try again"]).ok();
    assert_eq!(lab.ao(["wait", &id]).json()["session"]["status"], "idle");
    assert_eq!(await_notices(&lab, 3), ["failed", "failed", "finished"]);
}

#[test]
fn the_status_is_dated_by_its_last_change_across_signals_and_restarts() {
    let lab = puppet_lab();
    let script = r#"run hold one; "$AO_SIGNAL" ready other; "$AO_SIGNAL" working; hold two; "$AO_SIGNAL" idle; echo over > ~/said"#;
    let id = lab.ao(["spawn", script]).ok();
    let since = |session: Value| text(&session["statusSince"]).to_owned();
    let began = since(lab.await_status(&id, "working"));
    lab.write("home/one", "");
    eventually("the signal was read", || lab.session(&id)["conversationId"] == "other");
    lab.ao(["restart"]).ok();
    assert_eq!(since(lab.await_status(&id, "working")), began);

    lab.daemon().kill();
    lab.write("home/two", "");
    lab.await_file("home/said", "over");
    lab.ao(["start"]).ok();
    let ended = since(await_idle(&lab, &id));
    let said_at = lab.sh("date -r ~/said +%s%3N").ok();
    let ended_at = lab.sh(&format!("date -d {ended} +%s%3N")).ok();
    assert!(began < ended && ended_at <= said_at, "{began} {ended} {said_at}");
}

/// A puppet with screen rules, which prints `draws` before each line that it reads.
fn boxed(draws: &str) -> Lab {
    let lab = puppet_lab();
    let reading = format!("while printf '{draws}'; IFS= read -r line");
    lab.program("puppet", &include_str!("puppet.sh").replace("while IFS= read -r line", &reading));
    let rules =
        "screen = [{ means = 'idle', text = '^>', lines = 1 }]\ninput.text = '(?m)^>(.*)\\z'";
    lab.settings(&format!("{PUPPET}{rules}"));
    lab
}

#[test]
fn a_screen_that_no_rule_knows_holds_a_message_and_says_how_to_send_it() {
    let lab = boxed("a newer box: ");
    let id = lab.ao(["spawn", "begin"]).ok();
    await_idle(&lab, &id);
    assert_has(text(&lab.ao(["send", &id, "one"]).json()["waitsFor"]), "ao send --anyway");
    assert_has(text(&lab.await_status(&id, "needs_input")["note"]), "no screen rule finds");
    assert_eq!(await_notices(&lab, 2), ["finished", "needs_input"]);

    let by_agent = format!("ao send {id} --anyway; echo $? > ~/status; exec cat");
    lab.spawn(&by_agent);
    lab.await_file("home/status", "3");
    assert_eq!(heard(&lab, &id), ["begin"]);
    assert_eq!(lab.ao(["send", "--anyway", &id]).json()["delivery"], "confirmed");
    assert_eq!(heard(&lab, &id), ["begin", "one"]);
}

#[test]
fn a_draft_delays_an_automatic_ending_and_is_in_the_saved_screen() {
    let lab = boxed("> ");
    let id = lab.ao(["spawn", "run echo x > x; git add x; git commit -qm X"]).ok();
    let branch = await_idle(&lab, &id)["branch"].take();
    press(&lab, &id, &["-l", "half a thought"]);
    lab.await_output(&id, "half a thought");
    lab.app().git(["merge", "-q", "--no-edit", text(&branch)]);
    eventually("it was kept", || text(&lab.session(&id)["note"]).contains("for the draft"));

    lab.ao(["kill", &id]).ok();
    assert_has(&lab.ao(["output", &id]).ok(), "half a thought");
}

#[test]
fn a_paste_that_a_dialog_covers_gets_its_enter_once_the_dialog_has_gone() {
    let lab = crate::lab();
    lab.program(
        "sudden",
        r#"stty raw -echo; printf '>'; text=$(head -c 2); printf '\r\nSure?'; head -c 1 > ~/answer
        printf '\r\n> %s' "$text"; exec cat > ~/rest"#,
    );
    lab.settings(
        r"[agents.sudden]
        command = ['sudden']
        input.text = '(?m)^>(.*)\z'
        screen = [{ means = 'needs_input', text = 'Sure\?\z' }, { means = 'idle', text = '>' }]",
    );
    let id = lab.ao(["spawn", "--agent", "sudden"]).ok();
    let sending = lab.ao(["send", &id, "hi"]).start();
    lab.await_status(&id, "needs_input");
    press(&lab, &id, &["n"]);
    assert_eq!(lab.await_file("home/rest", "\r"), "\r");
    assert_eq!(lab.read("home/answer"), "n");
    sending.finish().expect(0);
}
