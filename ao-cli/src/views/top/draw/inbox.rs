//! The first items of the inbox, above the list.

use ao_core::InboxItem;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::layout::rule;
use crate::format::backlog;
use crate::views::top::styled_lines;

/// At most `height` rows, of which the first and the last are rules.
pub(super) fn rows(items: &[InboxItem], width: u16, height: usize) -> Vec<Line<'static>> {
    let shown = items.len().min(height.saturating_sub(2));
    if shown == 0 {
        return Vec::new();
    }
    let more = match items.len() - shown {
        0 => "i opens it".to_owned(),
        more => format!("{more} more; i opens it"),
    };
    let row = |item| {
        let mut row = Line::from(" ");
        row.extend(styled_lines::of(&backlog::headline(item)).into_iter().flatten());
        row
    };
    let heading = rule(vec!["Inbox".bold()], &more, width);
    [heading]
        .into_iter()
        .chain(items[..shown].iter().map(row))
        .chain([rule(Vec::new(), "", width)])
        .collect()
}
