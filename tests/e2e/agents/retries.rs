//! Errors that pass with time: the limit of a plan, and an overloaded model.

use std::{
    fs,
    time::{SystemTime, UNIX_EPOCH},
};

use ao_actors::Timestamp;
use ao_tests::{Sandbox, eventually, json};

use super::{await_idle, await_notices, heard, puppet_sandbox, text};
use crate::assert_has;

fn retries(sandbox: &Sandbox, id: &str) -> usize {
    heard(sandbox, id).iter().filter(|line| line.starts_with("[ao] Your last turn")).count()
}

#[test]
fn after_a_limit_each_agent_goes_on_once_and_in_turn_across_a_crash() {
    let sandbox = puppet_sandbox();
    let ids = [(); 3].map(|()| sandbox.ao(["spawn"]).ok());
    let reset = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + 15;
    sandbox.write("home/error", "You have hit your usage limit");
    for id in &ids {
        sandbox.write(
            format!("data/sessions/{id}/agent/usage.jsonl"),
            format!("{}\n", json!({"reset": reset})),
        );
        sandbox.ao(["send", id, "work"]).ok();
    }
    let reset = Timestamp::from_millis(reset as i64 * 1000);
    for id in &ids {
        eventually("its reset was known", || sandbox.session(id)["resetsAt"] == json!(reset));
        assert_eq!(sandbox.session(id)["status"], "rate_limited");
    }
    fs::remove_file(sandbox.path("home/error")).unwrap();
    assert_has(&sandbox.ao(["ls"]).ok(), "resets at");
    assert_eq!(sandbox.ao(["inbox"]).json()["items"], json!([]));
    assert_eq!(await_notices(&sandbox, 1), ["rate_limited"]);

    let [held, urgent] = [(); 2].map(|()| sandbox.ao(["spawn", "later"]).ok());
    assert_has(text(&sandbox.session(&held)["note"]), "usage limit of puppet");
    sandbox.ao(["session", "start", &urgent]).ok();
    assert_eq!(sandbox.session(&sandbox.spawn("cat"))["state"], "running");
    sandbox.daemon().kill();

    sandbox.ao(["wait", &held]).args(&ids).ok();
    assert_eq!(ids.clone().map(|id| retries(&sandbox, &id)), [1; 3]);
    let time_of = |event: &ao_tests::Value| text(&event["at"]).parse::<Timestamp>().unwrap();
    let queued = sandbox.events("message_queued");
    let times: Vec<_> =
        queued.iter().filter(|it| it["cause"]["kind"] == "retry").map(time_of).collect();
    assert!(times[0] > reset && times[2].since(times[0]).as_secs() >= 2, "{times:?}");
    assert!(text(&sandbox.session(&held)["startedAt"]).parse::<Timestamp>().unwrap() > reset);
    assert_eq!(await_notices(&sandbox, 6).iter().filter(|it| *it == "rate_limited").count(), 1);
}

#[test]
fn an_overload_is_tried_again_and_a_failed_login_is_for_a_person() {
    let sandbox = puppet_sandbox();
    let id = sandbox.ao(["spawn"]).ok();
    sandbox.write("home/error", "529 overloaded");
    let sending = sandbox.ao(["send", &id, "--wait", "work"]).start();
    eventually("a retry was coming", || {
        text(&sandbox.session(&id)["note"]).contains("retry 1 of 5")
    });
    fs::remove_file(sandbox.path("home/error")).unwrap();
    sending.finish().expect(0);
    assert_eq!(
        (retries(&sandbox, &id), await_notices(&sandbox, 1)),
        (1, vec!["finished".to_owned()])
    );

    sandbox.write("home/error", "401 Please log in");
    sandbox.ao(["send", &id, "--wait", "more"]).exits(1);
    let failed = await_idle(&sandbox, &id);
    assert_eq!(json!([failed["status"], failed["retriesAt"]]), json!(["failed", null]));
}
