//! Text that a person is typing, with a shell's keys for editing it.

use ratatui::{
    crossterm::event::{Event, KeyCode, KeyModifiers},
    style::{Modifier, Stylize},
    text::{Line, Span},
};

use super::lines;
use crate::show::{PLAIN, Text};

#[derive(Clone, Debug, Default)]
pub(super) struct Field {
    /// The cursor is between these two.
    before: String,
    after: String,
}

impl Field {
    pub(super) fn holding(text: &str) -> Self {
        Self { before: text.to_owned(), after: String::new() }
    }

    pub(super) fn text(&self) -> String {
        [&*self.before, &self.after].concat()
    }

    pub(super) fn edit(&mut self, event: &Event) {
        let Self { before, after } = self;
        let key = match event {
            // Terminals paste a newline as a carriage return.
            Event::Paste(text) => {
                return before.push_str(&text.replace("\r\n", "\n").replace('\r', "\n"));
            }
            Event::Key(key) => key,
            _ => return,
        };
        let control = key.modifiers.contains(KeyModifiers::CONTROL);
        let first = after.chars().next().map_or(0, char::len_utf8);
        match (key.code, control) {
            (KeyCode::Enter, _) | (KeyCode::Char('j'), true) => before.push('\n'),
            (KeyCode::Char(c), false) => before.push(c),
            (KeyCode::Backspace, _) | (KeyCode::Char('h'), true) => _ = before.pop(),
            (KeyCode::Delete, _) | (KeyCode::Char('d'), true) => _ = after.drain(..first),
            (KeyCode::Left, _) | (KeyCode::Char('b'), true) => {
                before.pop().into_iter().for_each(|c| after.insert(0, c));
            }
            (KeyCode::Right, _) | (KeyCode::Char('f'), true) => before.extend(after.drain(..first)),
            (KeyCode::Home, _) | (KeyCode::Char('a'), true) => {
                after.insert_str(0, &std::mem::take(before));
            }
            (KeyCode::End, _) | (KeyCode::Char('e'), true) => *before += &std::mem::take(after),
            (KeyCode::Char('u'), true) => before.clear(),
            (KeyCode::Char('k'), true) => after.clear(),
            (KeyCode::Char('w'), true) => {
                let kept = before.trim_end().trim_end_matches(|c: char| !c.is_whitespace());
                before.truncate(kept.len());
            }
            _ => {}
        }
    }

    /// At most `height` of its rows: those up to the cursor, which is drawn if it has the focus.
    fn rows(&self, width: u16, height: usize, has_focus: bool) -> Vec<Line<'static>> {
        let under = self.after.chars().next().filter(|c| !c.is_whitespace() || *c == ' ');
        let cursor = if has_focus { PLAIN.invert() } else { PLAIN };
        let mut text = Text::default();
        text.push(PLAIN, &self.before).push(cursor, under.unwrap_or(' ').to_string());
        text.line(&self.after[under.map_or(0, char::len_utf8)..]);
        let rows = lines::wrap_all(&lines::of(&text), width);
        let is_cursor = |span: &Span| span.style.has_modifier(Modifier::REVERSED);
        let at = rows.iter().position(|row| row.iter().any(is_cursor)).unwrap_or(0);
        rows.into_iter().skip((at + 1).saturating_sub(height)).take(height).collect()
    }

    /// The same behind a label, with a `hint` in place of no text.
    pub(super) fn labelled(
        &self,
        label: &str,
        hint: &'static str,
        (width, height): (u16, usize),
        has_focus: bool,
    ) -> Vec<Line<'static>> {
        let indent = Line::from(label).width();
        let mut rows = self.rows(width.saturating_sub(indent as u16), height, has_focus);
        for (at, row) in rows.iter_mut().enumerate() {
            row.spans.insert(0, format!("{:indent$}", if at == 0 { label } else { "" }).bold());
            if self.before.is_empty() && self.after.is_empty() {
                row.spans.truncate(1 + usize::from(has_focus));
                row.push_span(hint.dim());
            }
        }
        rows
    }
}

#[cfg(test)]
mod tests {
    use ratatui::crossterm::event::KeyEvent;

    use super::*;

    /// Capitals are control keys.
    fn typed(keys: &str) -> String {
        let mut field = Field::default();
        for c in keys.chars() {
            let held = if c.is_uppercase() { KeyModifiers::CONTROL } else { KeyModifiers::NONE };
            field.edit(&Event::Key(KeyEvent::new(KeyCode::Char(c.to_ascii_lowercase()), held)));
        }
        field.text()
    }

    #[test]
    fn it_is_edited_like_a_shells_line() {
        for (keys, text) in [
            ("ébcAxEy", "xébcy"),
            ("aéBBFDc", "ac"),
            ("one two  W", "one "),
            ("abcdBBU", "cd"),
            ("abcdBBKHJ", "a\n"),
            ("HDBFW", ""),
        ] {
            assert_eq!(typed(keys), text, "{keys}");
        }
    }

    #[test]
    fn the_cursors_row_is_always_shown() {
        let rows = Field::holding("one\ntwo\nthree\x1b").rows(20, 2, true);
        assert_eq!(rows.iter().map(Line::to_string).collect::<Vec<_>>(), ["two", "three␛ "]);
    }
}
