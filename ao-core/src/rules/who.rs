//! The kinds of caller that the rules tell apart.

use crate::{Cause, Kind, SessionId};

/// Who is behind a [`Cause`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Who<'a> {
    /// A person at a terminal or the board, or the embedder.
    Person,
    /// A script or an API client.
    Program,
    Agent(&'a SessionId, Kind),
    Automatic,
}

impl<'a> Who<'a> {
    pub fn of(cause: &'a Cause) -> Self {
        match cause {
            Cause::Cli { terminal: true, .. } | Cause::Board { .. } | Cause::Embedder { .. } => {
                Self::Person
            }
            Cause::Cli { terminal: false, .. } | Cause::Api { .. } => Self::Program,
            Cause::Agent { session_id, role, .. } => Self::Agent(session_id, *role),
            Cause::PrMerged { .. }
            | Cause::PrClosed { .. }
            | Cause::IssueClosed { .. }
            | Cause::BranchMerged { .. }
            | Cause::AttemptLanded { .. }
            | Cause::DialogAnswered { .. }
            | Cause::BudgetReached { .. }
            | Cause::Retry { .. }
            | Cause::AgentExited { .. }
            | Cause::RuntimeLost { .. }
            | Cause::Timeout { .. }
            | Cause::StartFailed { .. }
            | Cause::AgentSignal { .. }
            | Cause::Standby
            | Cause::Observed { .. } => Self::Automatic,
        }
    }
}
