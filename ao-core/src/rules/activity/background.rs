//! The work that an agent has left running behind its turn.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{
    Timestamp,
    agent::{BackgroundWork, Profile},
    text::counted,
};

/// No more than this many of each kind are remembered.
const MOST: usize = 100;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Background {
    /// A subagent comes to an end, so the turn waits for it.
    subagents: BTreeSet<String>,
    /// A command may be a server that never ends, so the turn waits for each for a limited time.
    /// That time starts at the end of the first turn that left it running.
    commands: BTreeMap<String, Timestamp>,
}

impl Background {
    pub fn has_subagents(&self) -> bool {
        !self.subagents.is_empty()
    }

    pub fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    pub(super) fn set_running(&mut self, subagent: String, is_running: bool) {
        if !is_running {
            self.subagents.remove(&subagent);
        } else if self.subagents.len() < MOST {
            self.subagents.insert(subagent);
        }
    }

    pub(super) fn forget_subagents(&mut self) {
        self.subagents.clear();
    }

    /// Takes in the agent's list of all that it has running.
    pub(super) fn replace(&mut self, tasks: Vec<BackgroundWork>, at: Timestamp) {
        let (subagents, commands): (Vec<_>, _) = tasks.into_iter().partition(|it| it.is_subagent);
        self.subagents = subagents.into_iter().take(MOST).map(|task| task.id).collect();
        let with_start = |task: BackgroundWork| {
            let start = self.commands.get(&task.id).copied().unwrap_or(at);
            (task.id, start)
        };
        self.commands = commands.into_iter().take(MOST).map(with_start).collect();
    }

    /// What the turn still waits for, in words.
    pub(super) fn awaited(&self, profile: &Profile, now: Timestamp) -> Option<String> {
        let is_recent = |start: &&Timestamp| now.since(**start) < profile.background_wait.0;
        let what = match (self.subagents.len(), self.commands.values().filter(is_recent).count()) {
            (0, 0) => return None,
            (0, commands) => counted(commands, "background command"),
            (subagents, _) => counted(subagents, "subagent"),
        };
        Some(format!("it waits for {what}"))
    }

    pub(super) fn still_running(&self) -> Option<String> {
        let commands = counted(self.commands.len(), "background command");
        self.has_commands().then(|| format!("{commands} still running"))
    }
}
