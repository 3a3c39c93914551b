//! The terms of orders for sessions that exist, one at a time or in bulk.

use serde::{Deserialize, Serialize};

use crate::{Environment, Error, ProjectId, Result, SessionInfo, Timestamp};

/// The longest message, in bytes.
pub const LONGEST_MESSAGE: usize = 1024 * 1024;

/// The terms of a kill.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Kill {
    /// End it though it is pinned. Agents cannot.
    pub force: bool,
    /// End it though it is an orchestrator.
    pub include_orchestrator: bool,
    /// A script or API client vouches for this order, so the breaker does not count it.
    pub confirmed: bool,
}

impl Kill {
    /// Terms that override a pin.
    pub fn forced() -> Self {
        Self { force: true, ..Self::default() }
    }
}

/// The terms of a restore.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Restore {
    /// Begin a new conversation, with the first prompt.
    pub fresh: bool,
    /// Tell an agent that was stopped in mid-turn to go on.
    pub go_on: bool,
    /// The restorer's environment. Only what belongs to a login is taken from it, unless
    /// `refresh_env` is set or the session's own has expired.
    pub environment: Option<Environment>,
    /// Replace the session's environment with that one.
    pub refresh_env: bool,
    /// Only undo its termination: a session that had exited or was stopped before that gets its
    /// worktree back, and no agent is started. [`Action::RestoreSince`] sets this, unless `fresh` is set.
    pub undo: bool,
    /// Bring a terminated session of a host back on this machine, with a new conversation.
    pub here: bool,
}

/// The terms of a switch. What is `None` stays as it is, or is as the session last had it with that agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
#[must_use]
pub struct Switch {
    /// The agent's profile.
    #[serde(rename = "harness")]
    pub agent: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The permission mode.
    pub permission: Option<String>,
}

/// A message for an agent.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Message {
    /// The text.
    pub text: String,
    /// Type it as it is, so that the agent may read it as a command or as keys. That can end the
    /// agent, so the guard treats it like a kill, on the [`terms`](Self::terms) below.
    pub raw: bool,
    /// The terms of a raw message. A pinned session needs [`Kill::forced`].
    pub terms: Kill,
    /// Hold it until the agent is idle, so that it begins a turn of its own.
    pub when_idle: bool,
    /// Type it, and the messages that wait before it, although the input box is not found on the
    /// agent's screen or seems to hold a draft. With no text, only those messages are typed.
    /// An agent may not ask for this.
    pub anyway: bool,
}

impl<T: Into<String>> From<T> for Message {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// What a bulk order does, and to which sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Terminates all that are not terminated.
    Kill,
    /// Terminates the exited, and finishes unfinished teardowns.
    Cleanup,
    /// Suspends those that are starting, running or asleep.
    Stop,
    /// Restores the stopped. Those that were asleep before that go back to sleep.
    Restore(Restore),
    /// Restores all that exited, stopped or were terminated at this instant or later. A terminated
    /// session comes back [as it was](Restore::undo).
    RestoreSince(Timestamp, Restore),
    /// Purges those that were terminated before this instant.
    Purge(Timestamp),
    /// The same, but only those whose work was merged.
    PurgeMerged(Timestamp),
}

/// A bulk order.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Sweep {
    /// What to do.
    pub action: Action,
    /// Only in this project.
    pub project: Option<ProjectId>,
    /// Include pinned sessions.
    pub force: bool,
    /// Include orchestrators in a kill or cleanup.
    pub include_orchestrator: bool,
}

impl Sweep {
    /// The order for every project, sparing pins and orchestrators.
    pub fn new(action: Action) -> Self {
        Self { action, project: None, force: false, include_orchestrator: false }
    }

    /// Narrows it to one project.
    pub fn project(self, project: ProjectId) -> Self {
        Self { project: Some(project), ..self }
    }

    /// Includes pinned sessions.
    pub fn forced(self) -> Self {
        Self { force: true, ..self }
    }
}

/// What a bulk order would do, or has done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Plan {
    /// The sessions that it would change, or did.
    pub sessions: Vec<SessionInfo>,
    /// Those that the guard spares.
    pub skipped: Vec<Left>,
    /// Those for which it was tried, and failed.
    pub failed: Vec<Left>,
}

impl Plan {
    /// The plan itself, unless the order failed for some session.
    ///
    /// # Errors
    ///
    /// The first of [`failed`](Self::failed).
    pub fn into_result(self) -> Result<Self> {
        match self.failed.first() {
            Some(left) => Err(left.error.clone()),
            None => Ok(self),
        }
    }
}

/// A session that a bulk order left, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Left {
    /// The session.
    pub session: SessionInfo,
    /// Why, and what to do.
    pub error: Error,
}

impl Left {
    #[doc(hidden)]
    pub fn new(session: SessionInfo, error: Error) -> Self {
        Self { session, error }
    }
}
