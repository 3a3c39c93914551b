//! The landing actor, which carries out a project's orders to merge or check a session's work.
//!
//! It alone stores the events of a landing. After every message it reads the stored orders and does
//! what they call for, so a new actor carries on wherever a failed one was. Nothing that it runs is
//! one of a session's processes, so no teardown can cut a merge off.
//!
//! | file | job |
//! |---|---|
//! | [`actor`] | the callbacks of ractor |
//! | [`state`] | holds the parts below, and wakes them |
//! | [`orders`] | reads the stored orders, and stores new ones and their results |
//! | [`local`] | decides the next step towards a local base |
//! | [`steps`] | finds the base, builds a candidate, checks it, and moves the base |
//! | [`queue_folder`] | the queue's own worktree, processes and ports |
//! | [`pulls`] | merges through a forge |

mod actor;
mod local;
mod orders;
mod pulls;
mod queue_folder;
mod state;
mod steps;

pub(super) use actor::LandingActor;
