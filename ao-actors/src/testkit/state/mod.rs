//! The machine in memory that the fakes share: its processes, repos and worktrees.

mod git;
mod merging;
mod processes;
mod repos;
mod shell;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use ao_core::{Result, SessionId, ports::Site};
pub(crate) use git::{changed, tracked};
pub(crate) use processes::{Agent, Processes};
pub use repos::Files;
pub(crate) use repos::{HOST, History, MAIN, Repository, no_repo};
pub(crate) use shell::Shell;

use super::trap::Trap;

#[derive(Default)]
pub(crate) struct State {
    pub(crate) processes: BTreeMap<SessionId, Processes>,
    pub(crate) last_pid: u32,
    pub(crate) repos: BTreeMap<PathBuf, Repository>,
    pub(crate) history: History,
    pub(crate) sessions: BTreeMap<SessionId, SessionFiles>,
    /// The landing queues' worktrees, by their paths.
    pub(crate) queues: BTreeMap<PathBuf, QueueTree>,
    /// The sessions whose worktree a call is changing.
    pub(crate) changing: BTreeSet<SessionId>,
    /// By their number, each with how often it has fired.
    pub(crate) traps: BTreeMap<u64, (Trap, usize)>,
    pub(crate) last_trap: u64,
    pub(crate) breaches: Vec<String>,
}

impl State {
    pub(crate) fn repo(&mut self, path: &Path) -> Result<&mut Repository> {
        self.repos.get_mut(path).ok_or_else(|| no_repo(path))
    }

    pub(crate) fn note_breach_if(&mut self, is_so: bool, session: &SessionId, what: &str) {
        self.breaches.extend(is_so.then(|| format!("{session}: {what}")));
    }
}

/// All that the workspace holds for one session.
#[derive(Debug)]
pub(crate) struct SessionFiles {
    pub(crate) site: Site,
    pub(crate) tree: Option<Tree>,
    /// Each snapshot's commit, by its ref.
    pub(crate) snapshots: BTreeMap<String, String>,
    pub(crate) kept: Files,
}

#[derive(Debug, Default)]
pub(crate) struct Tree {
    pub(crate) files: Files,
    pub(crate) is_whole: bool,
    pub(crate) is_locked: bool,
}

#[derive(Debug, Default)]
pub(crate) struct QueueTree {
    pub(crate) files: Files,
    pub(crate) setup: Option<String>,
}
