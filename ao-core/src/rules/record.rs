//! A session's record: the state that results from applying its events in order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    backlog::state::Work, landing::state::Landing, message_queue::MessageQueue, pulls::Pulls,
    review::Review,
};
use crate::{
    AgentChoice, Cause, CommandResult, Error, Kind, NetworkRule, NewSession, Opening, Report,
    SessionId, State, TeardownStep, Timestamp,
    ports::{Ended, Exit, Marker, PullState, Saved, Seat, Site},
};

pub(super) const HOST_GIVEN_UP: &str =
    "its host was given up, so its uncommitted work and any process of it stay there";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    pub site: Site,
    pub marker: Marker,
    pub name: Option<String>,
    pub summary: String,
    pub kind: Kind,
    pub harness: String,
    pub reports: bool,
    pub spawned_by: Option<SessionId>,
    pub port_base: u16,
    pub warnings: Vec<String>,
    /// The addresses that its sandbox has refused, each with the time of the first try.
    pub refused_addresses: Vec<(NetworkRule, Timestamp)>,
    /// Whether a host is to be chosen for it when it leaves the queue.
    pub needs_host: bool,
    pub created_at: Timestamp,
    pub pinned: bool,

    pub phase: Phase,
    /// Why, and when, the phase last changed.
    pub cause: Cause,
    pub since: Timestamp,
    /// Why the latest restore left the phase as it was.
    pub failed_restore: Option<Error>,
    /// Whether it has never had a place under `max_running`. A restore then puts it back in the queue.
    pub is_unadmitted: bool,
    /// What undoing its termination brings back, if it was exited or stopped before that.
    pub before_termination: Option<Box<Prior>>,
    /// When its termination was last undone.
    pub undone_at: Option<Timestamp>,

    pub checkout: Checkout,
    /// Whether it has no task yet. Such a record is no session to any reader.
    pub is_standby: bool,
    /// Whether its last preparation as a standby failed, which a person has been told.
    pub has_standby_failed: bool,
    /// The branch that a [stale](Checkout::Stale) worktree is on.
    pub standby_branch: Option<String>,
    /// The snapshot that the worktree is to be made from. It is dropped only once that is done.
    pub saved: Option<Saved>,
    pub snapshots: u32,
    /// Whether the ignored files of that snapshot have expired.
    pub has_expired: bool,

    pub launch: u32,
    /// Whether the runtime may hold a process or a terminal of this session.
    pub occupied: bool,
    pub opening: Option<Opening>,
    pub conversation: Option<String>,
    /// Whether the conversation is known to have been given a prompt or a message.
    pub was_prompted: bool,
    /// Whether its latest run was that of a plain command which succeeded.
    pub has_finished: bool,
    /// Automatic restarts since the last healthy run or restore by hand.
    pub restarts: u32,

    pub sleep: Sleep,
    /// The limit that its agent has reached, until a turn gets through.
    pub limit: Option<Limit>,
    /// When its agent was last told to try a failed turn again.
    pub retried_at: Option<Timestamp>,
    /// The switch that has been ordered and not made: from what, and to what.
    pub switch: Option<Box<[AgentChoice; 2]>>,
    /// Whether its next launch takes over from another agent.
    pub needs_handover: bool,
    /// The agents that it has had before, by profile.
    pub earlier_agents: BTreeMap<String, EarlierAgent>,

    pub messages: MessageQueue,
    pub pulls: Pulls,
    pub landing: Landing,
    pub work: Work,
    pub review: Review,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Sleep {
    Awake,
    Asleep,
    /// It was asleep, and has been stopped so that nothing wakes it.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    pub noted_at: Timestamp,
    pub resets_at: Option<Timestamp>,
    pub until: Timestamp,
}

/// What a switch back to an agent needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct EarlierAgent {
    pub choice: AgentChoice,
    pub conversation: Option<String>,
    pub was_prompted: bool,
}

/// The public [`State`]s, with the intents and progress that a new actor needs to carry on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Queued,
    Starting(Start),
    Running,
    Suspending { mid_turn: bool },
    Exited { exit: Option<Exit>, error: Option<Error> },
    Stopped { mid_turn: bool },
    Terminating(TeardownProgress),
    Terminated(Box<Report>),
    Purging(Box<Report>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    pub mode: StartMode,
    /// Whether the record's latest launch belongs to this start.
    pub launched: bool,
    /// What a restore falls back to. A spawn has nothing.
    pub prior: Option<Box<Prior>>,
}

/// What a start does with the agent's conversation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum StartMode {
    /// Resume it, if there is one.
    #[default]
    Resume,
    /// Resume it, and tell the agent to go on with the turn that was cut off.
    Continue,
    Fresh,
    /// Begin it anew under its old id, so that an agent which has that conversation after all refuses.
    FreshWithOldId,
    /// Start no agent. The worktree comes back, and the session is as it was before its termination.
    Undo,
}

/// An earlier phase, with its cause and its time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Prior {
    pub phase: Phase,
    pub cause: Cause,
    pub since: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TeardownProgress {
    pub ended: Ended,
    /// Whether this teardown has taken its snapshot.
    pub saved: bool,
    /// The results of the teardown commands, once they have run.
    pub commands: Option<Vec<CommandResult>>,
    /// Whether the removal of the worktree has begun.
    pub is_removing: bool,
    pub stuck: Option<Stuck>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stuck {
    pub step: TeardownStep,
    pub error: Error,
    pub attempts: u32,
    pub at: Timestamp,
}

/// How far the worktree has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Checkout {
    /// Missing or half made. It holds no work, and must never be saved over a good snapshot.
    Unmade,
    /// Whole, but its set-up commands have not finished.
    Made,
    Ready,
    /// A standby's, which holds no work. It is to be moved to the session's branch and base, or discarded.
    Stale,
}

impl Phase {
    pub fn state(&self) -> State {
        match self {
            Self::Queued | Self::Starting(_) => State::Starting,
            Self::Running | Self::Suspending { .. } => State::Running,
            Self::Exited { .. } => State::Exited,
            Self::Stopped { .. } => State::Stopped,
            Self::Terminating(_) => State::Terminating,
            Self::Terminated(_) | Self::Purging(_) => State::Terminated,
        }
    }

    /// Whether an agent is, or is about to be, alive.
    pub fn has_agent(&self) -> bool {
        matches!(self.state(), State::Starting | State::Running)
    }

    /// How far its teardown has come. Outside a teardown, nothing has been done.
    pub fn teardown(&self) -> TeardownProgress {
        match self {
            Self::Terminating(teardown) => teardown.clone(),
            _ => TeardownProgress::default(),
        }
    }

    /// Whether an agent has been launched, and is not known to be gone.
    pub fn is_launched(&self) -> bool {
        matches!(
            self,
            Self::Starting(Start { launched: true, .. }) | Self::Running | Self::Suspending { .. }
        )
    }

    pub fn is_undoing(&self) -> bool {
        matches!(self, Self::Starting(Start { mode: StartMode::Undo, .. }))
    }

    pub fn report(&self) -> Option<&Report> {
        match self {
            Self::Terminated(report) | Self::Purging(report) => Some(report),
            _ => None,
        }
    }
}

impl Record {
    pub fn new(spawned: &NewSession, cause: &Cause, at: Timestamp) -> Self {
        Self {
            site: spawned.site.clone(),
            marker: spawned.marker.clone(),
            name: spawned.display_name.clone(),
            summary: spawned.summary.clone(),
            kind: spawned.kind,
            harness: spawned.harness.clone(),
            reports: spawned.reports,
            spawned_by: if let Cause::Agent { session_id, .. } = cause {
                Some(session_id.clone())
            } else {
                None
            },
            port_base: spawned.port_base,
            warnings: spawned.warnings.clone(),
            refused_addresses: Vec::new(),
            needs_host: spawned.needs_host,
            created_at: at,
            pinned: spawned.pinned,
            phase: if spawned.queued { Phase::Queued } else { Phase::Starting(Start::default()) },
            cause: cause.clone(),
            since: at,
            failed_restore: None,
            is_unadmitted: spawned.queued,
            before_termination: None,
            undone_at: None,
            checkout: if spawned.site.adopted.is_some() {
                Checkout::Ready
            } else if spawned.standby_branch.is_some() {
                Checkout::Stale
            } else {
                Checkout::Unmade
            },
            is_standby: false,
            has_standby_failed: false,
            standby_branch: spawned.standby_branch.clone(),
            saved: None,
            snapshots: 0,
            has_expired: false,
            launch: 0,
            occupied: false,
            opening: None,
            conversation: spawned.conversation.clone(),
            was_prompted: false,
            has_finished: false,
            restarts: 0,
            sleep: Sleep::Awake,
            limit: None,
            retried_at: None,
            switch: None,
            needs_handover: false,
            earlier_agents: BTreeMap::new(),
            messages: MessageQueue::default(),
            pulls: Pulls::of_issue(spawned.issue.clone()),
            landing: Landing::default(),
            work: Work::new(spawned, cause),
            review: Review::default(),
        }
    }

    pub fn id(&self) -> &SessionId {
        &self.site.session
    }

    /// Whether the stored facts say that its work has landed.
    pub fn is_done(&self) -> bool {
        let has = |state| self.pulls.in_state(state).next().is_some();
        let by_pull = has(PullState::Merged) && !has(PullState::Open);
        self.cause.is_merge() || self.pulls.has_landed || by_pull
    }

    /// What is to be said of its saved work, if its teardown has had to do without its host.
    pub fn note_of_lost_host(&self) -> Option<String> {
        self.warnings.iter().find(|it| *it == HOST_GIVEN_UP).cloned()
    }

    pub fn is_asleep(&self) -> bool {
        self.sleep == Sleep::Asleep
    }

    /// Whether its agent runs, or would be woken by a message.
    pub fn takes_turns(&self) -> bool {
        self.phase == Phase::Running || self.is_asleep()
    }

    pub fn is_stopped_by_budget(&self) -> bool {
        matches!((&self.phase, &self.cause), (Phase::Stopped { .. }, Cause::BudgetReached { .. }))
    }

    /// Whether it is stopped, and `ao start` would bring it back.
    pub fn is_owed_a_restore(&self) -> bool {
        self.phase.state() == State::Stopped && !self.is_asleep() && !self.is_stopped_by_budget()
    }

    pub fn seat(&self) -> Seat {
        Seat::new(self.id().clone(), self.marker.clone())
    }
}
