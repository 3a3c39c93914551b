//! The decisions: a record, an input and the time go in; changes and the next step come out.
//!
//! `ao-actors` carries them out. Nothing here is covered by semantic versioning.

pub mod activity;
pub mod admission;
pub mod backlog;
pub mod breaker;
pub mod briefing;
pub mod budget;
pub mod bulk;
pub mod confinement;
pub mod endings;
pub mod feedback;
pub mod forge_watch;
pub mod grants;
pub mod guard;
pub mod inbox;
pub mod landing;
pub mod ledger;
pub mod lifecycle;
pub mod message_queue;
pub mod messages;
mod new_event;
pub mod project;
pub mod prompt_text;
pub mod pulls;
pub mod recipe;
pub mod record;
pub mod retries;
pub mod review;
pub mod sleep;
pub mod standby;
pub mod status;
pub mod steps;
pub mod switching;
mod transitions;
pub mod typing_blockers;
pub mod waiting;
pub mod who;

#[cfg(test)]
mod fixture;

pub use new_event::NewEvent;
