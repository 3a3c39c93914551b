//! Draws the screen from the app's state.

mod alarms;
mod bars;
mod layout;
mod list;
mod preview;
mod screen;

pub(super) use screen::draw;
