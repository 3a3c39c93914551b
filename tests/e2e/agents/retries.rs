//! Errors that pass with time: the limit of a plan, and an overloaded model.

use std::{
    fs,
    time::{SystemTime, UNIX_EPOCH},
};

use ao_actors::Timestamp;
use ao_tests::{Lab, eventually, json};

use super::{PUPPET, await_idle, await_notices, heard, puppet_lab, text};
use crate::assert_has;

fn retries(lab: &Lab, id: &str) -> usize {
    heard(lab, id).iter().filter(|line| line.starts_with("[ao] Your last turn")).count()
}

/// Has the session's log say that the limit is reset at this second.
fn log_reset(lab: &Lab, id: &str, reset: u64) {
    let log = format!("data/sessions/{id}/agent/usage.jsonl");
    lab.write(log, format!("{}\n", json!({"reset": reset})));
}

fn seconds_from_now(seconds: u64) -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + seconds
}

#[test]
fn after_a_limit_each_agent_goes_on_once_and_in_turn_across_a_crash() {
    let lab = puppet_lab();
    let ids = [(); 3].map(|()| lab.ao(["spawn"]).ok());
    let reset = seconds_from_now(15);
    lab.write("home/error", "You have hit your usage limit");
    for id in &ids {
        log_reset(&lab, id, reset);
        lab.ao(["send", id, "work"]).ok();
    }
    let reset = Timestamp::from_millis(reset as i64 * 1000);
    for id in &ids {
        eventually("its reset was known", || lab.session(id)["resetsAt"] == json!(reset));
        assert_eq!(lab.session(id)["status"], "rate_limited");
    }
    fs::remove_file(lab.path("home/error")).unwrap();
    assert_has(&lab.ao(["ls"]).ok(), "resets at");
    assert_eq!(lab.ao(["inbox"]).json()["items"], json!([]));
    assert_eq!(await_notices(&lab, 1), ["rate_limited"]);

    let [held, urgent] = [(); 2].map(|()| lab.ao(["spawn", "later"]).ok());
    assert_has(text(&lab.session(&held)["note"]), "usage limit of puppet");
    lab.ao(["session", "start", &urgent]).ok();
    assert_eq!(lab.session(&lab.spawn("cat"))["state"], "running");
    lab.daemon().kill();

    lab.ao(["wait", &held]).args(&ids).ok();
    assert_eq!(ids.clone().map(|id| retries(&lab, &id)), [1; 3]);
    let time_of = |event: &ao_tests::Value| text(&event["at"]).parse::<Timestamp>().unwrap();
    let queued = lab.events("message_queued");
    let times: Vec<_> =
        queued.iter().filter(|it| it["cause"]["kind"] == "retry").map(time_of).collect();
    assert!(times[0] > reset && times[2].since(times[0]).as_secs() >= 2, "{times:?}");
    assert!(text(&lab.session(&held)["startedAt"]).parse::<Timestamp>().unwrap() > reset);
    assert_eq!(await_notices(&lab, 6).iter().filter(|it| *it == "rate_limited").count(), 1);
}

#[test]
fn an_agent_that_goes_on_by_itself_is_not_told_to_while_its_hook_is_late() {
    let lab = puppet_lab();
    let plain = lab.ao(["spawn"]).ok();
    lab.settings(&PUPPET.replace("errors = {", "errors = { continuing = 'Continuing shortly',"));
    let [late, halted] = [(); 2].map(|()| lab.ao(["spawn"]).ok());
    let reset = seconds_from_now(15);
    let fail = r#"run "$AO_SIGNAL" failed "usage limit""#;
    let go_on = r#"hold hook; "$AO_SIGNAL" prompted "The limit has reset""#;
    for (id, after, then) in [(&late, 0, go_on), (&plain, 2, "return"), (&halted, 4, "return")] {
        log_reset(&lab, id, reset + after);
        lab.ao(["send", id, &format!("{fail}; {then}")]).ok();
    }

    // By then the first one's screen has been looked at, and it does not have the words.
    eventually("the plain agent was told", || retries(&lab, &plain) == 1);
    lab.write("home/hook", "");
    eventually("the halted agent was told", || retries(&lab, &halted) == 1);
    assert_eq!(await_idle(&lab, &late)["lastTurn"], "finished");
    assert_eq!(retries(&lab, &late), 0);
}

#[test]
fn an_overload_is_tried_again_and_a_failed_login_is_for_a_person() {
    let lab = puppet_lab();
    let id = lab.ao(["spawn"]).ok();
    lab.write("home/error", "529 overloaded");
    let sending = lab.ao(["send", &id, "--wait", "work"]).start();
    eventually("a retry was coming", || text(&lab.session(&id)["note"]).contains("retry 1 of 5"));
    fs::remove_file(lab.path("home/error")).unwrap();
    sending.finish().expect(0);
    assert_eq!((retries(&lab, &id), await_notices(&lab, 1)), (1, vec!["finished".to_owned()]));

    lab.write("home/error", "401 Please log in");
    lab.ao(["send", &id, "--wait", "more"]).exits(1);
    let failed = await_idle(&lab, &id);
    assert_eq!(json!([failed["status"], failed["retriesAt"]]), json!(["failed", null]));
}
