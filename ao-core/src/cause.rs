//! Who or what made something happen.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Dollars, Kind, SessionId, Span, Timestamp, ports::Exit, text::short_commit};

/// Who or what made something happen. Every order needs one, and every stored change has one.
///
/// There is no default and no "unknown":
///
/// ```compile_fail,E0599
/// let nobody = ao_core::Cause::default();
/// ```
///
/// ```
/// let me = ao_core::Cause::embedder("release-bot").because("out of budget");
/// assert_eq!(me.to_string(), "release-bot ordered it: out of budget");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Cause {
    /// The `ao` command.
    #[non_exhaustive]
    Cli {
        /// The process that ran.
        #[serde(flatten)]
        caller: Caller,
        /// Whether it had a terminal, and so a person.
        terminal: bool,
        /// The caller's own words.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// A person at the board.
    #[non_exhaustive]
    Board {
        /// The person's own words.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// A client of the HTTP API.
    #[non_exhaustive]
    Api {
        /// The process that called.
        #[serde(flatten)]
        caller: Caller,
        /// The caller's own words.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// A process of one of the sessions.
    #[non_exhaustive]
    Agent {
        /// The session.
        session_id: SessionId,
        /// Whether that is a worker or an orchestrator.
        role: Kind,
        /// The process that called.
        #[serde(flatten)]
        caller: Caller,
        /// The agent's own words.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// The program that embeds the library.
    #[non_exhaustive]
    Embedder {
        /// What it calls itself.
        name: String,
        /// Its own words.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// The session's pull request was merged.
    PrMerged {
        /// Its number.
        number: u64,
        /// Its web page.
        url: String,
        /// The commit that was merged.
        head: String,
    },
    /// The session's pull request was closed without a merge.
    PrClosed {
        /// Its number.
        number: u64,
        /// Its web page.
        url: String,
        /// Its last head commit.
        head: String,
    },
    /// The session's issue was closed.
    IssueClosed {
        /// Its number.
        number: u64,
        /// Its web page.
        url: String,
        /// When.
        closed_at: Timestamp,
    },
    /// The session's branch was merged, squashed or rebased into its base.
    BranchMerged {
        /// The ref that now holds the work.
        into: String,
        /// The branch's commit.
        head: String,
    },
    /// Another attempt at the same task has landed.
    AttemptLanded {
        /// That attempt.
        session_id: SessionId,
    },
    /// Another session's agent was given the answer to the start-up dialog that this one shows.
    DialogAnswered {
        /// That session.
        session_id: SessionId,
    },
    /// The session has cost as much as the setting `max_cost` allows.
    BudgetReached {
        /// What it has cost.
        cost: Dollars,
        /// The setting's value.
        max_cost: Dollars,
    },
    /// The agent's turn ended in an error that should have passed by now.
    Retry {
        /// The kind of error, in words.
        after: String,
        /// Its number in a row of retries, from 1.
        attempt: u32,
    },
    /// The agent ended by itself.
    AgentExited {
        /// How.
        exit: Exit,
    },
    /// The agent died with its tmux server or the machine.
    RuntimeLost {
        /// The evidence.
        detail: String,
    },
    /// A time limit from the settings ran out.
    Timeout {
        /// The setting's name.
        setting: String,
        /// Its value.
        after: Span,
    },
    /// A spawn or restore could not make its worktree or start its agent.
    StartFailed {
        /// What failed.
        message: String,
        /// Who had ordered the start.
        ordered_by: Box<Cause>,
    },
    /// An agent's hook or screen said so.
    AgentSignal {
        /// Whose.
        session_id: SessionId,
    },
    /// The setting `standby` keeps worktrees prepared.
    Standby,
    /// A watcher saw it.
    Observed {
        /// Where: a forge's host, the repo or the journal.
        source: String,
    },
}

/// What the kernel says of a calling process. Never its arguments, which hold secrets.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Caller {
    /// Its user.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<u32>,
    /// Its process id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    /// Its program's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub program: Option<String>,
    /// The name of its parent's program.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    /// The host that it is on, unless that is this machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

/// A reason goes into every event that follows from its order, so its length is bounded.
const LONGEST_REASON: usize = 500;

impl Cause {
    /// The embedding program, under a name of its choice.
    pub fn embedder(name: impl Into<String>) -> Self {
        Self::Embedder { name: name.into(), reason: None }
    }

    /// The `ao` command, run by a person if it has a `terminal` and else by a script.
    pub fn cli(caller: Caller, terminal: bool) -> Self {
        Self::Cli { caller, terminal, reason: None }
    }

    /// A person at the board.
    pub fn board() -> Self {
        Self::Board { reason: None }
    }

    /// A client of an API.
    pub fn api(caller: Caller) -> Self {
        Self::Api { caller, reason: None }
    }

    /// A process of the session `session_id`.
    pub fn agent(session_id: SessionId, role: Kind, caller: Caller) -> Self {
        Self::Agent { session_id, role, caller, reason: None }
    }

    /// Adds the caller's own words, up to 500 characters. An automatic cause has its evidence instead.
    #[must_use]
    pub fn because(mut self, why: impl AsRef<str>) -> Self {
        if let Self::Cli { reason, .. }
        | Self::Board { reason }
        | Self::Api { reason, .. }
        | Self::Agent { reason, .. }
        | Self::Embedder { reason, .. } = &mut self
        {
            *reason = Some(crate::text::cut(why.as_ref(), LONGEST_REASON));
        }
        self
    }

    /// The caller's own words.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Cli { reason, .. }
            | Self::Board { reason }
            | Self::Api { reason, .. }
            | Self::Agent { reason, .. }
            | Self::Embedder { reason, .. } => reason.as_deref(),
            _ => None,
        }
    }

    /// Whether this is a merge, of a pull request or a branch.
    pub fn is_merge(&self) -> bool {
        matches!(self, Self::PrMerged { .. } | Self::BranchMerged { .. })
    }
}

/// A clause that can follow "because". It holds users' text as it was given.
impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cli { caller, terminal: true, .. } => {
                write!(f, "a person at a terminal ordered it{caller}")
            }
            Self::Cli { caller, terminal: false, .. } => write!(f, "a script ordered it{caller}"),
            Self::Board { .. } => write!(f, "a person at the board ordered it"),
            Self::Api { caller, .. } => write!(f, "an API client ordered it{caller}"),
            Self::Agent { session_id, role, caller, .. } => {
                write!(f, "the {role} {session_id} ordered it{caller}")
            }
            Self::Embedder { name, .. } => write!(f, "{name} ordered it"),
            Self::PrMerged { number, head, .. } => {
                write!(f, "pull request #{number} was merged at {}", short_commit(head))
            }
            Self::PrClosed { number, .. } => {
                write!(f, "pull request #{number} was closed without a merge")
            }
            Self::IssueClosed { number, .. } => write!(f, "issue #{number} was closed"),
            Self::BranchMerged { into, head } => {
                write!(
                    f,
                    "its branch was merged into {into}, up to its commit {}",
                    short_commit(head)
                )
            }
            Self::AttemptLanded { session_id } => {
                write!(f, "{session_id}, another attempt at its task, has landed")
            }
            Self::DialogAnswered { session_id } => {
                write!(f, "its start-up question was answered in {session_id}")
            }
            Self::BudgetReached { cost, max_cost } => {
                write!(f, "it has cost {cost}, and max_cost is {max_cost}")
            }
            Self::Retry { after, attempt } => write!(f, "retry {attempt} after {after} was due"),
            Self::AgentExited { exit } => write!(f, "the agent {exit}"),
            Self::RuntimeLost { detail } => write!(f, "the agent was lost: {detail}"),
            Self::Timeout { setting, after } => write!(f, "{setting} ({after}) ran out"),
            Self::StartFailed { message, .. } => write!(f, "it could not start: {message}"),
            Self::AgentSignal { session_id } => write!(f, "the agent of {session_id} signalled it"),
            Self::Standby => write!(f, "the setting standby called for it"),
            Self::Observed { source } => write!(f, "{source} showed it"),
        }?;
        self.reason().map_or(Ok(()), |reason| write!(f, ": {reason}"))
    }
}

/// What is known, in brackets after a space; nothing if nothing is.
impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let known = [
            self.program.clone(),
            self.parent.as_ref().map(|parent| format!("run by {parent}")),
            self.pid.map(|pid| format!("pid {pid}")),
            self.uid.map(|uid| format!("uid {uid}")),
            self.host.as_ref().map(|host| format!("on {host}")),
        ];
        match known.into_iter().flatten().collect::<Vec<_>>() {
            known if known.is_empty() => Ok(()),
            known => write!(f, " ({})", known.join(", ")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_callers_facts_sit_beside_its_kind() {
        let caller = Caller { uid: Some(1000), pid: Some(4242), ..Caller::default() };
        let cause = Cause::cli(caller, true).because("superseded");
        let expected = json!({"kind": "cli", "pid": 4242, "uid": 1000, "terminal": true, "reason": "superseded"});
        assert_eq!(serde_json::to_value(&cause).unwrap(), expected);
        assert_eq!(serde_json::from_value::<Cause>(expected).unwrap(), cause);
    }
}
