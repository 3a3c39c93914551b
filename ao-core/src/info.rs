//! What a reader is told about sessions and projects. The JSON of these types is a promise.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    Breaker, Cause, ChangeSize, Delivery, Error, Kind, NoticeKind, Opening, ProjectId, Report,
    SessionId, StandbyState, State, Status, Timestamp, TurnEnd, Usage,
    ports::{Exit, Issue, PullRequest, TmuxAddress},
};

/// A session as it is now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct SessionInfo {
    /// Its id.
    pub id: SessionId,
    /// Its project.
    pub project_id: ProjectId,
    /// The name that a person gave it.
    pub display_name: Option<String>,
    /// The start of its prompt, or else its program's name.
    pub summary: String,
    /// Worker or orchestrator.
    pub kind: Kind,
    /// Its agent's profile, or `command`.
    pub harness: String,
    /// Where it is in its life.
    pub state: State,
    /// What to show.
    pub status: Status,
    /// Since when it has had that status.
    pub status_since: Timestamp,
    /// A few words to show beside the status: what the agent asks, the step under way, why it was spared.
    pub note: Option<String>,
    /// What has gone wrong and still stands: a stuck teardown, a failed start, an unreachable terminal.
    pub problem: Option<Error>,
    /// Whether it waits for a person: it asks something, is stuck, or has finished or died unseen.
    pub needs_person: bool,
    /// Whether it is pinned.
    pub is_pinned: bool,
    /// Whether it runs in a sandbox.
    #[serde(default)]
    pub sandboxed: bool,
    /// The host that it runs on, unless that is this machine.
    #[serde(default)]
    pub host: Option<String>,
    /// Whether its state is `terminated`.
    pub is_terminated: bool,
    /// Whether its agent is known to be between turns or asleep, with no message waiting for it.
    pub is_idle: bool,
    /// How its agent's latest turn ended, until the next one begins. It outlasts a stop and a restore.
    pub last_turn: Option<TurnEnd>,
    /// Whether it was stopped in the middle of a turn, and no turn has begun since.
    pub is_mid_turn: bool,
    /// Its branch.
    pub branch: String,
    /// What it started from.
    pub base: String,
    /// The commit that it started from.
    pub base_commit: String,
    /// The commit that a merge would land, as last seen: its open pull request's, or else its branch's.
    #[serde(default)]
    pub head: Option<String>,
    /// What its commits conflict with: its base by name, and other sessions by id.
    #[serde(default)]
    pub conflicts_with: Vec<String>,
    /// The size of its commits, once that has been read.
    #[serde(default)]
    pub changes: Option<ChangeSize>,
    /// The sessions that it waits for, or has waited for.
    #[serde(default)]
    pub after: Vec<SessionId>,
    /// The session whose branch is its base, until that lands.
    #[serde(default)]
    pub stacked_on: Option<SessionId>,
    /// The other attempts at its task.
    #[serde(default)]
    pub attempts: Vec<SessionId>,
    /// Whether its work lands by itself once it is finished.
    #[serde(default)]
    pub land: bool,
    /// What its agent said when it finished, for as long as the work is finished.
    #[serde(default)]
    pub report: Option<String>,
    /// When its agent first ran.
    #[serde(default)]
    pub started_at: Option<Timestamp>,
    /// When its work was finished, for as long as it is.
    #[serde(default)]
    pub finished_at: Option<Timestamp>,
    /// Whether the landing queue's checks passed on its head, if they have run.
    #[serde(default)]
    pub check_passed: Option<bool>,
    /// How many review comments wait to be sent.
    #[serde(default)]
    pub comments: usize,
    /// What its agents have used, once one has reported any.
    #[serde(default)]
    pub usage: Option<Usage>,
    /// When the limit that its agent has reached is reset, if the agent says so.
    #[serde(default)]
    pub resets_at: Option<Timestamp>,
    /// From when it goes on by itself, after a limit or an overload.
    #[serde(default)]
    pub retries_at: Option<Timestamp>,
    /// Its worktree's path, which stays the same across kill and restore.
    pub worktree: PathBuf,
    /// The folder in which its agent starts.
    #[serde(default)]
    pub cwd: PathBuf,
    /// Links to the ports on which its processes listen. Only `Supervisor::add_links` fills this in.
    #[serde(default)]
    pub links: Vec<String>,
    /// Where its terminal is while it runs.
    pub tmux: Option<TmuxAddress>,
    /// The first of its ten ports.
    pub port_base: u16,
    /// How its agent ended, if it ended by itself.
    pub exit: Option<Exit>,
    /// The status in `exit`, if it has one.
    pub exit_code: Option<i32>,
    /// When the restart policy will start its exited agent again, if it will.
    pub restarts_at: Option<Timestamp>,
    /// The agent's own id for its conversation.
    pub conversation_id: Option<String>,
    /// How the conversation began at the latest launch.
    pub opening: Option<Opening>,
    /// How many messages wait to be typed or confirmed.
    pub queued_messages: usize,
    /// How many messages since the latest launch may not have arrived.
    pub uncertain_messages: usize,
    /// Its pull requests.
    pub prs: Vec<PullRequest>,
    /// The issue that it was spawned for.
    pub issue: Option<Issue>,
    /// The session whose agent spawned it.
    pub spawned_by: Option<SessionId>,
    /// What to know of its latest spawn or restore, such as a fetch that failed.
    pub warnings: Vec<String>,
    /// What its teardown did, once it is terminated.
    pub teardown: Option<Report>,
    /// The cause of its last change of state.
    pub cause: Cause,
    /// When it was spawned.
    pub created_at: Timestamp,
    /// When its state last changed.
    pub changed_at: Timestamp,
}

/// A project as it is now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ProjectInfo {
    /// Its id.
    pub id: ProjectId,
    /// Its own checkout.
    pub path: PathBuf,
    /// Whether its folder has gone.
    pub is_missing: bool,
    /// How many of its sessions are not terminated.
    pub sessions: usize,
    /// How many of those are stopped, and wait for `ao start`.
    pub stopped: usize,
    /// How many are terminated.
    pub terminated: usize,
    /// The breakers that are open until a person resets them.
    pub open_breakers: Vec<Breaker>,
    /// Why its pull requests are not being watched, once a look has failed or found no forge.
    pub not_watched: Option<Error>,
    /// When it was added.
    pub created_at: Timestamp,
}

/// A worktree that is kept prepared for a spawn to take.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct StandbyInfo {
    /// The id that its session will have.
    pub id: SessionId,
    /// How far it has come.
    pub state: StandbyState,
    /// The disk that its worktree held when it was ready.
    pub bytes: Option<u64>,
    /// Why it has failed, or why its teardown is stuck.
    pub problem: Option<Error>,
}

/// A change that a person may want to hear of. Each is announced once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Notice {
    /// What it is about.
    #[serde(rename = "type")]
    pub kind: NoticeKind,
    /// When.
    pub at: Timestamp,
    /// The project.
    pub project_id: ProjectId,
    /// The session, unless it is about the project.
    pub session_id: Option<SessionId>,
    /// One line for people, with no control characters.
    pub message: String,
}

/// A comment that waits for the next review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ReviewComment {
    /// Its number within the session.
    pub number: u64,
    /// The file, from the top of the repo.
    pub path: String,
    /// The line, in the session's version of the file.
    pub line: u32,
    /// The comment.
    pub text: String,
}

impl ReviewComment {
    #[doc(hidden)]
    pub fn new(number: u64, path: String, line: u32, text: String) -> Self {
        Self { number, path, line, text }
    }
}

/// A message, and where it stands.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Receipt {
    /// Its number within the session.
    pub message_id: u64,
    /// Where it stands.
    pub delivery: Delivery,
    /// What it waits for, while it is queued.
    pub waits_for: Option<String>,
}

/// An agent profile, and what it can do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct AgentInfo {
    /// The profile's name.
    pub name: String,
    /// The program that it starts.
    pub program: String,
    /// Where that is, if it is installed.
    pub path: Option<PathBuf>,
    /// How to install it.
    pub install: Option<String>,
    /// Whether a spawn that names no agent gets this one.
    pub is_default: bool,
    /// Whether it reports working, idle and needs input.
    pub status: bool,
    /// Whether a restore brings its conversation back.
    pub resume: bool,
    /// Whether it confirms messages.
    pub confirms: bool,
    /// Whether it reports the tokens that it uses.
    #[serde(default)]
    pub tokens: bool,
    /// Whether it reports their cost, which `max_cost` needs.
    #[serde(default)]
    pub cost: bool,
    /// The values of `--permission` that it takes.
    pub permissions: Vec<String>,
}
