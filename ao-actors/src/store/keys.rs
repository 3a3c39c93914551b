//! The index's keys.
//!
//! | key | value |
//! |---|---|
//! | `m` | the summary: the journal position, the projects |
//! | `l<id>`, `t<id>` | an active session's record, a terminated one's |
//! | `w<time><id>`, `x<time><id>`, `n<name>\0<id>` | a terminated session, by its end, its expiry and its name |
//! | `p<id>` | nothing: the session was purged |
//! | `e<id>\0<seq>` | the numbers and offsets of a run of a session's events, as far as that one |
//! | `s<seq>` | the offset of every 256th event |

use std::ops::Range;

use ao_core::{SessionId, Timestamp, rules::record::Record};

use super::index::Bytes;

pub(super) const SUMMARY: &[u8] = b"m";
pub(super) const ACTIVE: u8 = b'l';
pub(super) const TERMINATED: u8 = b't';
pub(super) const PURGED: u8 = b'p';
pub(super) const ENDED_AT: u8 = b'w';
pub(super) const EXPIRES_AT: u8 = b'x';
pub(super) const CHECKPOINT_EVERY: u64 = 256;

fn key(kind: u8, parts: &[&[u8]]) -> Bytes {
    std::iter::once(kind).chain(parts.concat()).collect()
}

pub(super) fn record(kind: u8, id: &SessionId) -> Bytes {
    key(kind, &[id.as_str().as_bytes()])
}

pub(super) fn all(kind: u8) -> Range<Bytes> {
    vec![kind]..vec![kind + 1]
}

/// The keys that lead to a terminated session's id.
pub(super) fn pointers(record: &Record) -> Vec<Bytes> {
    let id = record.id().as_str().as_bytes();
    let timed = |kind, time: Timestamp| key(kind, &[&time.as_millis().to_be_bytes(), id]);
    let expiry = record
        .phase
        .report()
        .filter(|report| !report.is_expired && !record.pinned)
        .map(|report| timed(EXPIRES_AT, report.keep_until));
    let name = record.name.as_ref().map(|name| key(b'n', &[name.as_bytes(), b"\0", id]));
    [Some(timed(ENDED_AT, record.since)), expiry, name].into_iter().flatten().collect()
}

/// Both ends are included.
pub(super) fn between(kind: u8, from: Timestamp, to: Timestamp) -> Range<Bytes> {
    key(kind, &[&from.as_millis().to_be_bytes()])..key(kind, &[&(to.as_millis() + 1).to_be_bytes()])
}

/// The endings before that of this session at this time.
pub(super) fn ended_before(time: Timestamp, id: &SessionId) -> Range<Bytes> {
    vec![ENDED_AT]..key(ENDED_AT, &[&time.as_millis().to_be_bytes(), id.as_str().as_bytes()])
}

pub(super) fn named(name: &str) -> Range<Bytes> {
    key(b'n', &[name.as_bytes(), b"\0"])..key(b'n', &[name.as_bytes(), b"\x01"])
}

pub(super) fn full_run(id: &SessionId, last: u64) -> Bytes {
    key(b'e', &[id.as_str().as_bytes(), b"\0", &last.to_be_bytes()])
}

pub(super) fn last_run(id: &SessionId) -> Bytes {
    full_run(id, u64::MAX)
}

/// The runs that may have an event with a higher number than `seq`.
pub(super) fn runs_after(id: &SessionId, seq: u64) -> Range<Bytes> {
    full_run(id, seq)..key(b'e', &[id.as_str().as_bytes(), b"\x01"])
}

pub(super) fn checkpoint(seq: u64) -> Bytes {
    key(b's', &[&seq.to_be_bytes()])
}
