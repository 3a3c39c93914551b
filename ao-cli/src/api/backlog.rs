//! The requests and replies for giving out many tasks, and for coming back to them.

use ao_core::{BacklogEntry, Error, InboxItem, Receipt, SessionId, SessionInfo, Span};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::requests::Spawn;
use super::wait_goal::Goal;

/// Several new sessions: all of them, or none. Give one of `taskFile`, `issues`, `label`, and
/// `attempts` or `harnesses`. The other fields hold for each task that does not set its own.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct SpawnAll {
    #[serde(flatten)]
    pub each: Spawn,
    /// A file of tasks.
    pub task_file: Option<TaskFile>,
    /// One task for each of these issues.
    pub issues: Vec<u64>,
    /// One task for each open issue with this label.
    pub label: Option<String>,
    /// How many times each agent is to attempt the one task.
    pub attempts: Option<usize>,
    /// The agents that are to attempt it.
    pub harnesses: Vec<String>,
    /// Only check the tasks, and reply with their order.
    pub dry_run: bool,
}

/// A task file's content.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct TaskFile {
    /// What errors call it.
    pub name: String,
    /// Its TOML.
    pub text: String,
}

/// The sessions are stored. They start, or wait, after this reply.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SpawnedAll {
    /// The new sessions.
    pub sessions: Vec<SessionInfo>,
    /// Every task, new or not, in the order given.
    pub tasks: Vec<BacklogEntry>,
}

/// A session's work is finished and committed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Done {
    /// What was done, in the agent's words.
    pub report: Option<String>,
}

/// Which items of the inbox to read.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct InboxQuery {
    /// Only this project's.
    pub project: Option<String>,
    /// The news that has been cleared too.
    pub all: bool,
}

/// What needs a person, and what has happened.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Inbox {
    /// The most pressing first.
    pub items: Vec<InboxItem>,
}

/// Which part of a session's work to show.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct DiffQuery {
    /// Only what is new since the last review.
    pub since_review: bool,
}

/// A comment to keep for the next review.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Comment {
    /// The file, from the top of the repo.
    pub path: String,
    /// The line, in the session's version of the file.
    pub line: u32,
    /// The comment.
    pub text: String,
}

/// The comments that wait for the next review.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Comments {
    /// Oldest first.
    pub comments: Vec<ao_core::ReviewComment>,
}

/// Which comment to take back.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CommentQuery {
    /// Its number within the session.
    pub number: u64,
}

/// Sends the comments that are kept, and notes the work as reviewed.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Review {
    /// Words to go before the comments.
    pub text: Option<String>,
}

/// A review that has been stored.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Reviewed {
    /// Where its message stands. Null if it had nothing to say.
    pub receipt: Option<Receipt>,
    /// The session afterwards.
    pub session: SessionInfo,
}

/// Which sessions to put side by side.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct CompareQuery {
    /// Their ids, with commas between them. A single one brings the other attempts at its task.
    pub sessions: String,
}

/// Sessions side by side.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Compared {
    /// By id.
    pub sessions: Vec<SessionInfo>,
}

/// A wait that the first of several sessions ends.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct WaitForAny {
    /// Their ids or names.
    pub sessions: Vec<String>,
    /// States or statuses, with commas between them. The default is that the agent has finished.
    #[serde(rename = "for", default)]
    pub goal: Goal,
    /// How long. The default is no limit.
    pub timeout: Option<Span>,
}

/// A message for every agent that is starting or running.
// Here a misspelt field is refused, because ignoring it would widen the order.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SendAll {
    /// The text.
    pub message: String,
    /// Only in this project.
    pub project_id: Option<String>,
    /// Hold it until each agent is idle.
    #[serde(default)]
    pub when_idle: bool,
}

/// Where that message stands with each of them.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct SentAll {
    /// Those that took it.
    pub sent: Vec<super::replies::Sent>,
    /// Those that did not.
    pub failed: Vec<NotSent>,
}

/// A session that did not take a message.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NotSent {
    /// The session.
    pub session_id: SessionId,
    /// Why.
    pub error: Error,
}
