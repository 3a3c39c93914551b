//! Reading one settings file, and the part of a project's that needs the user's approval.

use std::{fmt::Write, ops::Range, path::Path};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use toml::{
    Table, Value,
    de::{DeTable, DeValue},
};

use super::Settings;
use crate::{Error, ErrorCode, Result, text::inert, toml_file};

const LARGEST_FILE: usize = 1024 * 1024;
const MOST_PATTERNS: usize = 256;
/// The keys of `ao.toml` that run something, or change what runs.
const COMMANDS: [&str; 5] = ["setup", "check", "teardown", "env", "agents"];
/// How the digest of a file that has `check` commands ends.
const HAS_CHECKS: &str = "+check";
/// The keys that hold for all projects at once.
const FLEET_ONLY: [&str; 7] =
    ["projects", "forges", "hosts", "poll_interval", "notify", "tmux_config", "port"];
/// The keys that loosen a guard or are the user's own business, which a repo must not do for itself.
const USER_ONLY: [&str; 7] = [
    "permission",
    "max_cost",
    "sleep_after",
    "orchestrator_merges",
    "breaker",
    "feedback.bots",
    "sandbox",
];

/// Whose file it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// The user's `config.toml`.
    User,
    /// A project's `ao.toml`.
    Project,
}

/// One checked settings file. The default is an empty one.
#[derive(Clone, Default, PartialEq)]
pub struct SettingsFile {
    pub(super) table: Table,
}

/// The commands, agents and environment of an `ao.toml`, in the form that the user approves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Approval {
    /// A name for them, made from their SHA-256, which comments and layout do not change.
    pub digest: String,
    /// Them, one `key = value` to a line, with no control characters.
    pub lines: Vec<String>,
}

impl SettingsFile {
    /// The most bytes that [`parse`](Self::parse) accepts.
    pub const LARGEST: usize = LARGEST_FILE;

    /// Checks the content of the file at `path`, which is only named in errors.
    pub fn parse(path: &Path, bytes: &[u8], scope: Scope) -> Result<Self> {
        let path = path.display();
        if bytes.len() > LARGEST_FILE {
            return Err(Error::new(
                ErrorCode::TooLarge,
                format!("{path} is over the limit of 1 MiB"),
            )
            .hint("move long scripts into files of their own"));
        }
        let text = toml_file::decode(bytes).ok_or_else(|| {
            Error::new(ErrorCode::InvalidSettings, format!("{path} is not UTF-8 text"))
                .hint("save it as UTF-8")
        })?;
        let at = |span: Range<usize>, message: &str| {
            let line = toml_file::line_at(&text, span.start);
            Error::new(ErrorCode::InvalidSettings, format!("{path}:{line}: {message}"))
        };
        let explain = |error: toml::de::Error| {
            let (message, hint) =
                toml_file::explain(error.message(), "setting", "docs/settings.md");
            at(error.span().unwrap_or_default(), &message).hint(hint)
        };
        let table: Table = text.parse().map_err(explain)?;
        // Before any is compiled, since each takes up to 64 KiB.
        if count_patterns(&table) > MOST_PATTERNS {
            let message = format!("{path} is over the limit of {MOST_PATTERNS} patterns");
            return Err(Error::new(ErrorCode::TooLarge, message)
                .hint("join screen rules that mean the same with `|`, or remove some"));
        }
        toml::from_str::<Settings>(&text).map_err(explain)?;
        let spanned = DeTable::parse(&text).map_err(explain)?;
        if let Some((key, span, place)) = misplaced(spanned.get_ref(), scope) {
            return Err(at(span, &format!("`{key}` cannot be set here"))
                .hint(format!("move it to {place}")));
        }
        Ok(Self { table })
    }

    /// What in this file awaits approval, given the digest that was approved last. Removing the last
    /// command needs none, unless that takes the checks away: a session's work could do that.
    pub fn unapproved(&self, trusted: Option<&str>) -> Option<Approval> {
        let approval = self.approval();
        let needs_approval = !approval.lines.is_empty() || self.concerns_checks(trusted);
        (needs_approval && trusted != Some(&approval.digest)).then_some(approval)
    }

    /// Whether it has `check` commands, or had some when it was last approved.
    pub fn concerns_checks(&self, trusted: Option<&str>) -> bool {
        self.table.contains_key("check") || trusted.is_some_and(|it| it.ends_with(HAS_CHECKS))
    }

    fn approval(&self) -> Approval {
        let mut lines = Vec::new();
        for key in COMMANDS {
            self.table.get(key).into_iter().for_each(|value| flatten(key, value, &mut lines));
        }
        let digest =
            Sha256::digest(lines.join("\n")).iter().fold(String::new(), |mut hex, byte| {
                let _ = write!(hex, "{byte:02x}");
                hex
            });
        let suffix = if self.table.contains_key("check") { HAS_CHECKS } else { "" };
        let lines = lines.iter().map(|line| inert(line).into_owned()).collect();
        Approval { digest: digest + suffix, lines }
    }

    /// The file less what needs approval.
    #[must_use]
    pub fn without_commands(mut self) -> Self {
        self.table.retain(|key, _| !COMMANDS.contains(&key));
        self
    }
}

/// Names only, since `env` may hold secrets.
impl std::fmt::Debug for SettingsFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.table.keys()).finish()
    }
}

impl Approval {
    /// The lines that have gone since `earlier` and those that are new, marked `-` and `+`.
    pub fn changes_since(&self, earlier: &Self) -> String {
        let only_in = |one: &Self, other: &Self, mark: char| {
            one.lines
                .iter()
                .filter(|line| !other.lines.contains(line))
                .map(|line| format!("{mark} {line}"))
                .collect::<Vec<_>>()
        };
        [only_in(earlier, self, '-'), only_in(self, earlier, '+')].concat().join("\n")
    }
}

/// How many regular expressions the agent profiles in a settings table hold, those of its projects too.
fn count_patterns(table: &Table) -> usize {
    fn texts(value: &Value) -> usize {
        match value {
            Value::Array(items) => items.iter().map(texts).sum(),
            Value::Table(rule) => {
                ["text", "title", "placeholder", "limit", "overload", "continuing"]
                    .iter()
                    .filter(|key| rule.contains_key(**key))
                    .count()
            }
            _ => 1,
        }
    }
    let tables = |key| {
        let members = table.get(key).and_then(Value::as_table).into_iter().flat_map(Table::values);
        members.filter_map(Value::as_table)
    };
    let lists = tables("agents").flat_map(|agent| {
        ["screen", "input", "errors", "no_conversation"].map(|key| agent.get(key))
    });
    lists.flatten().map(texts).chain(tables("projects").map(count_patterns)).sum()
}

fn misplaced(
    table: &DeTable<'_>,
    scope: Scope,
) -> Option<(&'static str, Range<usize>, &'static str)> {
    let first = |table: &DeTable<'_>, keys: &[&'static str], place| {
        keys.iter().find_map(|key| Some((*key, span_of(table, key)?, place)))
    };
    match scope {
        Scope::Project => first(table, &FLEET_ONLY, "your own config.toml")
            .or_else(|| first(table, &USER_ONLY, "your own config.toml"))
            .or_else(|| {
                let mut agents = table.get("agents")?.get_ref().as_table()?.values();
                let span = agents.find_map(|it| span_of(it.get_ref().as_table()?, "sandbox"))?;
                Some(("agents.NAME.sandbox", span, "your own config.toml"))
            }),
        Scope::User => {
            let projects = table
                .get("projects")?
                .get_ref()
                .as_table()?
                .values()
                .filter_map(|project| project.get_ref().as_table());
            projects.into_iter().find_map(|project| {
                first(project, &FLEET_ONLY, "the top of the file, as it holds for all projects")
            })
        }
    }
}

fn span_of(table: &DeTable<'_>, dotted: &str) -> Option<Range<usize>> {
    match dotted.split_once('.') {
        Some((outer, inner)) => span_of(
            table.get(outer).map(toml::Spanned::get_ref).and_then(DeValue::as_table)?,
            inner,
        ),
        None => table.get_key_value(dotted).map(|(key, _)| key.span()),
    }
}

fn flatten(key: &str, value: &Value, lines: &mut Vec<String>) {
    match value {
        Value::Table(table) => {
            for (inner, value) in table {
                let is_bare =
                    inner.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
                flatten(
                    &if is_bare { format!("{key}.{inner}") } else { format!("{key}.{inner:?}") },
                    value,
                    lines,
                );
            }
        }
        value => {
            lines.push(format!("{key} = {}", serde_json::to_string(value).unwrap_or_default()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(bytes: impl AsRef<[u8]>) -> Result<SettingsFile> {
        SettingsFile::parse("ao.toml".as_ref(), bytes.as_ref(), Scope::Project)
    }

    fn complaint(text: &str) -> String {
        let error = parse(text).unwrap_err();
        format!("{error} / {}", error.hint.as_deref().unwrap())
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let clean = "setup = ['''a\nb''']\n";
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        assert_eq!(parse(&windows), parse(clean));
        assert_eq!(
            parse(windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()),
            parse(clean)
        );
    }

    #[test]
    fn a_mistake_names_the_file_the_line_and_the_way_out() {
        assert_eq!(
            complaint("base = 'x'\n\nsteup = []"),
            "ao.toml:3: unknown setting `steup` / did you mean `setup`?"
        );
        assert_eq!(
            complaint("[agents.a]\ncomand = []"),
            "ao.toml:2: unknown setting `comand` / did you mean `command`?"
        );
        assert_eq!(
            complaint("restart = 'on_failure'"),
            "ao.toml:1: unknown value `on_failure` / did you mean `on-failure`?"
        );
        assert_eq!(
            complaint("[feedback]\nbots = ['x']"),
            "ao.toml:2: `feedback.bots` cannot be set here / move it to your own config.toml"
        );
        assert!(
            complaint("\nkeep_for = 'long'").starts_with("ao.toml:2: \"long\" is not a duration")
        );
    }

    #[test]
    fn approval_follows_the_commands_and_not_the_layout() {
        let approval = |text: &str| parse(text).unwrap().unapproved(None);
        assert_eq!(approval("base = 'main'"), None);
        let first = approval("setup = ['a']\n[env]\nX = '1'").unwrap();
        assert_eq!(approval("# note\nenv.X = \"1\"\nbase = 'b'\nsetup = [\n'a']").unwrap(), first);
        let changed = approval("setup = ['a', \"b\\u001b\"]\n[env]\nX = '1'").unwrap();
        assert_ne!(changed.digest, first.digest);
        assert_eq!(
            changed.changes_since(&first),
            "- setup = [\"a\"]\n+ setup = [\"a\",\"b\\u001b\"]"
        );
    }
}
