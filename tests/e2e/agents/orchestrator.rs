//! What an orchestrator and its workers are told.

use super::{PUPPET, await_idle, await_notices, heard, press, puppet_sandbox};
use crate::assert_has;

#[test]
fn an_orchestrator_is_told_once_of_each_change_in_a_worker_of_its_own() {
    let sandbox = puppet_sandbox();
    let spawn = r#"run ao spawn "run ask 'May I?'"; hold go"#;
    let boss = sandbox.ao(["spawn", "--kind", "orchestrator", spawn]).ok();
    await_notices(&sandbox, 1);
    // The news waits for the end of its turn, and outlives the daemon.
    sandbox.ao(["restart"]).ok();
    assert_eq!(heard(&sandbox, &boss).len(), 1);
    sandbox.write("home/go", "");
    await_idle(&sandbox, &sandbox.ao(["spawn", "not one of its workers"]).ok());

    let log = format!("home/heard.{boss}");
    sandbox.await_file(&log, "only a person");
    press(&sandbox, "app-2", &["yes", "Enter"]);
    sandbox.await_file(&log, "finished");
    press(&sandbox, "app-2", &["run exit 3", "Enter"]);
    sandbox.await_file(&log, "status 3");
    await_idle(&sandbox, &boss);
    assert_eq!(
        heard(&sandbox, &boss)[1..],
        [
            "[ao] Your worker app-2: it needs input: May I? (only a person can answer)",
            "[ao] Your worker app-2: it finished its turn (read its report and its diff)",
            "[ao] Your worker app-2: the agent exited with status 3 (read its last output; you may restore it)",
        ]
    );
}

#[test]
fn a_project_has_one_orchestrator_for_each_base() {
    let sandbox = puppet_sandbox();
    sandbox.app().git(["branch", "next"]);
    let spawn = |base| sandbox.ao(["spawn", "--kind", "orchestrator", "--base", base]);
    let first = spawn("main").ok();
    assert_has(&spawn("main").exits(1).stderr, &first);
    spawn("next").ok();
}

#[test]
fn each_kind_is_briefed_on_its_part_and_gets_the_standing_instructions() {
    let sandbox = puppet_sandbox();
    sandbox.settings(&format!("instructions = 'Write in Welsh.'\n{PUPPET}"));
    let briefing = |kind| {
        await_idle(
            &sandbox,
            &sandbox
                .ao([
                    "spawn",
                    "--kind",
                    kind,
                    "--branch",
                    kind,
                    r#"run echo "$BRIEFING" > ~/briefing"#,
                ])
                .ok(),
        );
        sandbox.read("home/briefing")
    };
    for (kind, part) in [("worker", "on the branch worker"), ("orchestrator", "ao spawn")] {
        let briefing = briefing(kind);
        assert_has(&briefing, part);
        assert!(briefing.ends_with("Write in Welsh.\n"), "{briefing}");
    }
}

#[test]
fn an_orchestrator_merges_only_where_a_setting_allows_it() {
    let sandbox = puppet_sandbox();
    let boss = sandbox.ao(["spawn", "--kind", "orchestrator"]).ok();
    let worker = sandbox.ao(["spawn"]).ok();
    sandbox.worktree(&worker).sh("echo done > work.txt; git add .; git commit -qm Work");
    let merge = || {
        let order = format!("run ao merge {worker}; echo $? > ~/status");
        sandbox.ao(["send", &boss, "--wait", &order]).ok();
        (sandbox.read("home/status"), sandbox.app().read("work.txt"))
    };
    assert_eq!(merge(), ("3\n".into(), String::new()));
    sandbox.settings(&format!("orchestrator_merges = true\n{PUPPET}"));
    assert_eq!(merge(), ("0\n".into(), "done\n".into()));
}

#[test]
fn news_of_a_worker_waits_for_a_stopped_orchestrator_and_outlasts_a_crash() {
    let sandbox = puppet_sandbox();
    let boss = sandbox.ao(["spawn", "--kind", "orchestrator", "run ao spawn --pin"]).ok();
    await_idle(&sandbox, &boss);
    await_idle(&sandbox, "app-2");
    sandbox.ao(["stop", "--project", "app"]).ok();
    sandbox.ao(["send", "app-2", "--wait", "a turn"]).ok();

    // The daemon dies just after it has stored the worker's exit.
    sandbox.ao(["restart"]).env("AO_FAIL_AT", "after:session_exited").ok();
    press(&sandbox, "app-2", &["run exit 3", "Enter"]);
    sandbox.await_file("data/daemon/log", "dying at");
    sandbox.await_status("app-2", "exited");
    sandbox.ao(["start"]).ok();

    sandbox.await_file(format!("home/heard.{boss}"), "status 3");
    await_idle(&sandbox, &boss);
    let news = &heard(&sandbox, &boss)[1..];
    assert_eq!(news.len(), 1, "the earlier news is out of date: {news:?}");
    assert_eq!(sandbox.session("app-2")["needsPerson"], true);
}

#[test]
fn an_orchestrator_hears_once_of_work_that_lands_and_its_worktree_follows() {
    let sandbox = puppet_sandbox();
    sandbox.settings(&format!("orchestrator_merges = true\n{PUPPET}"));
    sandbox.program("work", r#"touch "$1"; git add .; git commit -qm "$1"; ao done "Added $1""#);
    let orders = r#"run ao spawn --land "run work a"; ao spawn --land --after app-2 "run work b""#;
    let boss = sandbox.ao(["spawn", "--kind", "orchestrator", orders]).ok();
    sandbox.await_file(format!("home/heard.{boss}"), "worker app-3");
    sandbox.await_status("app-3", "terminated");
    await_idle(&sandbox, &boss);
    let news = &heard(&sandbox, &boss)[1..];
    assert!(news.len() == 2 && news[0].contains("worker app-2"), "{news:?}");
    ao_tests::eventually("it had the new base", || {
        sandbox.worktree(&boss).git(["ls-files"]) == "README.md\na\nb"
    });
    assert_eq!(sandbox.ao(["diff", &boss]).ok(), "");
}
