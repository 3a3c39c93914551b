//! Request bodies and query strings. A missing body reads as `{}`.
//!
//! An order may give a `reason`. None can give a cause: the server works that out.

use std::path::PathBuf;

use ao_core::{Environment, Kind, SessionId, Span, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::wait_goal::Goal;

/// The body of a request that takes nothing but a reason.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ReasonOnly {
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}

/// Makes a repo a project.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct AddProject {
    /// An absolute path in the repo.
    pub path: PathBuf,
    /// Its id. The default comes from its folder.
    pub id: Option<String>,
    /// The environment for spawns that bring none, until one does or the daemon exits.
    pub environment: Option<Environment>,
}

/// Approves the commands in a project's `ao.toml`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct Trust {
    /// The digest of what was shown. Without it, whatever is there now is approved.
    pub digest: Option<String>,
}

/// A new session.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Spawn {
    /// The project.
    pub project_id: Option<String>,
    /// In place of `projectId`: an absolute path in a worktree or a repo, which becomes a project.
    pub path: Option<PathBuf>,
    /// The first message.
    pub prompt: Option<String>,
    /// The agent's profile.
    pub harness: Option<String>,
    /// A program and its arguments, in place of a profile.
    pub command: Vec<String>,
    /// The agent's model.
    pub model: Option<String>,
    /// One of the agent's permission modes.
    pub permission: Option<String>,
    /// Worker or orchestrator.
    pub kind: Kind,
    /// The branch to use or make.
    pub branch: Option<String>,
    /// The branch, tag or commit to start from, or a session to stack on.
    pub base: Option<String>,
    /// The sessions whose work must land before this starts.
    pub after: Vec<String>,
    /// The folder in which the agent starts: a path from the top of the repo, or a full one in a
    /// checkout. The default is that of `path`.
    pub cwd: Option<PathBuf>,
    /// Take over the worktree that holds `path`, in place of making one. Its teardown removes it.
    pub adopt: bool,
    /// With `adopt`, the conversation to go on with. The default is the agent's latest there.
    pub conversation_id: Option<String>,
    /// Whether it runs in a sandbox. The default is the setting `sandbox.enabled`.
    pub sandbox: Option<bool>,
    /// The host to run on, or `any`. The default is this machine.
    pub host: Option<String>,
    /// Whether its work lands by itself once it is finished.
    pub land: bool,
    /// A name to use in place of the id.
    pub display_name: Option<String>,
    /// Whether it is pinned from the start.
    pub is_pinned: bool,
    /// An issue to make the prompt and the branch's name from.
    pub issue: Option<u64>,
    /// A pull request to claim, by number or URL.
    pub pr: Option<String>,
    /// The agent's whole environment. The default is the project's latest, else the login shell's.
    pub environment: Option<Environment>,
    /// Variables that win over that environment and the settings.
    pub env: Environment,
    /// Reply as soon as the session has an id.
    pub no_wait: bool,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}

/// Which sessions to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct SessionsQuery {
    /// Only this project's.
    pub project: Option<String>,
    /// Only workers, or only orchestrators.
    pub kind: Option<Kind>,
    /// The terminated too.
    pub include_terminated: bool,
    /// Of the terminated, only this many: the last to end, of whatever kind.
    pub latest: Option<usize>,
    /// Only the terminated ones that come after an earlier answer, whose `next` this is.
    pub before: Option<String>,
}

/// Whose saved work to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub(crate) struct DiskQuery {
    /// Only this many sessions, those that hold the most.
    pub largest: Option<usize>,
}

/// A new name for a session.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Rename {
    /// The name.
    pub display_name: String,
}

/// The options of a kill or a purge.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct KillTerms {
    /// Though it is pinned.
    pub force: bool,
    /// Though it is an orchestrator.
    pub include_orchestrator: bool,
    /// The caller vouches for this order, so the breaker does not count it.
    pub confirmed: bool,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}

/// The options of a restore.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct RestoreTerms {
    /// Begin a new conversation, with the first prompt.
    pub fresh: bool,
    /// Tell an agent that was stopped in mid-turn to go on.
    #[serde(rename = "continue")]
    pub go_on: bool,
    /// The caller's environment, from which only what belongs to a login is taken.
    pub environment: Option<Environment>,
    /// Take all of that environment.
    pub refresh_env: bool,
    /// Bring a terminated session of a host back on this machine.
    pub here: bool,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}

/// A message for an agent.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SendMessage {
    /// The text.
    pub message: String,
    /// Type it as it is, so that the agent may read it as a command or as keys.
    #[serde(default)]
    pub raw: bool,
    /// Raw input could end the agent, so the guard treats it like a kill on these terms.
    #[serde(flatten)]
    pub terms: KillTerms,
    /// Hold it until the agent is idle.
    #[serde(default)]
    pub when_idle: bool,
    /// Type it, and the messages that wait before it, although the agent's input box is not found
    /// or seems to hold a draft. With an empty `message`, only those are typed.
    #[serde(default)]
    pub anyway: bool,
    /// Reply after the turn that it begins.
    #[serde(default)]
    pub wait: bool,
    /// The longest that `wait` may take. The message is not taken back.
    pub timeout: Option<Span>,
}

/// Keys that a person pressed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Keys {
    /// What their terminal would send.
    pub keys: String,
    /// They were pasted, so an agent that asks for that gets them in brackets.
    #[serde(default)]
    pub paste: bool,
}

/// A pull request that belongs to a session.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct ClaimPr {
    /// Its number or URL, as text.
    pub pr: String,
}

/// How much output to read.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct OutputQuery {
    /// Only the last lines.
    pub lines: Option<usize>,
}

/// What to wait for.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct WaitQuery {
    /// States or statuses, with commas between them. The default is that the agent has finished.
    #[serde(rename = "for")]
    pub goal: Goal,
    /// How long. The default is no limit.
    pub timeout: Option<Span>,
}

/// Which events to read.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct LogQuery {
    /// Only this session's.
    pub session: Option<String>,
    /// Only this project's.
    pub project: Option<String>,
    /// Only those from this time on.
    pub since: Option<Timestamp>,
    /// Only those with a higher `seq`. A stream begins with the next new event by default.
    pub after: Option<u64>,
    /// Only the last ones. A stream ignores this.
    pub last: Option<usize>,
}

/// A place on disk.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct LocateQuery {
    /// An absolute path.
    pub path: PathBuf,
}

/// Whose settings to show. With neither field, they are the user's alone.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct ConfigQuery {
    /// A project.
    pub project: Option<String>,
    /// In place of that: an absolute path, whose repo need not be a project.
    pub path: Option<PathBuf>,
}

/// Settings to write into a repo's checkout.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Init {
    /// An absolute path in the repo.
    pub path: PathBuf,
    #[serde(flatten)]
    pub proposal: ao_core::settings::Proposal,
    /// The environment for the project's standbys, and for spawns that bring none.
    #[serde(default)]
    pub environment: Option<ao_core::Environment>,
}

/// Whose agents to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct AgentsQuery {
    /// With this project's settings.
    pub project: Option<String>,
    /// The `PATH` to look on. The default is the daemon's.
    pub path: Option<String>,
}

/// What a bulk order does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum BulkAction {
    /// Terminates all that are not terminated.
    Kill,
    /// Terminates the exited, and finishes unfinished teardowns.
    Cleanup,
    /// Suspends those that are starting or running.
    Stop,
    /// Restores the stopped or, with `since`, all that have ended since then.
    #[default]
    Restore,
    /// Forgets those that were terminated before `before`.
    Purge,
}

/// A bulk order. Ask with `dryRun`, show the plan, and ask again with the ids that it listed.
// Here a misspelt field is refused, because ignoring it would widen the order.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Bulk {
    /// What to do.
    pub action: BulkAction,
    /// Only in this project.
    pub project_id: Option<String>,
    /// Pinned sessions too.
    #[serde(default)]
    pub force: bool,
    /// Orchestrators too.
    #[serde(default)]
    pub include_orchestrator: bool,
    /// For a restore: all that have ended since this time.
    pub since: Option<Timestamp>,
    /// For a restore: its terms.
    #[serde(default)]
    pub restore: RestoreTerms,
    /// For a purge, which needs it: those that were terminated before this time.
    pub before: Option<Timestamp>,
    /// For a purge: only those whose work was merged.
    #[serde(default)]
    pub merged: bool,
    /// Only reply with the plan.
    #[serde(default)]
    pub dry_run: bool,
    /// The sessions that were confirmed. No other is touched.
    pub confirmed: Option<Vec<SessionId>>,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}

/// A cleanup. The call is its own confirmation.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(crate) struct Cleanup {
    /// Only in this project.
    #[serde(alias = "project")]
    pub project_id: Option<String>,
    /// Only reply with the plan.
    pub dry_run: bool,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}
