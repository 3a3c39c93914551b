//! Reading a session's worktree from outside its actor.
//!
//! That git has the session's marker, so that no hook or filter of its outlasts a teardown. When an agent
//! has exited, the actor ends everything with the marker, and so may cut a read off. It is then made again.

use std::time::Duration;

use ao_core::{
    Result,
    rules::record::{Phase, Record},
};

use crate::context::Context;

/// How much longer than `grace` the ending of a session's processes is waited for.
const TIME_TO_CLEAR: Duration = Duration::from_secs(5);

impl Context {
    /// Whether the worktree holds work that is in no commit.
    pub(crate) async fn is_dirty(&self, record: &Record) -> Result<bool> {
        let (machine, worktree) = (self.machine(record)?, self.worktree(record));
        self.read_past_clearing(record, || machine.is_dirty(&worktree)).await
    }

    /// All of the session's work, or what has changed `since` a commit.
    pub(crate) async fn diff(&self, record: &Record, since: Option<&str>) -> Result<String> {
        let (machine, worktree) = (self.machine(record)?, self.worktree(record));
        self.read_past_clearing(record, || machine.diff(&worktree, record.saved.as_ref(), since))
            .await
    }

    async fn read_past_clearing<T, F: Future<Output = Result<T>>>(
        &self,
        record: &Record,
        read: impl Fn() -> F,
    ) -> Result<T> {
        let (first, mut changes) = (read().await, self.records().changes());
        let present = || self.records().active_record(record.id());
        let has_agent = present().is_none_or(|it| it.phase == Phase::Running);
        if first.is_ok() || !record.occupied || has_agent {
            return first;
        }
        let cleared =
            async { while present().is_some_and(|it| it.occupied) && changes.changed().await {} };
        let grace = self.settings_or_default(record.id().project()).grace.0;
        match tokio::time::timeout(grace + TIME_TO_CLEAR, cleared).await {
            Ok(()) => read().await,
            Err(_) => first,
        }
    }
}
