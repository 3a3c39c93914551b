//! Data folders as releases wrote them. Every later release must pass these, with the fixtures unchanged.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use ao_actors::Event;
use ao_tests::{Lab, Value, json};

use crate::{assert_has, lab, source};

const FORMATS: [&str; 2] = ["format-1", "format-2"];
/// Where the fixtures were written.
const WRITTEN_IN: &str = "/tmp/ao-test-format";

/// A lab with the fixture's data folder and repo, as after a reboot that took the worktrees too.
fn with_fixture(name: &str) -> Lab {
    let (lab, fixture) = (lab(), source("tests/fixtures").join(name));
    copy(&lab, &fixture, &lab.path(""));
    fs::set_permissions(lab.home(), fs::Permissions::from_mode(0o700)).unwrap();

    // The paths have changed, so the checksums must.
    let resealed = lab.read("data/journal.jsonl").lines().fold(String::new(), |all, line| {
        let body = line.rsplit_once(r#","crc":"#).unwrap().0;
        all + body + &format!(",\"crc\":\"{:08x}\"}}\n", crc32fast::hash(body.as_bytes()))
    });
    lab.write("data/journal.jsonl", resealed);

    let app = lab.app();
    let bundle = fixture.join("repo.bundle");
    app.git(["fetch", "-q", "--update-head-ok", bundle.to_str().unwrap(), "+refs/*:refs/*"]);
    app.git(["reset", "-q", "--hard"]);
    lab.settings("exited_ttl = \"36500d\"");
    lab
}

fn copy(lab: &Lab, from: &Path, to: &Path) {
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy(lab, &from, &to);
        } else if let Ok(text) = fs::read_to_string(&from) {
            lab.write(to, text.replace(WRITTEN_IN, lab.path("").to_str().unwrap()));
        }
    }
}

/// A later release may add fields, and nothing else.
#[track_caller]
fn assert_keeps(now: &Value, then: &Value, at: &str) {
    match then {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(key, then)| assert_keeps(&now[key], then, &format!("{at}.{key}")));
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{at}");
            items.iter().enumerate().for_each(|(n, then)| assert_keeps(&now[n], then, at));
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}

#[test]
fn each_format_is_read_with_every_event_and_session_as_it_was() {
    FORMATS.into_iter().for_each(assert_reads);
}

#[test]
fn each_format_is_supervised_from_where_it_was_left() {
    FORMATS.into_iter().for_each(assert_is_supervised);
}

fn assert_reads(format: &str) {
    let fixture = source("tests/fixtures").join(format);
    // Byte for byte, so that its own checksums are checked.
    let untouched = lab();
    let as_written = fixture.join("data");
    let journal = fs::read_to_string(as_written.join("journal.jsonl")).unwrap();
    untouched.write("data/format", fs::read(as_written.join("format")).unwrap());
    untouched.write("data/journal.jsonl", &journal);

    let events = untouched.events("");
    assert_eq!(events.len(), journal.lines().count());
    for (now, line) in events.iter().zip(journal.lines()) {
        let mut then: Value = serde_json::from_str(line).unwrap();
        then.as_object_mut().unwrap().remove("crc");
        assert_keeps(now, &then, line);
    }

    let listed = fs::read(fixture.join("sessions.json")).unwrap();
    let mut listed: Value = serde_json::from_slice(&listed).unwrap();
    let mut states = Vec::new();
    for then in listed["sessions"].as_array_mut().unwrap() {
        // Only a running supervisor knows these.
        let mut unknown = vec!["tmux", "needsPerson", "statusSince", "head", "changes"];
        unknown.extend((then["state"] == "terminating").then_some("note"));
        if then["status"] == "needs_input" {
            unknown.extend(["status", "note"]);
        }
        then.as_object_mut().unwrap().retain(|key, _| !unknown.contains(&key.as_str()));
        let id = then["id"].as_str().unwrap();
        assert_keeps(&untouched.ao(["why", id]).json()["session"], then, id);
        states.push(then["state"].as_str().unwrap().to_owned());
    }
    for state in ["starting", "running", "exited", "stopped", "terminating", "terminated"] {
        assert!(states.iter().any(|found| found == state), "no session is {state}");
    }
}

/// Each fixture's `samples.jsonl` has lines from the journals of these end-to-end tests. To collect
/// those, name a folder in `AO_TEST_KEEP_JOURNALS`.
#[test]
fn every_type_of_event_and_kind_of_cause_has_a_sample_that_still_reads_whole() {
    let fixtures = fs::read_dir(source("tests/fixtures")).unwrap().map(|it| it.unwrap().path());
    let samples: String =
        fixtures.filter_map(|it| fs::read_to_string(it.join("samples.jsonl")).ok()).collect();
    for line in samples.lines() {
        let event: Event = serde_json::from_str(line).expect(line);
        assert_keeps(&json!(event), &line.parse().unwrap(), line);
    }

    let lab = lab();
    lab.ao(["start"]).ok();
    let (_, document) = lab.http("GET", "/api/v1/openapi.json", &Value::Null);
    for (name, tag) in [("Event", "type"), ("Cause", "kind")] {
        for variant in document["components"]["schemas"][name]["oneOf"].as_array().unwrap() {
            let wanted = format!(r#""{tag}":{}"#, variant["properties"][tag]["const"]);
            assert!(samples.contains(&wanted), "no fixture has a sample with {wanted}");
        }
    }
}

fn assert_is_supervised(format: &str) {
    let lab = with_fixture(format);

    // What was under way is finished, and what ran is owed a restore.
    lab.await_status("starting", "running");
    lab.await_status("terminating", "terminated");
    assert_eq!(lab.await_status("running", "stopped")["isPinned"], true);
    assert_eq!(lab.await_status("orchestrator", "stopped")["kind"], "orchestrator");
    assert_eq!(lab.session("merged")["status"], "merged");
    assert_eq!(lab.session("exited")["exitCode"], 3);
    assert_has(&lab.ao(["output", "exited"]).ok(), "last words");

    lab.ao(["start", "--restore"]).ok();
    lab.ao(["restore", "terminated"]).ok();
    for name in ["stopped", "running", "orchestrator", "terminated"] {
        assert_eq!(lab.session(name)["state"], "running");
        lab.await_output(name, "greeting: kept");
    }
    let worktree = lab.worktree("terminated");
    let status = worktree.git(["status", "--short", "--ignored"]);
    assert_eq!(status, "MM README.md\n?? new.txt\n!! .env");
    assert_eq!(worktree.git(["show", ":README.md"]), "hello\nstaged");
    assert_eq!(worktree.read("README.md"), "hello\nstaged\nunstaged\n");
    assert_eq!(worktree.read(".env"), "KEY=1\n");

    let asking = lab.session("asking");
    assert_eq!((&asking["isPinned"], &asking["opening"]), (&true.into(), &"resumed".into()));
    let output = lab.await_output("asking", "a message that waits");
    assert_has(&output, &format!("resumed {}", asking["conversationId"].as_str().unwrap()));

    // The approval of `ao.toml` holds, and no id is used again.
    assert_eq!(lab.spawn("cat"), "app-11");
}
