//! Damage to the journal or the index, under running agents.

use std::fs;

use ao_tests::{Lab, Value, eventually};

use super::{MORTAL, in_state, make_exit, work_in};
use crate::{assert_has, lab};

const JOURNAL: &str = "data/journal.jsonl";

/// A running, a pinned and a terminated session, and the work of the last.
fn fleet() -> (Lab, Vec<Value>, String) {
    let lab = lab();
    lab.witnesses("app", 3);
    let work = work_in(&lab, "app-3");
    lab.ao(["pin", "app-2"]).ok();
    lab.ao(["kill", "app-3"]).ok();
    let sessions = lab.audit();
    (lab, sessions, work)
}

#[test]
fn a_torn_last_line_is_set_aside_and_changes_nothing() {
    let (lab, before, _) = fleet();
    lab.daemon().kill();
    let torn = r#"{"seq":99,"type":"termination_ordered","sessionId":"app-1","cau"#;
    lab.write(JOURNAL, lab.read(JOURNAL) + torn);
    assert_has(&lab.ao(["why", "app-1"]).ok(), "app-1 is running");
    assert_eq!(lab.audit(), before);
    assert_has(&lab.read("data/journal.torn"), torn);
    assert!(lab.read(JOURNAL).lines().all(|line| line.parse::<Value>().is_ok()));
    lab.ao(["doctor"]).ok();
}

#[test]
fn a_damaged_stale_or_missing_index_is_built_again() {
    let (lab, before, work) = fleet();
    for damage in [
        "rm -r index",
        "rm -r index; echo not a folder > index",
        ": > index/db",
        "truncate -s 3000 index/db",
        "echo rubbish > index/conf",
        "for file in $(find index -type f); do head -c 70000 /dev/urandom > $file; done",
    ] {
        lab.ao(["stop", "--keep-running"]).ok();
        lab.repo_at("data").sh(damage);
        assert_eq!(lab.audit(), before, "after `{damage}`");
    }
    lab.ao(["stop", "--keep-running"]).ok();
    lab.repo_at("data").sh("cp -a index ../old");
    lab.ao(["restore", "app-3"]).ok();
    lab.daemon().kill();
    lab.repo_at("data").sh("rm -r index; mv ../old index");
    assert_eq!(in_state(&lab, "running"), ["app-1", "app-2", "app-3"]);
    assert_eq!(lab.worktree("app-3").fingerprint(), work);
    lab.ao(["doctor"]).ok();
}

/// Spoils the first line that holds `wanted`, and takes away the index, which still knows of it.
fn spoil(lab: &Lab, wanted: &str) {
    lab.ao(["stop", "--keep-running"]).ok();
    lab.write(JOURNAL, lab.read(JOURNAL).replacen(wanted, "spoilt", 1));
    fs::remove_dir_all(lab.path("data/index")).unwrap();
}

#[test]
fn a_damaged_line_is_reported_and_kept_and_stops_automatic_endings_until_accepted() {
    let lab = lab();
    let id = lab.spawn(MORTAL);
    lab.ao(["pin", &id]).ok();
    make_exit(&lab, &id, "0");
    spoil(&lab, "session_pinned");
    lab.settings("exited_ttl = '1ms'");
    let assert_warns = |command: &[&str]| {
        assert_has(&lab.ao(command).exits(0).all(), "the journal is damaged in 1 line");
    };
    // With no daemon.
    [&["why", &id][..], &["log"]].into_iter().for_each(assert_warns);
    for _ in 0..2 {
        let note = || lab.session(&id)["note"].to_string();
        eventually("it was spared", || note().contains("kept while the journal is damaged"));
        [&["why", &id][..], &["log"], &["ls"], &["status"]].into_iter().for_each(assert_warns);
        lab.ao(["restart"]).ok();
    }
    super::doctor::mend(&lab, "1 damaged line");
    lab.await_status(&id, "terminated");
    assert_has(&lab.read(JOURNAL), "spoilt");
}

#[test]
fn a_session_whose_first_line_is_damaged_is_reported_and_nothing_of_it_is_touched() {
    let lab = lab();
    let id = lab.spawn(ao_tests::WITNESS);
    let (agent, worktree, work) = (lab.witness(&id), lab.worktree(&id), work_in(&lab, &id));
    spoil(&lab, "session_spawned");
    let findings = lab.ao(["doctor"]).exits(1).stdout;
    assert_has(&findings, "the tmux session app-1 belongs to no session");
    assert_has(&findings, "worktrees/app/app-1 belongs to no session");

    assert_eq!(lab.witnesses("app", 1), ["app-2"]);
    lab.ao(["kill", "--all", "--yes"]).ok();
    lab.ao(["stop"]).ok();
    assert!(agent.is_alive());
    assert_eq!(worktree.fingerprint(), work);
}
