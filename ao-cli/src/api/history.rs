//! What `why` and `log` read. The daemon answers from its records, and a command that finds no
//! daemon answers in the same way from the journal.

use ao_actors::{EventFilter, Records};
use ao_core::{Change, Error, ErrorCode, Event, ProjectId, Result, SessionId};

use super::replies::{Log, Moment, Timeline, Why};
use super::requests::LogQuery;

pub(crate) fn why(records: &Records, name: &str) -> Result<Why> {
    let session = records.session(name)?;
    let filter = EventFilter::default().session(session.id.clone());
    Ok(Why { events: records.events(&filter)?, session, damaged_lines: records.damaged_lines() })
}

pub(crate) fn timeline(records: &Records, name: &str) -> Result<Timeline> {
    let in_words = |event: Event| Moment {
        at: event.at,
        what: event.change.to_string(),
        because: event.cause.to_string(),
        is_trouble: is_trouble(&event),
        cause: event.cause,
    };
    Ok(Timeline { moments: why(records, name)?.events.into_iter().map(in_words).collect() })
}

/// Whether the event should stand out from the others.
pub(crate) fn is_trouble(event: &Event) -> bool {
    if let Change::TeardownCommandsFinished { commands } = &event.change {
        return commands.iter().any(|command| command.failure.is_some());
    }
    matches!(
        event.change,
        Change::OrderRefused { .. }
            | Change::BreakerOpened { .. }
            | Change::JournalDamaged { .. }
            | Change::TeardownStuck { .. }
            | Change::RestoreFailed { .. }
            | Change::LandingFailed { .. }
    )
}

pub(crate) fn log(records: &Records, query: &LogQuery) -> Result<Log> {
    // Read first, so that whoever goes on from it misses no event that is written meanwhile.
    let last_seq = records.last_seq();
    let events = records.events(&filter(records, query)?)?;
    let last_seq = events.last().map_or(last_seq, |last| last.seq.max(last_seq));
    Ok(Log { events, last_seq, damaged_lines: records.damaged_lines() })
}

pub(crate) fn filter(records: &Records, query: &LogQuery) -> Result<EventFilter> {
    let mut filter = EventFilter::default();
    filter.session = query.session.as_deref().map(|name| session_id(records, name)).transpose()?;
    filter.project = query.project.as_deref().map(|id| project_id(records, id)).transpose()?;
    filter.since = query.since;
    filter.after = query.after.unwrap_or(0);
    filter.last = query.last;
    Ok(filter)
}

/// A purged session has no record, but its events can still be asked for.
fn session_id(records: &Records, name: &str) -> Result<SessionId> {
    records.session(name).map(|session| session.id).or_else(|unknown| {
        let id = name.parse().ok().filter(|id: &SessionId| {
            has_events(records, EventFilter::default().session(id.clone()))
        });
        id.ok_or(unknown)
    })
}

/// The same goes for a removed project.
pub(crate) fn project_id(records: &Records, id: &str) -> Result<ProjectId> {
    let id: ProjectId = id.parse()?;
    if has_events(records, EventFilter::default().project(id.clone())) {
        return Ok(id);
    }
    Err(Error::new(ErrorCode::ProjectNotFound, format!("there is no project {id}"))
        .hint("`ao project ls` lists the projects"))
}

fn has_events(records: &Records, filter: EventFilter) -> bool {
    records.events(&filter.last(1)).is_ok_and(|events| !events.is_empty())
}
