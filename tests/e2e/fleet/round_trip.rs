//! `ao stop` and `ao start` are a round trip for every project, from any directory.

use std::fs;

use ao_tests::{Lab, Signal, WITNESS};
use insta::assert_snapshot;

use super::{NONE, ids, in_state, text, work_in};
use crate::{assert_has, lab};

const LOPSIDED: &str = "  app: 7 sessions: app-1, app-2, app-3, app-4, app-5, app-6, app-7\n  \
                        web: 1 session: web-1\n";

fn lopsided_restart_from(dir: &str) {
    let lab = lab();
    lab.repo("web");
    let all = [lab.witnesses("app", 7), lab.witnesses("web", 1)].concat();
    let work: Vec<_> = all.iter().map(|id| work_in(&lab, id)).collect();
    let stop = || {
        // Each has noted its start.
        lab.audit();
        let said = lab.ao(["stop"]).dir(dir).ok();
        assert_has(&said, &format!("Stopped 8 sessions:\n{LOPSIDED}"));
        ao_tests::eventually("nothing was left running", || lab.processes().is_empty());
    };
    let start = |flags: &[&str]| lab.ao(["start"]).args(flags).dir(dir).exits(0);

    stop();
    let left = start(&["--no-restore"]).stderr;
    assert_has(&left, &format!("8 sessions left stopped, as you chose:\n{LOPSIDED}"));
    assert_has(&left, "`ao restore --all`");
    assert_has(&start(&["--dry-run"]).stdout, &format!("would restore 8 sessions:\n{LOPSIDED}"));
    assert_eq!(in_state(&lab, "stopped"), all);
    for flags in [&[][..], &["--restore"], &["--continue"]] {
        if !flags.is_empty() {
            stop();
        }
        assert_has(&start(flags).stdout, &format!("Restored 8 sessions:\n{LOPSIDED}"));
        assert_eq!(in_state(&lab, "running"), all);
    }

    lab.audit();
    for (id, work) in all.iter().zip(work) {
        let worktree = lab.worktree(id);
        assert_eq!(worktree.fingerprint(), work);
        assert_eq!(lab.starts(id), [(); 4].map(|()| worktree.path.clone()));
    }
    for id in ["app-7", "web-1"] {
        lab.witness(id).signal(Signal::KILL);
        assert_eq!(lab.await_status(id, "exited")["cause"]["kind"], "agent_exited");
    }
}

#[test]
fn a_lopsided_fleet_comes_back_whole_from_the_small_project() {
    lopsided_restart_from("web");
}

#[test]
fn a_lopsided_fleet_comes_back_whole_from_the_large_project() {
    lopsided_restart_from("app");
}

#[test]
fn a_lopsided_fleet_comes_back_whole_from_outside_any_project() {
    lopsided_restart_from("/");
}

/// `app-1` and `web-1`, both running.
fn two_projects() -> Lab {
    let lab = lab();
    lab.witnesses("app", 1);
    // This one is added to a running daemon.
    lab.repo("web");
    lab.witnesses("web", 1);
    lab
}

#[test]
fn on_a_terminal_stop_and_start_ask_and_a_no_forgets_nothing() {
    let lab = two_projects();
    lab.ao(["stop"]).terminal().expect("[Y/n]").press("n\r").finish().expect(1);
    assert_eq!(in_state(&lab, "running"), ["app-1", "web-1"]);
    lab.ao(["stop"]).terminal().expect("[Y/n]").press("\r").finish().expect(0);

    let declined = lab.ao(["start"]).terminal().expect("[Y/n]").press("n\r").finish();
    assert_snapshot!(lab.steady(&declined.expect(0).stdout), @"
    This would restore 2 sessions:
      app: 1 session: app-1
      web: 1 session: web-1
    Go ahead? [Y/n] n
    The daemon is running (pid N).
    warning: 2 sessions left stopped, as you chose:
      app: 1 session: app-1
      web: 1 session: web-1
    Run `ao restore --all` to bring them back.
    ");
    assert_has(&lab.ao(["restart"]).exits(0).stderr, "1 in app, 1 in web");
    lab.daemon().kill();
    lab.ao(["start"]).terminal().expect("[Y/n]").press("\r").finish().expect(0);
    assert_eq!(in_state(&lab, "running"), ["app-1", "web-1"]);
}

#[test]
fn a_stop_of_one_project_leaves_the_other_and_names_who_ordered_it() {
    let lab = two_projects();
    let plan = lab.ao(["stop", "--dry-run"]).json();
    assert_eq!(ids(&plan["sessions"]), ["app-1", "web-1"]);
    assert_eq!(in_state(&lab, "stopped"), NONE);

    lab.program("nightly", "ao stop --project web; true");
    assert_has(&lab.command("nightly", NONE).ok(), "The daemon is still running.");
    assert_eq!(in_state(&lab, "stopped"), ["web-1"]);
    assert_has(&lab.ao(["why", "web-1"]).ok(), "a script ordered it (ao, run by nightly,");
    lab.audit();
}

#[test]
fn one_agent_that_fails_to_come_back_stops_no_other_and_fails_the_start() {
    let lab = two_projects();
    lab.frail(WITNESS, "100ms");
    lab.ao(["spawn", "--agent", "frail"]).ok();
    lab.ao(["stop"]).ok();
    lab.frail("echo no network; exit 7", "1m");
    assert_snapshot!(lab.steady(&lab.ao(["start"]).exits(1).all()), @"
    The daemon is running (pid N).
    Restored 2 sessions:
      app: 1 session: app-1
      web: 1 session: web-1
    error: app-2 is exited: the agent of app-2 exited with status 7 as it started
      | no network
    hint: run `ao restore app-2` to try again, or `ao kill app-2` to remove it
    warning: 1 session not restored:
      app: 1 session: app-2
    Run `ao restore app-2` to bring it back.
    ");
    lab.frail(WITNESS, "100ms");
    lab.ao(["restore", "app-2"]).ok();
    lab.audit();
}

#[test]
fn a_project_whose_folder_has_gone_is_shown_as_such_and_holds_up_no_other() {
    let lab = two_projects();
    let work = work_in(&lab, "web-1");
    fs::rename(lab.path("web"), lab.path("moved")).unwrap();
    assert_has(&lab.ao(["stop"]).ok(), "Stopped 2 sessions");

    let started = lab.ao(["start"]).json_exiting(1);
    assert_eq!(ids(&started["sessions"]), ["app-1"]);
    let error = &started["failed"][0]["error"];
    assert_has(text(&error["message"]), "web has gone");
    assert_has(text(&error["hint"]), "put it back");
    for command in [&["ls"][..], &["status"], &["project", "ls"]] {
        assert_has(&lab.ao(command).exits(0).all(), "has gone");
    }

    fs::rename(lab.path("moved"), lab.path("web")).unwrap();
    assert_eq!(ids(&lab.ao(["start"]).json()["sessions"]), ["web-1"]);
    assert_eq!(lab.worktree("web-1").fingerprint(), work);
}

#[test]
fn each_agent_has_its_own_variables_again_after_a_stop_and_a_start() {
    let lab = lab();
    lab.repo("web");
    for project in ["app", "web"] {
        let spawn = lab.spawning(&[], WITNESS).dir(project);
        spawn.env("ACCOUNT", project).env("SSH_AUTH_SOCK", "/old").ok();
    }
    lab.ao(["stop"]).ok();
    let start = lab.ao(["start"]).env("ACCOUNT", "starter").env("STRAY", "1");
    start.env("SSH_AUTH_SOCK", "/new").ok();
    for project in ["app", "web"] {
        let agent = lab.witness(&format!("{project}-1"));
        assert_eq!(
            ["ACCOUNT", "STRAY", "SSH_AUTH_SOCK"].map(|name| agent.variable(name)),
            [Some(project.to_owned()), None, Some("/new".to_owned())]
        );
    }
}

#[test]
fn sessions_are_stopped_side_by_side_with_progress() {
    let lab = lab();
    lab.settings("grace = '1h'");
    let slow_to_go = "echo >> $HOME/asked; until [ -e $HOME/go ]; do sleep 0.05; done; exit";
    for _ in 0..2 {
        let id = lab.spawn(&format!("trap '{slow_to_go}' TERM; echo ready; read -r line"));
        lab.await_output(&id, "ready");
    }
    lab.witnesses("app", 1);
    let mut stop = lab.ao(["stop", "--yes"]).terminal();
    stop.expect("stopping: 1 of 3 sessions done");
    lab.await_file("home/asked", "\n\n");
    lab.write("home/go", "");
    assert_has(&stop.finish().expect(0).stdout, "Stopped 3 sessions");
}
