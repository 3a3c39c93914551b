//! Recognising a prompt where an agent shows or reports it, with its white space changed.

use std::sync::LazyLock;

use regex_lite::Regex;
use serde::{Deserialize, Serialize};

/// Enough of a prompt to recognise it in an input box, which wraps it and may show only its end.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PromptEnd {
    /// Its last characters, without white space.
    end: String,
    /// Its length in bytes, without white space.
    length: usize,
    /// Whether an agent may show a label such as `[Pasted text #1]` in its place.
    is_long: bool,
}

impl PromptEnd {
    const KEPT: usize = 100;

    pub fn of(prompt: &str) -> Self {
        let all = squeezed(prompt);
        let start = all.char_indices().nth_back(Self::KEPT - 1).map_or(0, |(at, _)| at);
        let is_long = start > 0 || prompt.trim().contains('\n');
        Self { end: all[start..].to_owned(), length: all.len(), is_long }
    }

    /// Whether an input box that holds `typed` holds this prompt and nothing else.
    pub fn is_shown_as(&self, typed: &str) -> bool {
        static LABEL: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"^\[Pasted[^\]]*\]$").expect("the pattern is valid"));
        let typed = squeezed(typed);
        let is_same = typed.len() <= self.length && typed.ends_with(&self.end);
        !typed.is_empty() && (is_same || (self.is_long && LABEL.is_match(&typed)))
    }
}

/// Whether the prompt that an agent reports is the message that was typed, and not a person's own.
pub fn confirms(prompt: &str, typed: &str) -> bool {
    let start: String = squeezed(typed).chars().take(200).collect();
    prompt.is_empty() || squeezed(prompt).contains(&start)
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_persons_own_prompt_confirms_nothing() {
        assert!(confirms("<pasted>run the\ntests</pasted>", "run the tests"));
        assert!(!confirms("what time is it", "run the tests"));
    }
}
