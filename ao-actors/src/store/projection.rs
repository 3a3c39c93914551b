//! The sum of the journal so far: active sessions and projects in memory, the rest in the index.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    io,
    ops::Range,
    path::Path,
    sync::Arc,
};

use ao_core::{
    Change, Event, Host, ProjectId, SessionId, Timestamp,
    rules::{
        project::ProjectRecord,
        record::{Phase, Record},
        standby,
    },
};
use serde::{Deserialize, Serialize};

use super::{
    index::{Batch, Bytes, Index, IndexError},
    journal::{self, FileStamp, Position},
    keys,
    session_events::LastRun,
};

/// Records are not a promise, so an index that another release wrote is built again.
const INDEX_VERSION: &str = concat!("6/", env!("CARGO_PKG_VERSION"));
/// How many of the latest events are served from memory.
const RECENT: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Summary {
    version: String,
    pub(super) seq: u64,
    pub(super) end: Position,
    /// The offset and checksum of the last event, which tie the index to this very journal.
    pub(super) last_line: Option<(u64, u32)>,
    /// The journal's file as its last owner left it at a clean shutdown.
    pub(super) stamp: Option<FileStamp>,
    pub(super) projects: BTreeMap<ProjectId, ProjectRecord>,
    pub(super) hosts: BTreeMap<String, Host>,
    /// The lines that were reported as damaged, and those of them that a person has accepted.
    pub(super) reported: BTreeSet<u64>,
    pub(super) accepted: BTreeSet<u64>,
    /// When a person last cleared the inbox.
    pub(super) inbox_cleared_at: Timestamp,
    /// Until when each agent is at the limit of its plan.
    pub(super) limits: BTreeMap<String, Timestamp>,
    /// The checksums of the active records, folded, so that a lost or stale one shows.
    active_sum: u32,
}

/// An event, and where the journal has it.
#[derive(Debug)]
pub(super) struct Entry {
    pub(super) event: Event,
    pub(super) offset: u64,
    pub(super) checksum: u32,
}

#[derive(Debug, Default)]
pub(super) struct Projection {
    pub(super) summary: Summary,
    /// The sessions that need an actor: all but the terminated. Standbys are among them.
    pub(super) active: BTreeMap<SessionId, Arc<Record>>,
    sums: BTreeMap<SessionId, u32>,
    pub(super) index: Index,
    pub(super) recent: VecDeque<Event>,
    /// The lines that this process has found damaged.
    pub(super) damaged: BTreeSet<u64>,
}

impl Projection {
    pub(super) fn load(index: Index) -> Result<Self, IndexError> {
        let summary: Summary = serde_json::from_slice(
            &index.get(keys::SUMMARY)?.ok_or(IndexError("it is empty".to_owned()))?,
        )?;
        if summary.version != INDEX_VERSION {
            return Err(IndexError("another release wrote it".to_owned()));
        }
        let mut projection = Self { summary, ..Self::default() };
        for (record, sum) in index.scan(keys::all(keys::ACTIVE), |_, value| {
            (serde_json::from_slice::<Record>(value), crc32fast::hash(value))
        })? {
            let record = record?;
            projection.sums.insert(record.id().clone(), sum);
            projection.active.insert(record.id().clone(), Arc::new(record));
        }
        if projection.sums.values().fold(0, |all, sum| all ^ sum) != projection.summary.active_sum {
            return Err(IndexError("it has lost an active session".to_owned()));
        }
        Ok(Self { index, ..projection })
    }

    /// Adds up the journal, as far as the offset `until`, in memory.
    pub(super) fn replay(journal: &Path, until: u64) -> io::Result<Self> {
        let mut projection = Self::default();
        projection.catch_up(journal, until).map_err(|IndexError(why)| io::Error::other(why))?;
        Ok(projection)
    }

    pub(super) fn catch_up(&mut self, journal: &Path, until: u64) -> Result<(), IndexError> {
        let (mut entries, mut end, mut seq) = (Vec::new(), self.summary.end, self.summary.seq);
        let mut follows_damage = false;
        for line in journal::lines(journal, end)? {
            let line = line?;
            if line.offset >= until {
                break;
            }
            end = line.end;
            match line.event().filter(|event| event.seq > seq).zip(line.checksum()) {
                Some((event, checksum)) => {
                    // A gap in the numbers is a line that someone has deleted.
                    self.damaged
                        .extend((event.seq != seq + 1 && !follows_damage).then_some(end.lines));
                    (seq, follows_damage) = (event.seq, false);
                    entries.push(Entry { event, offset: line.offset, checksum });
                }
                None if line.is_blank() => {}
                None => {
                    self.damaged.insert(end.lines);
                    follows_damage = true;
                }
            }
            if entries.len() == RECENT {
                self.apply(std::mem::take(&mut entries), end)?;
            }
        }
        self.apply(entries, end)
    }

    /// Adds events that the journal has. It reads all that it needs from the index first, so a
    /// failure either changes nothing or leaves only the index behind.
    pub(super) fn apply(&mut self, entries: Vec<Entry>, end: Position) -> Result<(), IndexError> {
        let (mut before, mut runs) = (BTreeMap::new(), BTreeMap::new());
        for Entry { event, .. } in &entries {
            let Some(id) = event.session_id.as_ref().filter(|id| !before.contains_key(*id)) else {
                continue;
            };
            // Spawns that run side by side are stored in any order, so no number says that one is lost.
            let is_new = matches!(
                event.change,
                Change::SessionSpawned { .. } | Change::StandbySpawned { .. }
            );
            before.insert(id.clone(), if is_new { self.find(id)? } else { self.record(id)? });
            runs.insert(id.clone(), LastRun::read(&self.index, id)?);
        }
        let mut after = before.clone();
        let mut batch = Batch::new();
        for Entry { event, offset, checksum } in entries {
            self.apply_to_summary(&event);
            self.summary.last_line = Some((offset, checksum));
            if event.seq.is_multiple_of(keys::CHECKPOINT_EVERY) {
                batch.insert(keys::checkpoint(event.seq), Some(offset.to_be_bytes().to_vec()));
            }
            if let Some(id) = &event.session_id
                && let Some((slot, run)) = after.get_mut(id).zip(runs.get_mut(id))
            {
                run.push(event.seq, offset);
                match (&event.change, slot.as_mut()) {
                    (Change::SessionSpawned { session }, _) => {
                        *slot = Some(Arc::new(Record::new(session, &event.cause, event.at)))
                    }
                    (Change::StandbySpawned { session }, _) => {
                        *slot = Some(Arc::new(standby::new_record(session, &event.cause, event.at)))
                    }
                    (Change::SessionPurged, _) => {
                        batch.insert(keys::record(keys::PURGED, id), Some(Vec::new()));
                        *slot = None;
                    }
                    (_, Some(record)) => Arc::make_mut(record).apply(&event),
                    (_, None) => {}
                }
            }
            if self.recent.len() == RECENT {
                self.recent.pop_front();
            }
            self.recent.push_back(event);
        }
        for ((id, old), new) in before.into_iter().zip(after.into_values()) {
            self.reindex(&id, old.as_deref(), new, &mut batch)?;
        }
        runs.into_iter().for_each(|(id, run)| run.write(&id, &mut batch));
        (self.summary.end, self.summary.stamp) = (end, None);
        self.save(batch)
    }

    pub(super) fn save(&mut self, mut batch: Batch) -> Result<(), IndexError> {
        INDEX_VERSION.clone_into(&mut self.summary.version);
        batch.insert(keys::SUMMARY.to_vec(), Some(serde_json::to_vec(&self.summary)?));
        self.index.apply(batch)
    }

    fn apply_to_summary(&mut self, event: &Event) {
        // A host has its own login, and so its own limits.
        let session = event.session_id.as_ref().and_then(|id| self.active.get(id));
        let is_on_host = session.is_some_and(|it| it.site.host.is_some());
        let summary = &mut self.summary;
        summary.seq = event.seq;
        let repo = match &event.change {
            Change::JournalDamaged { lines } => return summary.reported.extend(lines),
            Change::HostAdded { host } => {
                return drop(summary.hosts.insert(host.name.clone(), (**host).clone()));
            }
            Change::HostRemoved { name } => return drop(summary.hosts.remove(name)),
            Change::LimitReached { .. } | Change::LimitLifted { .. } if is_on_host => None,
            Change::InboxCleared => return summary.inbox_cleared_at = event.at,
            Change::LimitReached { agent, until, .. } => {
                summary.limits.insert(agent.clone(), *until);
                None
            }
            Change::LimitLifted { agent } => {
                summary.limits.remove(agent);
                None
            }
            Change::DamageAccepted => return summary.accepted.extend(&summary.reported),
            Change::ProjectAdded { repo } => Some(repo),
            // A session names its repo too, so a damaged line cannot orphan it.
            Change::SessionSpawned { session } | Change::StandbySpawned { session } => {
                Some(&session.site.repo)
            }
            _ => None,
        };
        let Some(id) = &event.project_id else { return };
        if let Some(repo) = repo {
            summary
                .projects
                .entry(id.clone())
                .or_insert_with(|| ProjectRecord::new(id.clone(), repo.clone(), event.at));
        }
        if let Some(project) = summary.projects.get_mut(id) {
            project.apply(event);
        }
    }

    /// Moves a session from where its `old` record was filed to where its `new` one belongs.
    fn reindex(
        &mut self,
        id: &SessionId,
        old: Option<&Record>,
        new: Option<Arc<Record>>,
        batch: &mut Batch,
    ) -> Result<(), IndexError> {
        let is_terminated = |record: &Record| matches!(record.phase, Phase::Terminated(_));
        let mut terminated =
            self.summary.projects.get_mut(id.project()).map(|project| &mut project.terminated);
        if let Some(old) = old.filter(|old| is_terminated(old)) {
            batch.extend(
                keys::pointers(old)
                    .into_iter()
                    .chain([keys::record(keys::TERMINATED, id)])
                    .map(|key| (key, None)),
            );
            terminated.iter_mut().for_each(|count| **count = count.saturating_sub(1));
        }
        if let Some(sum) = self.sums.remove(id) {
            self.summary.active_sum ^= sum;
            self.active.remove(id);
            batch.insert(keys::record(keys::ACTIVE, id), None);
        }
        let Some(new) = new else { return Ok(()) };
        let value = serde_json::to_vec(&new)?;
        if is_terminated(&new) {
            batch.extend(
                keys::pointers(&new).into_iter().map(|key| (key, Some(id.as_str().into()))),
            );
            batch.insert(keys::record(keys::TERMINATED, id), Some(value));
            terminated.into_iter().for_each(|count| *count += 1);
        } else {
            let sum = crc32fast::hash(&value);
            self.summary.active_sum ^= sum;
            self.sums.insert(id.clone(), sum);
            self.active.insert(id.clone(), new);
            batch.insert(keys::record(keys::ACTIVE, id), Some(value));
        }
        Ok(())
    }

    pub(super) fn record(&self, id: &SessionId) -> Result<Option<Arc<Record>>, IndexError> {
        let (found, project) = (self.find(id)?, self.summary.projects.get(id.project()));
        if found.is_none()
            && project.is_some_and(|project| id.number() <= project.last_number)
            && self.index.get(&keys::record(keys::PURGED, id))?.is_none()
        {
            // Another data folder has that number, or sled has lost it in silence.
            self.check_count(self.index.scan(keys::all(keys::TERMINATED), |_, _| ())?.len())?;
        }
        Ok(found)
    }

    fn find(&self, id: &SessionId) -> Result<Option<Arc<Record>>, IndexError> {
        if let Some(record) = self.active.get(id) {
            return Ok(Some(record.clone()));
        }
        let value = self.index.get(&keys::record(keys::TERMINATED, id))?;
        Ok(value.map(|value| serde_json::from_slice(&value)).transpose()?)
    }

    /// The terminated sessions that a range of [`keys::pointers`] leads to.
    pub(super) fn pointed_to(
        &self,
        pointers: Range<Bytes>,
    ) -> Result<Vec<Arc<Record>>, IndexError> {
        self.ids_at(pointers)?.iter().map(|id| self.existing_record(id)).collect()
    }

    /// Fails if the index has lost an ending in silence.
    pub(super) fn verify_endings(&self) -> Result<(), IndexError> {
        self.check_count(self.index.scan(keys::all(keys::ENDED_AT), |_, _| ())?.len())
    }

    /// The last `count` sessions of `project`, or of all, that a range of [`keys::ENDED_AT`] has.
    pub(super) fn last_ended(
        &self,
        endings: Range<Bytes>,
        project: Option<&ProjectId>,
        count: usize,
    ) -> Result<Vec<Arc<Record>>, IndexError> {
        let ids = self.index.collect(endings, true, count, |_, id| {
            let id = String::from_utf8_lossy(id).parse::<SessionId>();
            (id.is_err()
                || project.is_none()
                || id.as_ref().ok().map(SessionId::project) == project)
                .then_some(id)
        })?;
        ids.into_iter().map(|id| self.existing_record(&id?)).collect()
    }

    fn ids_at(&self, pointers: Range<Bytes>) -> Result<Vec<SessionId>, IndexError> {
        let ids = self.index.scan(pointers, |_, id| String::from_utf8_lossy(id).parse())?;
        Ok(ids.into_iter().collect::<Result<_, _>>()?)
    }

    fn existing_record(&self, id: &SessionId) -> Result<Arc<Record>, IndexError> {
        self.record(id)?.ok_or(IndexError("it points to a session that it lacks".to_owned()))
    }

    pub(super) fn offsets(&self, keys: Range<Bytes>) -> Result<Vec<u64>, IndexError> {
        let offsets = self.index.scan(keys, |_, value| value.try_into().map(u64::from_be_bytes))?;
        Ok(offsets.into_iter().collect::<Result<_, _>>()?)
    }

    fn check_count(&self, terminated: usize) -> Result<(), IndexError> {
        let expected: usize =
            self.summary.projects.values().map(|project| project.terminated).sum();
        if terminated == expected {
            Ok(())
        } else {
            Err(IndexError(format!("it has {terminated} of {expected} terminated sessions")))
        }
    }

    /// The damaged lines that no person has looked at.
    pub(super) fn damage(&self) -> Vec<u64> {
        self.damaged
            .union(&self.summary.reported)
            .filter(|line| !self.summary.accepted.contains(line))
            .copied()
            .collect()
    }
}
