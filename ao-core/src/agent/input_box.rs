//! Finding an agent's input box on its screen, and what has been typed into it.

use std::{borrow::Cow, sync::LazyLock};

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use super::Pattern;

/// A colour or attribute code, whose parameters are the first group, or a hyperlink's code.
static ESCAPE_CODE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[([0-9;:]*)m|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)|[\x0e\x0f]")
        .expect("the pattern is valid")
});

/// Where the agent takes its input.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InputBox {
    /// Matches the box. Its first group is the text in the box. The last match on the screen counts.
    pub text: Pattern,
    /// Matches what an empty box shows, unless that is drawn dim.
    pub placeholder: Option<Pattern>,
    /// The keys that empty the box, and put its text back after the next message.
    pub set_aside: Option<String>,
}

impl InputBox {
    /// What has been typed into the box, or `None` if the screen has no box. Dim text is the
    /// agent's own suggestion, so `screen` should still have its escape codes.
    pub fn read(&self, screen: &str) -> Option<String> {
        let (plain, typed) = split_styles(screen);
        let found = self.text.regex().captures_iter(plain.trim_end()).last()?;
        let content = found.get(1).map_or("", |group| typed[group.range()].trim());
        let is_placeholder = self.placeholder.as_ref().is_some_and(|it| it.matches(content));
        Some(if is_placeholder { String::new() } else { content.to_owned() })
    }
}

/// `screen` without its escape codes.
pub(super) fn plain(screen: &str) -> Cow<'_, str> {
    if screen.contains('\x1b') { split_styles(screen).0.into() } else { screen.into() }
}

/// The text without escape codes or spaces at the ends of lines, and a copy of the same length in
/// which dim text is blanked.
fn split_styles(screen: &str) -> (String, String) {
    let (mut plain, mut typed, mut style) = (String::new(), String::new(), Style::default());
    for line in screen.lines() {
        let mut cursor_cell = None;
        let codes = ESCAPE_CODE.captures_iter(line).map(Some).chain([None]);
        for (text, code) in ESCAPE_CODE.split(line).zip(codes) {
            if !text.is_empty() {
                plain += text;
                if style.is_dim {
                    // An agent draws its cursor over the first letter of a suggestion.
                    typed.truncate(cursor_cell.unwrap_or(typed.len()));
                    typed += &" ".repeat(plain.len() - typed.len());
                } else {
                    typed += text;
                }
                cursor_cell = style.is_inverse.then(|| plain.len() - text.len());
            }
            if let Some(parameters) = code.and_then(|code| code.get(1)) {
                style.apply(parameters.as_str());
            }
        }
        plain.truncate(plain.trim_end_matches(' ').len());
        typed.truncate(plain.len());
        plain.push('\n');
        typed.push('\n');
    }
    (plain, typed)
}

#[derive(Default)]
struct Style {
    is_dim: bool,
    is_inverse: bool,
}

impl Style {
    fn apply(&mut self, parameters: &str) {
        let mut parameters = parameters.split(';');
        while let Some(parameter) = parameters.next() {
            match parameter {
                "" | "0" => *self = Self::default(),
                "2" | "22" => self.is_dim = parameter == "2",
                "7" | "27" => self.is_inverse = parameter == "7",
                // A colour follows: `5;INDEX`, or `2;RED;GREEN;BLUE`.
                "38" | "48" | "58" => {
                    let last = if parameters.next() == Some("2") { 2 } else { 0 };
                    parameters.nth(last);
                }
                _ => {}
            }
        }
    }
}
