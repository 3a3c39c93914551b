//! Draws the screen from the app's state.

mod bars;
mod inbox;
mod layout;
mod list;
mod preview;
mod screen;
mod warnings;

pub(super) use screen::draw;
