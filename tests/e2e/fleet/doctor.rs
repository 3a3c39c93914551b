//! Each finding of `ao doctor`, and that the command which it gives mends it.

use std::fs;

use ao_tests::{Lab, Signal, WITNESS, eventually};

use super::{text, work_in};
use crate::{assert_has, lab};

/// The hint of the one finding, which must tell of `fault`.
#[track_caller]
fn hint(lab: &Lab, fault: &str) -> String {
    let mut findings = lab.ao(["doctor"]).json_exiting(1)["findings"].take();
    findings.as_array_mut().unwrap().retain(|finding| finding["code"] != "FORGE_FAILED");
    assert_eq!(findings.as_array().unwrap().len(), 1, "{findings}");
    assert_has(text(&findings[0]["message"]), fault);
    text(&findings[0]["hint"]).to_owned()
}

/// Runs the last command in that hint as a person would, from anywhere, and expects a clean bill.
#[track_caller]
pub(super) fn mend(lab: &Lab, fault: &str) {
    run_last_command(lab, &hint(lab, fault));
}

#[track_caller]
fn run_last_command(lab: &Lab, hint: &str) {
    let command = hint.rsplit('`').nth(1).unwrap_or_else(|| panic!("no command is in: {hint}"));
    lab.sh(command).dir("/").terminal().press("y\r").finish().expect(0);
    assert_has(&lab.ao(["doctor"]).ok(), " is wrong.");
}

#[test]
fn a_sound_fleet_gets_its_tools_and_each_sessions_disk_use() {
    let lab = lab();
    for (id, size) in lab.witnesses("app", 2).iter().zip(["1M", "2M"]) {
        lab.worktree(id).sh(&format!("echo db > .gitignore; head -c {size} /dev/urandom > db"));
    }
    lab.ao(["kill", "app-2"]).ok();
    let words = lab.ao(["doctor"]).ok();
    let version = |command| lab.sh(command).ok().replace("version ", "");
    for wanted in [&version("tmux -V"), &version("git version"), "WORKTREE", " is wrong."] {
        assert_has(&words, wanted);
    }
    let disk = lab.ao(["doctor"]).json()["disk"].take();
    let megabytes = |at: usize| {
        let sizes = ["worktreeBytes", "savedBytes"].map(|it| disk[at][it].as_u64().unwrap() >> 20);
        (text(&disk[at]["sessionId"]), sizes)
    };
    assert_eq!([0, 1].map(megabytes), [("app-2", [0, 2]), ("app-1", [1, 0])]);
}

#[test]
fn an_old_or_suspended_tmux_is_found() {
    let lab = lab();
    let old = lab.program("tmux", "echo tmux 2.9");
    assert_has(&hint(&lab, "tmux 2.9 is too old"), "install tmux 3.3");
    fs::remove_file(old).unwrap();
    lab.witnesses("app", 2);
    lab.tmux_server().signal(Signal::STOP);
    lab.ao(["restart"]).ok();
    lab.await_status("app-1", "unknown");
    mend(&lab, "is suspended");
}

#[test]
fn what_the_store_does_not_know_is_reported_and_only_its_command_removes_it() {
    let lab = lab();
    lab.witnesses("app", 1);
    let stray = lab.home().join("worktrees/app/it's mine");
    let survives_ao = || {
        lab.ao(["cleanup", "--yes"]).ok();
        lab.ao(["restart"]).ok();
    };
    lab.tmux(&["new-session", "-d", "-s", "app", "cat"]).ok();
    survives_ao();
    mend(&lab, "the tmux session app belongs to no session");

    lab.app().git(["worktree", "add", "-q", "--detach", stray.to_str().unwrap()]);
    lab.write(stray.join("draft"), "");
    survives_ao();
    mend(&lab, "it's mine belongs to no session");

    lab.write(stray.join("draft"), "");
    mend(&lab, "it's mine belongs to no session");
    lab.audit();
}

#[test]
fn a_stuck_teardown_keeps_the_work_shows_its_step_and_can_be_called_off_or_finished() {
    let lab = lab();
    let id = lab.spawn(WITNESS);
    let work = work_in(&lab, &id);
    let obstacle = lab.app().write(".git/refs/ao/app-1/1.lock/in-the-way", "");
    let get_stuck = || {
        assert_has(&lab.ao(["kill", &id]).exits(1).stderr, "No work is lost");
        assert_has(&lab.ao(["ls"]).ok(), "stuck saving");
        assert_eq!(lab.worktree(&id).fingerprint(), work);
    };
    get_stuck();
    lab.ao(["restore", &id]).ok();
    lab.audit();

    get_stuck();
    let hint = hint(&lab, "app-1: stuck saving");
    fs::remove_dir_all(obstacle.parent().unwrap()).unwrap();
    run_last_command(&lab, &hint);
    lab.assert_holds_nothing(&id);
    lab.ao(["restore", &id]).ok();
    assert_eq!(lab.worktree(&id).fingerprint(), work);
}

#[test]
fn a_worktree_that_has_gone_or_lost_its_repo_under_an_agent_is_found() {
    let lab = lab();
    let id = lab.spawn(WITNESS);
    let (worktree, work) = (lab.worktree(&id), work_in(&lab, &id));
    fs::remove_file(worktree.path.join(".git")).unwrap();
    mend(&lab, "has lost its .git file");
    assert_eq!(worktree.fingerprint(), work);

    worktree.sh("rm .git; git init -q");
    mend(&lab, "has lost its .git file");
    assert_eq!(worktree.fingerprint(), work);
    assert_has(&lab.sh("find ../data/sessions/app-1/kept-aside -name HEAD").ok(), ".git/HEAD");

    fs::remove_dir_all(&worktree.path).unwrap();
    for args in [&["ls"][..], &["session", "get", &id], &["diff", &id]] {
        assert_has(&lab.ao(args).exits(0).all(), "the worktree of app-1 has gone");
    }
    mend(&lab, "the worktree of app-1 has gone");
    assert!(lab.session(&id)["problem"].is_null());
    assert_ne!(worktree.read("committed"), "");
    lab.audit();
}

#[test]
fn an_open_breaker_broken_settings_and_a_lost_project_are_found() {
    let lab = lab();
    lab.settings("breaker = { limit = 1, window = '1h' }");
    lab.witnesses("app", 2);
    lab.ao(["kill", "app-1"]).ok();
    lab.ao(["kill", "app-2"]).exits(3);
    mend(&lab, "the breaker of app is open");

    lab.settings("exited_tll = '1d'");
    assert_has(&hint(&lab, "config.toml"), "exited_ttl");
    lab.settings("");

    lab.worktree("app-2").write("draft", "not lost");
    fs::remove_dir_all(lab.app().path).unwrap();
    mend(&lab, "the folder of app");
    eventually("its agent had gone", || lab.processes_of("app-2").is_empty());
    lab.command("grep", ["-rq", "not lost", "sessions/app-2"]).dir("data").ok();
}
