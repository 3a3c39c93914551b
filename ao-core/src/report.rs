//! What a teardown did.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Timestamp,
    ports::{BranchFate, Ended, Removal, Saved},
};

/// The result of each step of a finished teardown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Report {
    /// The processes and the terminal.
    pub ended: Ended,
    /// The saved work; `None` if the worktree was never finished, and so held none.
    pub saved: Option<Saved>,
    /// The project's teardown commands.
    pub commands: Vec<CommandResult>,
    /// The worktree.
    pub worktree: Removal,
    /// The branch.
    pub branch: BranchFate,
    /// When the ignored files, the environment and the scrollback expire.
    pub keep_until: Timestamp,
    /// Whether they have.
    #[serde(default)]
    pub is_expired: bool,
}

/// How one teardown command went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CommandResult {
    /// The command.
    pub command: String,
    /// How it failed, with its last line, if it did.
    pub failure: Option<String>,
}

/// The steps of a teardown that can hold it up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TeardownStep {
    /// Ending the processes.
    EndProcesses,
    /// Saving the work.
    SaveWork,
    /// Running the project's teardown commands.
    RunCommands,
    /// Removing the worktree.
    RemoveWorktree,
}

impl fmt::Display for TeardownStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::EndProcesses => "ending its processes",
            Self::SaveWork => "saving its work",
            Self::RunCommands => "running its teardown commands",
            Self::RemoveWorktree => "removing its worktree",
        })
    }
}
