//! The colours, and the helpers that divide the screen into rows.

use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};

/// The terminal's own first colours, which suit its background.
pub(super) const RED: Style = Style::new().fg(Color::Indexed(1));
pub(super) const GREEN: Style = Style::new().fg(Color::Indexed(2));
pub(super) const YELLOW: Style = Style::new().fg(Color::Indexed(3));
pub(super) const CYAN: Style = Style::new().fg(Color::Indexed(6));

/// A line across, with words at its left and, if there is room, at its right.
pub(super) fn rule(left: Vec<Span<'static>>, right: &str, width: u16) -> Line<'static> {
    let mut line = Line::from("─".dim());
    if !left.is_empty() {
        line.extend([" ".into()].into_iter().chain(left).chain([" ".into()]));
    }
    let room = usize::from(width).saturating_sub(line.width());
    let end = Span::from(format!(" {right} ─")).dim();
    let end = Some(end).filter(|end| !right.is_empty() && end.width() <= room);
    line.push_span("─".repeat(room - end.as_ref().map_or(0, Span::width)).dim());
    line.extend(end);
    line
}

pub(super) fn paint(frame: &mut Frame, area: Rect, rows: &[Line]) {
    for (row, area) in rows.iter().zip(area.rows()) {
        frame.render_widget(row, area);
    }
}

pub(super) fn inset(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

/// Takes rows off the top of `rest`, as many as it has.
pub(super) fn top(rest: &mut Rect, rows: usize) -> Rect {
    let taken = Rect { height: rows.min(rest.height.into()) as u16, ..*rest };
    (rest.y, rest.height) = (taken.bottom(), rest.height - taken.height);
    taken
}

pub(super) fn bottom(rest: &mut Rect, rows: usize) -> Rect {
    let above = top(rest, usize::from(rest.height).saturating_sub(rows));
    std::mem::replace(rest, above)
}
