//! Teardowns whose commands change the worktree, and teardowns that hang or get stuck.

use std::fs;

use ao_tests::{Lab, Running, WITNESS, eventually};

use super::{text, work_in};
use crate::{assert_has, lab};

/// Shell code that says that it has begun, and then hangs for as long as `~/hang` exists.
const HANG: &str = "[ ! -e $HOME/hang ] || { echo $$ > $HOME/hanging; exec sleep 1000; }";

/// A session with work, of which one file goes through a clean filter that runs [`HANG`].
fn session_with_filter(lab: &Lab) -> (String, String) {
    let filter = lab.program("filter", &format!("{HANG}; cat"));
    lab.app().git(["config", "filter.slow.clean", filter.to_str().unwrap()]);
    lab.app().write(".git/info/attributes", "*.slow filter=slow\n");
    lab.app().write("data.slow", "old\n");
    lab.app().commit("Add data");
    let id = lab.spawn(WITNESS);
    work_in(lab, &id);
    // Of the same size, so that git has to run the filter to see the change.
    lab.worktree(&id).write("data.slow", "new\n");
    let work = lab.worktree(&id).fingerprint();
    (id, work)
}

/// Starts a kill, and returns it once [`HANG`] hangs.
fn hung_kill(lab: &Lab, id: &str) -> Running {
    lab.write("home/hang", "");
    lab.write("home/hanging", "");
    let kill = lab.ao(["kill", id]).start();
    lab.await_file("home/hanging", "\n");
    kill
}

#[track_caller]
fn await_end_of_hang(lab: &Lab, pid: &str) {
    let stat = format!("/proc/{}/stat", pid.trim());
    eventually("what hung was ended", || !lab.read(&stat).contains("(sleep) S"));
}

#[test]
fn what_a_teardown_command_writes_comes_back() {
    let lab = lab();
    lab.settings("teardown = ['echo rows > dump.sql; echo KEY=2 > .env']");
    let id = lab.spawn(WITNESS);
    work_in(&lab, &id);
    lab.sh(&format!("ao kill {id} && ao restore {id}")).ok();
    let worktree = lab.worktree(&id);
    assert_eq!([worktree.read("dump.sql"), worktree.read(".env")], ["rows\n", "KEY=2\n"]);
}

#[test]
fn the_work_that_a_teardown_command_discards_comes_back() {
    let lab = lab();
    lab.settings("teardown = ['git checkout . && git clean -fd && echo rows > dump.sql']");
    let id = lab.spawn(WITNESS);
    let worktree = lab.worktree(&id);
    worktree.sh("echo edited > README.md; echo new > new.txt");
    lab.sh(&format!("ao kill {id} && ao restore {id}")).ok();
    let files = ["README.md", "new.txt", "dump.sql"].map(|name| worktree.read(name));
    assert_eq!(files, ["edited\n", "new\n", "rows\n"]);
}

#[test]
fn an_edit_made_while_the_removal_is_stuck_is_saved_and_a_restore_calls_that_removal_off() {
    let lab = lab();
    let id = lab.spawn(WITNESS);
    work_in(&lab, &id);
    let worktree = lab.worktree(&id);
    for (round, is_called_off) in [true, false].into_iter().enumerate() {
        // The worktree cannot be renamed into a trash that is no folder.
        let trash = lab.home().join("trash");
        eventually("the trash was gone", || fs::remove_dir(&trash).is_ok() || !trash.exists());
        fs::write(&trash, "").unwrap();
        assert_has(&lab.ao(["kill", &id]).exits(1).stderr, "stuck removing its worktree");
        worktree.write("by-hand.txt", format!("round {round}"));
        fs::remove_file(&trash).unwrap();
        if !is_called_off {
            lab.ao(["kill", &id]).ok();
        }
        lab.ao(["restore", &id]).ok();
        assert_eq!(worktree.read("by-hand.txt"), format!("round {round}"));
        assert_has(&worktree.read(".env"), "KEY=");
    }
}

#[test]
fn a_restore_calls_off_a_teardown_command_that_hangs() {
    let lab = lab();
    lab.settings(&format!("teardown = ['{HANG}']\nteardown_timeout = '1h'"));
    let id = lab.spawn(WITNESS);
    let work = work_in(&lab, &id);
    let kill = hung_kill(&lab, &id);
    assert_has(&lab.ao(["ls"]).ok(), "running its teardown commands");

    lab.ao(["restore", &id]).ok();
    assert_has(&kill.finish().expect(1).stderr, "was not terminated");
    await_end_of_hang(&lab, &lab.read("home/hanging"));
    assert_eq!(lab.worktree(&id).fingerprint(), work);
    lab.audit();
}

#[test]
fn a_filter_that_hangs_in_a_save_shows_holds_nothing_up_and_can_be_called_off() {
    let lab = lab();
    lab.settings("teardown_timeout = '1h'");
    let (id, work) = session_with_filter(&lab);
    let kill = hung_kill(&lab, &id);
    assert_has(&lab.ao(["ls"]).ok(), "saving its work");
    assert_has(&lab.ao(["send", &id, "hello"]).exits(1).stderr, "is terminating");
    assert_has(&lab.ao(["pin", &id]).exits(1).stderr, "being ended already");
    eventually("the doctor named it", || {
        lab.ao(["doctor"]).run().all().contains("app-1 has been saving its work for")
    });

    // The daemon leaves, and takes the filter with it. The next one tries again.
    let first = lab.read("home/hanging");
    assert_has(&lab.ao(["stop"]).ok(), "Still terminating, which the next daemon finishes");
    kill.finish().expect(1);
    await_end_of_hang(&lab, &first);
    lab.write("home/hanging", "");
    lab.ao(["restart"]).ok();
    let second = lab.await_file("home/hanging", "\n");

    lab.ao(["restore", &id]).ok();
    await_end_of_hang(&lab, &second);
    fs::remove_file(lab.path("home/hang")).unwrap();
    assert_eq!(lab.worktree(&id).fingerprint(), work);
}

#[test]
fn a_save_that_passes_its_limit_is_stuck_and_is_finished_once_git_works_again() {
    let lab = lab();
    lab.settings("teardown_timeout = '1s'");
    let (id, work) = session_with_filter(&lab);
    let said = hung_kill(&lab, &id).finish().expect(1).stderr;
    assert_has(&said, "stuck saving its work: git did not finish within 10s");
    assert_has(text(&lab.session(&id)["note"]), "stuck saving its work");

    fs::remove_file(lab.path("home/hang")).unwrap();
    // A retry may have begun to hang meanwhile.
    lab.sh(&format!("ao restore {id} && ao kill {id} && ao restore {id}")).ok();
    assert_eq!(lab.worktree(&id).fingerprint(), work);
}

#[test]
fn a_set_up_command_that_hangs_is_ended_after_setup_timeout() {
    let lab = lab();
    lab.settings("setup = ['echo installing; sleep 1000']\nsetup_timeout = '1s'");
    let error = lab.spawning(&[], WITNESS).json_exiting(1);
    assert_eq!(error["code"], "SETUP_FAILED");
    assert_has(text(&error["message"]), "did not finish within setup_timeout (1s)");
    lab.assert_holds_nothing("app-1");
}
