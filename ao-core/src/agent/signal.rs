//! How a profile hears from its agent: through signals, and by reading its screen.

use std::str::FromStr;

use regex_lite::Regex;
use serde::{Deserialize, Serialize, de::IntoDeserializer};
use serde_json::Value;

use crate::{ports::Screen, text::last_lines};

/// The first argument of `$AO_SIGNAL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SignalKind {
    /// The agent is up, or has changed its conversation. Plain text with it is the conversation's id.
    Ready,
    /// It took a prompt. Plain text with it is the prompt.
    Prompted,
    Working,
    /// It shows a dialog. Plain text with it is the question.
    NeedsInput,
    /// Its turn ended. Plain text with it is its answer.
    Idle,
    /// Its turn ended in an error. Plain text with it is the error.
    Failed,
}

impl FromStr for SignalKind {
    type Err = serde::de::value::Error;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        Self::deserialize(word.into_deserializer())
    }
}

/// JSON pointers into a hook's input. In each list, the first that leads to text wins.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Payload {
    pub conversation: Vec<String>,
    pub prompt: Vec<String>,
    /// What the agent said last in a turn.
    pub answer: Vec<String>,
    /// What the agent asks, or how its turn failed.
    pub remark: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Told {
    pub conversation: Option<String>,
    pub prompt: Option<String>,
    pub answer: Option<String>,
    pub remark: Option<String>,
}

impl Payload {
    pub fn read(&self, kind: SignalKind, payload: &str) -> Told {
        let json = serde_json::from_str::<Value>(payload)
            .ok()
            .filter(|json| json.is_object() && *self != Self::default());
        let find = |pointers: &[String], plain_for: &[SignalKind]| {
            let text = match &json {
                Some(json) => pointers.iter().find_map(|pointer| json.pointer(pointer)?.as_str()),
                None => plain_for.contains(&kind).then_some(payload.trim()),
            };
            text.filter(|text| !text.is_empty()).map(str::to_owned)
        };
        // The id becomes an argument, so it must not read as a flag.
        let is_id = |id: &String| {
            id.len() <= 200
                && !id.starts_with('-')
                && !id.contains(|c: char| c.is_control() || c.is_whitespace())
        };
        Told {
            conversation: find(&self.conversation, &[SignalKind::Ready]).filter(is_id),
            prompt: find(&self.prompt, &[SignalKind::Prompted]),
            answer: find(&self.answer, &[SignalKind::Idle]).filter(|_| kind == SignalKind::Idle),
            remark: find(&self.remark, &[SignalKind::NeedsInput, SignalKind::Failed]),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Means {
    Working,
    Idle,
    NeedsInput,
    /// Nothing can be told yet, whatever later rules would say.
    Unknown,
}

/// What it means when the screen, its title, or both match.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScreenRule {
    pub means: Means,
    pub text: Option<Pattern>,
    pub title: Option<Pattern>,
    /// Match `text` against only this many of the last lines, so that the conversation above cannot match.
    pub lines: Option<usize>,
    /// What to show the person. The default is the first group of `text`.
    pub remark: Option<String>,
}

impl ScreenRule {
    pub(super) fn read(&self, screen: &Screen) -> Option<(Means, Option<String>)> {
        if self.title.as_ref().is_some_and(|title| !title.matches(&screen.title)) {
            return None;
        }
        let group = match &self.text {
            Some(text) => {
                text.0.captures(last_lines(&screen.text, self.lines.unwrap_or(usize::MAX)))?.get(1)
            }
            None => None,
        };
        Some((self.means, self.remark.clone().or(group.map(|group| group.as_str().to_owned()))))
    }
}

/// A regular expression.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pattern(Regex);

impl Pattern {
    pub fn matches(&self, text: &str) -> bool {
        self.0.is_match(text)
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Eq for Pattern {}

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        Regex::new(&pattern).map(Self)
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}
