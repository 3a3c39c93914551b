//! The settings, from the user's `config.toml` and a project's `ao.toml`. Neither is needed.
//!
//! Later sources win: the built-in profiles, the user's file, the project's file, and the user's
//! `[projects.<id>]` table. Tables merge key by key, `disposable` adds up, and other lists replace.

mod agent_profile;
mod file;
mod hosts;
mod proposal;
mod sandbox;
mod sources;

use std::{collections::BTreeMap, path::PathBuf, sync::LazyLock};

pub use agent_profile::AgentProfile;
#[doc(hidden)]
pub use file::{Approval, Scope, SettingsFile};
pub use hosts::HostSettings;
pub use proposal::Proposal;
pub use sandbox::SandboxSettings;
use serde::{Deserialize, Serialize};
pub use sources::SettingInForce;
use toml::{Table, Value};

use crate::{
    Dollars, Environment, Error, ErrorCode, ProjectId, Result, Span,
    agent::{BUILT_IN, Profile},
    ports::MergeMethod,
    text::nearest,
};

/// Ignored folders that are only ever caches. `target`, `build` and `dist` are not: Cargo tags its own.
const CACHES: [&str; 10] = [
    "node_modules",
    "__pycache__",
    ".venv",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".gradle",
    ".next",
    ".parcel-cache",
];

/// The settings that hold for one project, or for the fleet.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Settings {
    /// The profile that a spawn gets if it names none.
    pub agent: Option<String>,
    /// The permission mode for agents that have one of this name.
    pub permission: Option<String>,
    /// What a spawn starts from.
    pub base: Option<String>,
    /// Commands to run in each new worktree, before the agent.
    pub setup: Vec<String>,
    /// How long each of those may take.
    pub setup_timeout: Span,
    /// Patterns for all the tracked files that those depend on. With none given, they depend on the commit.
    pub setup_inputs: Option<Vec<String>>,
    /// How many worktrees are kept set up, for spawns to take.
    #[serde(deserialize_with = "few_standbys")]
    pub standby: usize,
    /// Commands that must pass on the merged result before work lands on a local base.
    pub check: Vec<String>,
    /// How long each of those may take.
    pub check_timeout: Span,
    /// How the work of a session that was spawned to land by itself is merged.
    pub land_method: MergeMethod,
    /// Commands to run in a worktree before it is removed.
    pub teardown: Vec<String>,
    /// How long each of those may take. It also limits the saving and the removal of the worktree.
    pub teardown_timeout: Span,
    /// How long processes get between TERM and KILL.
    pub grace: Span,
    /// Ignored folders to delete with a worktree, beside the built-in list.
    pub disposable: Vec<String>,
    /// Variables for agents and commands.
    pub env: Environment,
    /// Standing instructions for every agent.
    pub instructions: Option<String>,
    /// How long an exited session waits for a person before it is torn down.
    pub exited_ttl: Span,
    /// How long a terminated session's ignored files, environment and scrollback are kept.
    pub keep_for: Span,
    /// Whether a failed agent is started again.
    pub restart: RestartPolicy,
    /// How many times in a row.
    pub restart_budget: u32,
    /// How many sessions may be starting or running before spawns wait. At the top of the user's
    /// file it is for the whole fleet, and elsewhere for one project.
    pub max_running: Option<usize>,
    /// The cost at which a session is suspended.
    pub max_cost: Option<Dollars>,
    /// How long an agent may be idle before it is put to sleep.
    pub sleep_after: Option<Span>,
    /// Whether sessions are sandboxed, and what they may reach.
    pub sandbox: SandboxSettings,
    /// Whether an orchestrator may merge its workers.
    pub orchestrator_merges: bool,
    /// When a breaker opens.
    pub breaker: BreakerLimit,
    /// What each kind of finished work leads to.
    pub endings: Endings,
    /// What feedback on a pull request leads to.
    pub feedback: FeedbackSettings,
    /// How often forges are asked.
    pub poll_interval: Span,
    /// Forges, by their host as remotes spell it.
    pub forges: BTreeMap<String, ForgeSettings>,
    /// The hosts' own settings, by name.
    pub hosts: BTreeMap<String, HostSettings>,
    /// Where notices go.
    pub notify: Notify,
    /// A tmux config that adds keys and looks.
    pub tmux_config: Option<PathBuf>,
    /// A loopback port to serve the HTTP API on from the start.
    pub port: Option<u16>,
    #[doc(hidden)]
    #[serde(skip_serializing)]
    pub agents: BTreeMap<String, Profile>,
    #[doc(hidden)]
    #[serde(skip_serializing)]
    pub projects: BTreeMap<ProjectId, Settings>,
}

/// A repo may set this with no approval, and each is a whole checkout.
fn few_standbys<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    match usize::deserialize(deserializer)? {
        count @ ..=20 => Ok(count),
        count => {
            Err(serde::de::Error::custom(format!("{count} standbys are over the limit of 20")))
        }
    }
}

/// Whether a failed agent is started again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum RestartPolicy {
    /// It waits for a person.
    #[default]
    Never,
    /// It is restored after any exit but status 0.
    OnFailure,
}

/// When a breaker opens.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct BreakerLimit {
    /// How many unconfirmed endings pass.
    pub limit: usize,
    /// Within how long.
    pub window: Span,
}

/// What each kind of finished work leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Endings {
    /// A merged pull request.
    pub pr_merged: OnEnding,
    /// Pull requests that were all closed.
    pub pr_closed: OnEnding,
    /// A closed issue.
    pub issue_closed: OnEnding,
    /// A branch that is in its base.
    pub branch_merged: OnEnding,
}

/// What finished work leads to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnEnding {
    /// The session is torn down.
    #[default]
    Teardown,
    /// A person is told, and the session stays.
    Notify,
}

/// What feedback on a pull request leads to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct FeedbackSettings {
    /// Failed checks.
    pub checks: OnFeedback,
    /// Review comments and requested changes.
    pub reviews: OnFeedback,
    /// Conflicts with the base.
    pub conflicts: OnFeedback,
    /// How many such messages an agent gets before a person must write to it.
    pub budget: u32,
    /// The logins of bots whose comments reach the agent.
    pub bots: Vec<String>,
}

/// Who gets a piece of feedback.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum OnFeedback {
    /// The agent.
    #[default]
    Send,
    /// A person.
    Notify,
}

/// One forge host.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ForgeSettings {
    /// Which API it speaks.
    pub kind: ForgeKind,
    /// Its web root, if that is not `https://<host>`.
    pub url: Option<String>,
    /// The variable that holds its token.
    pub token_env: Option<String>,
}

/// The APIs that forges speak.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ForgeKind {
    /// GitHub and GitHub Enterprise.
    GitHub,
    /// Gitea and Forgejo.
    #[serde(alias = "forgejo")]
    Gitea,
}

/// Where notices go.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Notify {
    /// Whether to the desktop.
    pub desktop: bool,
    /// A command line for `sh -c`, which gets each notice as JSON on its standard input.
    pub command: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        const DAY: u64 = 86_400;
        Self {
            agent: None,
            permission: None,
            base: None,
            setup: Vec::new(),
            setup_timeout: Span::seconds(30 * 60),
            setup_inputs: None,
            standby: 0,
            check: Vec::new(),
            check_timeout: Span::seconds(30 * 60),
            land_method: MergeMethod::Merge,
            teardown: Vec::new(),
            teardown_timeout: Span::seconds(120),
            grace: Span::seconds(3),
            disposable: Vec::new(),
            env: Environment::default(),
            instructions: None,
            exited_ttl: Span::seconds(7 * DAY),
            keep_for: Span::seconds(30 * DAY),
            restart: RestartPolicy::Never,
            restart_budget: 5,
            max_running: None,
            max_cost: None,
            sleep_after: None,
            sandbox: SandboxSettings::default(),
            hosts: BTreeMap::new(),
            orchestrator_merges: false,
            breaker: BreakerLimit::default(),
            endings: Endings::default(),
            feedback: FeedbackSettings::default(),
            poll_interval: Span::seconds(30),
            forges: BTreeMap::new(),
            notify: Notify::default(),
            tmux_config: None,
            port: None,
            agents: BTreeMap::new(),
            projects: BTreeMap::new(),
        }
    }
}

impl Default for BreakerLimit {
    fn default() -> Self {
        Self { limit: 5, window: Span::seconds(60) }
    }
}

impl Default for FeedbackSettings {
    fn default() -> Self {
        Self {
            checks: OnFeedback::Send,
            reviews: OnFeedback::Send,
            conflicts: OnFeedback::Send,
            budget: 10,
            bots: Vec::new(),
        }
    }
}

impl Default for Notify {
    fn default() -> Self {
        Self { desktop: true, command: None }
    }
}

impl Settings {
    /// The user's settings alone.
    #[doc(hidden)]
    pub fn of_fleet(user: &SettingsFile) -> Result<Self> {
        Self::merged([user.table.clone()])
    }

    /// The settings of one project. Pass its `file` whole only if its commands are approved, and
    /// otherwise [`SettingsFile::without_commands`].
    #[doc(hidden)]
    pub fn of_project(
        user: &SettingsFile,
        project: &ProjectId,
        file: &SettingsFile,
    ) -> Result<Self> {
        let mut shared = user.table.clone();
        shared.remove("max_running");
        let own = shared
            .remove("projects")
            .and_then(|projects| projects.get(project.as_str())?.as_table().cloned());
        Self::merged([shared, file.table.clone(), own.unwrap_or_default()])
    }

    fn merged(layers: impl IntoIterator<Item = Table>) -> Result<Self> {
        static BUILT_IN_AGENTS: LazyLock<Table> = LazyLock::new(|| {
            let parse = |text: &str| {
                Value::Table(text.parse().expect("a test parses every built-in profile"))
            };
            Table::from_iter([(
                "agents".to_owned(),
                Value::Table(
                    BUILT_IN.iter().map(|(name, text)| ((*name).to_owned(), parse(text))).collect(),
                ),
            )])
        });
        let mut all = BUILT_IN_AGENTS.clone();
        layers.into_iter().for_each(|layer| merge(&mut all, layer));
        all.try_into().map_err(|error: toml::de::Error| {
            Error::new(
                ErrorCode::InvalidSettings,
                format!("the settings files do not fit together: {}", error.message()),
            )
            .hint("compare them with docs/settings.md")
        })
    }

    #[doc(hidden)]
    pub fn caches(&self) -> Vec<String> {
        CACHES.iter().map(|&name| name.to_owned()).chain(self.disposable.iter().cloned()).collect()
    }

    #[doc(hidden)]
    pub fn profile(&self, name: &str) -> Result<&Profile> {
        let names = || self.agents.keys().map(String::as_str);
        let Some(profile) = self.agents.get(name) else {
            let hint = match nearest(name, names()) {
                Some(near) => format!("did you mean `{near}`? `ao agent ls` lists them all"),
                None => format!(
                    "use one of {}, or give a command after `--`",
                    names().collect::<Vec<_>>().join(", ")
                ),
            };
            return Err(Error::new(
                ErrorCode::AgentNotFound,
                format!("there is no agent named {name:?}"),
            )
            .hint(hint));
        };
        let bad_file = profile
            .files
            .keys()
            .chain(&profile.local_files)
            .chain(&profile.usage.logs)
            .chain(
                [&profile.sandbox.read, &profile.sandbox.copy, &profile.sandbox.login]
                    .into_iter()
                    .flatten(),
            )
            .find(|file| file.split('/').any(|part| matches!(part, "" | "." | "..")));
        let fault = match bad_file {
            _ if profile.program().is_empty() => "has no command".to_owned(),
            Some(file) => format!("has the file {file:?}, which is not a plain relative path"),
            None => return Ok(profile),
        };
        Err(Error::new(ErrorCode::InvalidSettings, format!("the agent {name} {fault}"))
            .hint(format!("mend [agents.{name}] in the settings")))
    }
}

fn merge(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => merge(below, above),
            (Some(Value::Array(below)), Value::Array(above)) if key == "disposable" => {
                below.extend(above)
            }
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_word_on_a_project_wins_over_the_projects_own() {
        let user = "base = 'a'\nagent = 'a'\nmax_running = 9\ndisposable = ['a']\nenv = {A = 'a', B = 'a'}\n[projects.app]\nagent = 'c'";
        let user =
            SettingsFile::parse("config.toml".as_ref(), user.as_bytes(), Scope::User).unwrap();
        let file = SettingsFile::parse(
            "ao.toml".as_ref(),
            b"base = 'b'\nagent = 'b'\ndisposable = ['b']\nenv = {B = 'b'}",
            Scope::Project,
        )
        .unwrap();
        let settings = Settings::of_project(&user, &"app".parse().unwrap(), &file).unwrap();
        assert_eq!((settings.base.as_deref(), settings.agent.as_deref()), (Some("b"), Some("c")));
        assert_eq!((settings.env.get("A"), settings.env.get("B")), (Some("a"), Some("b")));
        assert_eq!(settings.disposable, ["a", "b"]);
        assert_eq!(
            (settings.max_running, Settings::of_fleet(&user).unwrap().max_running),
            (None, Some(9))
        );
    }

    #[test]
    fn every_built_in_profile_is_whole() {
        let settings = Settings::of_fleet(&SettingsFile::default()).unwrap();
        for (name, _) in BUILT_IN {
            settings.profile(name).unwrap();
        }
    }
}
