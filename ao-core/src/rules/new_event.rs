//! An event before it is written to the journal.

use crate::{Cause, Change, Event, ProjectId, SessionId, Timestamp};

/// An event that the journal has yet to number.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NewEvent {
    pub project: Option<ProjectId>,
    pub session: Option<SessionId>,
    pub change: Change,
    pub cause: Cause,
}

impl NewEvent {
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
