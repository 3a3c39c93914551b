//! How a profile learns what its agent is doing: through signals, and by reading its screen.

use std::{path::PathBuf, str::FromStr};

use regex_lite::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize, de::IntoDeserializer};
use serde_json::Value;

use crate::{
    ports::Screen,
    text::{last_lines, one_line},
};

/// The limits of one pattern. Matching takes memory in proportion to its size times its groups.
const LONGEST_PATTERN: usize = 4096;
const LARGEST_COMPILED: usize = 64 * 1024;
const MOST_GROUPS: usize = 16;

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
    /// Its turn ended in an error. Plain text with it is the error, or `interrupted` if a person
    /// stopped the turn.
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
    /// The id of the subagent that the signal is about, if it is about one.
    pub subagent: Vec<String>,
    /// The list of all that runs in the background, each with an `id` and a `type`.
    pub tasks: Vec<String>,
    /// The types in that list that are subagents. Any other is taken for a command.
    pub subagent_types: Vec<String>,
    /// The paths of its logs of usage. Here every pointer counts.
    pub logs: Vec<String>,
}

#[derive(Debug)]
pub struct BackgroundWork {
    pub id: String,
    pub is_subagent: bool,
}

#[derive(Debug, Default)]
pub struct PayloadFields {
    pub conversation: Option<String>,
    pub prompt: Option<String>,
    pub answer: Option<String>,
    pub remark: Option<String>,
    pub subagent: Option<String>,
    pub tasks: Option<Vec<BackgroundWork>>,
    pub logs: Vec<PathBuf>,
}

impl Payload {
    pub fn read(&self, kind: SignalKind, payload: &str) -> PayloadFields {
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
        let task = |task: &Value| BackgroundWork {
            id: one_line(task["id"].as_str().unwrap_or_default(), 200),
            is_subagent: self.subagent_types.iter().any(|name| task["type"] == **name),
        };
        let tasks =
            self.tasks.iter().find_map(|pointer| json.as_ref()?.pointer(pointer)?.as_array());
        let subagent = find(&self.subagent, &[]).filter(is_id);
        let logs = self.logs.iter().filter_map(|pointer| json.as_ref()?.pointer(pointer)?.as_str());
        PayloadFields {
            conversation: find(&self.conversation, &[SignalKind::Ready])
                .filter(|id| is_id(id) && subagent.is_none()),
            subagent,
            logs: logs.map(PathBuf::from).filter(|path| path.is_absolute()).collect(),
            tasks: tasks.map(|tasks| tasks.iter().map(task).collect()),
            prompt: find(&self.prompt, &[SignalKind::Prompted]),
            answer: find(&self.answer, &[SignalKind::Idle]).filter(|_| kind == SignalKind::Idle),
            remark: find(&self.remark, &[SignalKind::NeedsInput, SignalKind::Failed]),
        }
    }
}

/// Patterns for the error that ends a turn. Any other error, such as a failed login, is for a person.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Errors {
    pub limit: Option<Pattern>,
    pub overload: Option<Pattern>,
    /// What its screen shows while it is going to try again by itself.
    pub continuing: Option<Pattern>,
}

/// An error that passes with time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    /// The user's plan has run out until its reset.
    Limit,
    Overload,
}

impl Errors {
    pub fn fault(&self, error: &str) -> Option<Fault> {
        let kinds = [(&self.limit, Fault::Limit), (&self.overload, Fault::Overload)];
        kinds
            .into_iter()
            .find_map(|(pattern, fault)| pattern.as_ref()?.matches(error).then_some(fault))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Means {
    Working,
    Idle,
    NeedsInput,
    /// Idle, after a turn that ended in an error.
    Failed,
    /// Idle, after a turn that a person stopped.
    Interrupted,
    /// The agent looks idle and may still be loading. It counts as idle once this has lasted.
    Starting,
    /// Nothing can be told yet, whatever later rules would say.
    Unknown,
}

impl Means {
    pub fn is_idle(self) -> bool {
        matches!(self, Self::Idle | Self::Failed | Self::Interrupted | Self::Starting)
    }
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
    /// Match only while the cursor is shown on the last line of text.
    #[serde(default)]
    pub cursor: bool,
    /// What to show the person. The default is the first group of `text`.
    pub remark: Option<String>,
    /// Whether this is a start-up dialog whose answer holds for the project's other sessions, once
    /// they are started again. It needs a `remark`.
    #[serde(default)]
    pub shared: bool,
}

impl ScreenRule {
    pub(super) fn read(&self, screen: &Screen, plain: &str) -> Option<(Means, Option<String>)> {
        let is_on_last_line = |(_, row)| usize::from(row) + 1 == plain.trim_end().lines().count();
        if self.title.as_ref().is_some_and(|title| !title.matches(&screen.title))
            || (self.cursor && !screen.cursor.is_some_and(is_on_last_line))
        {
            return None;
        }
        let group = match &self.text {
            Some(text) => {
                text.0.captures(last_lines(plain, self.lines.unwrap_or(usize::MAX)))?.get(1)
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

    pub(super) fn regex(&self) -> &Regex {
        &self.0
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Eq for Pattern {}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(pattern: String) -> Result<Self, Self::Error> {
        if pattern.len() > LONGEST_PATTERN {
            return Err(format!("the pattern is over the limit of {LONGEST_PATTERN} bytes"));
        }
        match RegexBuilder::new(&pattern).size_limit(LARGEST_COMPILED).build() {
            Ok(regex) if regex.captures_len() > MOST_GROUPS + 1 => Err(format!(
                "the pattern is over the limit of {MOST_GROUPS} groups; write (?:…) for the others"
            )),
            Ok(regex) => Ok(Self(regex)),
            Err(error) if error.to_string().contains("size limit") => {
                Err("the pattern is over the limit of 64 KiB once its repeats are written out; \
                 write + or * for a large count"
                    .to_owned())
            }
            Err(error) => Err(error.to_string()),
        }
    }
}

impl From<Pattern> for String {
    fn from(pattern: Pattern) -> Self {
        pattern.0.as_str().to_owned()
    }
}
