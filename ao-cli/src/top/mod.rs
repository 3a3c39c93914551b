//! `ao top`: the fleet in a terminal.
//!
//! ```text
//! tty (keys, signals) ─┐
//! feed (list, pane)  ──┼─ Message ─▶ App ─▶ view
//! actions (one each) ──┘
//! ```
//!
//! Whatever can block has a thread of its own, so the main one only takes messages and draws.

mod app;
mod event_loop;
mod feed;
mod field;
mod form;
mod keys;
mod lines;
mod message;
mod notices;
mod orders;
mod page;
mod roster;
mod tty;
mod view;

pub(crate) use event_loop::{has_a_terminal, run};
