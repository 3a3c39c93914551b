//! What a session has done: its size, its report, and the review of it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{InboxKind, SessionId, Timestamp, text::counted};

/// The longest report, in bytes.
pub const LONGEST_REPORT: usize = 8 * 1024;

/// How much a session's commits change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ChangeSize {
    /// The files that differ.
    pub files: usize,
    /// The lines that are added.
    pub added: usize,
    /// The lines that are removed.
    pub removed: usize,
}

/// "3 files, +40 -2".
impl fmt::Display for ChangeSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, +{} -{}", counted(self.files, "file"), self.added, self.removed)
    }
}

/// Work that is done and committed, as its agent says.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Finish {
    /// The commit that this holds for.
    pub head: String,
    /// The agent's own words, less the session's secrets.
    pub report: Option<String>,
    /// The size of the work.
    pub changes: ChangeSize,
    /// When the agent said it, which may be before a supervisor heard it.
    pub at: Timestamp,
}

/// Something that needs a person, or that has happened while they were away.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct InboxItem {
    /// The session.
    pub session_id: SessionId,
    /// Its name.
    pub display_name: Option<String>,
    /// What it is about.
    #[serde(rename = "type")]
    pub kind: InboxKind,
    /// Since when it has been so.
    pub at: Timestamp,
    /// What has happened, on one line.
    pub message: String,
    /// The command that deals with it.
    pub hint: String,
    /// The agent's report, if it has finished.
    pub report: Option<String>,
    /// The size of its work.
    pub changes: Option<ChangeSize>,
    /// Whether it is only news, which clearing the inbox removes. The rest stay until they are dealt with.
    pub is_news: bool,
}
