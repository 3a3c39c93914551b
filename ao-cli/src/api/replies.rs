//! Reply bodies. A failure's body is an [`Error`].

use std::path::PathBuf;

use ao_actors::{DiskUse, Health};
use ao_core::diff::FileChange;
use ao_core::ports::Screen;
use ao_core::{
    AgentInfo, Cause, Environment, Error, Event, ProjectId, ProjectInfo, Receipt, SessionId,
    SessionInfo, State, Status, Timestamp,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// It was done, and there is no more to say.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Acknowledged {
    /// Always true.
    pub ok: bool,
}

impl Acknowledged {
    pub(crate) const OK: Self = Self { ok: true };
}

/// Which daemon this is. Every release gives these fields, so that any release can ask.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Identity {
    /// Its process.
    pub pid: u32,
    /// Its release.
    pub version: String,
    /// When it started.
    pub started_at: Timestamp,
}

/// How the fleet stands.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Overview {
    /// The projects, with their counts and open breakers.
    pub projects: Vec<ProjectInfo>,
    /// Trouble with the store or with tmux.
    pub health: Health,
    /// Why the user's settings cannot be read, if they cannot.
    pub settings_problem: Option<Error>,
    /// Where the board and the API are, if the port is on.
    pub url: Option<String>,
    /// Why the port is off, if it should be on.
    pub port_problem: Option<Error>,
    /// The worktrees that are kept prepared.
    #[serde(default)]
    pub standbys: Vec<ao_core::StandbyInfo>,
}

/// The way to the board and the API on the loopback port.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Board {
    /// Where they are.
    pub url: String,
    /// The bearer token for programs, whose calls have the cause `api`.
    pub token: String,
    /// An address that lets one browser in, within ten minutes. Its calls have the cause `board`.
    pub link: String,
}

/// What saved work takes on disk.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Disk {
    /// For each session that has any.
    pub disk: Vec<DiskUse>,
    /// What those that `largest` has left out hold together.
    #[serde(default, rename = "otherSavedBytes")]
    pub other_saved_bytes: u64,
}

/// The daemon has begun to shut down. Every release gives these fields.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ShuttingDown {
    /// Its process.
    pub pid: u32,
    /// The sessions whose agents go on without it.
    pub left_running: Vec<SessionId>,
    /// The sessions whose teardown is in progress. If it takes long, the next daemon finishes it.
    #[serde(default)]
    pub terminating: Vec<SessionId>,
}

/// One project.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct OneProject {
    /// As it is now or, if it was removed, as it last was.
    pub project: ProjectInfo,
}

/// All projects.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Projects {
    /// By id.
    pub projects: Vec<ProjectInfo>,
}

/// What in a project's `ao.toml` awaits approval, or has just been given it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Approval {
    /// Names this content, in a call that approves it. Null if there is nothing to approve.
    pub digest: Option<String>,
    /// How it differs from what was approved before.
    pub changes: Option<String>,
}

/// What a path belongs to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Location {
    /// The session whose worktree holds it.
    pub session_id: Option<SessionId>,
    /// That session's project, or the project whose repo holds it.
    pub project_id: Option<ProjectId>,
}

/// One session.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct OneSession {
    /// As it is now.
    pub session: SessionInfo,
}

/// A session after an order that may have found nothing to do.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Ordered {
    /// As it is now or, if it was purged, as it last was.
    pub session: SessionInfo,
    /// False if it was so already.
    pub changed: bool,
}

/// A list of sessions, with the facts for the warnings that go with it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Sessions {
    /// First those that need a person, with questions and failures ahead, and then the rest, by id.
    pub sessions: Vec<SessionInfo>,
    /// The projects that were asked for, with their counts and open breakers.
    pub projects: Vec<ProjectInfo>,
    /// How many sessions of those projects are terminated, whether listed or not.
    pub terminated: usize,
    /// If `latest` may have left some out, the value of `before` that gives the next of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
    /// Trouble with the store or with tmux.
    pub health: Health,
}

/// A sort key: questions first, then failed turns, then whatever else needs a person.
pub(crate) fn urgency(session: &SessionInfo) -> u8 {
    match session.status {
        _ if !session.needs_person => 3,
        Status::NeedsInput => 0,
        Status::Failed => 1,
        _ => 2,
    }
}

/// Where a message stands.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Sent {
    /// Its number, and how far it got.
    #[serde(flatten)]
    pub receipt: Receipt,
    /// The session afterwards.
    pub session: SessionInfo,
}

/// What an agent has printed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Output {
    /// The session.
    pub session_id: SessionId,
    /// Its state just before the output was read.
    pub state: State,
    /// Scrollback and screen, as plain text.
    pub output: String,
}

/// A session's terminal.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Terminal {
    /// The visible rows with their colours, and the cursor. Null if it has no terminal.
    pub screen: Option<Screen>,
}

/// What a process needs in order to work beside a session's agent.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Workplace {
    /// The worktree.
    pub worktree: PathBuf,
    /// The `AO_*` variables.
    pub environment: Environment,
    /// For a session in a sandbox or on a host, how the `ao` command runs a program there.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entrance: Option<ao_core::ports::Entrance>,
}

/// All of a session's work, against its base.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Diff {
    /// A unified diff.
    pub diff: String,
    /// The files in it.
    pub files: Vec<FileChange>,
    /// Why uncommitted work may be missing from it.
    pub problem: Option<Error>,
}

/// A session and its history.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Why {
    /// As it is now.
    pub session: SessionInfo,
    /// Oldest first.
    pub events: Vec<Event>,
    /// The journal's unreadable lines, whose events may be missing here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub damaged_lines: Vec<u64>,
}

/// A session's history in words.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub(crate) struct Timeline {
    /// Oldest first.
    pub moments: Vec<Moment>,
}

/// An event in words, which may change from one release to the next.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Moment {
    /// When.
    pub at: Timestamp,
    /// What changed.
    pub what: String,
    /// Who or what changed it.
    pub cause: Cause,
    /// The same, as a clause that can follow "because".
    pub because: String,
    /// Whether something failed or was refused.
    pub is_trouble: bool,
}

/// Events of the journal.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Log {
    /// Oldest first.
    pub events: Vec<Event>,
    /// Where to go on from, in order to miss none.
    pub last_seq: u64,
    /// The journal's unreadable lines, whose events may be missing here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub damaged_lines: Vec<u64>,
}

/// The agent profiles.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Agents {
    /// Installed or not.
    pub agents: Vec<AgentInfo>,
}
