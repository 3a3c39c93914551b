//! Making anyone's text safe to show or type, and finding the name that was meant.

use std::borrow::Cow;

/// `text` with every control character but newline and tab shown as a symbol (`␛`), so that a
/// terminal prints it and obeys none of it. CRLF becomes a newline.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_obeyed = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let symbol = |c: char| match c {
        '\0'..='\x1f' => {
            char::from_u32(0x2400 + u32::from(c)).unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        _ => char::REPLACEMENT_CHARACTER,
    };
    text.replace("\r\n", "\n").chars().map(|c| if is_obeyed(c) { symbol(c) } else { c }).collect()
}

/// `text` as one word of a shell command.
pub fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Whether `list` has `name`. An entry that ends in `*` matches any ending.
pub fn is_listed(name: &str, list: &[&str]) -> bool {
    list.iter().any(|it| it.strip_suffix('*').map_or(*it == name, |start| name.starts_with(start)))
}

/// `text` as one [`inert`] line of at most `longest` characters.
pub fn one_line(text: &str, longest: usize) -> String {
    let words: Vec<&str> = text.split_whitespace().take(longest).collect();
    cut(&inert(&words.join(" ")), longest)
}

/// The last `count` lines of `text`, less the blank ones that end it.
#[doc(hidden)]
pub fn last_lines(text: &str, count: usize) -> &str {
    let text = text.trim_end();
    match count.checked_sub(1) {
        Some(breaks) => {
            text.rmatch_indices('\n').nth(breaks).map_or(text, |(at, _)| &text[at + 1..])
        }
        None => "",
    }
}

/// The first seven digits of a commit's id.
#[doc(hidden)]
pub fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

/// "1 file", "2 files", "3 processes".
#[doc(hidden)]
pub fn counted(count: usize, noun: &str) -> String {
    let ending = match count {
        1 => "",
        _ if noun.ends_with('s') => "es",
        _ => "s",
    };
    format!("{count} {noun}{ending}")
}

/// The first few of `items`, and a count of the rest: "a, b, c, d, e and 3 more".
#[doc(hidden)]
pub fn some_of<'a>(mut items: impl Iterator<Item = &'a String>) -> String {
    let first = items.by_ref().take(5).map(String::as_str).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => first,
        rest => format!("{first} and {rest} more"),
    }
}

/// The one of `known` that `given` is most likely a slip for.
#[doc(hidden)]
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let given = cut(given, 100).to_lowercase();
    let score = |name: &str| {
        let is_start = given.len() >= 3 && name.starts_with(&given);
        strsim::normalized_damerau_levenshtein(&given, &name.to_lowercase())
            + if is_start { 0.5 } else { 0.0 }
    };
    let scored =
        known.into_iter().map(|name| (score(name), name)).filter(|(score, _)| *score >= 0.5);
    scored.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, name)| name)
}

#[doc(hidden)]
pub fn cut(text: &str, longest: usize) -> String {
    if text.chars().nth(longest).is_none() {
        return text.to_owned();
    }
    text.chars().take(longest.saturating_sub(1)).chain(['…']).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_codes_become_symbols() {
        assert_eq!(inert("a\x1b[201~\x03\r\n\tb\u{9b}\ré"), "a␛[201~␃\n\tb\u{fffd}␍é");
        assert_eq!(one_line("fix\n the \x1b[31mlogin bug", 16), "fix the ␛[31mlo…");
    }

    #[test]
    fn last_lines_skip_the_blank_end() {
        assert_eq!(last_lines("a\nb\nc\n\n\n", 2), "b\nc");
        assert_eq!(last_lines("a\nb", 5), "a\nb");
        assert_eq!(last_lines("a\nb", 0), "");
    }

    #[test]
    fn only_a_near_name_is_suggested() {
        let known = ["claude-code", "codex", "shell"];
        assert_eq!(nearest("claude", known), Some("claude-code"));
        assert_eq!(nearest("coedx", known), Some("codex"));
        assert_eq!(nearest("zzz", known), None);
    }
}
