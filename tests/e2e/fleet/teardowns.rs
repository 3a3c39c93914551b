//! Teardowns whose commands change the worktree, and teardowns that hang or get stuck.

use std::fs;

use ao_tests::{Running, Sandbox, WITNESS, eventually};

use super::{text, work_in};
use crate::{assert_has, sandbox};

/// Shell code that says that it has begun, and then hangs for as long as `~/hang` exists.
const HANG: &str = "[ ! -e $HOME/hang ] || { echo $$ > $HOME/hanging; exec sleep 1000; }";

/// A session with work, of which one file goes through a clean filter that runs [`HANG`].
fn session_with_filter(sandbox: &Sandbox) -> (String, String) {
    let filter = sandbox.program("filter", &format!("{HANG}; cat"));
    sandbox.app().git(["config", "filter.slow.clean", filter.to_str().unwrap()]);
    sandbox.app().write(".git/info/attributes", "*.slow filter=slow\n");
    sandbox.app().write("data.slow", "old\n");
    sandbox.app().commit("Add data");
    let id = sandbox.spawn(WITNESS);
    work_in(sandbox, &id);
    // Of the same size, so that git has to run the filter to see the change.
    sandbox.worktree(&id).write("data.slow", "new\n");
    let work = sandbox.worktree(&id).fingerprint();
    (id, work)
}

/// Starts a kill, and returns it once [`HANG`] hangs.
fn hung_kill(sandbox: &Sandbox, id: &str) -> Running {
    sandbox.write("home/hang", "");
    sandbox.write("home/hanging", "");
    let kill = sandbox.ao(["kill", id]).start();
    sandbox.await_file("home/hanging", "\n");
    kill
}

#[track_caller]
fn await_end_of_hang(sandbox: &Sandbox, pid: &str) {
    let stat = format!("/proc/{}/stat", pid.trim());
    eventually("what hung was ended", || !sandbox.read(&stat).contains("(sleep) S"));
}

#[test]
fn what_a_teardown_command_writes_comes_back() {
    let sandbox = sandbox();
    sandbox.settings("teardown = ['echo rows > dump.sql; echo KEY=2 > .env']");
    let id = sandbox.spawn(WITNESS);
    work_in(&sandbox, &id);
    sandbox.sh(&format!("ao kill {id} && ao restore {id}")).ok();
    let worktree = sandbox.worktree(&id);
    assert_eq!([worktree.read("dump.sql"), worktree.read(".env")], ["rows\n", "KEY=2\n"]);
}

#[test]
fn the_work_that_a_teardown_command_discards_comes_back() {
    let sandbox = sandbox();
    sandbox.settings("teardown = ['git checkout . && git clean -fd && echo rows > dump.sql']");
    let id = sandbox.spawn(WITNESS);
    let worktree = sandbox.worktree(&id);
    worktree.sh("echo edited > README.md; echo new > new.txt");
    sandbox.sh(&format!("ao kill {id} && ao restore {id}")).ok();
    let files = ["README.md", "new.txt", "dump.sql"].map(|name| worktree.read(name));
    assert_eq!(files, ["edited\n", "new\n", "rows\n"]);
}

#[test]
fn an_edit_made_while_the_removal_is_stuck_is_saved_and_a_restore_calls_that_removal_off() {
    let sandbox = sandbox();
    let id = sandbox.spawn(WITNESS);
    work_in(&sandbox, &id);
    let worktree = sandbox.worktree(&id);
    for (round, is_called_off) in [true, false].into_iter().enumerate() {
        // The worktree cannot be renamed into a trash that is no folder.
        let trash = sandbox.home().join("trash");
        eventually("the trash was gone", || fs::remove_dir(&trash).is_ok() || !trash.exists());
        fs::write(&trash, "").unwrap();
        assert_has(&sandbox.ao(["kill", &id]).exits(1).stderr, "stuck removing its worktree");
        worktree.write("by-hand.txt", format!("round {round}"));
        fs::remove_file(&trash).unwrap();
        if !is_called_off {
            sandbox.ao(["kill", &id]).ok();
        }
        sandbox.ao(["restore", &id]).ok();
        assert_eq!(worktree.read("by-hand.txt"), format!("round {round}"));
        assert_has(&worktree.read(".env"), "KEY=");
    }
}

#[test]
fn a_restore_calls_off_a_teardown_command_that_hangs() {
    let sandbox = sandbox();
    sandbox.settings(&format!("teardown = ['{HANG}']\nteardown_timeout = '1h'"));
    let id = sandbox.spawn(WITNESS);
    let work = work_in(&sandbox, &id);
    let kill = hung_kill(&sandbox, &id);
    assert_has(&sandbox.ao(["ls"]).ok(), "running its teardown commands");

    sandbox.ao(["restore", &id]).ok();
    assert_has(&kill.finish().expect(1).stderr, "was not terminated");
    await_end_of_hang(&sandbox, &sandbox.read("home/hanging"));
    assert_eq!(sandbox.worktree(&id).fingerprint(), work);
    sandbox.audit();
}

#[test]
fn a_filter_that_hangs_in_a_save_shows_holds_nothing_up_and_can_be_called_off() {
    let sandbox = sandbox();
    sandbox.settings("teardown_timeout = '1h'");
    let (id, work) = session_with_filter(&sandbox);
    let kill = hung_kill(&sandbox, &id);
    assert_has(&sandbox.ao(["ls"]).ok(), "saving its work");
    assert_has(&sandbox.ao(["send", &id, "hello"]).exits(1).stderr, "is terminating");
    assert_has(&sandbox.ao(["pin", &id]).exits(1).stderr, "being ended already");
    eventually("the doctor named it", || {
        sandbox.ao(["doctor"]).run().all().contains("app-1 has been saving its work for")
    });

    // The daemon leaves, and takes the filter with it. The next one tries again.
    let first = sandbox.read("home/hanging");
    assert_has(&sandbox.ao(["stop"]).ok(), "Still terminating, which the next daemon finishes");
    kill.finish().expect(1);
    await_end_of_hang(&sandbox, &first);
    sandbox.write("home/hanging", "");
    sandbox.ao(["restart"]).ok();
    let second = sandbox.await_file("home/hanging", "\n");

    sandbox.ao(["restore", &id]).ok();
    await_end_of_hang(&sandbox, &second);
    fs::remove_file(sandbox.path("home/hang")).unwrap();
    assert_eq!(sandbox.worktree(&id).fingerprint(), work);
}

#[test]
fn a_save_that_passes_its_limit_is_stuck_and_is_finished_once_git_works_again() {
    let sandbox = sandbox();
    sandbox.settings("teardown_timeout = '1s'");
    let (id, work) = session_with_filter(&sandbox);
    let said = hung_kill(&sandbox, &id).finish().expect(1).stderr;
    assert_has(&said, "stuck saving its work: git did not finish within 10s");
    assert_has(text(&sandbox.session(&id)["note"]), "stuck saving its work");

    fs::remove_file(sandbox.path("home/hang")).unwrap();
    // A retry may have begun to hang meanwhile.
    sandbox.sh(&format!("ao restore {id} && ao kill {id} && ao restore {id}")).ok();
    assert_eq!(sandbox.worktree(&id).fingerprint(), work);
}

#[test]
fn a_set_up_command_that_hangs_is_ended_after_setup_timeout() {
    let sandbox = sandbox();
    sandbox.settings("setup = ['echo installing; sleep 1000']\nsetup_timeout = '1s'");
    let error = sandbox.spawning(&[], WITNESS).json_exiting(1);
    assert_eq!(error["code"], "SETUP_FAILED");
    assert_has(text(&error["message"]), "did not finish within setup_timeout (1s)");
    sandbox.assert_holds_nothing("app-1");
}
