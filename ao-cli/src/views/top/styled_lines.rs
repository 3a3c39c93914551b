//! Styled lines. Of the escape codes in what they are made from only colours and weights are kept,
//! as styles, so nothing that an agent prints is ever passed on to the terminal.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use ao_core::text::inert;
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::format::Text;

const TAB: usize = 8;
/// What `_` to `~` stand for in a terminal's line-drawing set.
const DRAWING: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

pub(super) fn of(text: &Text) -> Vec<Line<'static>> {
    parse(&text.render(true))
}

/// Reads rows as tmux captures them.
pub(super) fn parse(rows: &str) -> Vec<Line<'static>> {
    let (mut parser, mut builder) =
        (Parser::<DefaultCharAccumulator>::new(), LineBuilder::default());
    rows.bytes().for_each(|byte| parser.advance(&mut builder, byte));
    if !builder.line.spans.is_empty() {
        builder.execute(b'\n');
    }
    builder.lines
}

#[derive(Default)]
struct LineBuilder {
    lines: Vec<Line<'static>>,
    line: Line<'static>,
    style: Style,
    is_drawing: bool,
}

fn append(line: &mut Line<'static>, style: Style, words: &str) {
    match line.spans.last_mut().filter(|last| last.style == style) {
        Some(last) => last.content.to_mut().push_str(words),
        None => line.push_span(Span::styled(words.to_owned(), style)),
    }
}

impl Perform for LineBuilder {
    fn print(&mut self, c: char) {
        let index = (c as usize).checked_sub('_' as usize).filter(|_| self.is_drawing);
        let c = index.and_then(|index| DRAWING.chars().nth(index)).unwrap_or(c);
        append(&mut self.line, self.style, &inert(c.encode_utf8(&mut [0; 4])));
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.lines.push(std::mem::take(&mut self.line)),
            b'\t' => (self.line.width() % TAB..TAB).for_each(|_| self.print(' ')),
            0x0e | 0x0f => self.is_drawing = byte == 0x0e,
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, params: &Params, intermediates: &[u8], _: bool, action: u8) {
        if action != b'm' || !intermediates.is_empty() {
            return;
        }
        let mut params = params.iter();
        while let Some([code, parts @ ..]) = params.next() {
            // A colour's numbers follow after colons, or else as parameters of their own.
            let mut colour = || match parts {
                [] => extended(params.by_ref().flatten().copied()),
                [2, _space, rgb @ ..] if rgb.len() == 3 => extended([2].iter().chain(rgb).copied()),
                parts => extended(parts.iter().copied()),
            };
            let (style, code) = (self.style, u8::try_from(*code).unwrap_or(u8::MAX));
            self.style = match code {
                0 => Style::new(),
                4 if parts == [0] => without(style, Modifier::UNDERLINED),
                22 => without(style, Modifier::BOLD | Modifier::DIM),
                23..=29 => without(style, weight(code - 20)),
                30..=37 => style.fg(Color::Indexed(code - 30)),
                40..=47 => style.bg(Color::Indexed(code - 40)),
                90..=97 => style.fg(Color::Indexed(code - 82)),
                100..=107 => style.bg(Color::Indexed(code - 92)),
                38 => Style { fg: colour(), ..style },
                48 => Style { bg: colour(), ..style },
                39 => Style { fg: None, ..style },
                49 => Style { bg: None, ..style },
                // An underline's colour, whose numbers must not be read as codes.
                58 => colour().map_or(style, |_| style),
                _ => style.add_modifier(weight(code)),
            };
        }
    }
}

fn without(style: Style, weight: Modifier) -> Style {
    Style { add_modifier: style.add_modifier - weight, ..style }
}

fn weight(code: u8) -> Modifier {
    match code {
        1 => Modifier::BOLD,
        2 => Modifier::DIM,
        3 => Modifier::ITALIC,
        4 => Modifier::UNDERLINED,
        7 => Modifier::REVERSED,
        8 => Modifier::HIDDEN,
        9 => Modifier::CROSSED_OUT,
        _ => Modifier::empty(),
    }
}

fn extended(mut numbers: impl Iterator<Item = u16>) -> Option<Color> {
    let mut next = || u8::try_from(numbers.next()?).ok();
    match next()? {
        5 => Some(Color::Indexed(next()?)),
        2 => Some(Color::Rgb(next()?, next()?, next()?)),
        _ => None,
    }
}

/// `line` as rows of at most `width` cells, broken after a space where there is one.
pub(super) fn wrap(line: &Line<'static>, width: usize) -> Vec<Line<'static>> {
    if line.width() <= width {
        return vec![line.clone()];
    }
    let cells: Vec<_> = line.styled_graphemes(Style::new()).collect();
    let (mut rest, mut rows) = (&cells[..], Vec::new());
    while !rest.is_empty() {
        let mut used = 0;
        let overflow = rest.iter().position(|cell| {
            used += cell.symbol.width();
            used > width
        });
        let end = overflow.map_or(rest.len(), |full| {
            let space = rest[..full].iter().rposition(|cell| cell.symbol == " ");
            space.filter(|at| *at >= full / 2).map_or(full.max(1), |at| at + 1)
        });
        let mut row = Line::default();
        rest[..end].iter().for_each(|cell| append(&mut row, cell.style, cell.symbol));
        rows.push(row);
        rest = &rest[end..];
    }
    rows
}

pub(super) fn wrap_all(lines: &[Line<'static>], width: u16) -> Vec<Line<'static>> {
    lines.iter().flat_map(|line| wrap(line, width.into())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_become_styles_and_last_across_rows() {
        let rows = parse("\x1b[1;31ma\x1b[22;38;5;200;48;2;1;2;3mb\nc\x1b[m\x1b[4:3;58;5;1md");
        let colourful = Style::new().fg(Color::Indexed(200)).bg(Color::Rgb(1, 2, 3));
        let red = Style::new().fg(Color::Indexed(1)).bold();
        assert_eq!(rows[0].spans, [Span::styled("a", red), Span::styled("b", colourful)]);
        assert_eq!(
            rows[1].spans,
            [Span::styled("c", colourful), Span::styled("d", Style::new().underlined())]
        );
    }

    #[test]
    fn no_other_code_gets_through() {
        let rows = parse("a\x1b]8;;http://x\x1b\\b\x1b[2J\x07\u{202e}\tc\x0elqk\x0fq");
        assert_eq!(rows[0].to_string(), "ab\u{fffd}     c┌─┐q");
    }

    #[test]
    fn wrapping_loses_nothing_and_fits_any_width() {
        let line = Line::from("fix the 登录页面 bug, and-then-a-very-long-word");
        for width in 0..50 {
            let rows = wrap(&line, width);
            assert!(rows.iter().all(|row| row.width() <= width.max(2)), "at {width}");
            assert_eq!(rows.iter().map(Line::to_string).collect::<String>(), line.to_string());
        }
        assert_eq!(wrap(&line, 10)[0].to_string(), "fix the ");
    }
}
