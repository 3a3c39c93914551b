//! A restore against missing worktrees and against other orders.

use std::fs;

use ao_tests::{WITNESS, eventually};

use super::work_in;
use crate::{assert_has, lab};

#[test]
fn an_agent_whose_worktree_is_missing_starts_in_a_remade_one() {
    let lab = lab();
    let id = lab.spawn(WITNESS);
    let worktree = lab.worktree(&id);
    worktree.sh("echo a > committed; git add .; git commit -qm Work; echo b > staged; git add .");
    let work = worktree.fingerprint();
    lab.witness(&id);
    lab.ao(["stop"]).ok();
    fs::remove_dir_all(&worktree.path).unwrap();
    assert_has(&lab.ao(["start"]).ok(), "app-1: its worktree had been deleted");
    assert_eq!(worktree.fingerprint(), work);

    // With git's entry gone too, the branch is what is left.
    lab.witness(&id);
    lab.ao(["stop"]).ok();
    lab.app().git(["worktree", "remove", "--force", &id]);
    assert_has(&lab.ao(["restore", &id]).ok(), "its worktree had been deleted");
    assert_eq!(worktree.read("committed"), "a\n");
    lab.audit();
    assert_eq!(lab.starts(&id), [(); 3].map(|()| worktree.path.clone()));

    lab.ao(["stop"]).ok();
    assert!(!lab.ao(["start"]).ok().contains("warning"));
}

#[test]
fn of_restores_that_race_all_succeed_and_one_starts_an_agent() {
    let lab = lab();
    let id = lab.spawn(WITNESS);
    lab.witness(&id);
    lab.ao(["kill", &id]).ok();
    let racers = [(); 4].map(|()| lab.ao(["restore", &id]).with_json().start());
    let replies = racers.map(|racer| racer.finish().expect(0).json());
    assert!(replies.iter().all(|reply| reply["session"]["state"] == "running"), "{replies:?}");
    assert_eq!(replies.iter().filter(|reply| reply["changed"] == true).count(), 1);
    lab.audit();
    assert_eq!(lab.starts(&id).len(), 2);
}

#[test]
fn a_kill_that_arrives_during_a_stop_is_carried_out_and_loses_nothing() {
    let lab = lab();
    lab.settings("grace = '1h'");
    let slow_to_go = "echo asked > $HOME/asked; until [ -e $HOME/go ]; do sleep 0.05; done; exit";
    let id = lab.spawn(&format!("trap '{slow_to_go}' TERM; echo ready; read -r line"));
    lab.await_output(&id, "ready");
    let work = work_in(&lab, &id);
    let stop = lab.ao(["stop", "--project", "app"]).start();
    lab.await_file("home/asked", "asked");
    let kill = lab.ao(["kill", &id, "--reason", "for good"]).start();
    // Once it has connected, the order is on its way.
    let files = format!("/proc/{}/fd", kill.process().pid);
    eventually("the kill was given", || {
        lab.command("ls", ["-l", &files]).run().stdout.contains("socket")
    });
    lab.write("home/go", "");
    stop.finish().expect(0);
    kill.finish().expect(0);
    lab.assert_holds_nothing(&id);
    assert_eq!(lab.session(&id)["cause"]["reason"], "for good");
    lab.ao(["restore", &id]).ok();
    assert_eq!(lab.worktree(&id).fingerprint(), work);
}

#[test]
fn a_kill_in_the_middle_of_a_restore_is_carried_out_and_loses_nothing() {
    let lab = lab();
    let hold = |at| format!("[ ! -e $HOME/hold-{at} ] || {{ echo > $HOME/in-{at}; sleep 1000; }}");
    lab.settings(&format!("setup = ['{}']", hold("setup")));
    fs::create_dir_all(lab.path("app/.git/hooks")).unwrap();
    let hook = lab.program("hook", &hold("checkout"));
    fs::rename(hook, lab.path("app/.git/hooks/post-checkout")).unwrap();
    let id = lab.spawn(WITNESS);
    let work = work_in(&lab, &id);
    lab.ao(["kill", &id]).ok();
    for at in ["checkout", "setup"] {
        let hold = lab.write(format!("home/hold-{at}"), "");
        let restore = lab.ao(["restore", &id]).start();
        lab.await_file(format!("home/in-{at}"), "\n");
        lab.ao(["kill", &id]).ok();
        assert_has(&restore.finish().expect(1).stderr, "app-1 did not start");
        lab.audit();
        fs::remove_file(hold).unwrap();
    }
    lab.ao(["restore", &id]).ok();
    assert_eq!(lab.worktree(&id).fingerprint(), work);
}

#[test]
fn set_up_runs_again_only_where_its_output_was_deleted_and_sees_the_saved_files() {
    let lab = lab();
    let app = lab.app();
    app.sh("printf '.env\nnode_modules\n' > .gitignore; echo .env > .worktreeinclude");
    app.commit("Ignore");
    app.write(".env", "the project's\n");
    lab.settings("setup = ['mkdir node_modules; touch node_modules/a; cat .env >> $HOME/setups']");
    let id = lab.spawn("exec cat");
    let worktree = lab.worktree(&id);
    worktree.write(".env", "the session's\n");
    lab.ao(["stop"]).ok();
    lab.ao(["start"]).ok();
    assert_has(&lab.ao(["kill", &id]).ok(), "the worktree, with node_modules");
    lab.ao(["restore", &id]).ok();
    assert!(worktree.path.join("node_modules").is_dir());
    assert_eq!(lab.read("home/setups"), "the project's\nthe session's\n");
}

#[test]
fn a_moved_branch_is_not_overwritten_and_the_way_out_works() {
    let lab = lab();
    let id = lab.spawn(WITNESS);
    let work = work_in(&lab, &id);
    let killed = lab.ao(["kill", &id]).json();
    let branch = super::text(&killed["session"]["branch"]);
    lab.app().sh(&format!("git switch -q {branch}; git commit -q --allow-empty -m Mine"));
    lab.app().git(["switch", "-q", "main"]);
    let refusal = lab.ao(["restore", &id]).json_exiting(1);
    assert_eq!(refusal["code"], "BRANCH_MOVED");
    assert_eq!(lab.session(&id)["cause"], killed["session"]["cause"]);
    assert_eq!(lab.app().git(["log", "-1", "--format=%s", branch]), "Mine");

    lab.sh(super::text(&refusal["hint"]).split('`').nth(1).unwrap()).ok();
    lab.ao(["restore", &id]).ok();
    assert_eq!(lab.worktree(&id).fingerprint(), work);
}

#[test]
fn a_session_that_was_ended_while_its_repo_was_away_comes_back_with_the_repo() {
    let lab = lab();
    let id = lab.spawn(WITNESS);
    let work = work_in(&lab, &id);
    fs::rename(lab.path("app"), lab.path("away")).unwrap();
    assert_has(&lab.ao(["kill", &id]).ok(), "the whole worktree, as plain files");
    assert_has(&lab.ao(["restore", &id]).exits(1).stderr, "put it back");

    fs::rename(lab.path("away"), lab.path("app")).unwrap();
    assert_has(&lab.ao(["diff", &id]).exits(1).stderr, "restore the session first");
    for _ in 0..2 {
        lab.ao(["restore", &id]).ok();
        assert_eq!(lab.worktree(&id).fingerprint(), work);
        lab.ao(["kill", &id]).ok();
    }
    lab.audit();
}

#[test]
fn a_finished_job_that_finishes_again_is_no_failed_restore() {
    let lab = lab();
    let id = lab.spawn("echo >> $HOME/runs");
    lab.await_status(&id, "exited");
    lab.sh(&format!("ao kill {id} && ao restore {id}")).ok();
    assert!(lab.await_status(&id, "exited")["problem"].is_null());
    assert_eq!(lab.read("home/runs").len(), 2);
}
