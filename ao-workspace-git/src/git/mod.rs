//! Running git and reading repos. Nothing here knows about sessions.

mod command;
mod config;
mod discovery;
pub(crate) mod fetch;
mod ids;
mod index;
mod path;
mod refs;
pub(crate) mod remotes;
mod repository;
mod scratch;
mod single_flight;
mod trees;
pub(crate) mod worktree_entry;

pub(crate) use self::{
    command::*, config::ConfigCache, discovery::*, ids::*, index::*, path::*, refs::*,
    repository::*, scratch::*, single_flight::SingleFlight, trees::*,
};
