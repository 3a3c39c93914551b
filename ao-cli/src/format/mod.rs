//! Text for people. All of it passes through [`Text`], so no agent's escape code reaches a terminal.

pub(crate) mod backlog;
mod console;
pub(crate) mod events;
mod exit_status;
pub(crate) mod hosts;
pub(crate) mod landing;
pub(crate) mod lists;
pub(crate) mod replies;
pub(crate) mod session;
mod table;
mod text;
pub(crate) mod units;
pub(crate) mod usage;

pub(crate) use console::{Console, has_colour, is_dumb};
pub(crate) use exit_status::Outcome;
pub(crate) use table::{Column, Table};
pub(crate) use text::{BAD, BOLD, DIM, GOOD, PLAIN, Text, URGENT};
