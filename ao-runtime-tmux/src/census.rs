//! The machine's processes at one moment, and which of them are a session's.

use std::{
    collections::{HashMap, HashSet},
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use ao_core::{
    SessionId,
    ports::{Marker, Seat},
};
use tokio::sync::Mutex;

use crate::{
    outside::OUTSIDE,
    process::{self, Identity, Variables, kernel},
};

/// A new process has its parent's variables until it execs, so it is read afresh for this long.
const YOUTH: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
struct Entry {
    identity: Identity,
    parent: u32,
    marker: Option<Arc<[u8]>>,
    outside: bool,
    serial: Option<u64>,
    /// It was past its youth when it was read.
    settled: bool,
}

impl Entry {
    fn read(pid: u32, serial: Option<u64>) -> io::Result<Option<Self>> {
        let status = match kernel::status(pid) {
            Ok(Some(status)) => status,
            Err(error) if error.kind() != io::ErrorKind::PermissionDenied => return Err(error),
            Ok(None) | Err(_) => return Ok(None),
        };
        let settled = kernel::age(status.identity) > YOUTH;
        let variables = Variables::of(pid);
        Ok(Some(Self {
            identity: status.identity,
            parent: status.parent,
            marker: variables.get(Marker::VARIABLE).map(Arc::from),
            outside: variables.get(OUTSIDE).is_some(),
            serial,
            settled,
        }))
    }
}

#[derive(Debug)]
pub(crate) struct Census {
    began: Instant,
    entries: HashMap<u32, Entry>,
    /// By the parent's pid, less the children that were started outside any session.
    children: HashMap<u32, Vec<Identity>>,
}

impl Census {
    /// Lists the processes. What `last` knew of a settled one is not read again.
    pub(crate) fn take(last: Option<&Self>) -> io::Result<Self> {
        let began = Instant::now();
        let me = std::process::id();
        let serials: HashMap<u32, Option<u64>> = kernel::pids()?.into_iter().collect();
        let known = |pid: u32| {
            let entry = last?.entries.get(&pid)?;
            (entry.serial.is_some() && Some(&entry.serial) == serials.get(&pid)).then_some(entry)
        };
        // A process whose parent has gone has a new one, which must be read.
        let stands = |old: &&Entry| old.settled && (old.parent == 0 || known(old.parent).is_some());
        let mut entries = HashMap::with_capacity(serials.len());
        let mut children: HashMap<u32, Vec<Identity>> = HashMap::new();
        for (&pid, &serial) in &serials {
            let entry = match known(pid).filter(stands) {
                Some(old) => Some(old.clone()),
                None => Entry::read(pid, serial)?,
            };
            let Some(entry) = entry else { continue };
            if !entry.outside && pid != me {
                children.entry(entry.parent).or_default().push(entry.identity);
            }
            entries.insert(pid, entry);
        }
        Ok(Self { began, entries, children })
    }

    /// Those of `roots` and of the marker's carriers that have not exited, and their descendants.
    /// The caller is never among them.
    pub(crate) fn members(&self, roots: &[Identity], marker: Option<&Marker>) -> Vec<Identity> {
        let me = std::process::id();
        let mut found = roots.to_vec();
        if let Some(marker) = marker.map(|marker| marker.as_str().as_bytes()) {
            let carries =
                |it: &&Entry| it.marker.as_deref() == Some(marker) && it.identity.pid != me;
            found.extend(self.entries.values().filter(carries).map(|entry| entry.identity));
        }
        let mut members = Vec::new();
        let mut seen = HashSet::new();
        while let Some(next) = found.pop() {
            if !seen.insert(next) {
                continue;
            }
            // Children are filed by pid, and a root's pid may be a stranger's by now.
            if self.entries.get(&next.pid).is_some_and(|entry| entry.identity == next) {
                let children = self.children.get(&next.pid).into_iter().flatten();
                found.extend(children.filter(|child| child.start >= next.start));
            }
            if next.pid != me && !next.is_gone() {
                members.push(next);
            }
        }
        // Parents first, so that none sees its child die and starts another.
        members.sort_by_key(|member| (member.start, member.pid));
        members
    }
}

/// Takes one census for all who ask at the same time.
#[derive(Debug, Default)]
pub(crate) struct SharedCensus(Mutex<Option<Arc<Census>>>);

impl SharedCensus {
    /// A census that began no earlier than this call.
    pub(crate) async fn fresh(&self) -> io::Result<Arc<Census>> {
        let asked = Instant::now();
        let mut latest = self.0.lock().await;
        match latest.clone() {
            Some(census) if census.began > asked => Ok(census),
            last => {
                let census = tokio::task::spawn_blocking(move || Census::take(last.as_deref()));
                Ok(Arc::clone(latest.insert(Arc::new(census.await??))))
            }
        }
    }
}

/// The session of the outermost ancestor that carries a marker. That is the subreaper if there is
/// one, so a process cannot change sessions by changing its own variables.
pub(crate) fn owner(pid: u32, seats: &[Seat]) -> Option<SessionId> {
    let mut owner = None;
    let me = std::process::id();
    for status in process::lineage(pid).take_while(|status| status.identity.pid != me) {
        let variables = Variables::of(status.identity.pid);
        if let Some(marker) = variables.get(Marker::VARIABLE) {
            owner = seats.iter().find(|seat| seat.marker.as_str().as_bytes() == marker).or(owner);
        }
        if variables.get(OUTSIDE).is_some() {
            break;
        }
    }
    owner.map(|seat| seat.session.clone())
}
