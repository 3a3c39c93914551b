//! Agents that have no process until they are needed.

use ao_tests::{Lab, Value, eventually, json};

use super::{PUPPET, await_idle, heard, press, puppet_lab, text};
use crate::assert_has;

const FINISH: &str = "run echo $$ > work; git add work; git commit -qm Work; ao done";

#[track_caller]
fn await_sleep(lab: &Lab, id: &str) -> Value {
    let session = lab.await_status(id, "stopped");
    assert!(lab.processes_of(id).is_empty());
    assert_eq!(session["status"], "asleep");
    session
}

#[test]
fn a_sleeper_stays_in_the_inbox_frees_its_place_and_wakes_for_a_message() {
    let lab = puppet_lab();
    lab.settings(&format!("max_running = 1\n{PUPPET}"));
    let id = lab.ao(["spawn", FINISH]).ok();
    let (awake, next) = (await_idle(&lab, &id), lab.ao(["spawn"]).ok());
    let inbox = lab.ao(["inbox"]).json();
    assert_eq!(inbox["items"][0]["type"], "ready");

    assert_has(&lab.ao(["session", "sleep", &id]).ok(), "is asleep");
    await_sleep(&lab, &id);
    lab.await_status(&next, "running");
    assert_eq!(lab.ao(["session", "sleep", &id]).json()["changed"], false);
    lab.daemon().kill();
    assert!(!lab.ao(["start"]).exits(0).all().contains(&id));
    assert_eq!(lab.ao(["inbox"]).json(), inbox);
    lab.ao(["wait", &id, "--for", "ready"]).ok();

    lab.ao(["send", &id, "--wait", "good morning"]).ok();
    let woken = lab.session(&id);
    assert_eq!(
        (text(&woken["opening"]), &woken["conversationId"]),
        ("resumed", &awake["conversationId"])
    );
    assert_eq!(heard(&lab, &id), [FINISH, "good morning"]);
}

#[test]
fn a_stop_keeps_a_sleeper_from_waking_and_a_start_puts_it_back_to_sleep() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn", "hello"]).ok();
    await_idle(&lab, &id);
    lab.sh("ao session sleep app-1 && ao stop").ok();
    assert_has(&lab.ao(["send", &id, "psst"]).exits(1).stderr, "is stopped");
    assert_has(&lab.ao(["start"]).ok(), "Asleep, as before: app-1");
    await_sleep(&lab, &id);
    assert_eq!(lab.read("home/launches").lines().count(), 1);

    let mut terminal = lab.ao(["attach", &id]).terminal();
    terminal.expect("app-1");
    assert_eq!(lab.await_status(&id, "running")["opening"], "resumed");
}

#[test]
fn a_failed_check_wakes_a_sleeper() {
    let lab = puppet_lab();
    lab.settings(&format!("check = ['test ! -e work || ! echo it is wrong']\n{PUPPET}"));
    let id = lab.ao(["spawn", FINISH]).ok();
    await_idle(&lab, &id);
    lab.ao(["session", "sleep", &id]).ok();
    lab.ao(["merge", &id]).exits(1);
    lab.await_file(format!("home/heard.{id}"), "it is wrong");
}

#[test]
fn only_an_agent_that_nothing_needs_falls_asleep_by_itself() {
    let lab = puppet_lab();
    let with_box = "input.text = '(draft.*)?\\z'";
    lab.settings(&format!("{PUPPET}{with_box}"));
    let serve = "run python3 -m http.server -b 127.0.0.1 $AO_PORT_BASE & true";
    let spawn = |args: &[&str]| lab.ao(["spawn"]).args(args).ok();
    let kept = [
        spawn(&["--pin"]),
        spawn(&["run ask Well?"]),
        spawn(&[serve]),
        spawn(&["hi"]),
        spawn(&["hi"]),
        spawn(&["run hold never"]),
    ];
    let [pinned, asking, serving, attached, drafting, working] = &kept;
    let command = lab.spawn("cat");
    eventually("it listened", || lab.session(serving)["links"] != json!([]));
    let mut terminal = lab.ao(["attach", attached]).terminal();
    terminal.expect(attached);
    await_idle(&lab, drafting);
    press(&lab, drafting, &["-l", "draft of a thought"]);
    lab.await_output(drafting, "draft of a thought");

    lab.settings(&format!("sleep_after = '1s'\n{PUPPET}{with_box}"));
    // By the time that the second has slept, the others have all been looked at.
    for _ in 0..2 {
        let idle = spawn(&["hi"]);
        assert_eq!(await_sleep(&lab, &idle)["cause"]["setting"], "sleep_after");
    }
    for id in kept.iter().chain([&command]) {
        assert_eq!(lab.session(id)["state"], "running", "{id}");
    }
    for (id, code, why) in [
        (pinned, 3, "is pinned"),
        (asking, 1, "a dialog"),
        (drafting, 1, "a draft"),
        (working, 1, "middle of a turn"),
        (&command, 1, "cannot resume"),
    ] {
        assert_has(&lab.ao(["session", "sleep", id]).exits(code).stderr, why);
    }
    lab.tmux(&["detach-client", "-s", &format!("={attached}")]).ok();
    await_sleep(&lab, attached);
}
