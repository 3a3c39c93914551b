//! The daemon's own life: starting on demand, being found, and going.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use ao_tests::{Process, Signal, Value, eventually};
use insta::assert_snapshot;

use crate::{assert_has, lab};

#[test]
fn status_stop_and_log_start_nothing() {
    let lab = lab();
    assert_eq!(lab.status()["running"], false);
    assert_snapshot!(lab.ao(["stop"]).ok(), @"The daemon is not running.");
    assert_eq!(lab.ao(["log"]).ok(), "");
    assert_eq!(lab.ao(["why", "app-1"]).json_exiting(1)["code"], "SESSION_NOT_FOUND");
    assert_eq!(lab.processes(), []);
    assert!(!lab.home().exists());
}

#[test]
fn the_socket_of_a_daemon_that_is_still_dying_is_not_taken_for_a_daemon() {
    let lab = lab();
    lab.ao(["start"]).ok();
    let socket = lab.status()["socket"].as_str().unwrap().to_owned();
    lab.ao(["stop"]).ok();
    let dying = std::os::unix::net::UnixListener::bind(socket).unwrap();
    let ls = lab.ao(["ls"]).start();
    drop((dying.accept().unwrap(), dying));
    ls.finish().expect(0);
}

#[test]
fn status_with_no_daemon_tells_what_was_left() {
    let lab = lab();
    lab.spawn("exec cat");
    lab.spawning(&["--pin"], "exec cat").ok();
    lab.ao(["stop"]).ok();
    let status = lab.ao(["status"]).ok();
    assert_has(&status, "1 session last seen running");
    assert_has(&status, "1 stopped session waiting to be restored");
    assert_eq!(lab.status()["running"], false);
}

#[test]
fn the_daemon_is_private_and_holds_nothing_of_its_starter() {
    let lab = lab();
    // Neither the terminal nor the pipes could come to their end if the daemon held them.
    lab.sh("ao ls 3>&1 2>&1 | cat").terminal().finish().expect(0);
    let daemon = lab.daemon();
    assert_eq!(fs::read_link(format!("/proc/{}/cwd", daemon.pid)).unwrap().to_str(), Some("/"));
    let mode =
        |path: &str| fs::metadata(lab.home().join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!(
        ["", "daemon", "daemon/socket", "daemon/log"].map(mode),
        [0o700, 0o700, 0o600, 0o600]
    );
}

#[test]
fn a_daemon_depends_on_nothing_of_the_command_that_started_it() {
    let lab = lab();
    lab.app().write(".git/hooks/post-checkout", "#!/bin/sh\nenv > $HOME/hook");
    let first = "chmod +x .git/hooks/post-checkout; mkdir ../gone; cd ../gone
                 ln -s $(command -v git) $(command -v tmux) $(command -v ao) .
                 umask 077; ulimit -S -f 1; ulimit -S -t 100; trap '' HUP QUIT USR1 CHLD
                 PATH=$PWD TMPDIR=$PWD LC_ALL=de_DE GIT_AUTHOR_NAME=first ao ls >/dev/null";
    lab.sh(first).ok();
    fs::remove_dir_all(lab.path("gone")).unwrap();
    let about = |file: &str| lab.read(format!("/proc/{}/{file}", lab.daemon().pid));
    assert_has(&about("status"), "Umask:\t0022");
    // This is a mask of the first twenty signals. Rust itself ignores SIGPIPE.
    let ignored =
        about("status").lines().find(|line| line.starts_with("SigIgn")).unwrap().to_owned();
    assert!(ignored.ends_with("01000"), "{ignored}");
    let limits = about("limits");
    let mut limits =
        limits.lines().filter(|it| it.contains("cpu time") || it.contains("Max file size"));
    assert!(limits.all(|line| line.matches("unlimited").count() == 2));

    let id = lab.spawn("seq 10000 > new; echo done; exec cat");
    lab.await_output(&id, "done");
    let hook = lab.await_file("home/hook", "PATH=");
    assert!(
        !["TMPDIR=/tmp/ao-test", "de_DE", "=first"]
            .iter()
            .any(|it| hook.replace("TMUX_TMPDIR", "").contains(it)),
        "{hook}"
    );
    assert_has(&lab.ao(["diff", &id]).ok(), "+10000");
    lab.ao(["kill", &id]).ok();
    lab.ao(["restore", &id]).ok();
}

#[test]
fn each_agent_gets_its_own_spawners_umask_and_a_hard_limit_is_reported() {
    let lab = lab();
    for (umask, files) in [("0077", 300), ("0002", 400)] {
        let agent = "echo $(umask) $(ulimit -Sn).; exec cat";
        let id = lab.sh(&format!("umask {umask}; ulimit -Sn {files}; ao spawn -- sh -c '{agent}'"));
        lab.await_output(&id.ok(), &format!("{umask} {files}."));
    }
    // A daemon that root starts would raise the limit, so it is set afterwards.
    lab.command("prlimit", ["--cpu=9000", "--pid", &lab.daemon().pid.to_string()]).ok();
    assert_has(&lab.ao(["doctor"]).exits(1).stdout, "hard limit of 9000 on processor time");
}

#[test]
fn the_daemon_gets_the_variables_that_the_settings_name() {
    let lab = lab();
    lab.settings(
        "notify.command = 'echo ${PAGER_URL}'\n[forges.'git.invalid']\nkind = 'gitea'\ntoken_env = 'WORK'",
    );
    let names = ["PAGER_URL", "WORK", "GH_TOKEN", "PAGER"];
    names.iter().fold(lab.ao(["start"]), |start, name| start.env(name, "set")).ok();
    assert_eq!(names.map(|name| lab.daemon().variable(name).is_some()), [true, true, true, false]);
}

#[test]
fn every_spelling_of_a_long_data_folder_finds_the_same_daemon() {
    let mut lab = lab();
    let long = format!("{}/my data é", "long".repeat(40));
    symlink(lab.path(&long), lab.path("link")).unwrap();
    lab.set("AO_HOME", lab.path("link"));
    let id = lab.spawn("ao session get --json > $HOME/from-inside; exec cat");
    lab.await_file("home/from-inside", r#""id":"app-1""#);
    let status = lab.status();
    for spelling in [format!("../{long}/"), lab.path(&long).display().to_string()] {
        assert_eq!(lab.ao(["status"]).env("AO_HOME", spelling).json()["pid"], status["pid"]);
    }
    let tmux_socket = lab.tmux_socket();
    lab.ao(["kill", &id]).ok();
    lab.ao(["stop"]).ok();
    assert!(!fs::exists(status["socket"].as_str().unwrap()).unwrap());
    fs::remove_file(tmux_socket).ok();
}

#[test]
fn without_ao_home_the_data_folder_follows_xdg() {
    let lab = lab();
    let status = lab.ao(["status"]).without("AO_HOME");
    let home = |call: ao_tests::Call| lab.steady(call.json()["home"].as_str().unwrap());
    assert_eq!(home(status.clone()), "[lab]/home/.local/state/ao");
    assert_eq!(home(status.env("XDG_STATE_HOME", lab.path("state"))), "[lab]/state/ao");
}

#[test]
fn a_daemon_that_cannot_start_tells_the_command_why() {
    let lab = lab();
    lab.write("data/format", "999\n");
    assert_eq!(lab.ao(["ls"]).json_exiting(1)["code"], "FORMAT_TOO_NEW");
    eventually("the failed daemon had gone", || lab.processes().is_empty());
}

#[test]
fn a_foreground_daemon_refuses_a_second_and_leaves_its_agents_on_sigterm() {
    let lab = lab();
    let foreground = lab.ao(["daemon"]).start();
    eventually("it was running", || lab.status()["running"] == true);
    let id = lab.spawn("exec cat");
    let agents = lab.processes_of(&id);
    let second = lab.ao(["daemon"]).json_exiting(1);
    assert_eq!(second["code"], "HOME_IN_USE");
    assert_has(second["message"].as_str().unwrap(), &foreground.process().pid.to_string());

    foreground.process().signal(Signal::TERM);
    assert_has(&foreground.finish().expect(0).stderr, "SIGTERM");
    assert_eq!(lab.session(&id)["state"], "running");
    assert!(!agents.is_empty() && agents.iter().all(Process::is_alive));
}

#[test]
fn status_reports_a_frozen_daemon_and_why_reads_past_it() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    let daemon = lab.daemon();
    daemon.signal(Signal::STOP);
    let status = lab.status();
    assert_eq!((&status["running"], &status["pid"]), (&true.into(), &daemon.pid.into()));
    assert_eq!(status["problem"]["message"], "the daemon does not answer");
    assert_has(&lab.ao(["why", &id]).ok(), "app-1 is running");
}

#[test]
fn the_daemon_mends_a_deleted_socket_and_goes_with_its_data_folder() {
    let lab = lab();
    lab.ao(["ls"]).ok();
    let daemon = lab.daemon();
    fs::remove_file(lab.home().join("daemon/socket")).unwrap();
    lab.ao(["ls"]).ok();
    assert_eq!(lab.daemon().pid, daemon.pid);

    eventually("the folder was deleted", || fs::remove_dir_all(lab.home()));
    eventually("the daemon had gone", || !daemon.is_alive());
    assert!(!lab.home().exists());
}

#[test]
fn another_release_is_told_to_restart_and_can() {
    let lab = lab();
    let as_old = |args: &[&str]| lab.ao(args).env("AO_POSE_AS_VERSION", "0.0.1");
    let id = as_old(&["spawn", "--", "cat"]).ok();
    let error = lab.ao(["kill", &id]).json_exiting(1);
    assert_eq!(error["code"], "VERSION_MISMATCH");
    assert_has(error["hint"].as_str().unwrap(), "ao restart");
    assert_has(&lab.ao(["status"]).ok(), "ao restart");

    assert_eq!(lab.ao(["restart"]).json()["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(lab.session(&id)["state"], "running");
    assert_eq!(as_old(&["stop"]).json()["sessions"][0]["state"], "stopped");
}

#[test]
fn stop_finds_the_agents_of_a_dead_daemon_and_the_next_command_restores_nothing() {
    let lab = lab();
    let worker = lab.spawn("exec cat");
    lab.spawning(&["--pin"], "exec cat").ok();
    lab.daemon().kill();
    assert_snapshot!(lab.ao(["stop"]).ok(), @"
    Stopped 1 session:
      app: 1 session: app-1
    Left app-2 running: app-2 is pinned
    hint: run `ao unpin app-2`, or add --force
    The daemon has stopped. Still running, and unwatched until the next ao command: app-2
    Run `ao start` to bring the stopped sessions back.
    ");
    assert_eq!(lab.status()["running"], false);
    assert_eq!(lab.processes_of(&worker), []);

    assert_snapshot!(lab.ao(["path", &worker]).exits(0).stderr, @"
    warning: 1 stopped session waiting to be restored: 1 in app
    hint: run `ao start`
    ");
    assert_eq!(lab.session(&worker)["state"], "stopped");
}

#[test]
fn waits_and_followed_logs_hold_up_no_shutdown_and_carry_on_after_it() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    let log = lab.ao(["log", "--follow", "--json"]).start();
    let wait = lab.ao(["wait", &id, "--for", "terminated"]).start();
    log.await_stdout("session_started");
    lab.ao(["restart"]).ok();
    lab.ao(["pin", &id]).ok();
    lab.daemon().kill();
    lab.ao(["kill", &id, "--force"]).ok();

    assert_eq!(wait.finish().expect(0).stdout, "app-1: terminated\n");
    lab.ao(["stop"]).ok();
    let all = lab.events("");
    let followed = log.await_stdout(&format!(r#"{{"seq":{},"#, all.len()));
    assert_eq!(followed.lines().map(|line| line.parse().unwrap()).collect::<Vec<Value>>(), all);
    assert_eq!(lab.status()["running"], false);
}

#[test]
fn the_daemon_raises_its_own_file_limit_and_not_its_agents() {
    let lab = lab();
    lab.sh("ulimit -Sn 300; ao spawn -- sh -c 'echo limit $(ulimit -Sn).; exec cat'").ok();
    lab.await_output("app-1", "limit 300.");
    let limits = lab.read(format!("/proc/{}/limits", lab.daemon().pid));
    let files = limits.lines().find_map(|line| line.strip_prefix("Max open files")).unwrap();
    assert!(files.split_whitespace().next().unwrap().parse::<u64>().unwrap() > 300, "{files}");
}
