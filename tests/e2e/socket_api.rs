//! The HTTP API on the daemon's socket, and whom its orders are put down to.

use std::io::{BufRead, BufReader};

use ao_tests::{Value, eventually, json};

use crate::lab;

const NO_BODY: &Value = &Value::Null;

#[test]
fn a_program_runs_a_session_through_the_routes() {
    let lab = lab();
    lab.ao(["start"]).ok();
    let call = |method, route: &str, body: &Value, expected| {
        let (status, reply) = lab.http(method, &format!("/api/v1{route}"), body);
        assert_eq!(status, expected, "{method} {route}: {reply}");
        reply
    };
    call("POST", "/projects", &json!({ "path": lab.app().path }), 201);
    let spawn = json!({ "projectId": "app", "harness": "shell", "displayName": "a b" });
    assert_eq!(call("POST", "/sessions", &spawn, 201)["session"]["state"], "running");
    let sent = call("POST", "/sessions/a%20b/send", &json!({ "message": "echo $((6 * 7))" }), 200);
    assert_eq!(sent["delivery"], "delivered");
    call("POST", "/sessions/app-1/keys", &json!({ "keys": "echo $((7 * 8))\r" }), 200);
    eventually("the screen had both answers", || {
        let screen =
            call("GET", "/sessions/app-1/screen", NO_BODY, 200)["screen"]["text"].to_string();
        screen.contains("42") && screen.contains("56")
    });
    let renamed = call("PATCH", "/sessions/app-1", &json!({ "displayName": "sums" }), 200);
    assert_eq!(renamed["session"]["displayName"], "sums");

    call("POST", "/sessions/sums/pin", NO_BODY, 200);
    assert_eq!(call("POST", "/sessions/sums/kill", NO_BODY, 409)["code"], "SESSION_PINNED");
    call("DELETE", "/sessions/sums/pin", NO_BODY, 200);
    assert_eq!(call("DELETE", "/projects/app", NO_BODY, 409)["code"], "WRONG_STATE");
    assert_eq!(call("POST", "/sessions/sums/kill", NO_BODY, 200)["changed"], true);
    assert_eq!(call("GET", "/sessions", NO_BODY, 200)["terminated"], 1);
    assert_eq!(call("POST", "/sessions/sums/restore", NO_BODY, 200)["session"]["state"], "running");

    call("POST", "/sessions/sums/send", &json!({ "message": "exit" }), 200);
    call("GET", "/sessions/sums/wait?for=exited", NO_BODY, 200);
    assert_eq!(call("POST", "/sessions/cleanup", NO_BODY, 200)["sessions"][0]["id"], "app-1");
    lab.assert_holds_nothing("app-1");
    call("DELETE", "/projects/app", NO_BODY, 200);
}

#[test]
fn a_bad_request_gets_an_error_in_the_one_shape_and_changes_nothing() {
    let lab = lab();
    lab.spawn("exec cat");
    let before = lab.events("");
    let huge = json!({ "message": "x".repeat(9 << 20) });
    for (method, route, body, status, code) in [
        ("GET", "/nothing", json!(null), 404, "INVALID_INPUT"),
        ("PUT", "/sessions/app-1/kill", json!(null), 405, "INVALID_INPUT"),
        ("GET", "/sessions/app-2", json!(null), 404, "SESSION_NOT_FOUND"),
        ("GET", "/sessions?includeTerminated=maybe", json!(null), 400, "INVALID_INPUT"),
        ("POST", "/sessions/app-1/kill", json!([true]), 400, "INVALID_INPUT"),
        ("POST", "/sessions/app-1/send", json!({}), 400, "INVALID_INPUT"),
        ("POST", "/sessions/app-1/send", huge, 413, "TOO_LARGE"),
        ("POST", "/projects", json!({ "path": "app" }), 400, "INVALID_INPUT"),
        ("POST", "/bulk", json!({ "action": "kill" }), 400, "NOT_CONFIRMED"),
        ("POST", "/sessions/cleanup", json!({ "dryrun": true }), 400, "INVALID_INPUT"),
    ] {
        let (got, error) = lab.http(method, &format!("/api/v1{route}"), &body);
        assert_eq!((got, error["code"].as_str()), (status, Some(code)), "{route}: {error}");
        assert!(error["hint"].is_string());
    }
    assert_eq!(lab.events(""), before);
}

#[test]
fn the_cause_is_what_the_kernel_says_whatever_the_caller_claims() {
    let lab = lab();
    let [by_api, by_script] = [(); 2].map(|()| lab.spawn("exec cat"));
    let claim = json!({ "reason": "tidy", "cause": { "kind": "cli", "terminal": true } });
    let cause =
        &lab.http("POST", &format!("/api/v1/sessions/{by_api}/kill"), &claim).1["session"]["cause"];
    assert_eq!(
        json!([cause["kind"], cause["pid"], cause["reason"]]),
        json!(["api", std::process::id(), "tidy"])
    );

    lab.program("nightly", &format!("AO_SESSION_ID={by_script} ao kill {by_script}; true"));
    lab.command("nightly", [""; 0]).ok();
    let cause = &lab.session(&by_script)["cause"];
    assert_eq!(
        json!([cause["kind"], cause["terminal"], cause["parent"]]),
        json!(["cli", false, "nightly"])
    );

    let agent =
        lab.spawn("env -i AO_HOME=$AO_HOME $(command -v ao) restart; echo status $?; exec cat");
    lab.await_output(&agent, "status 3");
}

#[test]
fn events_resume_from_the_last_id_and_ticks_have_none() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    let stream = lab.request("GET", "/api/v1/events", &["Last-Event-ID: 2"], b"");
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    let mut seen: Vec<_> = lines.by_ref().take_while(|line| line != "event: changed").collect();
    lab.ao(["pin", &id]).ok();
    seen.extend(lines.by_ref().take_while(|line| !line.contains("session_pinned")));
    let pinned = lab.events("session_pinned")[0]["seq"].as_u64().unwrap();
    let ids = seen.iter().filter_map(|line| line.strip_prefix("id: ")?.parse::<u64>().ok());
    assert_eq!(ids.collect::<Vec<_>>(), (3..=pinned).collect::<Vec<_>>());

    lab.ao(["stop", "--keep-running"]).ok();
    assert!(lines.count() > 0, "the stream ends with the daemon, after the event's blank line");
}

#[test]
fn latest_lists_only_the_last_to_end_in_the_project() {
    let lab = lab();
    lab.repo("web");
    lab.witnesses("app", 4);
    lab.witnesses("web", 1);
    for id in ["app-3", "app-2", "app-1", "web-1"] {
        lab.ao(["kill", id, "--yes"]).ok();
    }
    let listed = |query: &str| -> Vec<Value> {
        let route = format!("/api/v1/sessions?includeTerminated=true&{query}");
        let (_, list) = lab.http("GET", &route, NO_BODY);
        list["sessions"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect()
    };
    assert_eq!(listed("latest=2"), ["app-1", "app-4", "web-1"]);
    assert_eq!(listed("latest=2&project=app"), ["app-1", "app-2", "app-4"]);
    assert_eq!(listed("latest=0"), ["app-4"]);
}

#[test]
fn an_event_stream_ends_only_after_the_daemons_last_event() {
    let lab = lab();
    lab.spawn("exec cat");
    let stream = lab.request("GET", "/api/v1/events?after=0", &[], b"");
    let mut lines = BufReader::new(stream).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.starts_with("id:")));
    lab.ao(["stop"]).ok();
    let rest: String = lines.collect();
    assert!(rest.contains("session_stopped") && rest.contains("supervisor_stopped"), "{rest}");
}
