//! A snapshot of all the machine's processes, and the search in it for those of one session.

use std::{
    collections::{HashMap, HashSet},
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use ao_core::ports::Marker;
use tokio::{sync::Mutex, task::spawn_blocking, time::timeout};

use super::{detach::DETACHED, inspect::Variables, kernel, status::Identity};

/// A new process shows its parent's environment until it calls exec, so it is not cached before
/// it is this old.
const CACHE_FROM_AGE: Duration = Duration::from_secs(2);
/// Reading a process's environment blocks for as long as that process is stuck on a file system.
pub(crate) const READ_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
struct Entry {
    identity: Identity,
    parent: u32,
    session_leader: u32,
    marker: Option<Arc<[u8]>>,
    is_detached: bool,
    /// A number that changes when the pid is reused, if the system has one.
    serial: Option<u64>,
    may_be_cached: bool,
}

impl Entry {
    fn read(pid: u32, serial: Option<u64>) -> io::Result<Option<Self>> {
        let status = match kernel::status(pid) {
            Ok(Some(status)) => status,
            Err(error) if error.kind() != io::ErrorKind::PermissionDenied => return Err(error),
            Ok(None) | Err(_) => return Ok(None),
        };
        let may_be_cached = kernel::age(status.identity) > CACHE_FROM_AGE;
        let variables = Variables::of(pid);
        Ok(Some(Self {
            identity: status.identity,
            parent: status.parent,
            session_leader: status.session_leader,
            marker: variables.get(Marker::VARIABLE).map(Arc::from),
            is_detached: variables.get(DETACHED).is_some(),
            serial,
            may_be_cached,
        }))
    }
}

#[derive(Debug)]
pub(crate) struct ProcessTable {
    began: Instant,
    entries: HashMap<u32, Entry>,
    /// By the parent's pid. Detached processes and this process are left out.
    children: HashMap<u32, Vec<Identity>>,
}

impl ProcessTable {
    /// Lists the processes, reusing the entries of the `last` table that cannot have changed.
    pub(crate) fn read(last: Option<&Self>) -> io::Result<Self> {
        let began = Instant::now();
        let serials: HashMap<u32, Option<u64>> = kernel::pids()?.into_iter().collect();
        let cached = |pid: u32| {
            let entry = last?.entries.get(&pid)?;
            (entry.serial.is_some() && Some(&entry.serial) == serials.get(&pid)).then_some(entry)
        };
        // A process whose parent has exited has a new parent, which must be read.
        let is_current =
            |old: &&Entry| old.may_be_cached && (old.parent == 0 || cached(old.parent).is_some());
        let mut entries = HashMap::with_capacity(serials.len());
        for (&pid, &serial) in &serials {
            let entry = match cached(pid).filter(is_current) {
                Some(old) => Some(old.clone()),
                None => Entry::read(pid, serial)?,
            };
            entries.extend(entry.map(|entry| (pid, entry)));
        }
        let (me, mut children) = (std::process::id(), HashMap::<_, Vec<_>>::new());
        for entry in entries.values().filter(|it| !it.is_detached && it.identity.pid != me) {
            children.entry(entry.parent).or_default().push(entry.identity);
            // An orphan has lost its real parent, but it still descends from its session's leader.
            if entries.get(&entry.parent).is_none_or(|it| it.session_leader != entry.session_leader)
            {
                children.entry(entry.session_leader).or_default().push(entry.identity);
            }
        }
        Ok(Self { began, entries, children })
    }

    /// The live processes among `roots`, those that have the marker, and their descendants. This
    /// process is never one of them.
    pub(crate) fn members(&self, roots: &[Identity], marker: Option<&Marker>) -> Vec<Identity> {
        let me = std::process::id();
        let mut found = roots.to_vec();
        if let Some(marker) = marker.map(|marker| marker.as_str().as_bytes()) {
            let has_marker =
                |it: &&Entry| it.marker.as_deref() == Some(marker) && it.identity.pid != me;
            found.extend(self.entries.values().filter(has_marker).map(|entry| entry.identity));
        }
        let mut members = Vec::new();
        let mut seen = HashSet::new();
        while let Some(next) = found.pop() {
            if !seen.insert(next) {
                continue;
            }
            // Children are listed by pid, and a root's pid may have been reused.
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

/// Reads the table once for all the callers who ask at the same time.
#[derive(Debug, Default)]
pub(crate) struct SharedTable(Mutex<Option<Arc<ProcessTable>>>);

impl SharedTable {
    /// A table whose reading began after this call did.
    pub(crate) async fn fresh(&self) -> io::Result<Arc<ProcessTable>> {
        let asked = Instant::now();
        let read = async {
            let mut latest = self.0.lock().await;
            match latest.clone() {
                Some(table) if table.began > asked => Ok(table),
                last => {
                    let table =
                        spawn_blocking(move || ProcessTable::read(last.as_deref())).await??;
                    Ok(Arc::clone(latest.insert(Arc::new(table))))
                }
            }
        };
        timeout(READ_TIMEOUT, read).await?
    }
}
