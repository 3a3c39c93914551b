//! Damage to the journal or the index, under running agents.

use std::fs;

use ao_tests::{Sandbox, Value, eventually};

use super::{MORTAL, in_state, make_exit, work_in};
use crate::{assert_has, sandbox};

const JOURNAL: &str = "data/journal.jsonl";

/// A running, a pinned and a terminated session, and the work of the last.
fn fleet() -> (Sandbox, Vec<Value>, String) {
    let sandbox = sandbox();
    sandbox.witnesses("app", 3);
    let work = work_in(&sandbox, "app-3");
    sandbox.ao(["pin", "app-2"]).ok();
    sandbox.ao(["kill", "app-3"]).ok();
    let sessions = sandbox.audit();
    (sandbox, sessions, work)
}

#[test]
fn a_torn_last_line_is_set_aside_and_changes_nothing() {
    let (sandbox, before, _) = fleet();
    sandbox.daemon().kill();
    let torn = r#"{"seq":99,"type":"termination_ordered","sessionId":"app-1","cau"#;
    sandbox.write(JOURNAL, sandbox.read(JOURNAL) + torn);
    assert_has(&sandbox.ao(["why", "app-1"]).ok(), "app-1 is running");
    assert_eq!(sandbox.audit(), before);
    assert_has(&sandbox.read("data/journal.torn"), torn);
    assert!(sandbox.read(JOURNAL).lines().all(|line| line.parse::<Value>().is_ok()));
    sandbox.ao(["doctor"]).ok();
}

#[test]
fn a_damaged_stale_or_missing_index_is_built_again() {
    let (sandbox, before, work) = fleet();
    for damage in [
        "rm -r index",
        "rm -r index; echo not a folder > index",
        ": > index/db",
        "truncate -s 3000 index/db",
        "echo rubbish > index/conf",
        "for file in $(find index -type f); do head -c 70000 /dev/urandom > $file; done",
    ] {
        sandbox.ao(["stop", "--keep-running"]).ok();
        sandbox.repo_at("data").sh(damage);
        assert_eq!(sandbox.audit(), before, "after `{damage}`");
    }
    sandbox.ao(["stop", "--keep-running"]).ok();
    sandbox.repo_at("data").sh("cp -a index ../old");
    sandbox.ao(["restore", "app-3"]).ok();
    sandbox.daemon().kill();
    sandbox.repo_at("data").sh("rm -r index; mv ../old index");
    assert_eq!(in_state(&sandbox, "running"), ["app-1", "app-2", "app-3"]);
    assert_eq!(sandbox.worktree("app-3").fingerprint(), work);
    sandbox.ao(["doctor"]).ok();
}

/// Spoils the first line that holds `wanted`, and takes away the index, which still knows of it.
fn spoil(sandbox: &Sandbox, wanted: &str) {
    sandbox.ao(["stop", "--keep-running"]).ok();
    sandbox.write(JOURNAL, sandbox.read(JOURNAL).replacen(wanted, "spoilt", 1));
    fs::remove_dir_all(sandbox.path("data/index")).unwrap();
}

#[test]
fn a_damaged_line_is_reported_and_kept_and_stops_automatic_endings_until_accepted() {
    let sandbox = sandbox();
    let id = sandbox.spawn(MORTAL);
    sandbox.ao(["pin", &id]).ok();
    make_exit(&sandbox, &id, "0");
    spoil(&sandbox, "session_pinned");
    sandbox.settings("exited_ttl = '1ms'");
    let assert_warns = |command: &[&str]| {
        assert_has(&sandbox.ao(command).exits(0).all(), "the journal is damaged in 1 line");
    };
    // With no daemon.
    [&["why", &id][..], &["log"]].into_iter().for_each(assert_warns);
    for _ in 0..2 {
        let note = || sandbox.session(&id)["note"].to_string();
        eventually("it was spared", || note().contains("kept while the journal is damaged"));
        [&["why", &id][..], &["log"], &["ls"], &["status"]].into_iter().for_each(assert_warns);
        sandbox.ao(["restart"]).ok();
    }
    super::doctor::mend(&sandbox, "1 damaged line");
    sandbox.await_status(&id, "terminated");
    assert_has(&sandbox.read(JOURNAL), "spoilt");
}

#[test]
fn a_session_whose_first_line_is_damaged_is_reported_and_nothing_of_it_is_touched() {
    let sandbox = sandbox();
    let id = sandbox.spawn(ao_tests::WITNESS);
    let (agent, worktree, work) =
        (sandbox.witness(&id), sandbox.worktree(&id), work_in(&sandbox, &id));
    spoil(&sandbox, "session_spawned");
    let findings = sandbox.ao(["doctor"]).exits(1).stdout;
    assert_has(&findings, "the tmux session app-1 belongs to no session");
    assert_has(&findings, "worktrees/app/app-1 belongs to no session");

    assert_eq!(sandbox.witnesses("app", 1), ["app-2"]);
    sandbox.ao(["kill", "--all", "--yes"]).ok();
    sandbox.ao(["stop"]).ok();
    assert!(agent.is_alive());
    assert_eq!(worktree.fingerprint(), work);
}
