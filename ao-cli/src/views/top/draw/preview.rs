//! The selected session: what it is about, and the end of its screen.

use ao_core::text::one_line;
use ao_core::{Result, SessionInfo, State, Status};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use super::layout::{inset, paint, rule, top};
use crate::format::session::{status_style, title};
use crate::format::{BOLD, DIM, PLAIN, Text, URGENT, units, usage};
use crate::views::top::styled_lines;

pub(super) fn draw(
    frame: &mut Frame,
    mut area: Rect,
    session: &SessionInfo,
    pane: Option<&Result<Vec<Line<'static>>>>,
) {
    let mut name = Text::default();
    name.push(BOLD, title(session)).push(PLAIN, " ");
    name.push(status_style(session), session.status.label());
    let name: Vec<Span> = styled_lines::of(&name).into_iter().flatten().collect();
    let heading = rule(name, &one_line(&session.branch, 100), area.width);
    paint(frame, top(&mut area, 1), &[heading]);

    let mut area = inset(area);
    let mut about =
        styled_lines::wrap_all(&styled_lines::of(&about(session, area.width)), area.width);
    about.truncate((area.height / 2).into());
    paint(frame, top(&mut area, about.len()), &about);
    if area.height > 8 && !about.is_empty() {
        top(&mut area, 1);
    }
    let rows = match pane {
        Some(Ok(screen)) if screen.iter().all(is_blank) => {
            vec!["It has printed nothing.".dim().into()]
        }
        Some(Ok(screen)) => end_of(screen, area.width.into(), area.height.into()),
        Some(Err(error)) => {
            styled_lines::wrap_all(&styled_lines::of(Text::default().error(error)), area.width)
        }
        None => Vec::new(),
    };
    paint(frame, area, &rows);
}

/// What the list has no room for, the most pressing first.
fn about(session: &SessionInfo, width: u16) -> Text {
    let mut text = Text::default();
    if let Some(problem) = session.problem.as_ref().filter(|_| session.exit.is_none()) {
        text.warning(&problem.clone().detail(""));
    } else if let Some(note) = session.note.as_ref().filter(|_| session.needs_person) {
        text.push(URGENT, one_line(note, 400)).line("");
    }
    let mut aside = |words: String| _ = text.push(DIM, words).line("");
    if !matches!(session.state, State::Starting | State::Running) {
        let ago = units::ago(session.changed_at);
        let what =
            if session.status == Status::Asleep { "fell asleep" } else { session.state.as_str() };
        aside(one_line(&format!("{what} {ago}, because {}", session.cause), 400));
    }
    if !session.summary.is_empty() {
        aside(one_line(&format!("{}: {}", session.harness, session.summary), width.into()));
    }
    if session.usage.is_some() {
        aside(format!("{} {}", usage::model(session), usage::summary(session)).trim().to_owned());
    }
    session.links.iter().cloned().for_each(&mut aside);
    for pull in &session.prs {
        aside(one_line(&format!("#{} {} {}", pull.number, pull.url, pull.title), width.into()));
    }
    text
}

/// The last rows of a screen that may be larger than this, since it is the agent's own and is not
/// resized. Words that overflow are wrapped, borders are cut off, and gaps are closed.
fn end_of(screen: &[Line<'static>], width: usize, height: usize) -> Vec<Line<'static>> {
    let has_words =
        |row: &Line| row.iter().any(|span| span.content.contains(char::is_alphanumeric));
    let mut rows = Vec::new();
    for line in screen {
        let mut wrapped = styled_lines::wrap(line, width).into_iter();
        let (first, more) = (wrapped.next(), wrapped.filter(has_words).collect::<Vec<_>>());
        rows.extend(if more.is_empty() { Some(line.clone()) } else { first });
        rows.extend(more);
    }
    rows.truncate(rows.iter().rposition(|row| !is_blank(row)).map_or(0, |last| last + 1));
    if rows.len() > height {
        rows.dedup_by(|a, b| is_blank(a) && is_blank(b));
    }
    rows.split_off(rows.len().saturating_sub(height))
}

fn is_blank(row: &Line) -> bool {
    row.iter().all(|span| span.content.trim().is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_screen_keeps_its_words_and_loses_its_gaps() {
        let screen = styled_lines::parse("old\nMay I delete it?\n\n\n\n\n──────────────\n> \n\n\n");
        let rows: Vec<_> = end_of(&screen, 10, 5).iter().map(Line::to_string).collect();
        assert_eq!(rows, ["May I ", "delete it?", "", "──────────────", "> "]);
    }
}
