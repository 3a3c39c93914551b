//! The session actor, which owns one worktree and one terminal.
//!
//! After every message it reads the stored record and does what that calls for, so a new actor
//! carries on wherever a failed one was. Slow work runs as a [background task](super::background_task),
//! which a kill can cancel.
//!
//! | file | job |
//! |---|---|
//! | [`actor`] | the callbacks of ractor |
//! | [`state`] | holds the parts below, and passes each message to the right one |
//! | [`orders`], [`restore`] | store what the guard and the lifecycle decide |
//! | [`startup`], [`startup_steps`] | make the worktree, start the agent, and wait for its exit |
//! | [`commands`], [`standby`] | run `setup` and `teardown`; prepare a standby, and take it |
//! | [`signals`], [`status_tracker`] | learn what the agent is doing |
//! | [`remote`] | stay in touch with its sandbox or its host |
//! | [`queueing`], [`delivery`], [`typing`] | store messages, and type them |
//! | [`feedback`], [`news`] | tell the agent, a person or an orchestrator what has happened |
//! | [`done`], [`follow_up`] | verify that the work is finished, and order its landing |
//! | [`related_sessions`] | act on what has happened to the sessions that this one depends on |
//! | [`review`] | keep review comments, and send them |
//! | [`meter`] | read the agent's usage, and hold it to its budget |
//! | [`retries`] | have the agent go on after a limit or an overload |
//! | [`sleep`], [`switching`] | suspend the agent until its next message, or for another to take over |
//! | [`endings`] | restart or end the session with nobody's order |
//! | [`teardown`] | the stop handler: the only code that ends a running agent or removes a worktree |
//! | [`stored_session`] | the record and the folder, which all parts read and add to |

mod actor;
mod commands;
mod delivery;
mod done;
mod endings;
mod feedback;
mod follow_up;
mod meter;
mod news;
mod orders;
mod queueing;
mod related_sessions;
mod remote;
mod restore;
mod retries;
mod review;
mod signals;
mod sleep;
mod standby;
mod startup;
mod startup_steps;
mod state;
mod status_tracker;
mod stored_session;
mod switching;
mod teardown;
mod typing;

pub(super) use actor::SessionActor;
pub(crate) use endings::note_restart_policy;
pub(crate) use status_tracker::show_saved_activities;
