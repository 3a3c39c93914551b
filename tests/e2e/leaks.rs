//! A kill ends all that the session started, and nothing else.

use std::fs;

use ao_tests::{Lab, Process, eventually};
use insta::assert_snapshot;

use crate::{assert_has, lab};

/// The processes that have written their pids to `$HOME/pids`, once there are `count`.
fn reported(lab: &Lab, count: usize) -> Vec<Process> {
    let pids = eventually("all had started", || {
        Some(lab.read("home/pids")).filter(|pids| pids.lines().count() == count)
    });
    pids.lines().map(|pid| Process::of(pid.parse().unwrap()).unwrap()).collect()
}

#[test]
fn every_process_of_a_stubborn_agent_is_gone_when_kill_returns() {
    let lab = lab();
    lab.settings("grace = '200ms'");
    let pids = lab.path("home/pids");
    let linger = format!("trap '' HUP TERM; echo $$ >> {}; exec sleep 1000", pids.display());
    let linger = lab.program("linger", &linger);
    let id = lab.spawn(&format!(
        "nohup linger > /dev/null 2>&1 & setsid linger & (linger &); (setsid env -i {} &); exec linger",
        linger.display()
    ));
    let processes = reported(&lab, 5);

    assert_has(&lab.ao(["kill", &id]).ok(), "5 processes and the tmux session");
    let survivors: Vec<_> = processes.into_iter().filter(Process::is_alive).collect();
    survivors.iter().for_each(Process::kill);
    assert_eq!(survivors, []);
    lab.assert_holds_nothing(&id);
}

#[test]
fn a_look_alike_and_a_shell_in_the_worktree_survive() {
    let lab = lab();
    let id = lab.spawn("exec sleep 1000");
    let worktree = lab.worktree(&id).path;
    let mut look_alike = lab.sh("exec sleep 1000").env("AO_SESSION_ID", &id).start();
    let mut shell = lab.sh("while sleep 1000; do :; done").dir(&worktree).start();

    lab.ao(["kill", &id]).ok();
    assert!(look_alike.is_running() && shell.is_running());
    assert!(!worktree.exists());
}

#[test]
fn a_kill_succeeds_twice_when_the_worktree_or_terminal_was_removed_by_hand() {
    let lab = lab();
    let [bare, blind] = [(); 2].map(|()| lab.spawn("exec cat"));
    fs::remove_dir_all(lab.worktree(&bare).path).unwrap();
    lab.tmux(&["kill-session", "-t", &format!("={blind}:")]).ok();
    for id in [&bare, &blind, &bare, &blind] {
        lab.ao(["kill", id]).ok();
        lab.assert_holds_nothing(id);
    }
}

#[test]
fn a_failed_setup_shows_its_output_and_leaves_nothing() {
    let lab = lab();
    lab.settings("setup = ['(setsid sleep 1000 &); echo no such package >&2; exit 5']");
    assert_snapshot!(lab.spawning(&[], "exec cat").exits(1).all(), @"
    error: the set-up command `(setsid sleep 1000 &); echo no such package >&2; exit 5` of app-1 exited with status 5
      | no such package
    hint: mend the command, or `setup` in the settings, and try again
    ");
    lab.assert_holds_nothing("app-1");
    assert_eq!(lab.app().git(["branch", "--format=%(refname:short)"]), "main");

    lab.settings("");
    assert_eq!(lab.spawn("exec cat"), "app-2");
}

#[test]
fn a_daemon_that_an_agent_started_outlives_that_agent() {
    let lab = lab();
    let other = lab.spawn("exec cat");
    let starter =
        lab.spawn("until [ -e $HOME/go ]; do sleep 0.05; done; ao ls > $HOME/list; exec cat");
    lab.ao(["stop", "--keep-running"]).ok();
    lab.write("home/go", "");
    lab.await_file("home/list", &other);
    let (daemon, agents) = (lab.daemon(), lab.processes_of(&other));

    lab.ao(["kill", &starter]).ok();
    lab.assert_holds_nothing(&starter);
    assert!(daemon.is_alive());
    assert!(!agents.is_empty() && agents.iter().all(Process::is_alive));
    assert_eq!(lab.session(&other)["state"], "running");
}
