//! The reader's side of the store: what the journal adds up to, and what has been seen since.

use std::{collections::HashMap, path::Path, sync::Arc};

use ao_core::{
    Error, ErrorCode, InboxItem, ProjectId, Result, SessionId, SessionInfo, Timestamp, Usage,
    ports::{Branch, Runtime, Seat},
    rules::{
        admission,
        backlog::dependencies::{self, Other},
        inbox,
        record::Record,
        status::{self, Facts},
        steps,
    },
};
use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use tokio::sync::watch;

use super::{
    index::{DirtyMarker, Index, IndexError},
    projection::Projection,
    recovery,
};
use crate::{
    clock::now,
    files::{DataFolder, ledgers},
};

/// Every read of sessions, projects and events. None of them waits for tmux, git or an actor.
///
/// [`Supervisor::records`](crate::Supervisor::records) gives a view that stays current.
/// [`Records::read`] gives a snapshot of a data folder that another process owns, or that none does.
#[derive(Clone, Debug)]
pub struct Records(Arc<Inner>);

#[derive(Debug)]
struct Inner {
    home: DataFolder,
    projection: RwLock<Projection>,
    /// Every change to the projection is followed by one here, so this is all that a waiter watches.
    seen: watch::Sender<Observed>,
    runtime: Option<Arc<dyn Runtime>>,
}

/// What this supervisor has observed, and the journal does not hold.
#[derive(Debug, Default)]
pub(crate) struct Observed {
    pub(crate) facts: HashMap<SessionId, Facts>,
    pub(crate) branches: HashMap<SessionId, Branch>,
    pub(crate) queues: HashMap<ProjectId, QueueFacts>,
    pub(crate) not_watched: HashMap<ProjectId, Error>,
    pub(crate) runtime_problem: Option<Error>,
    pub(crate) store_problem: Option<Error>,
    pub(crate) leftovers: Vec<Error>,
    pub(crate) is_closed: bool,
}

/// What a project's landing queue has, and what holds it up.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct QueueFacts {
    /// The seat of its commands, and the first session whose work they last ran on.
    pub(crate) seat: Option<(Seat, SessionId)>,
    pub(crate) port_base: Option<u16>,
    /// The numbers of the orders that it is working on, and what it is doing with them.
    pub(crate) step: Option<(Vec<u64>, String)>,
    /// A failure that could not be stored as the result of an order.
    pub(crate) problem: Option<Error>,
}

impl Records {
    /// Reads the journal in `home`, taking no lock and changing nothing. What only a running
    /// supervisor knows, such as whether an agent is working, is not in it.
    ///
    /// # Errors
    ///
    /// A folder with no journal is refused, so that a wrong path does not read as an empty fleet.
    pub fn read(home: impl AsRef<Path>) -> Result<Self> {
        let home = DataFolder::find(home.as_ref())?;
        if matches!(home.journal().try_exists(), Ok(false)) {
            let message = format!("{} has no journal", home.path().display());
            return Err(Error::new(ErrorCode::InvalidInput, message)
                .hint("give a data folder that a supervisor has used"));
        }
        let projection = Projection::replay(&home.journal(), u64::MAX)
            .map_err(|error| Error::io("read", &home.journal(), &error))?;
        let records = Self::new(home, projection, None);
        records.observe(|seen| seen.is_closed = true);
        Ok(records)
    }

    /// The number of the latest event.
    pub fn last_seq(&self) -> u64 {
        self.projection().summary.seq
    }

    /// The numbers of the journal's lines that were found unreadable, and that no person has
    /// accepted. What they held is missing from every event list and session.
    pub fn damaged_lines(&self) -> Vec<u64> {
        self.projection().damage()
    }

    /// The session's last saved screen and scrollback, or the output of its failed set-up.
    pub fn saved_output(&self, session: &SessionId) -> String {
        self.home().session(session).screen()
    }

    pub(super) fn new(
        home: DataFolder,
        projection: Projection,
        runtime: Option<Arc<dyn Runtime>>,
    ) -> Self {
        Self(Arc::new(Inner {
            home,
            projection: RwLock::new(projection),
            seen: watch::Sender::default(),
            runtime,
        }))
    }

    pub(crate) fn home(&self) -> &DataFolder {
        &self.0.home
    }

    pub(super) fn projection(&self) -> RwLockReadGuard<'_, Projection> {
        self.0.projection.read()
    }

    pub(super) fn projection_mut(&self) -> RwLockWriteGuard<'_, Projection> {
        self.0.projection.write()
    }

    /// Asks the index. If it fails, it is built again and asked once more.
    pub(super) fn query<T>(&self, ask: impl Fn(&Projection) -> Result<T, IndexError>) -> Result<T> {
        let first = ask(&self.projection());
        first.or_else(|error| {
            let mut projection = self.projection_mut();
            self.rebuild_index(&mut projection, &error)?;
            ask(&projection).map_err(|IndexError(why)| {
                Error::io("index", &self.home().journal(), &std::io::Error::other(why))
            })
        })
    }

    /// Puts an index from the journal, in memory, in place of one that has failed. The active records
    /// stay: they may know of a pin that a damaged line has lost. The next start repairs sled.
    pub(super) fn rebuild_index(
        &self,
        projection: &mut Projection,
        IndexError(why): &IndexError,
    ) -> Result<()> {
        let journal = self.home().journal();
        if matches!(projection.index, Index::Sled(_)) {
            tracing::warn!("the index is built again from the journal, because {why}");
            DirtyMarker::of(&self.home().index()).set();
        }
        let replayed = Projection::replay(&journal, projection.summary.end.offset)
            .map_err(|error| Error::io("read", &journal, &error))?;
        for (id, project) in &mut projection.summary.projects {
            project.terminated =
                replayed.summary.projects.get(id).map_or(0, |project| project.terminated);
        }
        projection.damaged.extend(replayed.damaged);
        projection.index.replace(replayed.index);
        Ok(())
    }

    /// Reads the whole journal, to find damage that nothing has met yet. Of the index it only counts
    /// the endings: a bad record is mended when it is read, and sled would keep most of them in memory.
    pub(crate) fn verify(&self) -> Result<()> {
        let (journal, end) = (self.home().journal(), self.projection().summary.end.offset);
        let damaged = recovery::damaged_lines(&journal, end)
            .map_err(|error| Error::io("read", &journal, &error))?;
        self.projection_mut().damaged.extend(damaged);
        self.query(Projection::verify_endings)
    }

    /// The damaged lines that the journal itself does not tell of yet.
    pub(crate) fn unreported_damage(&self) -> Vec<u64> {
        let projection = self.projection();
        projection.damaged.difference(&projection.summary.reported).copied().collect()
    }

    pub(crate) fn observed<T>(&self, read: impl FnOnce(&Observed) -> T) -> T {
        read(&self.0.seen.borrow())
    }

    /// Notes an observation, and wakes whoever waits for a change.
    pub(crate) fn observe(&self, change: impl FnOnce(&mut Observed)) {
        self.0.seen.send_modify(change);
    }

    pub(crate) fn facts(&self, id: &SessionId) -> Facts {
        self.observed(|seen| seen.facts.get(id).cloned().unwrap_or_default())
    }

    /// Whether the restart policy will start the session's dead agent again.
    pub(crate) fn is_restarting(&self, record: &Record) -> bool {
        steps::restart_at(record, self.facts(record.id()).restarts).is_some()
    }

    /// Changes a session's facts, and wakes nobody if that changed nothing.
    pub(crate) fn update_facts(&self, id: &SessionId, change: impl FnOnce(&mut Facts)) {
        self.0.seen.send_if_modified(|seen| {
            let facts = seen.facts.entry(id.clone()).or_default();
            let before = facts.clone();
            change(facts);
            *facts != before
        });
    }

    /// The same for the facts of a project's landing queue.
    pub(crate) fn update_queue(&self, id: &ProjectId, change: impl FnOnce(&mut QueueFacts)) {
        self.0.seen.send_if_modified(|seen| {
            let facts = seen.queues.entry(id.clone()).or_default();
            let before = facts.clone();
            change(facts);
            *facts != before
        });
    }

    pub(crate) fn queue_problem(&self, id: &ProjectId) -> Option<Error> {
        self.observed(|seen| seen.queues.get(id)?.problem.clone())
    }

    /// What the landing queue is doing with the session's order.
    pub(crate) fn landing_step(&self, record: &Record) -> Option<String> {
        let order = record.landing.pending.as_ref()?.seq;
        let (orders, step) =
            self.observed(|seen| seen.queues.get(record.id().project())?.step.clone())?;
        orders.contains(&order).then_some(step)
    }

    pub(super) fn subscribe(&self) -> watch::Receiver<Observed> {
        self.0.seen.subscribe()
    }

    pub(super) fn inbox_item(&self, record: &Record) -> Option<InboxItem> {
        let (facts, problem) =
            (self.all_facts(record), self.observed(|it| it.runtime_problem.clone()));
        inbox::item(
            record,
            &facts,
            &status::describe_as_if_awake(record, &facts, problem.as_ref(), None),
        )
    }

    pub(crate) fn describe(&self, record: &Record) -> SessionInfo {
        let address = self.0.runtime.as_ref().and_then(|runtime| runtime.address(record.id()));
        let facts = self.all_facts(record);
        self.observed(|seen| {
            status::describe(record, &facts, seen.runtime_problem.as_ref(), address)
        })
    }

    /// The session's own facts, with those that follow from the landing queue and from other sessions.
    pub(crate) fn all_facts(&self, record: &Record) -> Facts {
        let blocked_by = dependencies::blocked_by(record, &|id| self.other(id));
        let (landing_step, held_until) = (self.landing_step(record), self.held_until(record));
        let usage = self.usage_of(record);
        Facts { landing_step, blocked_by, held_until, usage, ..self.facts(record.id()) }
    }

    /// The session's totals, from memory if its actor has read them.
    pub(crate) fn usage_of(&self, record: &Record) -> Option<Usage> {
        let may_have_ledger = record.launch > 0 && record.harness != ao_core::agent::COMMAND;
        let known = self.observed(|seen| seen.facts.get(record.id())?.usage.clone());
        known.or_else(|| may_have_ledger.then(|| ledgers::totals(self.home(), record.id()))?)
    }

    /// Until when this agent is at the limit of its plan, if it is.
    pub(crate) fn limited_until(&self, agent: &str) -> Option<Timestamp> {
        self.projection().summary.limits.get(agent).copied().filter(|until| *until > now())
    }

    /// Until when that limit holds the session in the queue.
    pub(crate) fn held_until(&self, record: &Record) -> Option<Timestamp> {
        (admission::heeds_limits(record) && record.site.host.is_none() && !record.needs_host)
            .then(|| self.limited_until(&record.harness))?
    }

    /// A session that another depends on, unless it has been purged.
    pub(crate) fn other(&self, id: &SessionId) -> Option<Other> {
        let record = self.query(|projection| projection.record(id)).ok()??;
        Some(self.observed(|seen| {
            let none = Facts::default();
            let facts = seen.facts.get(id).unwrap_or(&none);
            Other {
                is_merged: facts.is_merged,
                head: status::head(&record, facts).map(str::to_owned),
                record: record.clone(),
            }
        }))
    }
}

pub(crate) fn shut_down() -> Error {
    Error::new(ErrorCode::Unavailable, "the supervisor shut down before that was finished")
        .hint("start it again; `ao log` shows how far it got")
}
