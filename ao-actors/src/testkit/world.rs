//! The state that all the fakes share, and the path that every call to a port takes.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    path::PathBuf,
};

use ao_core::{Result, SessionId};
use tokio::sync::watch;

use super::{
    Call, Trap,
    agent::Processes,
    repo::{History, Repository},
    trap::Moment,
    worktree::Place,
};

#[derive(Default)]
pub(super) struct State {
    pub(super) processes: BTreeMap<SessionId, Processes>,
    pub(super) last_pid: u32,
    pub(super) repos: BTreeMap<PathBuf, Repository>,
    pub(super) history: History,
    pub(super) places: BTreeMap<SessionId, Place>,
    /// The sessions whose worktree a call is changing.
    pub(super) changing: BTreeSet<SessionId>,
    /// By their number, each with how often it has sprung.
    pub(super) traps: BTreeMap<u64, (Trap, usize)>,
    pub(super) last_trap: u64,
    pub(super) breaches: Vec<String>,
}

impl State {
    pub(super) fn forbid(&mut self, is_so: bool, session: &SessionId, what: &str) {
        self.breaches.extend(is_so.then(|| format!("{session}: {what}")));
    }
}

#[derive(Clone, Default)]
pub(super) struct World(watch::Sender<State>);

impl World {
    pub(super) fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.0.borrow())
    }

    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut answer = None;
        self.0.send_modify(|state| answer = Some(change(state)));
        answer.expect("the change was made")
    }

    pub(super) async fn until<T>(&self, answer: impl Fn(&State) -> Option<T>) -> T {
        let mut changes = self.0.subscribe();
        loop {
            if let Some(answer) = self.read(&answer) {
                return answer;
            }
            changes.changed().await.expect("this is the sender");
        }
    }

    /// A call whose effect is had at once, between its traps.
    pub(super) async fn call<T>(
        &self,
        call: Call,
        session: Option<&SessionId>,
        effect: impl FnOnce(&mut State) -> Result<T>,
    ) -> Result<T> {
        self.pass(Moment::Before, call, session).await?;
        let answer = self.change(effect);
        self.pass(Moment::After, call, session).await.and(answer)
    }

    /// A call that waits for its answer. It has no way to fail, so a failure only delays it.
    pub(super) async fn watch<T>(
        &self,
        call: Call,
        session: Option<&SessionId>,
        answer: impl Fn(&State) -> Option<T>,
    ) -> T {
        let _ = self.pass(Moment::Before, call, session).await;
        let answer = self.until(answer).await;
        let _ = self.pass(Moment::After, call, session).await;
        answer
    }
}

impl fmt::Debug for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}
