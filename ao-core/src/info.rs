//! What a reader is told about sessions and projects. The JSON of these types is a promise.

use std::{fmt, path::PathBuf, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    Cause, Error, ErrorCode, ProjectId, Report, SessionId, Timestamp,
    ports::{Exit, Issue, PullRequest, TmuxAddress},
};

/// Declares an enum whose variants are words, the same in JSON, on a command line and on screen.
macro_rules! words {
    ($(#[$meta:meta])* $name:ident, $what:literal { $($(#[$doc:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)*
        }

        impl $name {
            /// Every value that this release knows.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The word for it in JSON.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                Self::ALL.iter().copied().find(|known| known.as_str() == text).ok_or_else(|| {
                    Error::new(ErrorCode::InvalidInput, format!("{text:?} is not {}", $what))
                        .hint(format!("use one of: {}", [$($word),*].join(", ")))
                })
            }
        }
    };
}

words! {
    /// What a session is for.
    #[derive(Default)]
    Kind, "a kind of session" {
        /// It does one task.
        #[default]
        Worker = "worker",
        /// It spawns and steers workers. Sweeps and automatic endings pass it by.
        Orchestrator = "orchestrator",
    }
}

words! {
    /// Where a session is in its life.
    State, "a state" {
        /// Its worktree is being made, or its agent started.
        Starting = "starting",
        /// Its agent is alive.
        Running = "running",
        /// Its agent ended by itself or failed to start. The worktree is there.
        Exited = "exited",
        /// Its agent was suspended or lost, and it is owed a restore. The worktree is there.
        Stopped = "stopped",
        /// Its teardown has begun.
        Terminating = "terminating",
        /// Its teardown has finished: it holds nothing, and its work is saved.
        Terminated = "terminated",
    }
}

words! {
    /// What to show for a session: its state, or something that says more.
    Status, "a status" {
        /// It waits for a place under `max_running`.
        Queued = "queued",
        /// See [`State::Starting`].
        Starting = "starting",
        /// The agent is alive, and is of a kind that reports nothing more.
        Running = "running",
        /// The agent is in the middle of a turn.
        Working = "working",
        /// The agent waits for a message.
        Idle = "idle",
        /// The agent waits for a person's answer.
        NeedsInput = "needs_input",
        /// The agent's latest turn ended in an error. It waits for a message.
        Failed = "failed",
        /// The agent has reported nothing yet, or its terminal cannot be reached.
        Unknown = "unknown",
        /// A pull request is open.
        PrOpen = "pr_open",
        /// Its pull request is a draft.
        Draft = "draft",
        /// A check of its pull request failed.
        CiFailed = "ci_failed",
        /// Its pull request waits for a review.
        ReviewPending = "review_pending",
        /// A reviewer has asked for changes.
        ChangesRequested = "changes_requested",
        /// Its pull request is approved, but cannot be merged yet.
        Approved = "approved",
        /// Its pull request can be merged.
        Mergeable = "mergeable",
        /// Its pull request conflicts with its base.
        MergeConflict = "merge_conflict",
        /// Its work was merged. People read this as "Done".
        Merged = "merged",
        /// See [`State::Exited`].
        Exited = "exited",
        /// See [`State::Stopped`].
        Stopped = "stopped",
        /// See [`State::Terminating`].
        Terminating = "terminating",
        /// See [`State::Terminated`].
        Terminated = "terminated",
    }
}

impl Status {
    /// The word for people.
    pub fn label(self) -> &'static str {
        if self == Self::Merged { "Done" } else { self.as_str() }
    }
}

words! {
    /// How an agent's turn ended.
    TurnEnd, "the end of a turn" {
        /// The agent had no more to do.
        Finished = "finished",
        /// An error ended it, or the agent never took up its prompt.
        Failed = "failed",
        /// A person stopped it.
        Interrupted = "interrupted",
    }
}

words! {
    /// How an agent's conversation began at a launch.
    Opening, "an opening" {
        /// For the first time.
        First = "first",
        /// It went on from where it was, without the first prompt.
        Resumed = "resumed",
        /// It began again, with the first prompt if there is one.
        Fresh = "fresh",
    }
}

words! {
    /// The callers whose unconfirmed endings one breaker counts.
    Breaker, "a breaker" {
        /// Agents.
        Agents = "agents",
        /// Scripts that run the `ao` command.
        Scripts = "scripts",
        /// Clients of the API.
        Api = "api",
        /// Automatic endings, other than merges.
        Automatic = "automatic",
    }
}

words! {
    /// Where a message stands.
    Delivery, "a delivery" {
        /// It waits in the session's queue.
        Queued = "queued",
        /// It was typed, and the agent has yet to confirm it.
        Sending = "sending",
        /// It was typed into a live agent of a kind that cannot confirm.
        Delivered = "delivered",
        /// The agent confirmed that it has it.
        Confirmed = "confirmed",
        /// It may or may not have arrived, and is not sent again.
        Uncertain = "uncertain",
    }
}

words! {
    /// What a [`Notice`] is about.
    NoticeKind, "a kind of notice" {
        /// An agent waits for a person's answer.
        NeedsInput = "needs_input",
        /// An agent finished its turn, or exited with status 0.
        Finished = "finished",
        /// An agent's turn ended in an error.
        Failed = "failed",
        /// An agent exited with a failure, was killed or was lost.
        Died = "died",
        /// A breaker opened.
        BreakerOpened = "breaker_opened",
        /// A teardown cannot go on.
        TeardownStuck = "teardown_stuck",
        /// A session's work was merged or closed.
        Ending = "ending",
        /// A pull request has feedback that was not sent to the agent.
        Feedback = "feedback",
    }
}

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
    /// Whether its state is `terminated`.
    pub is_terminated: bool,
    /// Whether its agent is known to be between turns, with no message waiting for it.
    pub is_idle: bool,
    /// How its running agent's latest turn ended, until the next one begins.
    pub last_turn: Option<TurnEnd>,
    /// Whether it was stopped in the middle of a turn.
    pub is_mid_turn: bool,
    /// Its branch.
    pub branch: String,
    /// What it started from.
    pub base: String,
    /// The commit that it started from.
    pub base_commit: String,
    /// Its worktree's path, which stays the same across kill and restore.
    pub worktree: PathBuf,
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
    /// How many of those are stopped.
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
    /// The values of `--permission` that it takes.
    pub permissions: Vec<String>,
}
