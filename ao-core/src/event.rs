//! The journal's events: every change, with its cause.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    Breaker, Cause, CommandResult, Delivery, Error, Finish, Host, Kind, LandingOrder, NetworkRule,
    Opening, ProjectId, Report, SessionId, TeardownStep, Timestamp,
    ports::{Ended, Exit, Issue, Marker, PullRequest, Repo, Saved, Site},
};

/// One line of the journal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Event {
    /// Its place in the journal, from 1.
    pub seq: u64,
    /// When it was written.
    pub at: Timestamp,
    /// What changed.
    #[serde(flatten)]
    pub change: Change,
    /// The project, unless it concerns them all.
    pub project_id: Option<ProjectId>,
    /// The session, unless it concerns a whole project.
    pub session_id: Option<SessionId>,
    /// Who or what changed it.
    pub cause: Cause,
}

/// What an [`Event`] records. In JSON the variant is the event's `type`.
///
/// A later release may add variants. It adds no field to one that exists.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Change {
    /// A supervisor took the data folder.
    SupervisorStarted {
        /// Its release.
        version: String,
        /// Its process.
        pid: u32,
    },
    /// The supervisor shut down.
    SupervisorStopped,
    /// Lines of the journal cannot be read. Automatic endings stop.
    JournalDamaged {
        /// Their numbers, from 1.
        lines: Vec<u64>,
    },
    /// A person has looked at the damage, and automatic endings go on.
    DamageAccepted,
    /// An order for many sessions was confirmed, and none of them has been touched yet.
    BulkOrdered {
        /// What was ordered, such as `cleanup`.
        trigger: String,
        /// The sessions that it applies to.
        sessions: Vec<SessionId>,
    },
    /// The guard or a breaker said no.
    OrderRefused {
        /// What was ordered, such as `kill`.
        order: String,
        /// Why not.
        error: Error,
    },

    /// Sessions can run on this host from now on.
    HostAdded {
        /// The host.
        host: Box<Host>,
    },
    /// The host is no longer used.
    HostRemoved {
        /// Its name.
        name: String,
    },
    /// A repo became a project.
    ProjectAdded {
        /// The repo.
        repo: Repo,
    },
    /// The commands in the project's `ao.toml` were approved.
    ProjectTrusted {
        /// The digest of what was approved.
        digest: String,
    },
    /// The project is no longer supervised. Its sessions' saved work stays.
    ProjectRemoved,
    /// Too many unconfirmed endings came in a short time.
    BreakerOpened {
        /// From whom.
        breaker: Breaker,
    },
    /// A person closed the project's breakers.
    BreakerReset,

    /// A session was named. Nothing of it has been made yet.
    SessionSpawned {
        /// Its names.
        session: Box<NewSession>,
    },
    /// A standby was named: a worktree with no task, whose id a later spawn takes.
    StandbySpawned {
        /// Its names.
        session: Box<NewSession>,
    },
    /// What a standby was made from has changed, so it is to be made again.
    StandbyOutdated {
        /// What has changed.
        why: String,
    },
    /// A standby could not be made, or set up.
    StandbyFailed {
        /// Why.
        error: Error,
    },
    /// The worktree that a standby had is now the session's, on its branch and at its base.
    StandbyTaken,
    /// The worktree that a standby had has been discarded, and is to be made anew.
    StandbyDiscarded {
        /// Why.
        why: String,
    },
    /// The session left the queue.
    SessionAdmitted,
    /// A restore was accepted.
    RestoreOrdered {
        /// Whether to begin a new conversation.
        fresh: bool,
        /// Whether to tell an agent that was stopped in mid-turn to go on.
        go_on: bool,
        /// Its ports, which are the old ones unless another session has those.
        port_base: u16,
        /// The branch's commit, if that is merged already and so must not end the session.
        merged_tip: Option<String>,
    },
    /// The termination of an exited or stopped session is to be undone: its worktree comes back,
    /// and no agent is started.
    UndoOrdered {
        /// Its ports, which are the old ones unless another session has those.
        port_base: u16,
        /// The branch's commit, if that is merged already and so must not end the session.
        merged_tip: Option<String>,
    },
    /// The worktree is back, and the session is exited or stopped as it was before its termination.
    TerminationUndone,
    /// The restore failed, and the session is as it was before.
    RestoreFailed {
        /// Why.
        error: Error,
    },
    /// The worktree had gone, and is to be made again.
    WorktreeMissing,
    /// The worktree is whole.
    WorktreeMade {
        /// Whether set-up commands have yet to run in it.
        needs_setup: bool,
        /// What its spawner should know, such as that a hook has failed.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        warnings: Vec<String>,
    },
    /// The set-up commands succeeded.
    SetupFinished,
    /// The agent is about to be started.
    AgentLaunching {
        /// The launch's number.
        launch: u32,
        /// How its conversation begins.
        opening: Opening,
        /// The conversation's id, if it is known.
        conversation: Option<String>,
        /// Whether its arguments hold a prompt.
        prompted: bool,
    },
    /// The agent had nothing to resume, and is to be started afresh.
    ConversationMissing {
        /// Whether it said so, and the id is therefore given up.
        certain: bool,
    },
    /// The agent named its conversation.
    ConversationChanged {
        /// The id.
        conversation: String,
    },
    /// The agent is verified to be up.
    SessionStarted,
    /// The agent ended by itself, or could not be started.
    SessionExited {
        /// How it ended, if it ran.
        exit: Option<Exit>,
        /// Why the start failed, if this was one.
        error: Option<Error>,
    },
    /// The session is to be suspended.
    SuspendOrdered {
        /// Whether its agent is in the middle of a turn.
        mid_turn: bool,
    },
    /// The session is to be suspended until its next message.
    SleepOrdered,
    /// The session is to go on with another agent or model. The agent that it has is suspended first.
    SwitchOrdered {
        /// What it has.
        from: Box<AgentChoice>,
        /// What it is to have.
        to: Box<AgentChoice>,
    },
    /// The session's next launch is of the agent and model that were ordered.
    AgentSwitched,
    /// The agent's turn ended at the limit of its plan. Waiting tasks for that agent are held back.
    LimitReached {
        /// Its profile.
        agent: String,
        /// When the limit is reset, if the agent says so.
        resets_at: Option<Timestamp>,
        /// When it is tried again.
        until: Timestamp,
    },
    /// A turn has got through since then.
    LimitLifted {
        /// The agent's profile.
        agent: String,
    },
    /// Its sandbox has kept it from an address, for the first time.
    NetworkRefused {
        /// The entry of `sandbox.network` that would allow that.
        #[cfg_attr(feature = "schema", schemars(with = "String"))]
        address: NetworkRule,
    },
    /// The session's worktree is to be on another machine. Any that it has now is given up.
    SessionMoved {
        /// That host, or none for this machine.
        host: Option<String>,
        /// The worktree's folder there.
        path: PathBuf,
    },
    /// The agent was suspended or lost.
    SessionStopped {
        /// Whether it was in the middle of a turn.
        mid_turn: bool,
    },
    /// What a dead agent left is gone, and its last screen is saved.
    LaunchCleared,

    /// The guard permitted the session's termination.
    TerminationOrdered {
        /// Whether that overrode a pin.
        forced: bool,
    },
    /// The session's processes are gone.
    ProcessesEnded {
        /// What there was.
        ended: Ended,
    },
    /// The work is in a checked snapshot.
    WorkSaved {
        /// Where.
        saved: Saved,
    },
    /// The teardown commands have run. The work is saved once more, with what they wrote.
    TeardownCommandsFinished {
        /// How they went.
        commands: Vec<CommandResult>,
    },
    /// The worktree is about to be removed.
    WorktreeRemoving {
        /// How the teardown commands went.
        commands: Vec<CommandResult>,
    },
    /// A step of the teardown failed. It will be tried again.
    TeardownStuck {
        /// The step.
        step: TeardownStep,
        /// Why.
        error: Error,
    },
    /// The teardown finished.
    SessionTerminated {
        /// What it did.
        report: Box<Report>,
    },
    /// The session's ignored files, environment and scrollback were deleted.
    SessionExpired,
    /// The session's saved work is to be deleted.
    PurgeOrdered,
    /// The session's saved work was deleted, and the session forgotten.
    SessionPurged,

    /// The session was pinned.
    SessionPinned,
    /// The session was unpinned.
    SessionUnpinned,
    /// The session got a name.
    SessionRenamed {
        /// The name.
        name: String,
    },
    /// A message joined the queue. Its text is in the session's folder.
    MessageQueued {
        /// The message.
        message: Queued,
    },
    /// A message moved on.
    MessageMoved {
        /// Its number.
        message_id: u64,
        /// Where it now stands.
        delivery: Delivery,
    },
    /// A pull request was found or claimed, or has changed.
    PullRequestSeen {
        /// As it is now.
        pull: Box<PullRequest>,
    },
    /// The session's issue has changed.
    IssueSeen {
        /// As it is now.
        issue: Box<Issue>,
    },
    /// What was merged or closed by now is known, and will not end the session.
    EndingsSpent {
        /// The branch's commit, if that is merged.
        merged_tip: Option<String>,
    },
    /// A person was told of the merge or closing that is this event's cause. It will not end the
    /// session, though another still may.
    EndingAnnounced,
    /// Feedback on a pull request was passed on, to the agent or to a person.
    FeedbackPassed {
        /// The items, which are never passed on again.
        items: Vec<String>,
        /// Whether it went to the agent, and so counts against the budget.
        to_agent: bool,
    },
    /// From now on, the comments on the session's pull requests and issue are feedback.
    CommentsFollowed {
        /// The comments that are not: those in the agent's prompt, or, for a session that an
        /// earlier release watched, those written before the upgrade.
        earlier: Vec<String>,
    },
    /// A session that this one waits for has landed, or is finished enough to be stacked on.
    DependencyMet {
        /// That session.
        dependency: SessionId,
    },
    /// The session is to start without what it waits for.
    WaitWaived,
    /// A session that had to wait has got its ten ports.
    PortsAssigned {
        /// The first of them.
        port_base: u16,
    },
    /// A session that had to wait starts from its base as that is now.
    BaseChosen {
        /// The commit to start from.
        commit: String,
        /// Whether `ao` makes its branch.
        owns_branch: bool,
        /// What its spawner should know.
        warnings: Vec<String>,
    },
    /// An orchestrator's worktree has been brought up to its base.
    BaseFollowed {
        /// The base's commit.
        commit: String,
    },
    /// The session that this one was stacked on has landed or gone.
    Restacked {
        /// Its base from now on.
        base: String,
        /// The session whose branch that is, if it is one's.
        stacked_on: Option<SessionId>,
        /// The last commit of the work that has landed. See [`Site::inherited`].
        inherited: Option<String>,
    },
    /// The agent has said that its work is done, or a plain command has succeeded.
    WorkFinished {
        /// What it has finished.
        finish: Box<Finish>,
    },
    /// The agent has taken a new prompt, so its work is no longer finished.
    WorkResumed,
    /// Another attempt at the session's task has landed, so this one is to end.
    AttemptLost {
        /// The attempt that has landed.
        winner: SessionId,
    },
    /// A review comment is kept for the next review. Its text is in the session's folder.
    CommentAdded {
        /// The file, from the top of the worktree.
        path: String,
        /// The line in it.
        line: u32,
    },
    /// A review comment is taken back before it was sent.
    CommentRemoved {
        /// Its number within the session.
        number: u64,
    },
    /// The session's work has been reviewed, and the comments so far have been sent.
    WorkReviewed {
        /// The commit that it was at.
        head: String,
    },
    /// A person has read the news in the inbox.
    InboxCleared,
    /// The session's branch is about to be pushed, and its pull request opened if it has none.
    PushOrdered,
    /// The session's work joined the landing queue, in place of any earlier order of its own.
    LandingOrdered {
        /// What is to be done.
        order: Box<LandingOrder>,
    },
    /// The session's order is to leave the landing queue.
    LandingCancelled,
    /// The base is about to move to a commit that holds the session's work.
    BaseMoving {
        /// Where the base is.
        from: String,
        /// The commit that passed the checks.
        to: String,
    },
    /// Something else moved the base first, so the work is merged and checked again.
    BaseOutdated,
    /// The forge will merge the pull request, through its merge queue or auto-merge.
    MergeScheduled,
    /// The checks passed, and nothing was to be landed.
    CheckPassed {
        /// The commit that passed: the base with the session's work merged in.
        commit: String,
    },
    /// The order left the queue without success.
    LandingFailed {
        /// Why.
        error: Error,
        /// Whether the fault is in the session's work, so that its agent can mend it.
        is_at_fault: bool,
    },
    /// The session's work was landed on request.
    MergeMade {
        /// The pull request's URL, or the local branch.
        target: String,
        /// The head that was merged, or the local branch's new commit.
        commit: String,
    },
    /// The session's branch was in its base when something other than that merge ended it.
    FoundMerged {
        /// The ref that holds the work.
        into: String,
    },
}

impl Change {
    /// Whether this is the order that brings a session back.
    #[doc(hidden)]
    pub fn is_restore(&self) -> bool {
        matches!(self, Self::RestoreOrdered { .. } | Self::UndoOrdered { .. })
    }
}

/// What is fixed about a session when it is spawned.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NewSession {
    /// Its id, branch, path and base.
    pub site: Site,
    /// What its processes carry.
    pub marker: Marker,
    /// Its name.
    pub display_name: Option<String>,
    /// The start of its prompt.
    pub summary: String,
    /// Worker or orchestrator.
    pub kind: Kind,
    /// Its agent's profile.
    pub harness: String,
    /// Whether that profile reports a status.
    pub reports: bool,
    /// Whether it is pinned from the start.
    pub pinned: bool,
    /// Whether it waits, for other sessions or for a place under `max_running`.
    pub queued: bool,
    /// The first of its ten ports, or 0 if it waits.
    pub port_base: u16,
    /// Its issue.
    pub issue: Option<Issue>,
    /// What its spawner should know.
    pub warnings: Vec<String>,
    /// The sessions that it waits for.
    #[serde(default)]
    pub after: Vec<SessionId>,
    /// The session whose branch is its base.
    #[serde(default)]
    pub stacked_on: Option<SessionId>,
    /// Whether its work is to land by itself once it is finished.
    #[serde(default)]
    pub land: bool,
    /// The other attempts at its task.
    #[serde(default)]
    pub attempts: Vec<SessionId>,
    /// For a task of a backlog, a digest by which a later run of that backlog knows it.
    #[serde(default)]
    pub task_key: Option<String>,
    /// Whether a host is to be chosen for it when it leaves the queue.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_host: bool,
    /// For a worktree that is taken over, the conversation to go on with.
    #[serde(default)]
    pub conversation: Option<String>,
    /// If it takes a standby, the branch which that is on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standby_branch: Option<String>,
}

impl NewSession {
    /// An unnamed worker at `site`.
    pub(crate) fn new(site: Site, marker: Marker) -> Self {
        Self {
            site,
            marker,
            display_name: None,
            summary: String::new(),
            kind: Kind::Worker,
            harness: crate::agent::COMMAND.to_owned(),
            reports: false,
            pinned: false,
            queued: false,
            port_base: 0,
            issue: None,
            warnings: Vec::new(),
            after: Vec::new(),
            stacked_on: None,
            land: false,
            attempts: Vec::new(),
            task_key: None,
            needs_host: false,
            conversation: None,
            standby_branch: None,
        }
    }
}

/// The agent that a session has, and how it is run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct AgentChoice {
    /// Its profile.
    pub agent: String,
    /// The model, unless that is left to the agent.
    pub model: Option<String>,
    /// The permission mode, unless that is left to the agent.
    pub permission: Option<String>,
    /// Whether the profile reports a status.
    pub reports: bool,
}

/// A message in a session's queue.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Queued {
    /// Its number within the session.
    pub id: u64,
    /// Whether it is the session's first prompt, which goes before all others.
    pub is_prompt: bool,
    /// Whether it waits until the agent is idle and nobody is typing.
    pub when_idle: bool,
    /// Whether it is typed as it is. The agent may read it as a command, and never confirm it.
    pub is_raw: bool,
}
