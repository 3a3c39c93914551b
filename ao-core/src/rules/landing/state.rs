//! Where a session's landing stands, as its events add it up.

use serde::{Deserialize, Serialize};

use crate::{
    Cause, Change, Error, Event, Goal, LandingOrder, Timestamp,
    rules::backlog::state::takes_finish_back, text::short_commit,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Landing {
    pub pending: Option<Pending>,
    /// The latest order that has a result.
    pub last: Option<Finished>,
}

/// An order that has no result yet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    pub order: LandingOrder,
    pub cause: Cause,
    /// The number and the time of its event.
    pub seq: u64,
    pub at: Timestamp,
    pub stage: Stage,
    pub interruption: Option<Interruption>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Waiting,
    /// The base may have moved already, so nothing can call this off.
    Moving {
        from: String,
        to: String,
    },
    /// The forge will merge it.
    Scheduled,
}

/// What a later order for the session has done to its landing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Interruption {
    /// The session was stopped. The landing goes on when it is restored.
    Paused,
    /// The session was ended, or the order cancelled, for this cause.
    Withdrawn(Cause),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finished {
    pub order: LandingOrder,
    pub cause: Cause,
    /// The number and the time of the event with the result.
    pub seq: u64,
    pub at: Timestamp,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Landed { commit: String },
    Passed,
    Failed { error: Error, is_at_fault: bool },
}

impl Landing {
    pub fn apply(&mut self, event: &Event) {
        if let Change::LandingOrdered { order } = &event.change {
            let (order, cause, seq, at) =
                ((**order).clone(), event.cause.clone(), event.seq, event.at);
            self.pending =
                Some(Pending { order, cause, seq, at, stage: Stage::Waiting, interruption: None });
        }
        let Some(pending) = &mut self.pending else { return };
        let outcome = match &event.change {
            Change::MergeMade { commit, .. } => Outcome::Landed { commit: commit.clone() },
            Change::CheckPassed { .. } => Outcome::Passed,
            Change::LandingFailed { error, is_at_fault } => {
                Outcome::Failed { error: error.clone(), is_at_fault: *is_at_fault }
            }
            _ => return pending.apply(event),
        };
        let (seq, at) = (event.seq, event.at);
        self.last = self.pending.take().map(|Pending { order, cause, .. }| Finished {
            order,
            cause,
            seq,
            at,
            outcome,
        });
    }

    /// Whether the commit `head` is on its way to the base, or is the last to have got there.
    pub fn has_ordered(&self, head: &str) -> bool {
        let pending = self.pending.iter().map(|pending| &pending.order);
        let landed = self.last.iter().filter(|last| last.has_landed()).map(|last| &last.order);
        pending.chain(landed).any(|order| order.head == head && order.goal != Goal::Check)
    }

    /// The head that landed last on a local base, and the base's commit after that.
    pub fn landed_locally(&self) -> Option<(&String, &String)> {
        match self.last.as_ref().filter(|last| last.order.pull.is_none())? {
            Finished { order, outcome: Outcome::Landed { commit }, .. } => {
                Some((&order.head, commit))
            }
            _ => None,
        }
    }

    /// Whether the queue has an order of this session's to work on.
    pub fn is_under_way(&self) -> bool {
        self.pending.as_ref().is_some_and(|pending| !pending.is_paused())
    }

    /// The latest failure, if it is about the commit `head` and no order has followed it. If the
    /// head is not known, it is taken to be unchanged.
    pub fn failure_at(&self, head: Option<&str>) -> Option<(&Finished, &Error, bool)> {
        let last = self.last.as_ref().filter(|_| self.pending.is_none())?;
        let Outcome::Failed { error, is_at_fault } = &last.outcome else { return None };
        head.is_none_or(|head| head == last.order.head).then_some((last, error, *is_at_fault))
    }
}

impl Pending {
    fn apply(&mut self, event: &Event) {
        match (&event.change, &self.interruption) {
            (Change::BaseMoving { from, to }, _) => {
                self.stage = Stage::Moving { from: from.clone(), to: to.clone() }
            }
            (Change::BaseOutdated, _) => self.stage = Stage::Waiting,
            (Change::MergeScheduled, _) => self.stage = Stage::Scheduled,
            (_, Some(Interruption::Withdrawn(_))) => {}
            (Change::TerminationOrdered { .. } | Change::LandingCancelled, _) => {
                self.interruption = Some(Interruption::Withdrawn(event.cause.clone()))
            }
            (change, _) if self.order.is_automatic && takes_finish_back(change) => {
                self.interruption = Some(Interruption::Withdrawn(event.cause.clone()))
            }
            // A landing costs nothing.
            _ if matches!(event.cause, Cause::BudgetReached { .. }) => {}
            (Change::SuspendOrdered { .. }, _) => self.interruption = Some(Interruption::Paused),
            (Change::SleepOrdered, _) => self.interruption = None,
            (change, _) if change.is_restore() => self.interruption = None,
            _ => {}
        }
    }

    /// A pull request has no process here to stop, so only a local landing pauses.
    pub fn is_paused(&self) -> bool {
        self.interruption == Some(Interruption::Paused)
            && self.stage == Stage::Waiting
            && self.order.pull.is_none()
    }

    /// Who has called the order off, unless that came too late.
    pub fn withdrawn_by(&self) -> Option<&Cause> {
        match (&self.interruption, &self.stage) {
            (Some(Interruption::Withdrawn(cause)), Stage::Waiting | Stage::Scheduled) => {
                Some(cause)
            }
            _ => None,
        }
    }

    /// Whether it can go into the next candidate for a local base.
    pub fn is_ready(&self) -> bool {
        self.order.pull.is_none() && self.stage == Stage::Waiting && self.interruption.is_none()
    }

    /// How it stands, given the step that the queue is working on for it.
    pub fn describe(&self, step: Option<&str>) -> String {
        match (&self.stage, &self.order.pull) {
            _ if self.is_paused() => "its landing waits until it is restored".to_owned(),
            (Stage::Scheduled, Some(pull)) => {
                format!("the forge will merge #{} when its rules are met", pull.number)
            }
            (_, Some(pull)) if self.order.is_automatic => {
                format!("#{} lands when the forge's checks and rules allow", pull.number)
            }
            (_, Some(pull)) => format!("merging pull request #{}", pull.number),
            (Stage::Moving { .. }, None) => "moving its base".to_owned(),
            (_, None) => step.unwrap_or("waits in the landing queue").to_owned(),
        }
    }
}

impl Finished {
    pub fn has_landed(&self) -> bool {
        matches!(self.outcome, Outcome::Landed { .. })
    }

    pub fn describe(&self) -> String {
        match (&self.outcome, self.order.goal) {
            (Outcome::Landed { commit }, Goal::LandUnchecked) => {
                format!("landed at {}, with no check", short_commit(commit))
            }
            (Outcome::Landed { commit }, _) => format!("landed at {}", short_commit(commit)),
            (Outcome::Passed, _) => "passed the checks".to_owned(),
            (Outcome::Failed { error, .. }, _) => error.message.clone(),
        }
    }
}
