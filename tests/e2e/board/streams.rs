//! The event stream, for readers that go away or fall behind.

use std::io::{BufRead, BufReader, Read};

use ao_tests::{Lab, json};

use super::Port;
use crate::lab;

fn ids(stream: impl Read) -> impl Iterator<Item = u64> {
    let lines = BufReader::new(stream).lines().map(Result::unwrap);
    lines.filter_map(|line| line.strip_prefix("id: ")?.parse().ok())
}

fn last_seq(lab: &Lab) -> u64 {
    lab.http("GET", "/api/v1/log?last=1", &json!(null)).1["lastSeq"].as_u64().unwrap()
}

#[test]
fn events_resume_across_a_restart_with_none_lost_and_none_twice() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    let port = Port::open(&lab);
    let after = |seq: u64| {
        let headers = [&*port.host(), &port.bearer(), &format!("Last-Event-ID: {seq}")];
        ids(port.send("GET /api/v1/events", &headers, ""))
    };
    let mut first = after(0);
    let mut seen = Vec::from_iter(first.next());
    lab.ao(["pin", &id]).ok();
    lab.ao(["restart"]).ok();
    seen.extend(first);
    lab.ao(["unpin", &id]).ok();
    let last = last_seq(&lab);
    seen.extend(after(seen[seen.len() - 1]).take(last as usize - seen.len()));
    assert_eq!(seen, Vec::from_iter(1..=last));
}

#[test]
fn a_reader_that_has_stalled_holds_up_nothing_and_misses_nothing() {
    let lab = lab();
    let id = lab.spawn("exec cat");
    // On the socket, because a port's buffers grow to megabytes.
    let [stalled, forsaken] =
        [(); 2].map(|()| lab.request("GET", "/api/v1/events?after=0", &[], b""));
    let long = json!({ "reason": "🐌".repeat(500) });
    for method in ["POST", "DELETE"].repeat(250) {
        assert_eq!(lab.http(method, &format!("/api/v1/sessions/{id}/pin"), &long).0, 200);
    }
    let written = lab.read("data/journal.jsonl").len() as u64;
    let taken = rustix::io::ioctl_fionread(&stalled).unwrap();
    assert!(taken < written / 2, "the stream is not full: it took {taken} bytes of {written}");

    lab.ao(["kill", &id]).ok();
    let last = last_seq(&lab);
    let another = lab.request("GET", "/api/v1/events?after=0", &[], b"");
    for reader in [another, stalled] {
        assert_eq!(Vec::from_iter(ids(reader).take(last as usize)), Vec::from_iter(1..=last));
    }
    lab.ao(["restart"]).ok();
    drop(forsaken);
}
