//! A supervisor for fleets of coding agents, each in its own git worktree and tmux session.
//!
//! ```
//! use ao_actors::{Cause, Environment, Sessions, Supervisor, Task};
//! use ao_runtime_tmux::Tmux;
//! use ao_workspace_git::Git;
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let scratch = tempfile::tempdir()?;
//! # let (home, repo) = (scratch.path().join("data"), scratch.path().join("app"));
//! # let begin = "git init -q app && git -C app -c user.name=a -c user.email=a@example.com -c commit.gpgsign=false commit -q --allow-empty -m a";
//! # assert!(std::process::Command::new("sh").args(["-c", begin]).current_dir(&scratch).status()?.success());
//! let me = Cause::embedder("release-bot");
//! let ao = Supervisor::builder(&home)
//!     .runtime(Tmux::new(&home))
//!     .workspace(Git::new(&home))
//!     .environment(Environment::inherited(std::env::vars_os()))
//!     .start(me.clone())
//!     .await?;
//! let app = ao.add_project(&repo, me.clone()).await?;
//!
//! // Or `Task::prompt("fix the flaky test")`, for the first agent that is installed.
//! let session = app.spawn(Task::command(["sleep", "60"]), me.clone()).await?;
//! let draft = session.info()?.worktree.join("draft.txt");
//! std::fs::write(&draft, "uncommitted")?;
//!
//! session.terminate(me.clone().because("out of budget")).await?;
//! assert!(!draft.exists());
//! assert_eq!(session.info()?.cause.reason(), Some("out of budget"));
//!
//! session.restore(me.clone()).await?;
//! assert_eq!(std::fs::read_to_string(&draft)?, "uncommitted");
//!
//! ao.shutdown(Sessions::Terminate, me).await?.into_result()?;
//! # Ok(())
//! # }
//! ```
//!
//! # How it works
//!
//! A [`Supervisor`] owns one data folder. Under it are a [`Project`] for each repo and a
//! [`Session`] for each agent. All three are cheap handles on actors, which run on the caller's
//! tokio runtime.
//!
//! Every order takes a [`Cause`]. The guard decides on it, its intent goes into a journal, and only
//! then does anything happen, so the next supervisor finishes what a crash interrupts. A call
//! returns when its outcome has been verified. Dropping the call does not cancel the order.
//!
//! Reads go through [`Records`], and never wait for tmux, git or an actor. [`Events`] is the
//! journal as a stream.
//!
//! The supervisor reaches the world through three [`ports`]. `ao-runtime-tmux`, `ao-workspace-git`
//! and `ao-forge` implement them, and so can you.
//!
//! # Where to look
//!
//! | to | use |
//! |---|---|
//! | start a supervisor | [`Supervisor::builder`], [`Builder`], [`AgentProfile`] |
//! | start an agent | [`Task`], [`Supervisor::spawn_in`], [`Project::spawn`] |
//! | work through a backlog | [`Backlog`], [`Project::spawn_all`], [`Records::inbox`] |
//! | steer, suspend, end or restore one | [`Session`], [`Message`], [`Kill`], [`Restore`] |
//! | land its work | [`Session::merge`], [`Session::check`], [`Session::open_pr`], [`Records::queue`] |
//! | know and limit what it uses | [`Records::usage`], [`Session::sleep`], [`Session::switch`] |
//! | stop, end or restore many | [`Sweep`], [`Supervisor::plan`], [`Supervisor::carry_out`] |
//! | read what is and what was | [`Records`], [`SessionInfo`], [`Event`], [`Change`], [`Cause`] |
//! | handle a failure | [`Error`], [`ErrorCode`] |
//!
//! # Features
//!
//! - `testkit`: in-memory ports for your tests, and the conformance suites for your own adapters.
//! - `schema`: JSON Schemas, from `schemars`, for the types that are serialised.

// Each module uses only those that are listed after it.
#[cfg(feature = "testkit")]
pub mod testkit;

mod api;

mod actors;

mod merging;

mod watchers;
mod worktree_reads;

mod context;

mod mailbox;
mod session_locks;
mod standbys;
mod store;

mod local_machine;

mod clock;
mod files;

pub use ao_core::{
    ANY_HOST, Action, AgentChoice, AgentInfo, Backlog, BacklogEntry, Breaker, Caller, Cause,
    Change, ChangeSize, Cluster, CommandResult, Delivery, Dollars, Environment, Error, ErrorCode,
    Event, Finish, Goal, Host, HostAddress, HostInfo, InboxItem, InboxKind, Kill, Kind,
    LARGEST_TASK_FILE, LONGEST_CHECK_LOG, LONGEST_MESSAGE, LONGEST_PROMPT, LONGEST_REPORT,
    LandingOrder, Left, MOST_TASKS, Merge, Message, NetworkRule, NewSession, Notice, NoticeKind,
    OpenPr, Opening, Permit, Plan, ProjectId, ProjectInfo, Queue, QueueEntry, Queued, Receipt,
    Report, Restore, Result, SessionId, SessionInfo, Span, Speaker, Spent, StandbyInfo,
    StandbyState, State, Status, Sweep, Switch, Task, TeardownStep, Timestamp, Transcript,
    TranscriptEntry, TurnEnd, Usage, UsageBy, UsageFilter, UsageReport, UsageRow, diff, ports,
    settings, settings::AgentProfile, text,
};
#[doc(hidden)]
pub use api::ConfinedAgent;
pub use api::{
    Builder, Checked, Config, Diagnosis, DiskUse, Health, MergeTicket, Merged, Project, Session,
    Sessions, Supervisor, Unapproved,
};
#[doc(hidden)]
pub use files::{
    checkout_paths::environment_in_worktree, ssh_agents::through_link as with_lasting_ssh_agent,
};
pub use files::{settings::read_settings, ssh_agents::renew_ssh_agents};
#[doc(hidden)]
pub use local_machine::LocalMachine;
pub use merging::pull_request::OpenedPr;
pub use store::{Changes, EventFilter, Events, Records, SessionFilter};

/// The points before and after each step of a spawn, a teardown, a stop, a restore and a landing. They exist
/// only in a build with the `fail` crate's `failpoints` feature.
#[doc(hidden)]
pub const FAIL_POINTS: &[&str] = &[
    "before:session_spawned",
    "after:session_spawned",
    "before:standby_spawned",
    "after:standby_spawned",
    "before:standby_taken",
    "after:standby_taken",
    "before:restore_ordered",
    "after:restore_ordered",
    "before:worktree_made",
    "after:worktree_made",
    "before:setup_finished",
    "after:setup_finished",
    "before:agent_launching",
    "after:agent_launching",
    "before:session_started",
    "after:session_started",
    "before:suspend_ordered",
    "after:suspend_ordered",
    "before:session_stopped",
    "after:session_stopped",
    "before:termination_ordered",
    "after:termination_ordered",
    "after:save_screen",
    "after:end_processes",
    "before:work_saved",
    "after:work_saved",
    "before:teardown_commands_finished",
    "after:teardown_commands_finished",
    "before:worktree_removing",
    "after:worktree_removing",
    "after:remove_worktree",
    "before:session_terminated",
    "after:session_terminated",
    "before:landing_ordered",
    "after:landing_ordered",
    "after:build_candidate",
    "after:run_checks",
    "before:base_moving",
    "after:base_moving",
    "after:move_base",
    "after:merge_pull",
    "before:merge_made",
    "after:merge_made",
    "before:landing_failed",
    "after:landing_failed",
];
