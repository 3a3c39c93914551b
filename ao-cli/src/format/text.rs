//! Styled text. Control characters in it are replaced with visible signs.

use std::fmt::Write;

use anstyle::{AnsiColor, Style};
use ao_core::Error;
use ao_core::text::inert;
use unicode_width::UnicodeWidthStr;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const URGENT: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();

#[derive(Clone, Debug, Default)]
pub(crate) struct Text(Vec<(Style, String)>);

impl Text {
    pub(crate) fn push(&mut self, style: Style, words: impl AsRef<str>) -> &mut Self {
        self.0.push((style, inert(words.as_ref()).into_owned()));
        self
    }

    /// Adds `words`, and ends the line.
    pub(crate) fn line(&mut self, words: impl AsRef<str>) -> &mut Self {
        self.push(PLAIN, words).push(PLAIN, "\n")
    }

    pub(crate) fn append(&mut self, mut more: Self) -> &mut Self {
        self.0.append(&mut more.0);
        self
    }

    /// Indented labels with their values in a column. Those with no value are left out.
    pub(crate) fn fields(&mut self, fields: &[(&str, String)]) -> &mut Self {
        let width = fields.iter().map(|(label, _)| label.width()).max().unwrap_or(0);
        for (label, value) in fields {
            let labels = std::iter::once(*label).chain(std::iter::repeat(""));
            for (label, line) in labels.zip(value.lines()) {
                self.push(DIM, format!("  {label:width$}  ")).line(line);
            }
        }
        self
    }

    pub(crate) fn error(&mut self, error: &Error) -> &mut Self {
        self.push(BAD, "error: ").explain(error)
    }

    pub(crate) fn warning(&mut self, error: &Error) -> &mut Self {
        self.push(URGENT, "warning: ").explain(error)
    }

    pub(crate) fn warn_of<'a>(&mut self, all: impl IntoIterator<Item = &'a Error>) -> &mut Self {
        all.into_iter().fold(self, Self::warning)
    }

    /// A warning of one line each, for those that have no hint.
    pub(crate) fn warnings(&mut self, all: impl IntoIterator<Item = impl AsRef<str>>) -> &mut Self {
        for warning in all {
            self.push(URGENT, "warning: ").line(warning.as_ref());
        }
        self
    }

    /// What happened, the lines that go with it, and what to do.
    pub(crate) fn explain(&mut self, error: &Error) -> &mut Self {
        self.line(&error.message).quote(error.detail.as_deref().unwrap_or_default());
        if let Some(hint) = &error.hint {
            self.push(BOLD, "hint: ").line(hint);
        }
        self
    }

    /// Someone else's lines, set off from ours.
    pub(crate) fn quote(&mut self, lines: &str) -> &mut Self {
        for line in lines.trim_end().lines() {
            self.push(DIM, if line.is_empty() { "  |" } else { "  | " }).line(line);
        }
        self
    }

    pub(crate) fn render(&self, colour: bool) -> String {
        let mut all = String::new();
        for (style, words) in &self.0 {
            let style = if colour { *style } else { PLAIN };
            write!(all, "{style}{words}{style:#}").ok();
        }
        all
    }
}

/// One plain line.
impl<T: AsRef<str>> From<T> for Text {
    fn from(line: T) -> Self {
        let mut text = Self::default();
        text.line(line);
        text
    }
}
