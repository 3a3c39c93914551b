//! `ao top`: the fleet in a terminal.
//!
//! ```text
//! tty (keys, signals) ─┐
//! updates (list, pane)─┼─ Message ─▶ App ─▶ draw
//! actions (one each) ──┘
//! ```
//!
//! Whatever can block has a thread of its own, so the main one only takes messages and draws.

mod action_results;
mod actions;
mod answering;
mod app;
mod diff_view;
mod draw;
mod event_loop;
mod keys;
mod message;
mod pager;
mod session_list;
mod spawn_form;
mod styled_lines;
mod text_field;
mod tty;
mod updates;

pub(crate) use event_loop::{has_a_terminal, run};
