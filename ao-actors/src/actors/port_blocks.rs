//! Giving each session ten TCP ports of its own.

use std::{
    collections::HashSet,
    net::{Ipv4Addr, TcpListener},
};

use ao_core::{Error, ErrorCode, Result};

use crate::store::Records;

/// From here to just under the ports that Linux hands to outgoing connections.
const FIRST: u16 = 10_000;
const BLOCKS: u16 = 2_200;
const BLOCK: u16 = 10;

/// The first port of a block that no active session or landing queue has: `wanted` if possible.
/// The caller holds the naming lock until it has stored the answer.
pub(crate) fn choose(records: &Records, wanted: Option<u16>) -> Result<u16> {
    match wanted.filter(|wanted| !taken(records).contains(wanted)) {
        Some(wanted) => Ok(wanted),
        None => Ok(choose_many(records, 1)?[0]),
    }
}

fn taken(records: &Records) -> HashSet<u16> {
    let mut taken: HashSet<u16> =
        records.with_standbys(|_| true).iter().map(|record| record.port_base).collect();
    records.observed(|seen| taken.extend(seen.queues.values().filter_map(|queue| queue.port_base)));
    taken
}

/// The same for exactly `count` blocks.
pub(crate) fn choose_many(records: &Records, count: usize) -> Result<Vec<u16>> {
    let taken = taken(records);
    // Going round leaves a terminated session's block free for its restore for as long as possible,
    // and starting from the folder's name keeps two data folders apart.
    let spawned: u64 = records.project_records().iter().map(|project| project.last_number).sum();
    let start = (spawned
        + u64::from(crc32fast::hash(records.home().path().as_os_str().as_encoded_bytes())))
        % u64::from(BLOCKS);
    let is_busy = |port| {
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .is_err_and(|error| error.kind() == std::io::ErrorKind::AddrInUse)
    };
    let blocks = (0..BLOCKS)
        .cycle()
        .skip(start as usize)
        .take(BLOCKS.into())
        .map(|block| FIRST + block * BLOCK);
    let is_free = |base: &u16| !taken.contains(base) && !(*base..base + BLOCK).any(is_busy);
    let free: Vec<u16> = blocks.filter(is_free).take(count).collect();
    if free.len() < count {
        return Err(Error::new(
            ErrorCode::TooLarge,
            format!("all {BLOCKS} blocks of ports are in use"),
        )
        .hint("end some sessions first; `ao cleanup` ends the exited ones"));
    }
    Ok(free)
}
