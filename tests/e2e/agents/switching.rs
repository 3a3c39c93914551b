//! Carrying on with another agent.

use ao_tests::{Lab, eventually};

use super::{PUPPET, await_idle, heard, puppet_lab, text};
use crate::assert_has;

fn with_two_agents() -> Lab {
    let lab = puppet_lab();
    let other = PUPPET.split_once("[agents.puppet]").unwrap().1;
    lab.settings(&format!("{PUPPET}[agents.other]{other}[agents.absent]\ncommand = ['absent']"));
    lab
}

#[test]
fn a_switch_is_finished_once_after_a_crash_at_any_step() {
    for point in [
        "after:switch_ordered",
        "after:session_stopped",
        "before:agent_switched",
        "after:agent_switched",
    ] {
        let lab = with_two_agents();
        lab.ao(["start"]).env("AO_FAIL_AT", point).ok();
        let id = lab.ao(["spawn", "run echo half > half.txt"]).ok();
        await_idle(&lab, &id);
        let daemon = lab.daemon();
        lab.ao(["session", "switch", &id, "--agent", "other", "--reason", "cheaper"]).run();
        eventually(point, || !daemon.is_alive());

        lab.ao(["ls"]).ok();
        lab.await_file(format!("home/heard.{id}"), "half.txt (+1 -0)");
        let now = await_idle(&lab, &id);
        assert_eq!((text(&now["harness"]), text(&now["cause"]["reason"])), ("other", "cheaper"));
        let told = heard(&lab, &id).into_iter().filter(|line| line.contains("taking over"));
        assert_eq!((told.count(), lab.read("home/launches").lines().count()), (1, 2), "{point}");
    }
}

#[test]
fn a_switch_that_cannot_be_made_stops_nothing() {
    let lab = with_two_agents();
    let id = lab.ao(["spawn", "run ao session switch . --agent other 2> ~/refusal"]).ok();
    lab.await_file("home/refusal", "may not switch");
    for (flags, why) in [
        (["--agent", "absent"], "not on the PATH"),
        (["--agent", "othre"], "did you mean `other`"),
        (["--model", "big"], "takes no model"),
    ] {
        assert_has(&lab.ao(["session", "switch", &id]).args(flags).exits(1).stderr, why);
    }
    assert_eq!(lab.ao(["session", "switch", &id, "--agent", "puppet"]).json()["changed"], false);
    assert_eq!(lab.read("home/launches").lines().count(), 1);
}

#[test]
fn a_task_that_waits_goes_on_waiting_and_starts_with_its_new_agent() {
    let lab = with_two_agents();
    let first = lab.ao(["spawn"]).ok();
    let id = lab.ao(["spawn", "--after", &first, "the task"]).ok();
    let now = lab.ao(["session", "switch", &id, "--agent", "other"]).json()["session"].take();
    assert_eq!((text(&now["harness"]), text(&now["status"])), ("other", "waiting"));
    lab.ao(["session", "start", &id]).ok();
    await_idle(&lab, &id);
    assert_eq!(heard(&lab, &id), ["the task"]);
}
