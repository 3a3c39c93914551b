//! No live agent is taken for dead, and no dead one for alive.

use std::{fs, os::unix::fs::symlink, thread, time::Duration};

use ao_tests::{Lab, Process, Signal, Value, eventually, json};

use super::{MORTAL, NONE, in_state, make_exit, text, work_in};
use crate::{assert_has, lab};

/// `app-1` and `app-2`, and their agents.
fn two_agents(lab: &Lab) -> Vec<Process> {
    lab.witnesses("app", 2).iter().map(|id| lab.witness(id)).collect()
}

#[track_caller]
fn assert_undisturbed(lab: &Lab, agents: &[Process]) {
    assert!(agents.iter().all(Process::is_alive));
    assert_eq!(lab.events("agent_launching").len(), 2);
    assert_eq!(in_state(lab, "running"), ["app-1", "app-2"]);
    lab.ao(["send", "app-1", "still here"]).ok();
    lab.await_output("app-1", "still here");
    lab.audit();
}

/// Puts a tmux on the `PATH` that counts its calls, and fails while `home/jammed` exists.
fn watch_tmux(lab: &Lab) {
    let (real, home) = (lab.sh("command -v tmux").ok(), lab.path("home"));
    let home = home.display();
    let script = format!(
        "echo >> {home}/calls; [ -e {home}/jammed ] && echo jammed >&2 && exit 1; exec {real} \"$@\""
    );
    lab.program("tmux", &script);
}

#[test]
fn a_hung_tmux_ends_nothing_and_holds_up_neither_reads_nor_a_kill() {
    let lab = lab();
    let agents = two_agents(&lab);
    let server = lab.tmux_server();
    server.signal(Signal::STOP);
    // A daemon that has never reached tmux adopts them all the same.
    lab.ao(["restart"]).ok();
    assert_eq!(lab.await_status("app-1", "unknown")["state"], "running");
    assert_has(&lab.ao(["ls"]).exits(0).all(), &format!("kill -CONT {}", server.pid));
    assert_has(&lab.ao(["restore", "app-1"]).ok(), "already running");
    server.signal(Signal::CONT);
    eventually("tmux was seen to answer", || lab.session("app-1")["status"] == "running");
    assert_undisturbed(&lab, &agents);

    server.signal(Signal::STOP);
    assert_has(&lab.ao(["kill", "app-2"]).ok(), "an empty tmux session");
    assert!(!agents[1].is_alive());
    server.signal(Signal::CONT);
    lab.ao(["restart"]).ok();
    lab.audit();
}

#[test]
fn a_tmux_that_fails_again_and_again_ends_nothing() {
    let lab = lab();
    watch_tmux(&lab);
    let agents = two_agents(&lab);
    let jammed = lab.write("home/jammed", "");
    for _ in 0..5 {
        assert_has(&lab.ao(["doctor"]).exits(1).stdout, "jammed");
        lab.ao(["output", "app-1"]).run();
        lab.ao(["restart"]).ok();
    }
    fs::remove_file(jammed).unwrap();
    assert_undisturbed(&lab, &agents);
}

#[test]
fn agents_are_found_again_when_tmuxs_socket_is_deleted() {
    let lab = lab();
    let agents = two_agents(&lab);
    let server = lab.tmux_server();
    fs::remove_file(lab.tmux_socket()).unwrap();
    assert_undisturbed(&lab, &agents);

    lab.daemon().kill();
    fs::remove_file(lab.tmux_socket()).unwrap();
    lab.witnesses("app", 1);
    assert_eq!(lab.tmux_server().pid, server.pid);
    assert_eq!(lab.tmux_sessions(), ["app-1", "app-2", "app-3"]);
}

#[test]
fn a_frozen_daemon_wakes_to_no_burst_of_checks_and_only_the_real_death() {
    let lab = lab();
    watch_tmux(&lab);
    let agents = two_agents(&lab);
    let (daemon, calls) = (lab.daemon(), lab.read("home/calls").len());
    daemon.signal(Signal::STOP);
    agents[1].kill();
    // This is the fault itself, and outlasts the round of the slow check.
    thread::sleep(Duration::from_secs(6));
    daemon.signal(Signal::CONT);
    lab.await_status("app-2", "exited");
    eventually("it was cleared", || !lab.events("launch_cleared").is_empty());
    // One saves the dead agent's screen, and one removes its terminal.
    assert_eq!(lab.read("home/calls").len() - calls, 2);
    assert!(agents[0].is_alive());
    assert_eq!(in_state(&lab, "running"), ["app-1"]);
}

#[track_caller]
fn assert_lost_and_restorable(lab: &Lab, detail: &str, work: &str) {
    for id in ["app-1", "app-2"] {
        let cause = &lab.await_status(id, "stopped")["cause"];
        assert_eq!(cause["kind"], "runtime_lost");
        assert_has(text(&cause["detail"]), detail);
    }
    assert_has(&lab.ao(["start"]).ok(), "Restored 2 sessions");
    assert_eq!(lab.worktree("app-1").fingerprint(), work);
}

#[test]
fn when_tmux_dies_its_sessions_are_stopped_and_wait_for_a_person() {
    let lab = lab();
    lab.settings("restart = 'on-failure'\nexited_ttl = '1ms'");
    two_agents(&lab);
    let work = work_in(&lab, "app-1");
    for signal in [Signal::KILL, Signal::TERM] {
        lab.audit();
        lab.tmux_server().signal(signal);
        assert_lost_and_restorable(&lab, "", &work);
    }
    assert_eq!(lab.events("session_exited").len(), 0);
    lab.audit();
}

#[test]
fn a_shutdown_that_signals_every_process_leaves_sessions_stopped_and_not_exited() {
    let lab = lab();
    let agents = two_agents(&lab);
    let work = work_in(&lab, "app-1");
    // As an init system does it, the oldest first.
    let others = lab.processes().into_iter().filter(|it| !agents.contains(it));
    others.chain(agents.clone()).for_each(|process| process.signal(Signal::TERM));
    eventually("all had gone", || lab.processes().is_empty());
    assert_lost_and_restorable(&lab, "", &work);
}

/// Ends every process with no last word, and makes each note of one name `heir`, with `more` changes.
fn cut_power_and_pass_pids_to(lab: &Lab, heir: &Process, more: &Value) {
    // Whoever would note an agent's death goes before it.
    let parents = ["app-1", "app-2"].map(|id| Process::of(lab.witness(id).parent).unwrap());
    lab.daemon().kill();
    parents.iter().for_each(Process::kill);
    lab.processes().iter().filter(|it| it.pid != heir.pid).for_each(Process::kill);
    let notes = lab.command("find", ["tmux", "-lname", "*pid*"]).dir("data").ok();
    assert_eq!(notes.lines().count(), 5, "tmux, and each agent and its parent: {notes}");
    for path in notes.lines().map(|note| lab.home().join(note)) {
        let mut note: Value = fs::read_link(&path).unwrap().to_str().unwrap().parse().unwrap();
        let process = if note["by"].is_object() { &mut note["by"] } else { &mut note };
        process["pid"] = heir.pid.into();
        process.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        fs::remove_file(&path).and_then(|()| symlink(note.to_string(), &path)).unwrap();
    }
}

/// A process that now has the stored pids is never signalled. `more` gets its start time.
fn heir_survives(detail: &str, more: impl FnOnce(u64) -> Value) {
    let lab = lab();
    two_agents(&lab);
    lab.audit();
    let work = work_in(&lab, "app-1");
    let mut heir = lab.command("sleep", ["1000"]).start();
    let stat = lab.read(format!("/proc/{}/stat", heir.process().pid));
    let start = stat.split(' ').nth(21).unwrap().parse().unwrap();
    cut_power_and_pass_pids_to(&lab, &heir.process(), &more(start));

    assert_lost_and_restorable(&lab, detail, &work);
    lab.ao(["kill", "--all", "--yes"]).ok();
    lab.ao(["stop"]).ok();
    assert!(heir.is_running());
}

#[test]
fn a_stored_pid_that_is_now_anothers_is_never_signalled() {
    heir_survives("no exit was recorded", |_| json!({}));
}

#[test]
fn after_a_reboot_sessions_are_stopped_though_a_pid_and_start_time_recur() {
    heir_survives("the machine restarted", |start| json!({ "start": start, "boot": "earlier" }));
}

#[test]
fn three_ways_to_exit_leave_three_records_each_with_its_last_screen() {
    let lab = lab();
    let [done, failed] = [(); 2].map(|()| lab.spawn(MORTAL));
    let killed = lab.spawn("echo last words never; exec cat");
    assert_eq!(make_exit(&lab, &done, "0")["exitCode"], 0);
    assert_eq!(make_exit(&lab, &failed, "3")["exitCode"], 3);
    // This one is seen by no daemon.
    let agent = lab.witness(&killed);
    lab.daemon().kill();
    agent.kill();
    assert_eq!(lab.await_status(&killed, "exited")["exitCode"], Value::Null);

    lab.audit();
    for (id, how, words) in
        [(done, "status 0", "0"), (failed, "status 3", "3"), (killed, "signal", "never")]
    {
        assert_has(&lab.ao(["why", &id]).ok(), how);
        assert_has(&lab.ao(["output", &id]).ok(), &format!("last words {words}"));
    }
    assert_eq!(in_state(&lab, "terminated"), NONE);
}

#[test]
fn agents_outlive_a_service_manager_that_kills_the_daemons_process_group() {
    let lab = lab();
    let service = lab.command("setsid", ["ao", "daemon"]).start();
    eventually("it was running", || lab.status()["running"] == true);
    let agents = two_agents(&lab);
    lab.sh(&format!("kill -KILL -{}", service.process().pid)).ok();
    assert_eq!(service.finish().code, None);
    assert_undisturbed(&lab, &agents);
}
