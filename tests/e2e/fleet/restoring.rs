//! A restore against missing worktrees and against other orders.

use std::fs;

use ao_tests::{WITNESS, eventually};

use super::work_in;
use crate::{assert_has, sandbox};

#[test]
fn an_agent_whose_worktree_is_missing_starts_in_a_remade_one() {
    let sandbox = sandbox();
    let id = sandbox.spawn(WITNESS);
    let worktree = sandbox.worktree(&id);
    worktree.sh("echo a > committed; git add .; git commit -qm Work; echo b > staged; git add .");
    let work = worktree.fingerprint();
    sandbox.witness(&id);
    sandbox.ao(["stop"]).ok();
    fs::remove_dir_all(&worktree.path).unwrap();
    assert_has(&sandbox.ao(["start"]).ok(), "app-1: its worktree had been deleted");
    assert_eq!(worktree.fingerprint(), work);

    // With git's entry gone too, the branch is what is left.
    sandbox.witness(&id);
    sandbox.ao(["stop"]).ok();
    sandbox.app().git(["worktree", "remove", "--force", &id]);
    assert_has(&sandbox.ao(["restore", &id]).ok(), "its worktree had been deleted");
    assert_eq!(worktree.read("committed"), "a\n");
    sandbox.audit();
    assert_eq!(sandbox.starts(&id), [(); 3].map(|()| worktree.path.clone()));

    sandbox.ao(["stop"]).ok();
    assert!(!sandbox.ao(["start"]).ok().contains("warning"));
}

#[test]
fn of_restores_that_race_all_succeed_and_one_starts_an_agent() {
    let sandbox = sandbox();
    let id = sandbox.spawn(WITNESS);
    sandbox.witness(&id);
    sandbox.ao(["kill", &id]).ok();
    let racers = [(); 4].map(|()| sandbox.ao(["restore", &id]).with_json().start());
    let replies = racers.map(|racer| racer.finish().expect(0).json());
    assert!(replies.iter().all(|reply| reply["session"]["state"] == "running"), "{replies:?}");
    assert_eq!(replies.iter().filter(|reply| reply["changed"] == true).count(), 1);
    sandbox.audit();
    assert_eq!(sandbox.starts(&id).len(), 2);
}

#[test]
fn a_kill_that_arrives_during_a_stop_is_carried_out_and_loses_nothing() {
    let sandbox = sandbox();
    sandbox.settings("grace = '1h'");
    let slow_to_go = "echo asked > $HOME/asked; until [ -e $HOME/go ]; do sleep 0.05; done; exit";
    let id = sandbox.spawn(&format!("trap '{slow_to_go}' TERM; echo ready; read -r line"));
    sandbox.await_output(&id, "ready");
    let work = work_in(&sandbox, &id);
    let stop = sandbox.ao(["stop", "--project", "app"]).start();
    sandbox.await_file("home/asked", "asked");
    let kill = sandbox.ao(["kill", &id, "--reason", "for good"]).start();
    // Once it has connected, the order is on its way.
    let files = format!("/proc/{}/fd", kill.process().pid);
    eventually("the kill was given", || {
        sandbox.command("ls", ["-l", &files]).run().stdout.contains("socket")
    });
    sandbox.write("home/go", "");
    stop.finish().expect(0);
    kill.finish().expect(0);
    sandbox.assert_holds_nothing(&id);
    assert_eq!(sandbox.session(&id)["cause"]["reason"], "for good");
    sandbox.ao(["restore", &id]).ok();
    assert_eq!(sandbox.worktree(&id).fingerprint(), work);
}

#[test]
fn a_kill_in_the_middle_of_a_restore_is_carried_out_and_loses_nothing() {
    let sandbox = sandbox();
    let hold = |at| format!("[ ! -e $HOME/hold-{at} ] || {{ echo > $HOME/in-{at}; sleep 1000; }}");
    sandbox.settings(&format!("setup = ['{}']", hold("setup")));
    fs::create_dir_all(sandbox.path("app/.git/hooks")).unwrap();
    let hook = sandbox.program("hook", &hold("checkout"));
    fs::rename(hook, sandbox.path("app/.git/hooks/post-checkout")).unwrap();
    let id = sandbox.spawn(WITNESS);
    let work = work_in(&sandbox, &id);
    sandbox.ao(["kill", &id]).ok();
    for at in ["checkout", "setup"] {
        let hold = sandbox.write(format!("home/hold-{at}"), "");
        let restore = sandbox.ao(["restore", &id]).start();
        sandbox.await_file(format!("home/in-{at}"), "\n");
        sandbox.ao(["kill", &id]).ok();
        assert_has(&restore.finish().expect(1).stderr, "app-1 did not start");
        sandbox.audit();
        fs::remove_file(hold).unwrap();
    }
    sandbox.ao(["restore", &id]).ok();
    assert_eq!(sandbox.worktree(&id).fingerprint(), work);
}

#[test]
fn set_up_runs_again_only_where_its_output_was_deleted_and_sees_the_saved_files() {
    let sandbox = sandbox();
    let app = sandbox.app();
    app.sh("printf '.env\nnode_modules\n' > .gitignore; echo .env > .worktreeinclude");
    app.commit("Ignore");
    app.write(".env", "the project's\n");
    sandbox
        .settings("setup = ['mkdir node_modules; touch node_modules/a; cat .env >> $HOME/setups']");
    let id = sandbox.spawn("exec cat");
    let worktree = sandbox.worktree(&id);
    worktree.write(".env", "the session's\n");
    sandbox.ao(["stop"]).ok();
    sandbox.ao(["start"]).ok();
    assert_has(&sandbox.ao(["kill", &id]).ok(), "the worktree, with node_modules");
    sandbox.ao(["restore", &id]).ok();
    assert!(worktree.path.join("node_modules").is_dir());
    assert_eq!(sandbox.read("home/setups"), "the project's\nthe session's\n");
}

#[test]
fn a_moved_branch_is_not_overwritten_and_the_way_out_works() {
    let sandbox = sandbox();
    let id = sandbox.spawn(WITNESS);
    let work = work_in(&sandbox, &id);
    let killed = sandbox.ao(["kill", &id]).json();
    let branch = super::text(&killed["session"]["branch"]);
    sandbox.app().sh(&format!("git switch -q {branch}; git commit -q --allow-empty -m Mine"));
    sandbox.app().git(["switch", "-q", "main"]);
    let refusal = sandbox.ao(["restore", &id]).json_exiting(1);
    assert_eq!(refusal["code"], "BRANCH_MOVED");
    assert_eq!(sandbox.session(&id)["cause"], killed["session"]["cause"]);
    assert_eq!(sandbox.app().git(["log", "-1", "--format=%s", branch]), "Mine");

    sandbox.sh(super::text(&refusal["hint"]).split('`').nth(1).unwrap()).ok();
    sandbox.ao(["restore", &id]).ok();
    assert_eq!(sandbox.worktree(&id).fingerprint(), work);
}

#[test]
fn a_session_that_was_ended_while_its_repo_was_away_comes_back_with_the_repo() {
    let sandbox = sandbox();
    let id = sandbox.spawn(WITNESS);
    let work = work_in(&sandbox, &id);
    fs::rename(sandbox.path("app"), sandbox.path("away")).unwrap();
    assert_has(&sandbox.ao(["kill", &id]).ok(), "the whole worktree, as plain files");
    assert_has(&sandbox.ao(["restore", &id]).exits(1).stderr, "put it back");

    fs::rename(sandbox.path("away"), sandbox.path("app")).unwrap();
    assert_has(&sandbox.ao(["diff", &id]).exits(1).stderr, "restore the session first");
    for _ in 0..2 {
        sandbox.ao(["restore", &id]).ok();
        assert_eq!(sandbox.worktree(&id).fingerprint(), work);
        sandbox.ao(["kill", &id]).ok();
    }
    sandbox.audit();
}

#[test]
fn a_finished_job_that_finishes_again_is_no_failed_restore() {
    let sandbox = sandbox();
    let id = sandbox.spawn("echo >> $HOME/runs");
    sandbox.await_status(&id, "exited");
    sandbox.sh(&format!("ao kill {id} && ao restore {id}")).ok();
    assert!(sandbox.await_status(&id, "exited")["problem"].is_null());
    assert_eq!(sandbox.read("home/runs").len(), 2);
}
