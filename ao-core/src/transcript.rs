//! A session's conversation, as far as its agent reports it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

/// A session's whole task, and each prompt and final answer that its agent has reported since.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Transcript {
    /// The prompt that the session was spawned with. It is kept until the session is purged.
    pub task: Option<String>,
    /// What was said after that, oldest first. It expires with the scrollback.
    pub entries: Vec<TranscriptEntry>,
}

/// One prompt or one answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TranscriptEntry {
    /// When `ao` heard of it.
    pub at: Timestamp,
    /// Who said it.
    pub speaker: Speaker,
    /// The text.
    pub text: String,
}

/// Who said something in a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Speaker {
    /// Whoever gave the agent a prompt: a person, a program or `ao`.
    User,
    /// The agent, at the end of a turn.
    Agent,
}

impl TranscriptEntry {
    #[doc(hidden)]
    pub fn new(at: Timestamp, speaker: Speaker, text: String) -> Self {
        Self { at, speaker, text }
    }
}

impl Transcript {
    /// The agent reports the task as its first prompt, which is left out here.
    #[doc(hidden)]
    pub fn new(task: Option<String>, mut entries: Vec<TranscriptEntry>) -> Self {
        let is_task = |first: &TranscriptEntry| {
            first.speaker == Speaker::User
                && task.as_ref().is_some_and(|task| first.text.contains(task.trim()))
        };
        if entries.first().is_some_and(is_task) {
            entries.remove(0);
        }
        Self { task, entries }
    }

    /// The agent's latest answer.
    pub fn last_answer(&self) -> Option<&str> {
        let last = self.entries.iter().rfind(|entry| entry.speaker == Speaker::Agent)?;
        Some(&last.text)
    }
}

/// Each part under a heading. It holds users' and agents' text as it was given.
impl fmt::Display for Transcript {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.entries.iter().map(|entry| match entry.speaker {
            Speaker::User => ("prompt", &entry.text),
            Speaker::Agent => ("answer", &entry.text),
        });
        let mut parts = self.task.iter().map(|task| ("task", task)).chain(entries);
        parts.try_for_each(|(heading, text)| write!(f, "--- {heading}\n{}\n\n", text.trim_end()))
    }
}
