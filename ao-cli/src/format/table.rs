//! Tables that fit the terminal.

use anstyle::Style;
use ao_core::text::one_line;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::text::{DIM, PLAIN, Text};

const GAP: usize = 2;
const LONGEST_CELL: usize = 400;
/// Optional columns are left out before a shrinkable one gets narrower than this.
const PREFERRED_WIDTH: usize = 24;
const MIN_WIDTH: usize = 4;

/// A column's title, and how it gives way when there is too little room.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Column {
    Fixed(&'static str),
    /// Its cells are cut short.
    Shrinkable(&'static str),
    /// It is left out.
    Optional(&'static str),
}

/// A column whose cells are all empty is left out.
#[derive(Debug)]
pub(crate) struct Table<const N: usize> {
    columns: [Column; N],
    rows: Vec<[(Style, String); N]>,
}

impl<const N: usize> Table<N> {
    pub(crate) fn new(columns: [Column; N]) -> Self {
        Self { columns, rows: Vec::new() }
    }

    pub(crate) fn row(&mut self, cells: [(Style, &str); N]) {
        self.rows.push(cells.map(|(style, cell)| (style, one_line(cell, LONGEST_CELL))));
    }

    /// `room` is the terminal's width, if this is for a terminal.
    pub(crate) fn fit(&self, room: Option<usize>) -> Text {
        let room = room.unwrap_or(usize::MAX);
        let widths = self.widths(room);
        let titles = self.columns.map(|column| (DIM, column.title().to_owned()));
        let mut text = Text::default();
        for row in self.rows.first().map(|_| &titles).into_iter().chain(&self.rows) {
            let (mut start, mut used) = (0, 0);
            for ((style, cell), width) in row.iter().zip(widths).filter(|(_, width)| *width > 0) {
                let cell = clip(cell, width.min(room.saturating_sub(start)));
                if !cell.is_empty() {
                    text.push(PLAIN, " ".repeat(start - used)).push(*style, &cell);
                    used = start + cell.width();
                }
                start += width + GAP;
            }
            text.line("");
        }
        text
    }

    fn widths(&self, room: usize) -> [usize; N] {
        let can_shrink = |at: &usize| matches!(self.columns[*at], Column::Shrinkable(_));
        let fits = |widths: [usize; N]| {
            let shown = widths.iter().filter(|width| **width > 0);
            shown.map(|width| width + GAP).sum::<usize>().saturating_sub(GAP) <= room
        };
        let mut widths = std::array::from_fn(|at| {
            let widest = self.rows.iter().map(|row| row[at].1.width()).max().unwrap_or(0);
            if widest == 0 { 0 } else { widest.max(self.columns[at].title().len()) }
        });
        let squeezed = |mut widths: [usize; N], floor: usize| {
            while !fits(widths)
                && let Some(widest) = (0..N).filter(can_shrink).max_by_key(|at| widths[*at])
                && widths[widest] > floor
            {
                widths[widest] -= 1;
            }
            widths
        };
        for at in (0..N).rev().filter(|at| matches!(self.columns[*at], Column::Optional(_))) {
            if !fits(squeezed(widths, PREFERRED_WIDTH)) {
                widths[at] = 0;
            }
        }
        squeezed(widths, MIN_WIDTH)
    }
}

impl Column {
    fn title(self) -> &'static str {
        let (Self::Fixed(title) | Self::Shrinkable(title) | Self::Optional(title)) = self;
        title
    }
}

/// `cell`, or as much of it as fits in `width` terminal cells with an ellipsis.
pub(super) fn clip(cell: &str, width: usize) -> String {
    if cell.width() <= width {
        return cell.to_owned();
    }
    let mut used = 0;
    let fitting = cell.chars().take_while(|c| {
        // This selector makes the character before it an emoji, which is two cells wide.
        used += if *c == '\u{fe0f}' { 1 } else { c.width().unwrap_or(0) };
        used < width
    });
    fitting.chain((width > 0).then_some('…')).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(room: Option<usize>) -> String {
        let columns = [
            Column::Fixed("ID"),
            Column::Fixed("PR"),
            Column::Optional("AGENT"),
            Column::Shrinkable("TASK"),
        ];
        let mut table = Table::new(columns);
        table.row(
            ["app-1", "", "codex", "修复登录页面上的错误，然后运行所有的测试 ❤️"]
                .map(|cell| (PLAIN, cell)),
        );
        table.row(["app-10", "", "aider", "two\nlines \x1b[31m"].map(|cell| (PLAIN, cell)));
        table.fit(room).render(false)
    }

    #[test]
    fn no_line_is_wider_than_the_terminal() {
        for room in 1..80 {
            assert!(table(Some(room)).lines().all(|line| line.width() <= room), "at {room}");
        }
    }

    #[test]
    fn extra_columns_go_first_and_empty_ones_are_never_shown() {
        insta::assert_snapshot!(table(None), @"
        ID      AGENT  TASK
        app-1   codex  修复登录页面上的错误，然后运行所有的测试 ❤️
        app-10  aider  two lines ␛[31m
        ");
        insta::assert_snapshot!(table(Some(24)), @"
        ID      TASK
        app-1   修复登录页面上…
        app-10  two lines ␛[31m
        ");
    }
}
