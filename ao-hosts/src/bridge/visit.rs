//! What a person asks to have run in a sandbox or on a host.

use std::path::PathBuf;

use ao_core::{Environment, SessionId};
use data_encoding::BASE64URL_NOPAD;
use serde::{Deserialize, Serialize};

/// It travels as one word, which no shell on the way can change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Visit {
    /// Show this session's terminal.
    Attach(SessionId),
    /// Run a program.
    Run {
        /// Where.
        directory: PathBuf,
        /// The program and its arguments. With none, it is the shell.
        argv: Vec<String>,
        /// What it gets over the environment there. It must hold no secret, since others can read a command line.
        env: Environment,
    },
}

impl Visit {
    /// The word that completes an [`Entrance`](ao_core::ports::Entrance).
    pub fn to_word(&self) -> String {
        BASE64URL_NOPAD.encode(serde_json::json!(self).to_string().as_bytes())
    }

    /// The reverse.
    pub fn from_word(word: &str) -> Result<Self, String> {
        let json = BASE64URL_NOPAD.decode(word.as_bytes()).map_err(|error| error.to_string())?;
        serde_json::from_slice(&json).map_err(|error| error.to_string())
    }
}
