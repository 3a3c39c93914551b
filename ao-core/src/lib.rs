//! The vocabulary, rules and ports of `ao`, a supervisor for fleets of coding agents.
//!
//! This crate does no I/O and reads no clock. It says what a session is ([`SessionInfo`]), what can
//! be ordered ([`Task`], [`Kill`], [`Sweep`]), how each change is recorded ([`Event`], [`Cause`]),
//! and what the supervisor needs from the outside world ([`ports`]).
//!
//! ```
//! use ao_core::{Cause, Task};
//!
//! let task = Task::prompt("fix the flaky test").agent("claude-code");
//! let cause = Cause::embedder("release-bot").because("the nightly run failed");
//! assert!(task.check().is_ok());
//! assert_eq!(cause.reason(), Some("the nightly run failed"));
//! ```
//!
//! To supervise sessions, depend on `ao-actors`, which re-exports all of this. Depend on this crate
//! alone to write an adapter.

#[doc(hidden)]
pub mod agent;
mod backlog;
mod cause;
pub mod diff;
mod environment;
mod error;
mod event;
mod event_text;
mod host;
mod id;
mod info;
mod keywords;
mod landing;
mod network_rule;
mod orders;
mod permit;
pub mod ports;
mod report;
#[doc(hidden)]
pub mod rules;
pub mod settings;
mod task;
mod task_file;
#[cfg(feature = "testkit")]
#[doc(hidden)]
pub mod testkit;
pub mod text;
mod time;
mod toml_file;
mod transcript;
mod usage;
mod work;

pub use backlog::{Backlog, BacklogEntry, MOST_TASKS};
pub use cause::{Caller, Cause};
pub use environment::Environment;
pub use error::{Error, ErrorCode, Result};
pub use event::{AgentChoice, Change, Event, NewSession, Queued};
pub use host::{ANY_HOST, Cluster, Host, HostAddress, HostInfo};
pub use id::{ProjectId, SessionId};
pub use info::{AgentInfo, Notice, ProjectInfo, Receipt, ReviewComment, SessionInfo, StandbyInfo};
pub use keywords::{
    Breaker, Delivery, Goal, InboxKind, Kind, NoticeKind, Opening, StandbyState, State, Status,
    TurnEnd, UsageBy,
};
pub use landing::{LONGEST_CHECK_LOG, LandingOrder, Merge, OpenPr, Queue, QueueEntry};
pub use network_rule::NetworkRule;
pub use orders::{Action, Kill, LONGEST_MESSAGE, Left, Message, Plan, Restore, Sweep, Switch};
pub use permit::Permit;
pub use report::{CommandResult, Report, TeardownStep};
pub use task::{LONGEST_PROMPT, Task};
pub use task_file::{LARGEST_TASK_FILE, task_file_text};
pub use time::{Span, Timestamp};
pub use transcript::{Speaker, Transcript, TranscriptEntry};
pub use usage::{Dollars, Spent, Usage, UsageFilter, UsageReport, UsageRow};
pub use work::{ChangeSize, Finish, InboxItem, LONGEST_REPORT};
