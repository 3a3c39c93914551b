//! Usage and budgets, with an agent that logs what it is told to.

use ao_tests::{Sandbox, Value, eventually, json};

use super::{PUPPET, await_idle, await_notices, puppet_sandbox, text};
use crate::assert_has;

fn spend(sandbox: &Sandbox, id: &str, line: Value) {
    sandbox.ao(["send", id, &format!("run echo '{line}' >> \"$USAGE_LOG\"")]).ok();
}

#[track_caller]
fn await_input(sandbox: &Sandbox, id: &str, tokens: u64) -> Value {
    eventually("its usage was read", || match sandbox.session(id)["usage"].take() {
        usage if usage["inputTokens"] == tokens => Ok(usage),
        usage => Err(usage),
    })
}

#[test]
fn usage_is_added_up_in_each_way_and_outlasts_a_purge() {
    let sandbox = puppet_sandbox();
    let [priced, unpriced] = [(); 2].map(|()| sandbox.ao(["spawn"]).ok());
    assert_eq!(sandbox.session(&priced)["usage"], Value::Null);
    assert_has(&sandbox.ao(["usage"]).ok(), "No usage has been reported");
    spend(&sandbox, &priced, json!({"model": "big", "in": 1500, "out": 10, "cost": 0.1}));
    spend(&sandbox, &priced, json!({"model": "small", "in": 500, "out": 5, "cost": 0.2}));
    spend(&sandbox, &unpriced, json!({"model": "small", "in": 7, "out": 1, "cost": 0}));
    let usage = await_input(&sandbox, &priced, 2000);
    assert_eq!((&usage["costUsd"], text(&usage["model"])), (&json!(0.3), "small"));
    assert_eq!(await_input(&sandbox, &unpriced, 7)["costUsd"], Value::Null);
    assert_has(&sandbox.ao(["ls"]).ok(), "$0.30");
    assert_has(&sandbox.ao(["compare", &priced, &unpriced]).ok(), "$0.30");
    assert_has(&sandbox.ao(["session", "get", &priced]).ok(), "$0.30, 2.0k tokens in, 15 out");

    sandbox.sh("ao kill app-1 && ao session purge app-1 --yes && ao restart").ok();
    insta::assert_snapshot!(sandbox.ao(["usage"]).ok(), @"
    SESSION  INPUT  OUTPUT  COST
    app-1    2.0k   15      $0.30
    app-2    7      1       unknown
    total    2.0k   16      $0.30+
    A + marks a cost that leaves out agents which report none.
    ");
    let rows = |args: &[&str]| -> Vec<Value> {
        let report = sandbox.ao(["usage"]).args(args).json();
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
    let day = sandbox.ao(["usage", "--by", "day"]).env("TZ", "UTC").json()["rows"][0]["key"].take();
    assert!(
        text(&sandbox.session(&unpriced)["createdAt"]) >= text(&day) && text(&day).len() == 10,
        "{day}"
    );
}

#[test]
fn a_line_counts_once_it_is_whole_and_junk_is_passed_over() {
    let sandbox = puppet_sandbox();
    let id = sandbox
        .ao(["spawn", r#"run printf 'junk\377\n{"in": 1}\r\n{"in": 2' > "$USAGE_LOG""#])
        .ok();
    await_input(&sandbox, &id, 1);
    sandbox.daemon().kill();
    sandbox.ao(["send", &id, r#"run echo '0}' >> "$USAGE_LOG""#]).ok();
    await_input(&sandbox, &id, 21);
}

#[test]
fn max_cost_suspends_a_session_that_has_pinned_itself_until_a_person_raises_it() {
    let sandbox = puppet_sandbox();
    sandbox.settings(&format!("max_cost = 1\n{PUPPET}"));
    let id = sandbox.ao(["spawn", "run ao pin ."]).ok();
    assert_eq!(await_idle(&sandbox, &id)["isPinned"], true);
    sandbox
        .ao(["send", &id, r#"run echo '{"in": 9, "cost": 1.5}' >> "$USAGE_LOG"; hold never"#])
        .ok();
    let stopped = sandbox.await_status(&id, "stopped");
    assert_eq!(stopped["cause"], json!({"kind": "budget_reached", "cost": 1.5, "maxCost": 1.0}));
    assert!(sandbox.processes_of(&id).is_empty() && stopped["isMidTurn"] == true);
    assert_eq!(await_notices(&sandbox, 2), ["finished", "over_budget"]);
    assert_eq!(sandbox.ao(["inbox"]).json()["items"][0]["type"], "over_budget");

    sandbox.ao(["start"]).ok();
    assert_has(&sandbox.ao(["restore", &id]).exits(1).stderr, "raise `max_cost`");
    sandbox.write("app/ao.toml", "max_cost = 100");
    assert_has(&sandbox.ao(["config"]).exits(1).stderr, "`max_cost` cannot be set here");
    sandbox.write("app/ao.toml", "");
    sandbox.settings(&format!("max_cost = 2.0\n{PUPPET}"));
    assert_eq!(sandbox.ao(["restore", &id]).json()["session"]["opening"], "resumed");
    assert_has(&sandbox.spawning(&[], "cat").exits(0).stderr, "reports no cost");

    // An idle session hears of a lower budget too.
    sandbox.settings(&format!("max_cost = 0.5\n{PUPPET}"));
    sandbox.await_status(&id, "stopped");
}

#[test]
fn work_that_is_finished_at_its_budget_still_lands() {
    let sandbox = puppet_sandbox();
    sandbox.settings(&format!("max_cost = 1\n{PUPPET}"));
    let work = r#"run echo a > a; git add a; git commit -qm A; ao done; echo '{"cost": 2}' >> "$USAGE_LOG"; hold never"#;
    let id = sandbox.ao(["spawn", "--land", work]).ok();
    assert_eq!(sandbox.await_status(&id, "terminated")["status"], "merged");
}
