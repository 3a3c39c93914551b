//! An agent's profile, given in code.

use std::{collections::BTreeMap, fmt};

use toml::{Table, Value};

use super::{SettingsFile, merge};
use crate::{Error, ErrorCode, Result, agent::Profile};

/// How to start an agent and hear from it: what a table `[agents.NAME]` holds in the settings.
///
/// ```
/// use ao_core::settings::AgentProfile;
///
/// let plain = AgentProfile::command(["my-agent", "--task", "{prompt}"])?;
/// let with_hooks = AgentProfile::from_toml(
///     r#"
///     command = ["my-agent", "--id", "{conversation}", ["--", "{prompt}"]]
///     resume = ["my-agent", "--resume", "{conversation}"]
///     signals = ["ready", "idle"]
///     "#,
/// )?;
/// # Ok::<(), ao_core::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct AgentProfile(Table);

impl AgentProfile {
    /// A profile with only a `command`, whose words may hold placeholders such as `{prompt}`.
    pub fn command(words: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        let words = words.into_iter().map(|word| Value::String(word.into())).collect();
        Self::checked(Ok(Table::from_iter([("command".to_owned(), Value::Array(words))])))
    }

    /// A profile with any of the keys that the manual's page on agents lists.
    pub fn from_toml(text: &str) -> Result<Self> {
        Self::checked(text.parse())
    }

    fn checked(table: Result<Table, toml::de::Error>) -> Result<Self> {
        let checked = table.and_then(|table| table.clone().try_into::<Profile>().map(|_| table));
        checked.map(Self).map_err(|error| {
            let message = format!("the agent's profile is not valid: {}", error.message());
            Error::new(ErrorCode::InvalidSettings, message)
                .hint("docs/agents.md lists the keys of a profile")
                .with_source(error)
        })
    }
}

/// Keys only, since `env` may hold secrets.
impl fmt::Debug for AgentProfile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

impl SettingsFile {
    /// The file, with `agents` beneath its own.
    #[must_use]
    pub fn over(self, agents: &BTreeMap<String, AgentProfile>) -> Self {
        let agents = agents.iter().map(|(name, it)| (name.clone(), Value::Table(it.0.clone())));
        let mut table = Table::from_iter([("agents".to_owned(), Value::Table(agents.collect()))]);
        merge(&mut table, self.table);
        Self { table }
    }
}
