//! Agents that have no process until they are needed.

use ao_tests::{Sandbox, Value, eventually, json};

use super::{PUPPET, await_idle, heard, press, puppet_sandbox, text};
use crate::assert_has;

const FINISH: &str = "run echo $$ > work; git add work; git commit -qm Work; ao done";

#[track_caller]
fn await_sleep(sandbox: &Sandbox, id: &str) -> Value {
    let session = sandbox.await_status(id, "stopped");
    assert!(sandbox.processes_of(id).is_empty());
    assert_eq!(session["status"], "asleep");
    session
}

#[test]
fn a_sleeper_stays_in_the_inbox_frees_its_place_and_wakes_for_a_message() {
    let sandbox = puppet_sandbox();
    sandbox.settings(&format!("max_running = 1\n{PUPPET}"));
    let id = sandbox.ao(["spawn", FINISH]).ok();
    let (awake, next) = (await_idle(&sandbox, &id), sandbox.ao(["spawn"]).ok());
    let inbox = sandbox.ao(["inbox"]).json();
    assert_eq!(inbox["items"][0]["type"], "ready");

    assert_has(&sandbox.ao(["session", "sleep", &id]).ok(), "is asleep");
    await_sleep(&sandbox, &id);
    sandbox.await_status(&next, "running");
    assert_eq!(sandbox.ao(["session", "sleep", &id]).json()["changed"], false);
    sandbox.daemon().kill();
    assert!(!sandbox.ao(["start"]).exits(0).all().contains(&id));
    assert_eq!(sandbox.ao(["inbox"]).json(), inbox);
    sandbox.ao(["wait", &id, "--for", "ready"]).ok();

    sandbox.ao(["send", &id, "--wait", "good morning"]).ok();
    let woken = sandbox.session(&id);
    assert_eq!(
        (text(&woken["opening"]), &woken["conversationId"]),
        ("resumed", &awake["conversationId"])
    );
    assert_eq!(heard(&sandbox, &id), [FINISH, "good morning"]);
}

#[test]
fn a_stop_keeps_a_sleeper_from_waking_and_a_start_puts_it_back_to_sleep() {
    let sandbox = puppet_sandbox();
    let id = sandbox.ao(["spawn", "hello"]).ok();
    await_idle(&sandbox, &id);
    sandbox.sh("ao session sleep app-1 && ao stop").ok();
    assert_has(&sandbox.ao(["send", &id, "psst"]).exits(1).stderr, "is stopped");
    assert_has(&sandbox.ao(["start"]).ok(), "Asleep, as before: app-1");
    await_sleep(&sandbox, &id);
    assert_eq!(sandbox.read("home/launches").lines().count(), 1);

    let mut terminal = sandbox.ao(["attach", &id]).terminal();
    terminal.expect("app-1");
    assert_eq!(sandbox.await_status(&id, "running")["opening"], "resumed");
}

#[test]
fn a_failed_check_wakes_a_sleeper() {
    let sandbox = puppet_sandbox();
    sandbox.settings(&format!("check = ['test ! -e work || ! echo it is wrong']\n{PUPPET}"));
    let id = sandbox.ao(["spawn", FINISH]).ok();
    await_idle(&sandbox, &id);
    sandbox.ao(["session", "sleep", &id]).ok();
    sandbox.ao(["merge", &id]).exits(1);
    sandbox.await_file(format!("home/heard.{id}"), "it is wrong");
}

#[test]
fn only_an_agent_that_nothing_needs_falls_asleep_by_itself() {
    let sandbox = puppet_sandbox();
    let with_box = "input.text = '(draft.*)?\\z'";
    sandbox.settings(&format!("{PUPPET}{with_box}"));
    let serve = "run python3 -m http.server -b 127.0.0.1 $AO_PORT_BASE & true";
    let spawn = |args: &[&str]| sandbox.ao(["spawn"]).args(args).ok();
    let kept = [
        spawn(&["--pin"]),
        spawn(&["run ask Well?"]),
        spawn(&[serve]),
        spawn(&["hi"]),
        spawn(&["hi"]),
        spawn(&["run hold never"]),
    ];
    let [pinned, asking, serving, attached, drafting, working] = &kept;
    let command = sandbox.spawn("cat");
    eventually("it listened", || sandbox.session(serving)["links"] != json!([]));
    let mut terminal = sandbox.ao(["attach", attached]).terminal();
    terminal.expect(attached);
    await_idle(&sandbox, drafting);
    press(&sandbox, drafting, &["-l", "draft of a thought"]);
    sandbox.await_output(drafting, "draft of a thought");

    sandbox.settings(&format!("sleep_after = '1s'\n{PUPPET}{with_box}"));
    // By the time that the second has slept, the others have all been looked at.
    for _ in 0..2 {
        let idle = spawn(&["hi"]);
        assert_eq!(await_sleep(&sandbox, &idle)["cause"]["setting"], "sleep_after");
    }
    for id in kept.iter().chain([&command]) {
        assert_eq!(sandbox.session(id)["state"], "running", "{id}");
    }
    for (id, code, why) in [
        (pinned, 3, "is pinned"),
        (asking, 1, "a dialog"),
        (drafting, 1, "a draft"),
        (working, 1, "middle of a turn"),
        (&command, 1, "cannot resume"),
    ] {
        assert_has(&sandbox.ao(["session", "sleep", id]).exits(code).stderr, why);
    }
    sandbox.tmux(&["detach-client", "-s", &format!("={attached}")]).ok();
    await_sleep(&sandbox, attached);
}
