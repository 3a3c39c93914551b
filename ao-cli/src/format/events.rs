//! The journal's events as lines.

use ao_core::Event;

use super::text::{BAD, DIM, PLAIN, Text};
use super::units;
use crate::api::history::is_trouble;

/// When, to whom, what, and why.
pub(crate) fn line(event: &Event) -> Text {
    let subject = match (&event.session_id, &event.project_id) {
        (Some(session), _) => session.as_str(),
        (None, Some(project)) => project.as_str(),
        (None, None) => "-",
    };
    let on_one_line = |words: String| words.replace('\n', " ");
    let mut text = Text::default();
    text.push(DIM, units::local(event.at, "%F %T"))
        .push(PLAIN, format!("  {subject:8}  "))
        .push(if is_trouble(event) { BAD } else { PLAIN }, on_one_line(event.change.to_string()))
        .push(DIM, on_one_line(format!(", because {}", event.cause)))
        .line("");
    text
}
