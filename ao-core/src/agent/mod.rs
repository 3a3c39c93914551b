//! Agent profiles: how to launch, prompt and resume an agent, and how to learn its status.
//!
//! The TOML form of these types is a promise. The types are not.

#[cfg(test)]
mod built_in;
mod input_box;
mod merged_options;
mod sandbox;
mod signal;
pub mod template;
mod usage;

use std::{collections::BTreeMap, time::Duration};

pub use input_box::InputBox;
pub use merged_options::Merge;
pub use sandbox::SandboxNeeds;
use serde::{Deserialize, Serialize};
pub use signal::{BackgroundWork, Errors, Fault, Means, Pattern, Payload, ScreenRule, SignalKind};
use template::{Template, Values};
pub use usage::{Reading, UsageRule, UsageSource};

use crate::{AgentInfo, Span, ports::Screen};

/// The `harness` of a session that runs a command of its own.
pub const COMMAND: &str = "command";

/// The built-in profiles. With no setting, the first agent here that is installed is used.
pub const BUILT_IN: [(&str, &str); 9] = [
    ("claude-code", include_str!("profiles/claude-code.toml")),
    ("codex", include_str!("profiles/codex.toml")),
    ("opencode", include_str!("profiles/opencode.toml")),
    ("gemini", include_str!("profiles/gemini.toml")),
    ("aider", include_str!("profiles/aider.toml")),
    ("copilot", include_str!("profiles/copilot.toml")),
    ("qwen", include_str!("profiles/qwen.toml")),
    ("pi", include_str!("profiles/pi.toml")),
    (SHELL, include_str!("profiles/shell.toml")),
];

/// The one built-in profile that is never the default.
pub const SHELL: &str = "shell";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// Starts a conversation. With no `{prompt}` in it, the prompt is typed in.
    pub command: Vec<Word>,
    /// Goes on with a conversation.
    pub resume: Vec<Word>,
    /// Goes on with the latest conversation of the folder, in a worktree that was taken over.
    pub resume_latest: Vec<Word>,
    /// What the word `{common}` stands for in those.
    pub common: Vec<Word>,
    /// What the word `{args}` stands for. The built-in profiles leave it to the user.
    pub args: Vec<Word>,
    /// What the word `{permission}` stands for, by mode.
    pub permissions: BTreeMap<String, Permission>,
    /// Variables for the agent. One with an empty placeholder is left out.
    pub env: BTreeMap<String, Template>,
    /// Files to write into `{state}` before each launch.
    pub files: BTreeMap<String, Template>,
    /// The files and folders of a checkout that hold the user's own settings for the agent.
    pub local_files: Vec<String>,
    /// Where the user's own values are merged with the profile's.
    pub merge: Merge,
    /// A shell script to run in the worktree before each launch. Its arguments are the agent's
    /// command, which it may change with `set --`.
    pub before_launch: Option<Template>,
    /// How long the agent must stay alive to count as started, unless it says so sooner.
    pub settle: Span,
    /// The signals that it sends.
    pub signals: Vec<SignalKind>,
    /// Where a hook's JSON has what `ao` wants.
    pub payload: Payload,
    /// Where it records what it has used.
    pub usage: UsageSource,
    /// Which of its errors pass by themselves.
    pub errors: Errors,
    /// What it needs inside a sandbox.
    pub sandbox: SandboxNeeds,
    /// What its screen means. The first rule that matches wins.
    pub screen: Vec<ScreenRule>,
    /// Where its input box is. Nothing is typed while that is hidden, or holds a draft.
    pub input: Option<InputBox>,
    /// How long a turn waits for a command that it has left running in the background.
    pub background_wait: Span,
    /// What it prints when it has no conversation of that id.
    pub no_conversation: Vec<Pattern>,
    /// Whether a prompt that is sent during a turn gets a turn, and an `idle`, of its own.
    pub queues_prompts: bool,
    /// The starts of input that it reads as its own commands.
    pub command_prefixes: Vec<String>,
    /// How long it needs between a paste and Enter.
    pub paste_delay: Span,
    /// Whether its instructions go before the first prompt, for want of another way.
    pub instructions_in_prompt: bool,
    /// Whether automatic messages are safe at any time, though it reports no status.
    pub automatic_messages: bool,
    /// How to install it.
    pub install: Option<String>,
}

/// One argument, or a group of them that is left out if a placeholder in it is empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Word {
    One(Template),
    Group(Vec<Template>),
}

/// How a permission mode reaches the agent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permission {
    pub args: Vec<Word>,
    pub env: BTreeMap<String, Template>,
}

/// What a dead agent's last screen says about the conversation that it was to resume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conversation {
    Missing,
    NotMissing,
    /// The profile does not know how its agent says so.
    CannotTell,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            command: Vec::new(),
            resume: Vec::new(),
            resume_latest: Vec::new(),
            local_files: Vec::new(),
            common: Vec::new(),
            args: Vec::new(),
            permissions: BTreeMap::new(),
            env: BTreeMap::new(),
            files: BTreeMap::new(),
            merge: Merge::default(),
            before_launch: None,
            settle: Span(Duration::from_millis(300)),
            signals: Vec::new(),
            payload: Payload::default(),
            usage: UsageSource::default(),
            errors: Errors::default(),
            sandbox: SandboxNeeds::default(),
            screen: Vec::new(),
            input: None,
            background_wait: Span::seconds(30),
            no_conversation: Vec::new(),
            queues_prompts: false,
            command_prefixes: Vec::new(),
            paste_delay: Span::default(),
            instructions_in_prompt: false,
            automatic_messages: false,
            install: None,
        }
    }
}

impl Profile {
    /// The profile of a command whose arguments mean only themselves.
    pub fn literal(argv: &[String]) -> Self {
        Self {
            command: argv.iter().map(|word| Word::One(Template::literal(word))).collect(),
            ..Self::default()
        }
    }

    pub fn program(&self) -> String {
        self.argv(&self.command, None, &Values::new()).into_iter().next().unwrap_or_default()
    }

    /// `words` is `command`, or one of the two that resume.
    pub fn argv(&self, words: &[Word], permission: Option<&str>, values: &Values) -> Vec<String> {
        let permission = permission
            .and_then(|mode| self.permissions.get(mode))
            .map_or(&[][..], |mode| &mode.args);
        let spliced = words
            .iter()
            .flat_map(|word| word.or_list("common", &self.common))
            .flat_map(|word| word.or_list("args", &self.args))
            .flat_map(|word| word.or_list("permission", permission));
        let kept = spliced.filter(|word| {
            matches!(word, Word::One(_))
                || word.templates().iter().all(|template| template.is_filled(values))
        });
        kept.flat_map(Word::templates).map(|template| template.render(values)).collect()
    }

    pub fn environment(&self, permission: Option<&str>, values: &Values) -> Vec<(String, String)> {
        let of_mode = permission
            .and_then(|mode| self.permissions.get(mode))
            .into_iter()
            .flat_map(|mode| &mode.env);
        let filled = self.env.iter().chain(of_mode).filter(|(_, value)| value.is_filled(values));
        filled.map(|(name, value)| (name.clone(), value.render(values))).collect()
    }

    pub fn render_files(&self, values: &Values) -> BTreeMap<String, String> {
        self.files.iter().map(|(name, content)| (name.clone(), content.render(values))).collect()
    }

    /// Whether a new conversation gets this placeholder's value in any way.
    pub fn uses(&self, name: &str) -> bool {
        let words = [&self.command, &self.common, &self.args]
            .into_iter()
            .flatten()
            .flat_map(Word::templates);
        words
            .chain(self.env.values())
            .chain(self.files.values())
            .any(|template| template.uses(name))
    }

    /// Whether `ao` chooses the conversation's id.
    pub fn starts_by_id(&self) -> bool {
        self.uses("conversation")
    }

    pub fn resumes_by_id(&self) -> bool {
        self.resume.iter().flat_map(Word::templates).any(|template| template.uses("conversation"))
    }

    pub fn sends(&self, kind: SignalKind) -> bool {
        self.signals.contains(&kind)
    }

    /// Whether its screen rules can tell that it waits for a message.
    pub fn reads_screen(&self) -> bool {
        self.screen.iter().any(|rule| rule.means == Means::Idle)
    }

    /// Whether its screen rules can tell that it is busy.
    pub fn shows_work(&self) -> bool {
        self.screen.iter().any(|rule| rule.means == Means::Working)
    }

    /// Whether it can be told when a new agent is ready for a message.
    pub fn shows_readiness(&self) -> bool {
        self.sends(SignalKind::Ready) || self.reads_screen()
    }

    /// Whether the end of a turn can be told.
    pub fn reports(&self) -> bool {
        self.sends(SignalKind::Idle) || self.reads_screen()
    }

    pub fn takes_automatic_messages(&self) -> bool {
        self.reports() || self.automatic_messages
    }

    pub fn read_screen(&self, screen: &Screen) -> Option<(Means, Option<String>)> {
        let plain = input_box::plain(&screen.text);
        let first = self.screen.iter().find_map(|rule| rule.read(screen, &plain));
        first.filter(|(means, _)| *means != Means::Unknown)
    }

    /// What has been typed into its input box, if the profile finds that on the screen.
    pub fn read_input(&self, screen: &Screen) -> Option<String> {
        self.input.as_ref()?.read(&screen.text)
    }

    /// Whether something that the profile does not know has taken the place of the input box.
    pub fn hides_input(&self, screen: &Screen) -> bool {
        match &self.input {
            Some(_) => self.read_input(screen).is_none(),
            None => self.reads_screen() && self.read_screen(screen).is_none(),
        }
    }

    pub fn shows_dialog(&self, screen: &Screen) -> bool {
        matches!(self.read_screen(screen), Some((Means::NeedsInput, _)))
    }

    /// Whether it shows what it does between turns, as some agents do during one too.
    pub fn shows_prompt(&self, screen: &Screen) -> bool {
        let plain = input_box::plain(&screen.text);
        self.screen.iter().any(|rule| rule.read(screen, &plain).is_some_and(|it| it.0.is_idle()))
    }

    pub fn conversation_on(&self, last_screen: &str) -> Conversation {
        match &self.no_conversation[..] {
            [] => Conversation::CannotTell,
            patterns if patterns.iter().any(|pattern| pattern.matches(last_screen)) => {
                Conversation::Missing
            }
            _ => Conversation::NotMissing,
        }
    }

    pub fn info(&self, name: &str) -> AgentInfo {
        AgentInfo {
            name: name.to_owned(),
            program: self.program(),
            install: self.install.clone(),
            status: self.reports(),
            resume: !self.resume.is_empty(),
            confirms: self.sends(SignalKind::Prompted),
            tokens: !self.usage.rules.is_empty(),
            cost: self.usage.reports_cost(),
            permissions: self.permissions.keys().cloned().collect(),
            ..AgentInfo::default()
        }
    }
}

impl Word {
    /// `list` if this word is the placeholder `name`, and otherwise the word itself.
    fn or_list<'a>(&'a self, name: &str, list: &'a [Self]) -> &'a [Self] {
        match self {
            Self::One(template) if template.is(name) => list,
            word => std::slice::from_ref(word),
        }
    }

    fn templates(&self) -> &[Template] {
        match self {
            Self::One(template) => std::slice::from_ref(template),
            Self::Group(templates) => templates,
        }
    }
}

/// By hand, because an untagged enum would hide a template's own error behind "matched no variant".
impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged, expecting = "expected an argument, or a list of arguments")]
        enum Raw {
            One(String),
            Group(Vec<String>),
        }
        let word = match Raw::deserialize(deserializer)? {
            Raw::One(text) => text.try_into().map(Self::One),
            Raw::Group(texts) => {
                texts.into_iter().map(Template::try_from).collect::<Result<_, _>>().map(Self::Group)
            }
        };
        word.map_err(serde::de::Error::custom)
    }
}
