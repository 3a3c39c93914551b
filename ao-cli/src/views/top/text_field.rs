//! Text that a person is typing, with a shell's keys for editing it.

use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers};
use ratatui::style::{Modifier, Stylize};
use ratatui::text::{Line, Span};
use tui_input::Input;
use tui_input::InputRequest::*;
use tui_input::backend::crossterm::to_input_request;

use super::styled_lines;
use crate::format::{PLAIN, Text};

#[derive(Clone, Debug, Default)]
pub(super) struct Field(Input);

impl Field {
    pub(super) fn with_text(text: &str) -> Self {
        Self(text.into())
    }

    pub(super) fn text(&self) -> String {
        self.0.to_string()
    }

    pub(super) fn edit(&mut self, event: &Event) {
        let key =
            event.as_key_event().map(|key| (key.code, key.modifiers == KeyModifiers::CONTROL));
        let request = match (event, key) {
            (Event::Paste(pasted), _) => {
                // Terminals paste a newline as a carriage return.
                let (before, after) = self.split_at_cursor();
                let before = before.to_owned() + &pasted.replace("\r\n", "\n").replace('\r', "\n");
                self.0 = Input::new(format!("{before}{after}")).with_cursor(before.chars().count());
                return;
            }
            (_, Some((KeyCode::Enter, _) | (KeyCode::Char('j'), true))) => Some(InsertChar('\n')),
            (_, Some((KeyCode::Char('d'), true))) => Some(DeleteNextChar),
            (_, Some((KeyCode::Char('u'), true))) => Some(DeleteFromStart),
            _ => to_input_request(event),
        };
        request.map(|request| self.0.handle(request));
    }

    fn split_at_cursor(&self) -> (&str, &str) {
        let text = self.0.value();
        text.split_at(text.chars().take(self.0.cursor()).map(char::len_utf8).sum())
    }

    /// At most `height` of its rows: those up to the cursor, which is drawn if it has the focus.
    fn rows(&self, width: u16, height: usize, has_focus: bool) -> Vec<Line<'static>> {
        let (before, after) = self.split_at_cursor();
        let under = after.chars().next().filter(|c| !c.is_whitespace() || *c == ' ');
        let cursor = if has_focus { PLAIN.invert() } else { PLAIN };
        let mut text = Text::default();
        text.push(PLAIN, before).push(cursor, under.unwrap_or(' ').to_string());
        text.line(&after[under.map_or(0, char::len_utf8)..]);
        let rows = styled_lines::wrap_all(&styled_lines::of(&text), width);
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
            if self.0.value().is_empty() {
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
        let rows = Field::with_text("one\ntwo\nthree\x1b").rows(20, 2, true);
        assert_eq!(rows.iter().map(Line::to_string).collect::<Vec<_>>(), ["two", "three␛ "]);
    }
}
