//! `ao stop` and `ao start` are a round trip for every project, from any directory.

use std::fs;

use ao_tests::{Sandbox, Signal, WITNESS};
use insta::assert_snapshot;

use super::{NONE, ids, in_state, text, work_in};
use crate::{assert_has, sandbox};

const LOPSIDED: &str = "  app: 7 sessions: app-1, app-2, app-3, app-4, app-5, app-6, app-7\n  \
                        web: 1 session: web-1\n";

fn lopsided_restart_from(dir: &str) {
    let sandbox = sandbox();
    sandbox.repo("web");
    let all = [sandbox.witnesses("app", 7), sandbox.witnesses("web", 1)].concat();
    let work: Vec<_> = all.iter().map(|id| work_in(&sandbox, id)).collect();
    let stop = || {
        // Each has noted its start.
        sandbox.audit();
        let said = sandbox.ao(["stop"]).dir(dir).ok();
        assert_has(&said, &format!("Stopped 8 sessions:\n{LOPSIDED}"));
        ao_tests::eventually("nothing was left running", || sandbox.processes().is_empty());
    };
    let start = |flags: &[&str]| sandbox.ao(["start"]).args(flags).dir(dir).exits(0);

    stop();
    let left = start(&["--no-restore"]).stderr;
    assert_has(&left, &format!("8 sessions left stopped, as you chose:\n{LOPSIDED}"));
    assert_has(&left, "`ao restore --all`");
    assert_has(&start(&["--dry-run"]).stdout, &format!("would restore 8 sessions:\n{LOPSIDED}"));
    assert_eq!(in_state(&sandbox, "stopped"), all);
    for flags in [&[][..], &["--restore"], &["--continue"]] {
        if !flags.is_empty() {
            stop();
        }
        assert_has(&start(flags).stdout, &format!("Restored 8 sessions:\n{LOPSIDED}"));
        assert_eq!(in_state(&sandbox, "running"), all);
    }

    sandbox.audit();
    for (id, work) in all.iter().zip(work) {
        let worktree = sandbox.worktree(id);
        assert_eq!(worktree.fingerprint(), work);
        assert_eq!(sandbox.starts(id), [(); 4].map(|()| worktree.path.clone()));
    }
    for id in ["app-7", "web-1"] {
        sandbox.witness(id).signal(Signal::KILL);
        assert_eq!(sandbox.await_status(id, "exited")["cause"]["kind"], "agent_exited");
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
fn two_projects() -> Sandbox {
    let sandbox = sandbox();
    sandbox.witnesses("app", 1);
    // This one is added to a running daemon.
    sandbox.repo("web");
    sandbox.witnesses("web", 1);
    sandbox
}

#[test]
fn on_a_terminal_stop_and_start_ask_and_a_no_forgets_nothing() {
    let sandbox = two_projects();
    sandbox.ao(["stop"]).terminal().expect("[Y/n]").press("n\r").finish().expect(1);
    assert_eq!(in_state(&sandbox, "running"), ["app-1", "web-1"]);
    sandbox.ao(["stop"]).terminal().expect("[Y/n]").press("\r").finish().expect(0);

    let declined = sandbox.ao(["start"]).terminal().expect("[Y/n]").press("n\r").finish();
    assert_snapshot!(sandbox.steady(&declined.expect(0).stdout), @"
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
    assert_has(&sandbox.ao(["restart"]).exits(0).stderr, "1 in app, 1 in web");
    sandbox.daemon().kill();
    sandbox.ao(["start"]).terminal().expect("[Y/n]").press("\r").finish().expect(0);
    assert_eq!(in_state(&sandbox, "running"), ["app-1", "web-1"]);
}

#[test]
fn a_stop_of_one_project_leaves_the_other_and_names_who_ordered_it() {
    let sandbox = two_projects();
    let plan = sandbox.ao(["stop", "--dry-run"]).json();
    assert_eq!(ids(&plan["sessions"]), ["app-1", "web-1"]);
    assert_eq!(in_state(&sandbox, "stopped"), NONE);

    sandbox.program("nightly", "ao stop --project web; true");
    assert_has(&sandbox.command("nightly", NONE).ok(), "The daemon is still running.");
    assert_eq!(in_state(&sandbox, "stopped"), ["web-1"]);
    assert_has(&sandbox.ao(["why", "web-1"]).ok(), "a script ordered it (ao, run by nightly,");
    sandbox.audit();
}

#[test]
fn one_agent_that_fails_to_come_back_stops_no_other_and_fails_the_start() {
    let sandbox = two_projects();
    sandbox.frail(WITNESS, "100ms");
    sandbox.ao(["spawn", "--agent", "frail"]).ok();
    sandbox.ao(["stop"]).ok();
    sandbox.frail("echo no network; exit 7", "1m");
    assert_snapshot!(sandbox.steady(&sandbox.ao(["start"]).exits(1).all()), @"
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
    sandbox.frail(WITNESS, "100ms");
    sandbox.ao(["restore", "app-2"]).ok();
    sandbox.audit();
}

#[test]
fn a_project_whose_folder_has_gone_is_shown_as_such_and_holds_up_no_other() {
    let sandbox = two_projects();
    let work = work_in(&sandbox, "web-1");
    fs::rename(sandbox.path("web"), sandbox.path("moved")).unwrap();
    assert_has(&sandbox.ao(["stop"]).ok(), "Stopped 2 sessions");

    let started = sandbox.ao(["start"]).json_exiting(1);
    assert_eq!(ids(&started["sessions"]), ["app-1"]);
    let error = &started["failed"][0]["error"];
    assert_has(text(&error["message"]), "web has gone");
    assert_has(text(&error["hint"]), "put it back");
    for command in [&["ls"][..], &["status"], &["project", "ls"]] {
        assert_has(&sandbox.ao(command).exits(0).all(), "has gone");
    }

    fs::rename(sandbox.path("moved"), sandbox.path("web")).unwrap();
    assert_eq!(ids(&sandbox.ao(["start"]).json()["sessions"]), ["web-1"]);
    assert_eq!(sandbox.worktree("web-1").fingerprint(), work);
}

#[test]
fn each_agent_has_its_own_variables_again_after_a_stop_and_a_start() {
    let sandbox = sandbox();
    sandbox.repo("web");
    for project in ["app", "web"] {
        let spawn = sandbox.spawning(&[], WITNESS).dir(project);
        spawn.env("ACCOUNT", project).env("SSH_AUTH_SOCK", "/old").ok();
    }
    sandbox.ao(["stop"]).ok();
    let start = sandbox.ao(["start"]).env("ACCOUNT", "starter").env("STRAY", "1");
    start.env("SSH_AUTH_SOCK", "/new").ok();
    for project in ["app", "web"] {
        let agent = sandbox.witness(&format!("{project}-1"));
        assert_eq!(
            ["ACCOUNT", "STRAY", "SSH_AUTH_SOCK"].map(|name| agent.variable(name)),
            [Some(project.to_owned()), None, Some("/new".to_owned())]
        );
    }
}

#[test]
fn sessions_are_stopped_side_by_side_with_progress() {
    let sandbox = sandbox();
    sandbox.settings("grace = '1h'");
    let slow_to_go = "echo >> $HOME/asked; until [ -e $HOME/go ]; do sleep 0.05; done; exit";
    for _ in 0..2 {
        let id = sandbox.spawn(&format!("trap '{slow_to_go}' TERM; echo ready; read -r line"));
        sandbox.await_output(&id, "ready");
    }
    sandbox.witnesses("app", 1);
    let mut stop = sandbox.ao(["stop", "--yes"]).terminal();
    stop.expect("stopping: 1 of 3 sessions done");
    sandbox.await_file("home/asked", "\n\n");
    sandbox.write("home/go", "");
    assert_has(&stop.finish().expect(0).stdout, "Stopped 3 sessions");
}
