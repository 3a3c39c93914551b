//! Where a session's task stands, as its events add it up.

use serde::{Deserialize, Serialize};

use crate::{Cause, Change, Delivery, Event, Finish, NewSession, Opening, SessionId, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Work {
    pub task_key: Option<String>,
    pub after: Vec<SessionId>,
    /// Those of them that it still waits for.
    pub unmet: Vec<SessionId>,
    /// Whether it is to start whatever it waits for, but for a place under `max_running`.
    pub is_waived: bool,
    pub stacked_on: Option<SessionId>,
    /// Whether it has waited, so that nobody watches its start.
    pub has_waited: bool,
    /// Whether the commit to start from has yet to be chosen.
    pub needs_base: bool,
    pub started_at: Option<Timestamp>,
    /// Who has asked for it to land by itself.
    pub land: Option<Cause>,
    /// Its finished work, with the number of that event, until that is taken back.
    pub finish: Option<(Finish, u64)>,
    pub attempts: Vec<SessionId>,
    /// The attempt that has landed in its place.
    pub winner: Option<SessionId>,
    /// Whether it has been restored since then, and so is not ended again.
    pub is_kept_after_losing: bool,
}

impl Work {
    pub fn new(spawned: &NewSession, cause: &Cause) -> Self {
        Self {
            task_key: spawned.task_key.clone(),
            after: spawned.after.clone(),
            unmet: spawned.after.clone(),
            stacked_on: spawned.stacked_on.clone().or_else(|| owner_of_branch(&spawned.site.base)),
            has_waited: spawned.queued,
            needs_base: spawned.queued,
            land: spawned.land.then(|| cause.clone()),
            attempts: spawned.attempts.clone(),
            ..Self::default()
        }
    }

    pub fn apply(&mut self, event: &Event) {
        match &event.change {
            Change::DependencyMet { dependency } => self.unmet.retain(|id| id != dependency),
            Change::WaitWaived => (self.unmet, self.is_waived) = (Vec::new(), true),
            Change::BaseChosen { .. } | Change::WorktreeMade { .. } => self.needs_base = false,
            Change::StandbyOutdated { .. } => self.needs_base = true,
            Change::Restacked { stacked_on, .. } => self.stacked_on.clone_from(stacked_on),
            Change::AgentLaunching { opening, .. } => {
                self.started_at.get_or_insert(event.at);
                self.finish.take_if(|_| *opening != Opening::Resumed);
            }
            Change::WorkFinished { finish } => self.finish = Some(((**finish).clone(), event.seq)),
            Change::AttemptLost { winner } => self.winner = Some(winner.clone()),
            change if takes_finish_back(change) => self.finish = None,
            change if change.is_restore() => self.is_kept_after_losing = self.winner.is_some(),
            _ => {}
        }
    }

    pub fn finished(&self) -> Option<&Finish> {
        self.finish.as_ref().map(|(finish, _)| finish)
    }

    /// The attempt whose landing is to end this session.
    pub fn lost_to(&self) -> Option<&SessionId> {
        self.winner.as_ref().filter(|_| !self.is_kept_after_losing)
    }
}

/// Whether the agent has more to do after this. A message that was queued earlier counts when it is typed.
pub fn takes_finish_back(change: &Change) -> bool {
    matches!(
        change,
        Change::WorkResumed
            | Change::MessageQueued { .. }
            | Change::MessageMoved { delivery: Delivery::Sending, .. }
    )
}

/// The session that `ao` made a branch of this name for.
pub fn owner_of_branch(branch: &str) -> Option<SessionId> {
    let (_, rest) = branch
        .split_once('/')
        .filter(|(folder, _)| crate::ports::BRANCH_FOLDERS.contains(folder))?;
    rest.split_once('/')?.0.parse().ok()
}
