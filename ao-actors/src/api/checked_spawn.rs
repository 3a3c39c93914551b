//! A spawn that has been checked, and of which nothing has been made.

use ao_core::{
    BacklogEntry, Host, SessionId, Task,
    ports::{Issue, Origin, PullRequest},
    rules::recipe::{Recipe, Variables},
};

pub(super) struct CheckedBacklog {
    pub(super) entries: Vec<BacklogEntry>,
    pub(super) new: Vec<CheckedTask>,
    pub(super) are_attempts: bool,
    pub(super) is_dry_run: bool,
}

pub(super) struct CheckedTask {
    /// Its place in the backlog.
    pub(super) place: usize,
    pub(super) key: Option<String>,
    pub(super) task: Task,
    pub(super) harness: String,
    pub(super) recipe: Recipe,
    pub(super) variables: Variables,
    pub(super) origin: Origin,
    pub(super) issue: Option<Issue>,
    pub(super) pull: Option<PullRequest>,
    pub(super) after: Vec<Link>,
    /// Whether it may have to wait: for others, under `max_running`, or for its agent's limit.
    pub(super) is_queued: bool,
    /// What it is stacked on.
    pub(super) parent: Option<Link>,
    pub(super) is_sandboxed: bool,
    /// Its host, if the task names one.
    pub(super) host: Option<Host>,
}

/// Another task of the backlog that is new too, by its place; or a session that exists.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Link {
    Task(usize),
    Session(SessionId),
}
