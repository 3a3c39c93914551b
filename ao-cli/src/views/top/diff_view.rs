//! A session's diff, one file at a time, with a cursor on a line.

use ao_core::{Result, SessionInfo, diff};
use ratatui::layout::Size;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::styled_lines;
use crate::api::Diff;
use crate::format::session::title;
use crate::format::{Text, replies};

#[derive(Debug)]
pub(super) struct DiffView {
    /// Identifies the request, so that a late reply for a closed view is ignored.
    pub number: u64,
    /// As it was when the diff was asked for, so that a merge is of the head that was read.
    pub session: SessionInfo,
    pub since_review: bool,
    /// What to show before the files, or in their place.
    remark: Vec<Line<'static>>,
    files: Vec<File>,
    file: usize,
    cursor: usize,
    top: usize,
}

#[derive(Debug)]
struct File {
    change: diff::FileChange,
    /// Each with its number in the new file, if it has one.
    lines: Vec<(Option<u32>, Line<'static>)>,
}

impl DiffView {
    pub(super) fn new(number: u64, session: SessionInfo, since_review: bool) -> Self {
        let remark = vec![Line::from("Reading…")];
        Self {
            number,
            session,
            since_review,
            remark,
            files: Vec::new(),
            file: 0,
            cursor: 0,
            top: 0,
        }
    }

    pub(super) fn fill(&mut self, reply: Result<Diff>) {
        let (mut remark, id) = (Text::default(), &self.session.id);
        match &reply {
            Err(error) => remark.error(error),
            Ok(Diff { problem: Some(problem), .. }) => remark.warning(problem),
            Ok(reply) if !reply.diff.is_empty() => &mut remark,
            Ok(_) if self.since_review => {
                remark.line(format!("{id} has changed nothing since the last review."))
            }
            Ok(_) => remark.line(format!("{id} has changed nothing.")),
        };
        self.remark = styled_lines::of(&remark);
        let Ok(Diff { diff, files, .. }) = reply else { return };
        let (places, mut styled) =
            (diff::lines(&diff), styled_lines::of(&replies::diff(&diff)).into_iter());
        let parts = places.chunk_by(|_, next| !next.begins_file());
        let file = |(part, change): (&[diff::Line], _)| File {
            change,
            lines: part.iter().map(|line| line.number).zip(styled.by_ref()).collect(),
        };
        self.files = parts.zip(files).map(file).collect();
        self.turn(0);
    }

    /// Goes to another file, and to its first changed line.
    pub(super) fn turn(&mut self, by: isize) {
        self.file = self.file.saturating_add_signed(by).min(self.files.len().saturating_sub(1));
        let is_change = |(number, line): &(Option<u32>, Line)| {
            number.is_some() && !line.to_string().starts_with(' ')
        };
        (self.cursor, self.top) = (self.lines().iter().position(is_change).unwrap_or(0), 0);
    }

    pub(super) fn step(&mut self, by: isize) {
        self.cursor =
            self.cursor.saturating_add_signed(by).min(self.lines().len().saturating_sub(1));
    }

    /// The file and the line under the cursor. A heading stands for the line that follows it.
    pub(super) fn place(&self) -> Option<(String, u32)> {
        let line = self.lines().get(self.cursor..)?.iter().find_map(|(number, _)| *number);
        Some((self.files.get(self.file)?.change.path.clone(), line.unwrap_or(1)))
    }

    /// The words at the left and the right of the heading.
    pub(super) fn heading(&self) -> (String, String) {
        let what = if self.since_review { "since the last review" } else { "diff" };
        let left = format!("{}: {what}", title(&self.session));
        match self.files.get(self.file) {
            Some(File { change, .. }) => (
                format!("{left}: {}", change.path),
                format!(
                    "+{} -{}, file {} of {}",
                    change.added,
                    change.removed,
                    self.file + 1,
                    self.files.len()
                ),
            ),
            None => (left, String::new()),
        }
    }

    /// The rows to show, which include the cursor's.
    pub(super) fn fit(&mut self, size: Size) -> Vec<Line<'static>> {
        let mut rows = styled_lines::wrap_all(&self.remark, size.width);
        let height = usize::from(size.height).saturating_sub(rows.len()).max(1);
        self.top = self.top.clamp((self.cursor + 1).saturating_sub(height), self.cursor);
        while self.top < self.cursor
            && (self.top..=self.cursor).map(|at| self.rows(at, size.width).len()).sum::<usize>()
                > height
        {
            self.top += 1;
        }
        rows.extend(
            (self.top..self.lines().len()).flat_map(|at| self.rows(at, size.width)).take(height),
        );
        rows
    }

    fn lines(&self) -> &[(Option<u32>, Line<'static>)] {
        self.files.get(self.file).map_or(&[], |file| &file.lines)
    }

    fn rows(&self, at: usize, width: u16) -> Vec<Line<'static>> {
        let (number, line) = &self.lines()[at];
        let mark = if at == self.cursor { '>' } else { ' ' };
        let mut gutter =
            format!("{mark}{:>5} ", number.map(|it| it.to_string()).unwrap_or_default());
        let room = usize::from(width).saturating_sub(gutter.len()).max(1);
        let row = |mut row: Line<'static>| {
            let gutter = std::mem::replace(&mut gutter, " ".repeat(7));
            row.spans.insert(0, if at == self.cursor { gutter.reversed() } else { gutter.dim() });
            row
        };
        styled_lines::wrap(line, room).into_iter().map(row).collect()
    }
}
