//! Usage and budgets, with an agent that logs what it is told to.

use ao_tests::{Lab, Value, eventually, json};

use super::{PUPPET, await_idle, await_notices, puppet_lab, text};
use crate::assert_has;

fn spend(lab: &Lab, id: &str, line: Value) {
    lab.ao(["send", id, &format!("run echo '{line}' >> \"$USAGE_LOG\"")]).ok();
}

#[track_caller]
fn await_input(lab: &Lab, id: &str, tokens: u64) -> Value {
    eventually("its usage was read", || match lab.session(id)["usage"].take() {
        usage if usage["inputTokens"] == tokens => Ok(usage),
        usage => Err(usage),
    })
}

#[test]
fn usage_is_added_up_in_each_way_and_outlasts_a_purge() {
    let lab = puppet_lab();
    let [priced, unpriced] = [(); 2].map(|()| lab.ao(["spawn"]).ok());
    assert_eq!(lab.session(&priced)["usage"], Value::Null);
    assert_has(&lab.ao(["usage"]).ok(), "No usage has been reported");
    spend(&lab, &priced, json!({"model": "big", "in": 1500, "out": 10, "cost": 0.1}));
    spend(&lab, &priced, json!({"model": "small", "in": 500, "out": 5, "cost": 0.2}));
    spend(&lab, &unpriced, json!({"model": "small", "in": 7, "out": 1, "cost": 0}));
    let usage = await_input(&lab, &priced, 2000);
    assert_eq!((&usage["costUsd"], text(&usage["model"])), (&json!(0.3), "small"));
    assert_eq!(await_input(&lab, &unpriced, 7)["costUsd"], Value::Null);
    assert_has(&lab.ao(["ls"]).ok(), "$0.30");
    assert_has(&lab.ao(["compare", &priced, &unpriced]).ok(), "$0.30");
    assert_has(&lab.ao(["session", "get", &priced]).ok(), "$0.30, 2.0k tokens in, 15 out");

    lab.sh("ao kill app-1 && ao session purge app-1 --yes && ao restart").ok();
    insta::assert_snapshot!(lab.ao(["usage"]).ok(), @"
    SESSION  INPUT  OUTPUT  COST
    app-1    2.0k   15      $0.30
    app-2    7      1       unknown
    total    2.0k   16      $0.30+
    A + marks a cost that leaves out agents which report none.
    ");
    let rows = |args: &[&str]| -> Vec<Value> {
        let report = lab.ao(["usage"]).args(args).json();
        report["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| json!([it["key"], it["inputTokens"]]))
            .collect()
    };
    assert_eq!(rows(&["--by", "model"]), [json!(["big", 1500]), json!(["small", 507])]);
    assert_eq!(
        rows(&["--by", "project", "--project", "app", "--since", "1h"]),
        [json!(["app", 2007])]
    );
    assert!(rows(&["--since", "0s"]).is_empty());
    let day = lab.ao(["usage", "--by", "day"]).env("TZ", "UTC").json()["rows"][0]["key"].take();
    assert!(
        text(&lab.session(&unpriced)["createdAt"]) >= text(&day) && text(&day).len() == 10,
        "{day}"
    );
}

#[test]
fn a_line_counts_once_it_is_whole_and_junk_is_passed_over() {
    let lab = puppet_lab();
    let id =
        lab.ao(["spawn", r#"run printf 'junk\377\n{"in": 1}\r\n{"in": 2' > "$USAGE_LOG""#]).ok();
    await_input(&lab, &id, 1);
    lab.daemon().kill();
    lab.ao(["send", &id, r#"run echo '0}' >> "$USAGE_LOG""#]).ok();
    await_input(&lab, &id, 21);
}

#[test]
fn max_cost_suspends_a_session_that_has_pinned_itself_until_a_person_raises_it() {
    let lab = puppet_lab();
    lab.settings(&format!("max_cost = 1\n{PUPPET}"));
    let id = lab.ao(["spawn", "run ao pin ."]).ok();
    assert_eq!(await_idle(&lab, &id)["isPinned"], true);
    lab.ao(["send", &id, r#"run echo '{"in": 9, "cost": 1.5}' >> "$USAGE_LOG"; hold never"#]).ok();
    let stopped = lab.await_status(&id, "stopped");
    assert_eq!(stopped["cause"], json!({"kind": "budget_reached", "cost": 1.5, "maxCost": 1.0}));
    assert!(lab.processes_of(&id).is_empty() && stopped["isMidTurn"] == true);
    assert_eq!(await_notices(&lab, 2), ["finished", "over_budget"]);
    assert_eq!(lab.ao(["inbox"]).json()["items"][0]["type"], "over_budget");

    lab.ao(["start"]).ok();
    assert_has(&lab.ao(["restore", &id]).exits(1).stderr, "raise `max_cost`");
    lab.write("app/ao.toml", "max_cost = 100");
    assert_has(&lab.ao(["config"]).exits(1).stderr, "`max_cost` cannot be set here");
    lab.write("app/ao.toml", "");
    lab.settings(&format!("max_cost = 2.0\n{PUPPET}"));
    assert_eq!(lab.ao(["restore", &id]).json()["session"]["opening"], "resumed");
    assert_has(&lab.spawning(&[], "cat").exits(0).stderr, "reports no cost");

    // An idle session hears of a lower budget too.
    lab.settings(&format!("max_cost = 0.5\n{PUPPET}"));
    lab.await_status(&id, "stopped");
}

#[test]
fn work_that_is_finished_at_its_budget_still_lands() {
    let lab = puppet_lab();
    lab.settings(&format!("max_cost = 1\n{PUPPET}"));
    let work = r#"run echo a > a; git add a; git commit -qm A; ao done; echo '{"cost": 2}' >> "$USAGE_LOG"; hold never"#;
    let id = lab.ao(["spawn", "--land", work]).ok();
    assert_eq!(lab.await_status(&id, "terminated")["status"], "merged");
}
