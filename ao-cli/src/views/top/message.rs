//! What the other threads tell the main one.

use ao_core::{Result, SessionId};
use ratatui::crossterm::event::Event;
use ratatui::text::Line;

use crate::api::{Diff, Inbox, Sessions};
use crate::format::Text;

#[derive(Debug)]
pub(super) enum Message {
    Input(Event),
    /// A signal, or the loss of the terminal, ends the program.
    End(i32),
    /// A child process, such as an attached tmux, may have exited.
    ChildChanged,
    Fleet(Result<(Box<Sessions>, Inbox)>),
    Pane(SessionId, Result<Vec<Line<'static>>>),
    /// The text of the page with this number.
    Page(u64, Vec<Line<'static>>),
    /// The content of the diff view with this number.
    Diff(u64, Result<Diff>),
    /// A key has been passed to an agent's dialog.
    Pressed(Result<()>),
    /// The installed agents, for the spawn form.
    Agents(Vec<String>),
    /// The result of the action with this number.
    Done(u64, Result<Text>),
}
