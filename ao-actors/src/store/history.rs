//! Reading events: those that have been, and those to come.

use std::{collections::VecDeque, io};

use ao_core::{Error, Event, ProjectId, Result, SessionId, Timestamp};
use futures_util::{Stream, stream};
use tokio::sync::watch;

use super::{
    Records,
    journal::{self, Position},
    keys,
    records::Observed,
    session_events,
};

/// How many events a stream reads at a time.
const PAGE: usize = 32;

/// Which events to read. The default is all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct EventFilter {
    /// Only those of this session.
    pub session: Option<SessionId>,
    /// Only those of this project and its sessions.
    pub project: Option<ProjectId>,
    /// Only those from this instant on.
    pub since: Option<Timestamp>,
    /// Only those with a higher number than this.
    pub after: u64,
    /// Only this many, the latest of the rest.
    pub last: Option<usize>,
}

impl EventFilter {
    /// Narrows it to one session.
    pub fn session(self, session: SessionId) -> Self {
        Self { session: Some(session), ..self }
    }

    /// Narrows it to one project.
    pub fn project(self, project: ProjectId) -> Self {
        Self { project: Some(project), ..self }
    }

    /// Narrows it to the events from this instant on.
    pub fn since(self, since: Timestamp) -> Self {
        Self { since: Some(since), ..self }
    }

    /// Narrows it to the latest `count` events.
    pub fn last(self, count: usize) -> Self {
        Self { last: Some(count), ..self }
    }

    /// Narrows it to the events with a higher number than `after`.
    pub fn after(self, after: u64) -> Self {
        Self { after, ..self }
    }

    /// Whether the event passes, `last` aside.
    pub fn matches(&self, event: &Event) -> bool {
        event.seq > self.after
            && (self.session.is_none() || self.session == event.session_id)
            && (self.project.is_none() || self.project == event.project_id)
            && self.since.is_none_or(|since| event.at >= since)
    }
}

impl Records {
    /// The events that `filter` lets through, oldest first.
    pub fn events(&self, filter: &EventFilter) -> Result<Vec<Event>> {
        let Some(last) = filter.last else { return Ok(self.page(filter, usize::MAX)?.0) };
        // Look ever further back, so that a short tail does not cost the whole history.
        let mut reach = last as u64;
        loop {
            let after = filter.after.max(self.last_seq().saturating_sub(reach));
            let (mut events, _) =
                self.page(&EventFilter { after, ..filter.clone() }, usize::MAX)?;
            if events.len() >= last || after == filter.after {
                return Ok(events.split_off(events.len().saturating_sub(last)));
            }
            reach = reach.saturating_mul(16);
        }
    }

    /// Up to `most` events, and the number of the last event that was looked at.
    fn page(&self, filter: &EventFilter, most: usize) -> Result<(Vec<Event>, u64)> {
        let (seq, end) = {
            let projection = self.projection();
            if projection.summary.seq <= filter.after
                || projection.recent.front().is_some_and(|oldest| oldest.seq <= filter.after + 1)
            {
                let newer = projection
                    .recent
                    .range(projection.recent.partition_point(|event| event.seq <= filter.after)..);
                let events = newer.filter(|event| filter.matches(event)).take(most).cloned();
                return Ok(paged(events.collect(), most, projection.summary.seq.max(filter.after)));
            }
            (projection.summary.seq, projection.summary.end.offset)
        };
        let path = self.home().journal();
        let unreadable = |error: io::Error| Error::io("read", &path, &error);
        let mut events = Vec::new();
        if let Some(id) = &filter.session {
            for offset in self.query(|projection| {
                session_events::offsets(&projection.index, id, filter.after, seq)
            })? {
                events.extend(
                    journal::line_at(&path, offset)
                        .map_err(unreadable)?
                        .and_then(|line| line.event())
                        .filter(|event| filter.matches(event)),
                );
                if events.len() == most {
                    break;
                }
            }
            return Ok(paged(events, most, seq));
        }
        let nearby = keys::checkpoint(filter.after.saturating_sub(4 * keys::CHECKPOINT_EVERY))
            ..keys::checkpoint(filter.after + 1);
        let offset =
            self.query(|projection| projection.offsets(nearby.clone()))?.pop().unwrap_or(0);
        for line in journal::lines(&path, Position { offset, lines: 0 }).map_err(unreadable)? {
            let line = line.map_err(unreadable)?;
            if line.offset >= end {
                break;
            }
            events.extend(line.event().filter(|event| filter.matches(event)));
            if events.len() == most {
                break;
            }
        }
        Ok(paged(events, most, seq))
    }

    /// The events that `filter` lets through, `last` aside: first those in the journal, then each
    /// new one. A snapshot from [`Records::read`] gets no new ones, so there the stream ends.
    pub fn follow(&self, filter: EventFilter) -> Events {
        Events { records: self.clone(), changes: self.changes(), filter, ready: VecDeque::new() }
    }

    pub(crate) fn changes(&self) -> Changes {
        Changes(self.subscribe())
    }
}

/// A full page ends at its last event. Any other has looked at every event up to `newest`.
fn paged(events: Vec<Event>, most: usize, newest: u64) -> (Vec<Event>, u64) {
    let end = events.last().filter(|_| events.len() == most).map_or(newest, |last| last.seq);
    (events, end)
}

/// The journal's events in order, with none twice, and none lost but in
/// [damaged lines](Records::damaged_lines).
///
/// It reads from the journal at its own pace, so a slow reader holds nothing up and misses nothing.
#[derive(Debug)]
pub struct Events {
    records: Records,
    changes: Changes,
    filter: EventFilter,
    ready: VecDeque<Event>,
}

impl Events {
    /// Waits for the next event. After the supervisor's last, it returns `None`. It is cancel-safe.
    pub async fn next(&mut self) -> Option<Result<Event>> {
        let mut is_open = true;
        loop {
            match self.ready() {
                Ok(None) if is_open => is_open = self.changed().await,
                next => return next.transpose(),
            }
        }
    }

    /// The same events as a [`Stream`].
    pub fn into_stream(self) -> impl Stream<Item = Result<Event>> + Send + Unpin + use<> {
        Box::pin(stream::unfold(self, |mut events| async { Some((events.next().await?, events)) }))
    }

    /// The next event, if it has happened.
    pub(crate) fn ready(&mut self) -> Result<Option<Event>> {
        if self.ready.is_empty() {
            let (events, seq) = self.records.page(&self.filter, PAGE)?;
            (self.ready, self.filter.after) = (events.into(), seq);
        }
        Ok(self.ready.pop_front())
    }

    pub(crate) async fn changed(&mut self) -> bool {
        self.changes.changed().await
    }
}

/// Word that something a reader can see may have changed: an event, or a status, which is no event.
#[derive(Debug)]
pub struct Changes(watch::Receiver<Observed>);

impl Changes {
    /// Waits for a change since the last call; any number of them count as one. It returns `false`
    /// once the supervisor has shut down.
    pub async fn changed(&mut self) -> bool {
        let was_closed = self.0.borrow().is_closed;
        !was_closed && self.0.changed().await.is_ok()
    }
}
