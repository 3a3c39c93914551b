//! Messages arrive whole, once, in order, and never in a dialog or a shell.

use ao_tests::eventually;

use super::{PUPPET, await_idle, heard, press, puppet_lab, text};
use crate::{assert_has, lab};

fn awkward_text() -> String {
    let lines = "say \"so\" and 'so', $(touch ran) `touch ran` {prompt} #{pane_id} é 日本語\n";
    format!("--{};", lines.repeat(100_000 / lines.len() + 1))
}

#[test]
fn a_100_kb_prompt_arrives_byte_for_byte() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", "--prompt-file", "-"]).stdin(awkward_text()).ok();
    await_idle(&lab, &id);
    assert!(lab.read(format!("home/heard.{id}")) == awkward_text() + "\n");
    assert_eq!(lab.worktree(&id).git(["status", "--porcelain"]), "");
}

#[test]
fn a_100_kb_message_arrives_byte_for_byte_as_one_paste() {
    let lab = lab();
    let id = lab.spawn(r"stty raw -echo; printf '\033[?2004hready'; exec cat > ~/typed");
    lab.await_output(&id, "ready");
    lab.ao(["send", &id, "-"]).stdin(awkward_text()).ok();
    let typed = lab.await_file("home/typed", "\x1b[201~\r");
    assert!(typed == format!("\x1b[200~{}\x1b[201~\r", awkward_text()), "{typed:.200?}");
}

#[test]
fn fifty_messages_arrive_once_each_and_in_order_across_restarts() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", "run ask 'May I?'"]).ok();
    lab.await_status(&id, "needs_input");
    let messages: Vec<String> = (1..=50).map(|number| format!("message {number}")).collect();
    for (number, message) in messages.iter().enumerate() {
        lab.ao(["send", &id, message]).ok();
        match number {
            // Once with a full queue, and twice while it drains.
            20 | 26 | 40 => drop(lab.ao(["restart"]).ok()),
            25 => press(&lab, &id, &["yes", "Enter"]),
            _ => {}
        }
    }
    assert_eq!(await_idle(&lab, &id)["uncertainMessages"], 0);
    assert_eq!(heard(&lab, &id)[2..], messages);
}

#[test]
fn a_dialog_gets_no_key_until_a_person_has_answered() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", "run ask 'May I push?'"]).ok();
    assert_eq!(lab.await_status(&id, "needs_input")["note"], "May I push?");
    let sent = lab.ao(["send", &id, "yes"]).json();
    assert_eq!(sent["delivery"], "queued");
    assert_has(text(&sent["waitsFor"]), "dialog");

    press(&lab, &id, &["no", "Enter"]);
    await_idle(&lab, &id);
    assert_eq!(heard(&lab, &id)[1..], ["answer: no", "yes"]);
}

#[test]
fn a_dialog_that_fires_no_hook_is_seen_on_the_screen() {
    let lab = puppet_lab();
    let rule = r"screen = [{ means = 'needs_input', text = 'Trust\?$', lines = 1 }]";
    lab.settings(&format!("{PUPPET}{rule}"));
    let dialog = r#"run "$AO_SIGNAL" idle; printf Trust?; read -r word; echo "$word" >> "$heard""#;
    let id = lab.ao(["spawn", dialog]).ok();
    lab.await_output(&id, "Trust?");
    assert_eq!(lab.ao(["send", &id, "yes"]).json()["delivery"], "queued");

    press(&lab, &id, &["no", "Enter"]);
    await_idle(&lab, &id);
    assert_eq!(heard(&lab, &id)[1..], ["no", "yes"]);
}

#[test]
fn enter_is_held_back_from_a_dialog_that_opens_after_the_paste() {
    let lab = lab();
    lab.settings(
        r#"[agents.sudden]
        command = ["sh", "-c", "stty raw -echo; echo ready; head -c 2; echo Sure?; cat > ~/answer"]
        screen = [{ means = "needs_input", text = 'Sure\?' }]
        paste_delay = "3s""#,
    );
    let id = lab.ao(["spawn", "--agent", "sudden"]).ok();
    lab.await_output(&id, "ready");
    lab.ao(["send", &id, "hi"]).run();
    eventually("the message was uncertain", || lab.session(&id)["uncertainMessages"] == 1);
    press(&lab, &id, &["n"]);
    assert_eq!(lab.await_file("home/answer", "n"), "n");
}

#[test]
fn the_pause_before_enter_begins_when_a_slow_agent_has_shown_the_paste() {
    let lab = lab();
    // It reads late, and then takes all that has come.
    lab.program(
        "slow",
        r"stty raw -echo; printf 'Type here'; until [ -e ~/go ]; do sleep 0.02; done; sleep 0.5
        dd bs=99 count=1 of=$HOME/first 2>/dev/null; printf '\r\033[K> hello'; exec cat > ~/second",
    );
    lab.settings(
        "[agents.slow]\ncommand = ['slow']\npaste_delay = '10ms'\n\
         screen = [{ means = 'idle', text = 'Type here' }]",
    );
    let id = lab.ao(["spawn", "--agent", "slow"]).ok();
    let sending = lab.ao(["send", &id, "hello"]).start();
    lab.await_file(lab.home().join("journal.jsonl"), r#""delivery":"sending""#);
    lab.write("home/go", "");
    sending.finish().expect(0);
    assert_eq!(lab.await_file("home/first", "hello"), "hello");
    lab.await_file("home/second", "\r");
}

#[test]
fn a_message_for_an_exited_agent_is_refused_and_runs_nothing() {
    let lab = puppet_lab();
    let (id, other) = (lab.ao(["spawn"]).ok(), lab.ao(["spawn"]).ok());
    press(&lab, &id, &["run exit 3", "Enter"]);
    lab.await_status(&id, "exited");
    let refusal = lab.ao(["send", &id, "touch ~/ran"]).json_exiting(1);
    assert_eq!(refusal["code"], "AGENT_EXITED");
    assert_has(text(&refusal["hint"]), "ao restore");

    lab.ao(["send", &other, "--wait", "tmux still lives"]).ok();
    assert!(!lab.path("home/ran").exists());
}

#[test]
fn a_message_arrives_while_a_person_has_scrolled_back() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", "run seq 500"]).ok();
    await_idle(&lab, &id);
    lab.tmux(&["copy-mode", "-u", "-t", &format!("={id}:")]).ok();
    lab.ao(["send", &id, "--wait", "quite so"]).ok();
    assert_eq!(heard(&lab, &id)[1..], ["quite so"]);
}

#[test]
fn send_wait_returns_after_the_turn_that_the_message_began() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", "run hold first"]).ok();
    let second = "run hold second; echo over > ~/turn";
    let mut waiting = lab.sh(&format!("ao send {id} --wait '{second}' && cat ~/turn")).start();
    eventually("the message was queued", || lab.session(&id)["queuedMessages"] == 1);
    let for_idle = lab.sh(&format!("ao wait {id} --for idle >&2 && cat ~/turn")).start();

    lab.write("home/first", "");
    lab.await_file(format!("home/heard.{id}"), second);
    lab.await_status(&id, "working");
    assert!(waiting.is_running());
    lab.write("home/second", "");
    assert_has(&waiting.finish().expect(0).stdout, "over");
    assert_has(&for_idle.finish().expect(0).stdout, "over");
}

#[test]
fn commands_and_escape_codes_stay_text_unless_sent_raw() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn"]).ok();
    for message in ["!rm -rf .", "/clear", "stop\x03 \x1b[201~"] {
        lab.ao(["send", &id, "--wait", message]).ok();
    }
    lab.ao(["send", &id, "--raw", "/clear"]).ok();
    eventually("the raw message came", || heard(&lab, &id).len() == 4);
    assert_eq!(
        heard(&lab, &id),
        ["Message: !rm -rf .", "Message: /clear", "stop␃ ␛[201~", "/clear"]
    );
}

#[test]
fn a_message_that_was_never_confirmed_is_uncertain_and_is_not_sent_again() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", r#"run read -r lost; exit 1"#]).ok();
    lab.ao(["send", &id, "swallowed"]).run();
    assert_eq!(lab.await_status(&id, "exited")["queuedMessages"], 0);
    assert_eq!(lab.session(&id)["uncertainMessages"], 1);

    lab.ao(["restore", &id]).ok();
    lab.ao(["send", &id, "--wait", "next"]).ok();
    assert_eq!(heard(&lab, &id)[1..], ["next"]);
}
