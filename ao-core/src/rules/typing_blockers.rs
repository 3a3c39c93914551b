//! The reasons why a message is not typed yet.

use std::fmt;

use serde::{Deserialize, Serialize};

/// What a message waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blocker {
    Start,
    Readiness,
    Turn,
    Dialog,
    Typing,
    Draft,
    HiddenInput,
    Terminal,
    NoAgent,
}

impl Blocker {
    /// Whether it lasts until a person acts, though the agent shows no dialog that is known.
    pub fn needs_person(self) -> bool {
        matches!(self, Self::Draft | Self::HiddenInput)
    }

    /// Completes "it waits for …".
    pub fn in_words(self) -> &'static str {
        match self {
            Self::Start => "the agent to start",
            Self::Readiness => "the agent to be ready",
            Self::Turn => "the agent to finish its turn",
            Self::Dialog => "a person to answer the agent's dialog",
            Self::Typing => "a person to stop typing",
            Self::Draft => "a person to send or clear the draft in the agent's input box",
            Self::HiddenInput => {
                "the agent's input box, which no screen rule finds; \
                 look with `ao attach`, and if the box is there, run `ao send --anyway` for the session"
            }
            Self::Terminal => "the terminal to answer",
            Self::NoAgent => "the agent, which is not there",
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.in_words())
    }
}
