//! The environment variables that an agent and its commands run with.

use std::{cmp::Reverse, collections::BTreeMap, ffi::OsString, fmt};

use serde::{Deserialize, Serialize};

use crate::{Error, text::is_listed};

/// Shorter values, such as `1` or `true`, turn up in any text by chance.
const SHORTEST_SECRET: usize = 8;

/// Variables that describe the spawner's own terminal, git, shell, build or agent. A trailing `*` is a prefix.
#[rustfmt::skip]
const SPAWNERS_OWN: &[&str] = &[
    "TMUX", "TMUX_PANE", "STY", "ZELLIJ*", "TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLUMNS", "LINES",
    "TERM_SESSION_ID", "TERMINAL_EMULATOR", "LC_TERMINAL*", "__CFBundleIdentifier", "CURSOR_TRACE_ID",
    "ITERM_*", "KITTY_*", "WEZTERM_*", "GHOSTTY_*", "ALACRITTY_*", "KONSOLE_*", "VTE_VERSION", "WT_SESSION",
    "PWD", "OLDPWD", "SHLVL", "_",
    "DIRENV_DIR", "DIRENV_FILE", "DIRENV_DIFF", "DIRENV_WATCHES", "__MISE_*", "_OLD_VIRTUAL_*",
    "MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CARGO_MAKEFLAGS", "CARGO_PKG_*", "CARGO_MANIFEST_*",
    "INIT_CWD", "npm_package_*", "npm_lifecycle_*", "npm_command", "npm_config_local_prefix",
    "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_REFLOG_ACTION",
    "GIT_EXEC_PATH",
    "AO_SESSION_*", "AO_PROJECT_*", "AO_PORT_BASE", "AO_SIGNAL*", "AO_DONE_FILE", "AI_AGENT",
    "CLAUDECODE", "CLAUDE_PID", "CLAUDE_PROJECT_DIR", "CLAUDE_ENV_FILE", "CLAUDE_EFFORT", "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SSE_PORT", "CLAUDE_CODE_SESSION_*", "CLAUDE_CODE_CHILD_*", "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_MESSAGING_*", "CLAUDE_CODE_PERSONS_*", "CLAUDE_CODE_STARTER_*",
    "CODEX_SANDBOX*", "CODEX_THREAD_ID", "CODEX_SESSION_ID", "CODEX_TOOL_CALL_ID", "CODEX_CI", "CODEX_VERSION",
    "CODEX_MANAGED_*", "CODEX_APPLY_PATCH_*", "GEMINI_CLI", "OPENCODE", "OPENCODE_PID",
];

/// Usual variables with the values that an agent gives them for its own tools, each after the
/// variable which shows that this agent is the spawner.
#[rustfmt::skip]
const FOR_TOOLS: &[(&str, &[&str])] = &[
    ("CLAUDECODE", &["GIT_EDITOR=true", "COREPACK_ENABLE_AUTO_PIN=0", "NoDefaultCurrentDirectoryInExePath=1"]),
    ("CODEX_THREAD_ID", &[
        "NO_COLOR=1", "COLORTERM=", "PAGER=cat", "GIT_PAGER=cat", "GH_PAGER=cat", "LC_ALL=C.UTF-8", "LC_CTYPE=C.UTF-8",
    ]),
    ("GEMINI_CLI", &["PAGER=cat", "GIT_PAGER=cat"]),
];

/// Variables that point at something which ends with a login.
#[rustfmt::skip]
const LOGINS: &[&str] = &[
    "SSH_AUTH_SOCK", "SSH_AGENT_PID", "SSH_CONNECTION", "SSH_CLIENT", "DISPLAY", "WAYLAND_DISPLAY",
    "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "XDG_SESSION_ID", "KRB5CCNAME",
];

/// A set of environment variables. They hold secrets, so `Debug` shows only the names.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    /// What an agent should inherit from `vars`, usually [`std::env::vars_os`]: all but those of
    /// the spawner's own terminal, git, shell, build or agent.
    ///
    /// A variable that is not UTF-8 cannot be held. [`not_utf8`](Self::not_utf8) names those, so
    /// that you can tell the user.
    pub fn inherited(
        vars: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let as_text = |(name, value): (OsString, OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        let all: Self = vars
            .into_iter()
            .filter_map(|(name, value)| as_text((name.into(), value.into())))
            .collect();
        let parents = FOR_TOOLS.iter().filter(|(sign, _)| all.get(sign).is_some());
        let for_tools: Vec<_> =
            parents.flat_map(|(_, set)| *set).filter_map(|it| it.split_once('=')).collect();
        all.iter().filter(|it| !is_listed(it.0, SPAWNERS_OWN) && !for_tools.contains(it)).collect()
    }

    /// The names of the variables that [`inherited`](Self::inherited) leaves out only because their
    /// name or value is not UTF-8.
    pub fn not_utf8(
        vars: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Vec<String> {
        vars.into_iter()
            .map(|(name, value)| (name.into(), value.into()))
            .filter(|(name, value)| name.to_str().and(value.to_str()).is_none())
            .map(|(name, _)| name.to_string_lossy().into_owned())
            .filter(|name| !is_listed(name, SPAWNERS_OWN))
            .collect()
    }

    /// The variables that point at a login's services, and those in `names`, where a trailing `*`
    /// matches any ending.
    #[doc(hidden)]
    #[must_use]
    pub fn login_and(&self, names: &[&str]) -> Self {
        self.iter().filter(|(name, _)| LOGINS.contains(name) || is_listed(name, names)).collect()
    }

    /// The variables in `names`, where a trailing `*` matches any ending.
    #[doc(hidden)]
    #[must_use]
    pub fn only(&self, names: &[&str]) -> Self {
        self.iter().filter(|(name, _)| is_listed(name, names)).collect()
    }

    /// Replaces each of these variables' values in another program's output with `$NAME`, so that
    /// the output can be kept for longer than the variables. Paths and short values stay.
    #[doc(hidden)]
    pub fn redact(&self, output: &str) -> String {
        let lines = self.iter().flat_map(|(name, value)| value.lines().map(move |it| (name, it)));
        let mut secrets: Vec<_> = lines
            .filter(|(_, line)| line.len() >= SHORTEST_SECRET && !line.starts_with('/'))
            .collect();
        // One value may be part of another.
        secrets.sort_by_key(|(_, secret)| Reverse(secret.len()));
        let replace = |text: String, (name, secret)| text.replace(secret, &format!("${name}"));
        secrets.into_iter().fold(output.to_owned(), replace)
    }

    /// The same for an error, whose message and detail may quote a hook or a filter.
    #[doc(hidden)]
    pub fn redact_error(&self, mut error: Error) -> Error {
        error.message = self.redact(&error.message);
        error.detail = error.detail.map(|detail| self.redact(&detail));
        error
    }

    /// Takes from `fresh` what belongs to a login, such as `SSH_AUTH_SOCK`, and nothing else.
    pub(crate) fn renew_login(&mut self, fresh: &Self) {
        self.extend(fresh.iter().filter(|(name, _)| LOGINS.contains(name)));
    }

    /// The value of one variable.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Sets one variable.
    pub fn set(&mut self, name: impl Into<String>, value: impl Into<String>) {
        self.0.insert(name.into(), value.into());
    }

    /// Removes one variable.
    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// The names and values, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Whether no variable is set.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<N: Into<String>, V: Into<String>> Extend<(N, V)> for Environment {
    fn extend<I: IntoIterator<Item = (N, V)>>(&mut self, vars: I) {
        self.0.extend(vars.into_iter().map(|(name, value)| (name.into(), value.into())));
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Environment {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(vars: I) -> Self {
        let mut environment = Self::default();
        environment.extend(vars);
        environment
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spawners_own_variables_are_left_behind() {
        let vars = [
            ("TMUX", "x"),
            ("GIT_DIR", "x"),
            ("AO_SESSION_MARKER", "x"),
            ("GIT_AUTHOR_NAME", "me"),
            ("KEY", "secret"),
        ];
        assert_eq!(format!("{:?}", Environment::inherited(vars)), r#"{"GIT_AUTHOR_NAME", "KEY"}"#);
    }

    #[test]
    fn output_loses_the_values_that_may_be_secrets() {
        let vars =
            [("A", "12345678"), ("B", "12345678-and-more"), ("CI", "1"), ("HOME", "/home/someone")];
        let redacted =
            Environment::from_iter(vars).redact("1 /home/someone 12345678-and-more 12345678");
        assert_eq!(redacted, "1 /home/someone $B $A");
    }

    #[test]
    fn a_new_login_renews_only_its_own_variables() {
        let mut kept: Environment =
            [("SSH_AUTH_SOCK", "old"), ("KEY", "mine")].into_iter().collect();
        kept.renew_login(&[("SSH_AUTH_SOCK", "new"), ("KEY", "theirs")].into_iter().collect());
        assert_eq!((kept.get("SSH_AUTH_SOCK"), kept.get("KEY")), (Some("new"), Some("mine")));
    }
}
