//! Running git and reading repos. Nothing here knows about sessions.

mod command;
mod config;
mod ids;
mod index;
mod path;
mod refs;
pub(crate) mod remotes;
mod repository;
mod scratch;
mod trees;
pub(crate) mod worktree_entry;

pub(crate) use self::{
    command::*, config::ConfigCache, ids::*, index::*, path::*, refs::*, repository::*, scratch::*,
    trees::*,
};
