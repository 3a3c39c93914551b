//! A kill ends all that the session started, and nothing else.

use std::fs;

use ao_tests::{Process, Sandbox, eventually};
use insta::assert_snapshot;

use crate::{assert_has, sandbox};

/// The processes that have written their pids to `$HOME/pids`, once there are `count`.
fn reported(sandbox: &Sandbox, count: usize) -> Vec<Process> {
    let pids = eventually("all had started", || {
        Some(sandbox.read("home/pids")).filter(|pids| pids.lines().count() == count)
    });
    pids.lines().map(|pid| Process::of(pid.parse().unwrap()).unwrap()).collect()
}

#[test]
fn every_process_of_a_stubborn_agent_is_gone_when_kill_returns() {
    let sandbox = sandbox();
    sandbox.settings("grace = '200ms'");
    let pids = sandbox.path("home/pids");
    let linger = format!("trap '' HUP TERM; echo $$ >> {}; exec sleep 1000", pids.display());
    let linger = sandbox.program("linger", &linger);
    let id = sandbox.spawn(&format!(
        "nohup linger > /dev/null 2>&1 & setsid linger & (linger &); (setsid env -i {} &); exec linger",
        linger.display()
    ));
    let processes = reported(&sandbox, 5);

    assert_has(&sandbox.ao(["kill", &id]).ok(), "5 processes and the tmux session");
    let survivors: Vec<_> = processes.into_iter().filter(Process::is_alive).collect();
    survivors.iter().for_each(Process::kill);
    assert_eq!(survivors, []);
    sandbox.assert_holds_nothing(&id);
}

#[test]
fn a_look_alike_and_a_shell_in_the_worktree_survive() {
    let sandbox = sandbox();
    let id = sandbox.spawn("exec sleep 1000");
    let worktree = sandbox.worktree(&id).path;
    let mut look_alike = sandbox.sh("exec sleep 1000").env("AO_SESSION_ID", &id).start();
    let mut shell = sandbox.sh("while sleep 1000; do :; done").dir(&worktree).start();

    sandbox.ao(["kill", &id]).ok();
    assert!(look_alike.is_running() && shell.is_running());
    assert!(!worktree.exists());
}

#[test]
fn a_kill_succeeds_twice_when_the_worktree_or_terminal_was_removed_by_hand() {
    let sandbox = sandbox();
    let [bare, blind] = [(); 2].map(|()| sandbox.spawn("exec cat"));
    fs::remove_dir_all(sandbox.worktree(&bare).path).unwrap();
    sandbox.tmux(&["kill-session", "-t", &format!("={blind}:")]).ok();
    for id in [&bare, &blind, &bare, &blind] {
        sandbox.ao(["kill", id]).ok();
        sandbox.assert_holds_nothing(id);
    }
}

#[test]
fn a_failed_setup_shows_its_output_and_leaves_nothing() {
    let sandbox = sandbox();
    sandbox.settings("setup = ['(setsid sleep 1000 &); echo no such package >&2; exit 5']");
    assert_snapshot!(sandbox.spawning(&[], "exec cat").exits(1).all(), @"
    error: the set-up command `(setsid sleep 1000 &); echo no such package >&2; exit 5` of app-1 exited with status 5
      | no such package
    hint: mend the command, or `setup` in the settings, and try again
    ");
    sandbox.assert_holds_nothing("app-1");
    assert_eq!(sandbox.app().git(["branch", "--format=%(refname:short)"]), "main");

    sandbox.settings("");
    assert_eq!(sandbox.spawn("exec cat"), "app-2");
}

#[test]
fn a_daemon_that_an_agent_started_outlives_that_agent() {
    let sandbox = sandbox();
    let other = sandbox.spawn("exec cat");
    let starter =
        sandbox.spawn("until [ -e $HOME/go ]; do sleep 0.05; done; ao ls > $HOME/list; exec cat");
    sandbox.ao(["stop", "--keep-running"]).ok();
    sandbox.write("home/go", "");
    sandbox.await_file("home/list", &other);
    let (daemon, agents) = (sandbox.daemon(), sandbox.processes_of(&other));

    sandbox.ao(["kill", &starter]).ok();
    sandbox.assert_holds_nothing(&starter);
    assert!(daemon.is_alive());
    assert!(!agents.is_empty() && agents.iter().all(Process::is_alive));
    assert_eq!(sandbox.session(&other)["state"], "running");
}
