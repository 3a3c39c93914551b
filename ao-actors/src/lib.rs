//! A supervisor for fleets of coding agents, each in its own worktree and terminal.

mod api;
mod clock;
mod config;
mod folder;
mod home;
mod mail;
mod port_blocks;
mod programs;
mod project;
mod root;
mod session;
mod shared;
mod store;
mod wards;
mod watch;

pub use ao_core::*;
pub use api::{
    Builder, Diagnosis, DiskUse, Health, Merged, Project, Session, Sessions, Supervisor, Unapproved,
};
pub use config::read_settings;
pub use store::{Changes, EventFilter, Events, Filter, Records};

/// The points before and after each step of a spawn, a teardown, a stop and a restore. They exist
/// only in a build with the `fail` crate's `failpoints` feature.
#[doc(hidden)]
pub const FAIL_POINTS: &[&str] = &[
    "before:session_spawned",
    "after:session_spawned",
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
    "before:worktree_removing",
    "after:worktree_removing",
    "after:remove_worktree",
    "before:session_terminated",
    "after:session_terminated",
];
