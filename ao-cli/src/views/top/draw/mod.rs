//! Draws the screen from the app's state.

mod bars;
mod layout;
mod list;
mod preview;
mod screen;
mod warnings;

pub(super) use screen::draw;
