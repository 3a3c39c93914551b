//! A text that fills the screen and scrolls: a diff, a history, the help.

use ratatui::layout::Size;
use ratatui::text::Line;

use super::styled_lines;

#[derive(Debug)]
pub(super) struct Page {
    /// Identifies the page, so that a late reply for a closed page is ignored.
    pub number: u64,
    pub title: String,
    lines: Vec<Line<'static>>,
    /// Those lines, wrapped for `size`.
    rows: Vec<Line<'static>>,
    size: Size,
    top: usize,
    opens_at_end: bool,
}

impl Page {
    pub(super) fn new(number: u64, title: String, opens_at_end: bool) -> Self {
        let (lines, rows) = (vec![Line::from("Reading…")], Vec::new());
        Self { number, title, lines, rows, size: Size::ZERO, top: 0, opens_at_end }
    }

    pub(super) fn fill(&mut self, lines: Vec<Line<'static>>) {
        (self.lines, self.size) = (lines, Size::ZERO);
        self.top = if self.opens_at_end { usize::MAX } else { 0 };
    }

    pub(super) fn scroll(&mut self, by: isize) {
        self.top = self.top.saturating_add_signed(by);
    }

    /// The rows to show, and which they are: "1–22 of 310".
    pub(super) fn fit(&mut self, size: Size) -> (&[Line<'static>], String) {
        if self.size.width != size.width {
            self.rows = styled_lines::wrap_all(&self.lines, size.width);
        }
        self.size = size;
        let (all, height) = (self.rows.len(), usize::from(size.height));
        self.top = self.top.min(all.saturating_sub(height));
        let end = all.min(self.top + height);
        let place =
            if all > height { format!("{}–{end} of {all}", self.top + 1) } else { String::new() };
        (&self.rows[self.top..end], place)
    }
}
