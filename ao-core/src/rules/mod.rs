//! The decisions: a record, an input and the time go in; changes and the next step come out.
//!
//! `ao-actors` carries them out. Nothing here is covered by semantic versioning.

pub mod activity;
pub mod breaker;
pub mod briefing;
pub mod bulk;
pub mod endings;
pub mod feedback;
pub mod forge_watch;
pub mod guard;
pub mod lifecycle;
pub mod messages;
pub mod project;
pub mod pulls;
pub mod recipe;
pub mod record;
pub mod status;
pub mod steps;
pub mod waiting;

#[cfg(test)]
mod fixture;

use crate::{Cause, Change, Event, ProjectId, SessionId, Timestamp};

/// An event that the journal has yet to number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Draft {
    pub project: Option<ProjectId>,
    pub session: Option<SessionId>,
    pub change: Change,
    pub cause: Cause,
}

impl Draft {
    pub fn global(change: Change, cause: &Cause) -> Self {
        Self { project: None, session: None, change, cause: cause.clone() }
    }

    pub fn project(project: &ProjectId, change: Change, cause: &Cause) -> Self {
        Self { project: Some(project.clone()), ..Self::global(change, cause) }
    }

    pub fn session(session: &SessionId, change: Change, cause: &Cause) -> Self {
        Self { session: Some(session.clone()), ..Self::project(session.project(), change, cause) }
    }

    pub fn number(self, seq: u64, at: Timestamp) -> Event {
        Event {
            seq,
            at,
            change: self.change,
            project_id: self.project,
            session_id: self.session,
            cause: self.cause,
        }
    }
}
