//! What each actor can be asked to do.

use std::sync::Arc;

use ao_core::{
    Cause, Change, Kill, LandingOrder, Message, NewSession, ProjectId, Restore, Result, SessionId,
    Switch,
    ports::{Observation, Repo},
    rules::{
        breaker,
        guard::Terms,
        lifecycle::{self, Order},
        messages,
        pulls::Occasion,
        record::{Phase, Record},
    },
};

use super::{envelope::Reply, pending_restores::PendingRestore};

#[derive(Debug)]
pub(crate) enum RootRequest {
    Project(ProjectId, ProjectRequest),
    AddProject(Repo, Option<ProjectId>, Reply<ProjectId>),
}

#[derive(Debug)]
pub(crate) enum ProjectRequest {
    Session(SessionId, SessionRequest, Reply<Accepted>),
    Landing(LandingRequest),
    /// They are stored in one write, or not at all.
    Spawn(Vec<NewSession>, Reply<()>),
    Trust(String, Reply<()>),
    ResetBreaker(Reply<()>),
    Remove(Reply<()>),
}

#[derive(Debug)]
pub(crate) enum LandingRequest {
    /// The orders are stored in one write, so that they can share a run of the checks.
    Admit(Vec<NewOrder>, Reply<Vec<Result<Admitted>>>),
    Cancel(SessionId, Reply<()>),
    /// Asks whether a removed project's queue has gone.
    CleanUp(Reply<()>),
}

#[derive(Debug)]
pub(crate) struct NewOrder {
    pub(crate) session: SessionId,
    pub(crate) order: LandingOrder,
    /// The number of the last event when its caller found that the work had not landed.
    pub(crate) checked_at: u64,
}

/// An order that is in the landing queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Admitted {
    /// Its result is in the events after this one.
    pub(crate) seq: u64,
    /// Whether it was there already.
    pub(crate) is_repeat: bool,
}

#[derive(Debug)]
pub(crate) enum SessionRequest {
    /// The actor fills in whether the worktree is locked, and what the agent is doing.
    Order(Order),
    Restore(Restore, Option<PendingRestore>),
    /// An automatic ending, which is dropped unless its cause still holds.
    End,
    /// With what a new agent is to be told.
    Switch(Switch, String),
    Rename(String),
    Send(Message),
    /// The work is finished, with this report.
    Done(Option<String>),
    /// A review comment on this line of this file.
    Comment {
        path: String,
        line: u32,
        text: String,
    },
    /// Sends the comments, after this text.
    Review(Option<String>),
    /// Other sessions have changed in a way that concerns this one.
    FollowOthers,
    /// A worker has left news for this orchestrator.
    ReadNews,
    /// Signals are waiting.
    ReadSignals,
    MarkSeen,
    /// Something has changed that an automatic ending, or the feedback of a landing, depends on.
    Reconsider,
    /// What a forge shows of the session's pull requests and issue.
    Observation(Box<Observation>, Occasion),
    /// The host of this terminating session is gone for good.
    GiveUpHost,
    /// A change that needs no decision of the actor's.
    Store(Change),
}

/// The session just after it took an order.
#[derive(Debug)]
pub(crate) struct Accepted {
    pub(crate) record: Arc<Record>,
    /// What comes of the order is in the events after this one.
    pub(crate) seq: u64,
}

impl SessionRequest {
    /// The terms, if this would end a session that may be alive.
    pub(crate) fn ending_terms(&self) -> Option<Terms> {
        match self {
            Self::Order(Order::Terminate(terms)) => Some(*terms),
            Self::End => Some(Terms::default()),
            Self::Send(message) if message.raw && breaker::ends_agent(&message.text) => {
                Some(Terms { kill: message.terms, ..Terms::default() })
            }
            _ => None,
        }
    }

    /// Refuses what a terminating session would refuse. Its actor takes no order during a step of
    /// the teardown, and the caller need not wait for that to hear no.
    pub(crate) fn check_while_terminating(&self, record: &Record, cause: &Cause) -> Result<()> {
        match self {
            _ if !matches!(record.phase, Phase::Terminating(_)) => Ok(()),
            Self::Send(message) => messages::accept(record, message),
            Self::Order(order @ (Order::Pin | Order::Purge(_))) => {
                lifecycle::decide(record, order.clone(), cause).map(drop)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn kill(kill: Kill) -> Self {
        Self::Order(Order::Terminate(Terms { kill, ..Terms::default() }))
    }
}
