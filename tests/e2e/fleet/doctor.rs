//! Each finding of `ao doctor`, and that the command which it gives mends it.

use std::fs;

use ao_tests::{Sandbox, Signal, WITNESS, eventually};

use super::{text, work_in};
use crate::{assert_has, sandbox};

/// The hint of the one finding, which must tell of `fault`.
#[track_caller]
fn hint(sandbox: &Sandbox, fault: &str) -> String {
    let mut findings = sandbox.ao(["doctor"]).json_exiting(1)["findings"].take();
    findings.as_array_mut().unwrap().retain(|finding| finding["code"] != "FORGE_FAILED");
    assert_eq!(findings.as_array().unwrap().len(), 1, "{findings}");
    assert_has(text(&findings[0]["message"]), fault);
    text(&findings[0]["hint"]).to_owned()
}

/// Runs the last command in that hint as a person would, from anywhere, and expects a clean bill.
#[track_caller]
pub(super) fn mend(sandbox: &Sandbox, fault: &str) {
    run_last_command(sandbox, &hint(sandbox, fault));
}

#[track_caller]
fn run_last_command(sandbox: &Sandbox, hint: &str) {
    let command = hint.rsplit('`').nth(1).unwrap_or_else(|| panic!("no command is in: {hint}"));
    sandbox.sh(command).dir("/").terminal().press("y\r").finish().expect(0);
    assert_has(&sandbox.ao(["doctor"]).ok(), " is wrong.");
}

#[test]
fn a_sound_fleet_gets_its_tools_and_each_sessions_disk_use() {
    let sandbox = sandbox();
    for (id, size) in sandbox.witnesses("app", 2).iter().zip(["1M", "2M"]) {
        sandbox.worktree(id).sh(&format!("echo db > .gitignore; head -c {size} /dev/urandom > db"));
    }
    sandbox.ao(["kill", "app-2"]).ok();
    let words = sandbox.ao(["doctor"]).ok();
    let version = |command| sandbox.sh(command).ok().replace("version ", "");
    for wanted in [&version("tmux -V"), &version("git version"), "WORKTREE", " is wrong."] {
        assert_has(&words, wanted);
    }
    let disk = sandbox.ao(["doctor"]).json()["disk"].take();
    let megabytes = |at: usize| {
        let sizes = ["worktreeBytes", "savedBytes"].map(|it| disk[at][it].as_u64().unwrap() >> 20);
        (text(&disk[at]["sessionId"]), sizes)
    };
    assert_eq!([0, 1].map(megabytes), [("app-2", [0, 2]), ("app-1", [1, 0])]);
}

#[test]
fn an_old_or_suspended_tmux_is_found() {
    let sandbox = sandbox();
    let old = sandbox.program("tmux", "echo tmux 2.9");
    assert_has(&hint(&sandbox, "tmux 2.9 is too old"), "install tmux 3.3");
    fs::remove_file(old).unwrap();
    sandbox.witnesses("app", 2);
    sandbox.tmux_server().signal(Signal::STOP);
    sandbox.ao(["restart"]).ok();
    sandbox.await_status("app-1", "unknown");
    mend(&sandbox, "is suspended");
}

#[test]
fn what_the_store_does_not_know_is_reported_and_only_its_command_removes_it() {
    let sandbox = sandbox();
    sandbox.witnesses("app", 1);
    let stray = sandbox.home().join("worktrees/app/it's mine");
    let survives_ao = || {
        sandbox.ao(["cleanup", "--yes"]).ok();
        sandbox.ao(["restart"]).ok();
    };
    sandbox.tmux(&["new-session", "-d", "-s", "app", "cat"]).ok();
    survives_ao();
    mend(&sandbox, "the tmux session app belongs to no session");

    sandbox.app().git(["worktree", "add", "-q", "--detach", stray.to_str().unwrap()]);
    sandbox.write(stray.join("draft"), "");
    survives_ao();
    mend(&sandbox, "it's mine belongs to no session");

    sandbox.write(stray.join("draft"), "");
    mend(&sandbox, "it's mine belongs to no session");
    sandbox.audit();
}

#[test]
fn a_stuck_teardown_keeps_the_work_shows_its_step_and_can_be_called_off_or_finished() {
    let sandbox = sandbox();
    let id = sandbox.spawn(WITNESS);
    let work = work_in(&sandbox, &id);
    let obstacle = sandbox.app().write(".git/refs/ao/app-1/1.lock/in-the-way", "");
    let get_stuck = || {
        assert_has(&sandbox.ao(["kill", &id]).exits(1).stderr, "No work is lost");
        assert_has(&sandbox.ao(["ls"]).ok(), "stuck saving");
        assert_eq!(sandbox.worktree(&id).fingerprint(), work);
    };
    get_stuck();
    sandbox.ao(["restore", &id]).ok();
    sandbox.audit();

    get_stuck();
    let hint = hint(&sandbox, "app-1: stuck saving");
    fs::remove_dir_all(obstacle.parent().unwrap()).unwrap();
    run_last_command(&sandbox, &hint);
    sandbox.assert_holds_nothing(&id);
    sandbox.ao(["restore", &id]).ok();
    assert_eq!(sandbox.worktree(&id).fingerprint(), work);
}

#[test]
fn a_worktree_that_has_gone_or_lost_its_repo_under_an_agent_is_found() {
    let sandbox = sandbox();
    let id = sandbox.spawn(WITNESS);
    let (worktree, work) = (sandbox.worktree(&id), work_in(&sandbox, &id));
    fs::remove_file(worktree.path.join(".git")).unwrap();
    mend(&sandbox, "has lost its .git file");
    assert_eq!(worktree.fingerprint(), work);

    fs::remove_dir_all(&worktree.path).unwrap();
    for args in [&["ls"][..], &["session", "get", &id], &["diff", &id]] {
        assert_has(&sandbox.ao(args).exits(0).all(), "the worktree of app-1 has gone");
    }
    mend(&sandbox, "the worktree of app-1 has gone");
    assert!(sandbox.session(&id)["problem"].is_null());
    assert_ne!(worktree.read("committed"), "");
    sandbox.audit();
}

#[test]
fn an_open_breaker_broken_settings_and_a_lost_project_are_found() {
    let sandbox = sandbox();
    sandbox.settings("breaker = { limit = 1, window = '1h' }");
    sandbox.witnesses("app", 2);
    sandbox.ao(["kill", "app-1"]).ok();
    sandbox.ao(["kill", "app-2"]).exits(3);
    mend(&sandbox, "the breaker of app is open");

    sandbox.settings("exited_tll = '1d'");
    assert_has(&hint(&sandbox, "config.toml"), "exited_ttl");
    sandbox.settings("");

    sandbox.worktree("app-2").write("draft", "not lost");
    fs::remove_dir_all(sandbox.app().path).unwrap();
    mend(&sandbox, "the folder of app");
    eventually("its agent had gone", || sandbox.processes_of("app-2").is_empty());
    sandbox.command("grep", ["-rq", "not lost", "sessions/app-2"]).dir("data").ok();
}
