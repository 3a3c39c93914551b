//! What settings make happen by itself: expiry, restarts, and the queue.

use ao_tests::{WITNESS, eventually};

use super::{MORTAL, NONE, in_state, make_exit, text, work_in};
use crate::{assert_has, lab};

#[test]
fn after_keep_for_the_secrets_are_gone_and_the_work_and_a_pinned_session_stay() {
    let lab = lab();
    lab.settings("keep_for = '1ms'");
    let [pinned, plain] = [&["--pin"][..], &[]].map(|flags| {
        let id = lab.spawning(flags, &format!("echo $TOKEN; {WITNESS}"));
        let id = id.env("TOKEN", "hush-hush").ok();
        let work = work_in(&lab, &id);
        lab.ao(["kill", &id, "--force"]).ok();
        (id, work)
    });
    // A new daemon looks at once.
    lab.ao(["restart"]).ok();
    eventually("it had expired", || lab.session(&plain.0)["teardown"]["isExpired"] == true);
    assert_has(&lab.ao(["why", &plain.0]).ok(), "expired");
    let holds_secrets = |id: &str| {
        let grep = lab.command("grep", ["-rqE", "hush-hush|KEY=", &format!("sessions/{id}")]);
        grep.dir("data").run().code == Some(0)
    };
    assert_eq!([holds_secrets(&pinned.0), holds_secrets(&plain.0)], [true, false]);

    assert!(!lab.ao(["restore", &pinned.0]).exits(0).all().contains("expired"));
    let warning = "its ignored files (.env) and its own environment had expired under keep_for";
    assert_has(&lab.ao(["restore", &plain.0]).exits(0).all(), warning);
    assert_eq!(lab.worktree(&pinned.0).fingerprint(), pinned.1);
    let work: Vec<_> = plain.1.lines().filter(|line| !line.contains(".env")).collect();
    assert_eq!(lab.worktree(&plain.0).fingerprint(), work.join("\n"));
}

#[test]
fn a_failed_agent_is_restarted_with_back_off_until_its_budget_is_spent() {
    let lab = lab();
    lab.settings("restart = 'on-failure'\nrestart_budget = 2");
    let finished = lab.spawn(MORTAL);
    make_exit(&lab, &finished, "0");
    let id = lab.spawn(&format!("echo >> $HOME/runs; [ -e $HOME/broken ] && exit 9; {MORTAL}"));
    lab.ao(["send", &id, "3"]).ok();
    lab.await_file("home/runs", "\n\n");
    assert_eq!(lab.await_status(&id, "running")["cause"]["kind"], "agent_exited");

    let broken = lab.write("home/broken", "");
    lab.ao(["send", &id, "3"]).ok();
    // The count is stored, so a new daemon gives no new budget.
    lab.ao(["restart"]).ok();
    // A pause before a restart does not end the wait.
    assert_has(&lab.ao(["wait", &id]).ok(), "2 restarts did not help");
    assert!(lab.session(&id)["restartsAt"].is_null());
    assert_eq!(lab.read("home/runs").len(), 3);
    let times = |of_type| -> Vec<ao_core::Timestamp> {
        let its = lab.events(of_type).into_iter().filter(|event| event["sessionId"] == *id);
        its.map(|mut event| serde_json::from_value(event["at"].take()).unwrap()).collect()
    };
    let pauses = times("session_exited").into_iter().zip(times("restore_ordered"));
    let pauses: Vec<_> = pauses.map(|(exit, restart)| restart.since(exit).as_secs()).collect();
    assert!(matches!(pauses[..], [first, second] if first >= 1 && second >= 2), "{pauses:?}");
    assert_eq!(in_state(&lab, "exited"), [finished, id.clone()]);

    std::fs::remove_file(broken).unwrap();
    lab.ao(["restore", &id]).ok();
    lab.ao(["send", &id, "3"]).ok();
    lab.await_file("home/runs", &"\n".repeat(5));
}

#[test]
fn a_stop_also_holds_back_a_restart_that_is_coming() {
    let lab = lab();
    lab.settings("restart = 'on-failure'\nrestart_budget = 100");
    let [finished, failing] =
        [(); 2].map(|()| lab.spawn(&format!("[ -e $HOME/broken ] && exit 9; echo up; {MORTAL}")));
    make_exit(&lab, &finished, "0");
    lab.await_output(&failing, "up");
    lab.write("home/broken", "");
    lab.ao(["send", &failing, "3"]).ok();
    let waiting = eventually("a restart was coming", || {
        Some(lab.session(&failing)).filter(|it| it["restartsAt"].is_string())
    });
    assert_eq!(waiting["needsPerson"], false);

    lab.ao(["stop", "--project", "app"]).ok();
    assert_eq!([in_state(&lab, "exited"), in_state(&lab, "stopped")], [[finished], [failing]]);
}

#[test]
fn a_stop_with_no_daemon_holds_back_the_restart_that_a_dead_one_left_pending() {
    let lab = lab();
    let id = lab.spawn(&format!("echo >> $HOME/runs; {MORTAL}"));
    make_exit(&lab, &id, "3");
    lab.daemon().kill();
    // The restart is long overdue by the time that a daemon sees it.
    lab.settings("restart = 'on-failure'");

    assert_has(&lab.ao(["stop"]).ok(), "Stopped 1 session");
    assert_eq!(lab.session(&id)["state"], "stopped");
    assert_eq!(lab.read("home/runs").len(), 1);
}

#[test]
fn spawns_past_max_running_wait_in_a_visible_queue_and_start_in_order() {
    let lab = lab();
    lab.settings("max_running = 1");
    lab.repo("web");
    lab.spawn(MORTAL);
    for project in ["web", "app", "app"] {
        let spawn = lab.spawning(&[], WITNESS).dir(project).exits(0);
        assert_has(&spawn.stderr, "max_running");
    }
    assert_eq!(lab.ao(["ls"]).ok().matches("waits for a place under max_running").count(), 3);
    assert!(!lab.worktree("web-1").path.exists());

    lab.daemon().kill();
    make_exit(&lab, "app-1", "0");
    lab.await_status("web-1", "running");
    lab.ao(["kill", "app-2"]).ok();
    assert_eq!(lab.session("app-3")["status"], "queued");
    lab.ao(["kill", "web-1"]).ok();
    let admitted = lab.await_status("app-3", "running");
    assert_eq!(text(&admitted["cause"]["kind"]), "cli");
    assert_eq!(lab.starts("app-2").len(), 0);
    lab.audit();
}

#[test]
fn a_stop_and_a_start_let_no_queued_session_past_max_running() {
    let lab = lab();
    lab.settings("max_running = 1");
    let [first, second, third] = [(); 3].map(|()| lab.spawn(WITNESS));
    assert_has(&lab.ao(["stop"]).ok(), "Stopped 3 sessions");
    assert_eq!(in_state(&lab, "running"), NONE);
    let started = lab.ao(["start"]).ok();
    assert_has(&started, "Waiting for a place under max_running: app-2, app-3");
    assert_eq!(in_state(&lab, "running"), [first.as_str()]);
    lab.ao(["kill", &first]).ok();
    lab.await_status(&second, "running");
    assert_eq!(lab.session(&third)["status"], "queued");
}

#[test]
fn queued_sessions_are_stopped_before_the_running_ones_and_restored_after_them() {
    let lab = lab();
    lab.settings("max_running = 2");
    let [.., queued] = [(); 3].map(|()| lab.spawn(WITNESS));
    assert_has(&lab.ao(["why", &queued]).ok(), "waits for a place under max_running");
    assert_has(&lab.ao(["restore", &queued]).ok(), "is already queued");
    lab.sh("ao stop && ao start").ok();
    let (stopped, started) = (lab.events("session_stopped"), lab.events("session_started"));
    assert_eq!(stopped[0]["sessionId"], *queued);
    let requeued = lab.events("restore_ordered").pop().unwrap();
    assert_eq!(requeued["sessionId"], *queued);
    assert!(started.iter().all(|event| event["seq"].as_u64() < requeued["seq"].as_u64()));
    assert_eq!(lab.session(&queued)["status"], "queued");
}
