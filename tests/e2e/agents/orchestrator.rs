//! What an orchestrator and its workers are told.

use super::{PUPPET, await_idle, await_notices, heard, press, puppet_lab};
use crate::assert_has;

#[test]
fn an_orchestrator_is_told_once_of_each_change_in_a_worker_of_its_own() {
    let lab = puppet_lab();
    let spawn = r#"run ao spawn "run ask 'May I?'"; hold go"#;
    let boss = lab.ao(["spawn", "--kind", "orchestrator", spawn]).ok();
    await_notices(&lab, 1);
    // The news waits for the end of its turn, and outlives the daemon.
    lab.ao(["restart"]).ok();
    assert_eq!(heard(&lab, &boss).len(), 1);
    lab.write("home/go", "");
    await_idle(&lab, &lab.ao(["spawn", "not one of its workers"]).ok());

    let log = format!("home/heard.{boss}");
    lab.await_file(&log, "only a person");
    press(&lab, "app-2", &["yes", "Enter"]);
    lab.await_file(&log, "finished");
    press(&lab, "app-2", &["run exit 3", "Enter"]);
    lab.await_file(&log, "status 3");
    await_idle(&lab, &boss);
    assert_eq!(
        heard(&lab, &boss)[1..],
        [
            "[ao] Your worker app-2: it needs input: May I? (only a person can answer)",
            "[ao] Your worker app-2: it finished its turn (read its report and its diff)",
            "[ao] Your worker app-2: the agent exited with status 3 (read its last output; you may restore it)",
        ]
    );
}

#[test]
fn a_project_has_one_orchestrator_for_each_base() {
    let lab = puppet_lab();
    lab.app().git(["branch", "next"]);
    let spawn = |base| lab.ao(["spawn", "--kind", "orchestrator", "--base", base]);
    let first = spawn("main").ok();
    assert_has(&spawn("main").exits(1).stderr, &first);
    spawn("next").ok();
}

#[test]
fn each_kind_is_briefed_on_its_part_and_gets_the_standing_instructions() {
    let lab = puppet_lab();
    lab.settings(&format!("instructions = 'Write in Welsh.'\n{PUPPET}"));
    let briefing = |kind| {
        await_idle(
            &lab,
            &lab.ao([
                "spawn",
                "--kind",
                kind,
                "--branch",
                kind,
                r#"run echo "$BRIEFING" > ~/briefing"#,
            ])
            .ok(),
        );
        lab.read("home/briefing")
    };
    for (kind, part) in [("worker", "on the branch worker"), ("orchestrator", "ao spawn")] {
        let briefing = briefing(kind);
        assert_has(&briefing, part);
        assert!(briefing.ends_with("Write in Welsh.\n"), "{briefing}");
    }
}

#[test]
fn an_orchestrator_merges_only_where_a_setting_allows_it() {
    let lab = puppet_lab();
    let boss = lab.ao(["spawn", "--kind", "orchestrator"]).ok();
    let worker = lab.ao(["spawn"]).ok();
    lab.worktree(&worker).sh("echo done > work.txt; git add .; git commit -qm Work");
    let merge = || {
        let order = format!("run ao merge {worker}; echo $? > ~/status");
        lab.ao(["send", &boss, "--wait", &order]).ok();
        (lab.read("home/status"), lab.app().read("work.txt"))
    };
    assert_eq!(merge(), ("3\n".into(), String::new()));
    lab.settings(&format!("orchestrator_merges = true\n{PUPPET}"));
    assert_eq!(merge(), ("0\n".into(), "done\n".into()));
}

#[test]
fn news_of_a_worker_waits_for_a_stopped_orchestrator_and_outlasts_a_crash() {
    let lab = puppet_lab();
    let boss = lab.ao(["spawn", "--kind", "orchestrator", "run ao spawn --pin"]).ok();
    await_idle(&lab, &boss);
    await_idle(&lab, "app-2");
    lab.ao(["stop", "--project", "app"]).ok();
    lab.ao(["send", "app-2", "--wait", "a turn"]).ok();

    // The daemon dies just after it has stored the worker's exit.
    lab.ao(["restart"]).env("AO_FAIL_AT", "after:session_exited").ok();
    press(&lab, "app-2", &["run exit 3", "Enter"]);
    lab.await_file("data/daemon/log", "dying at");
    lab.await_status("app-2", "exited");
    lab.ao(["start"]).ok();

    lab.await_file(format!("home/heard.{boss}"), "status 3");
    await_idle(&lab, &boss);
    let news = &heard(&lab, &boss)[1..];
    assert_eq!(news.len(), 1, "the earlier news is out of date: {news:?}");
    assert_eq!(lab.session("app-2")["needsPerson"], true);
}

#[test]
fn an_orchestrator_hears_once_of_work_that_lands_and_its_worktree_follows() {
    let lab = puppet_lab();
    lab.settings(&format!("orchestrator_merges = true\n{PUPPET}"));
    lab.program("work", r#"touch "$1"; git add .; git commit -qm "$1"; ao done "Added $1""#);
    let orders = r#"run ao spawn --land "run work a"; ao spawn --land --after app-2 "run work b""#;
    let boss = lab.ao(["spawn", "--kind", "orchestrator", orders]).ok();
    lab.await_file(format!("home/heard.{boss}"), "worker app-3");
    lab.await_status("app-3", "terminated");
    await_idle(&lab, &boss);
    let news = &heard(&lab, &boss)[1..];
    assert!(news.len() == 2 && news[0].contains("worker app-2"), "{news:?}");
    ao_tests::eventually("it had the new base", || {
        lab.worktree(&boss).git(["ls-files"]) == "README.md\na\nb"
    });
    assert_eq!(lab.ao(["diff", &boss]).ok(), "");
}
