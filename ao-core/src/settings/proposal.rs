//! What `ao init` proposes for a repo, going by its lock files.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::SettingsFile;
use crate::{text::shell_word, toml_file};

/// Each lock file, with the tool that it is for. In one folder, the first of a language wins.
const LOCK_FILES: [(&str, Tool); 5] = [
    ("Cargo.lock", Tool::Cargo),
    ("pnpm-lock.yaml", Tool::Node("pnpm", "pnpm install --frozen-lockfile")),
    ("package-lock.json", Tool::Node("npm", "npm ci")),
    ("uv.lock", Tool::Uv),
    ("go.mod", Tool::Go),
];

#[derive(Clone, Copy)]
enum Tool {
    Cargo,
    /// With its name, and its command that installs.
    Node(&'static str, &'static str),
    Uv,
    Go,
}

/// Settings to add to a repo. It leaves out whatever the repo has already.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Proposal {
    /// For `setup` in `ao.toml`.
    pub setup: Vec<String>,
    /// For `check` in `ao.toml`.
    pub check: Vec<String>,
    /// Patterns for `.worktreeinclude`.
    pub include: Vec<String>,
    /// For `standby` in `ao.toml`.
    pub standby: Option<usize>,
    /// For `setup_inputs` there, if all that the proposed `setup` reads is known.
    #[serde(rename = "setupInputs")]
    pub setup_inputs: Vec<String>,
}

impl Proposal {
    /// `files` are paths from the top of the checkout, those of outer folders first. `read` gives
    /// the content of one, which is empty if there is none.
    #[doc(hidden)]
    pub fn of(files: &[PathBuf], settings: &SettingsFile, read: impl Fn(&Path) -> Vec<u8>) -> Self {
        let text = |path: &Path| toml_file::decode(&read(path)).unwrap_or_default();
        let (mut proposal, mut found) = (Self::default(), Vec::<(&Path, Tool)>::new());
        for (name, tool) in LOCK_FILES {
            for folder in
                files.iter().filter(|file| file.ends_with(name)).filter_map(|it| it.parent())
            {
                if !found
                    .iter()
                    .any(|(outer, other)| other.covers(tool) && folder.starts_with(outer))
                {
                    found.push((folder, tool));
                }
            }
        }
        let mut inputs = Some(Vec::new());
        for (folder, tool) in found {
            let own = tool.inputs(|name| text(&folder.join(name)));
            inputs = inputs.zip(own).map(|(all, own)| [&all, own].concat());
            let within = |command: String| match folder.to_string_lossy() {
                top if top.is_empty() => command,
                folder => format!("cd {} && {command}", shell_word(&format!("./{folder}"))),
            };
            let (setup, checks) = tool.commands(|name| text(&folder.join(name)));
            proposal.setup.push(within(setup.to_owned()));
            proposal.check.extend(checks.into_iter().map(within));
        }
        proposal.setup.retain(|_| !settings.table.contains_key("setup"));
        proposal.check.retain(|_| !settings.table.contains_key("check"));
        let has = |key| settings.table.contains_key(key);
        proposal.standby =
            (!has("standby") && (has("setup") || !proposal.setup.is_empty())).then_some(1);
        if proposal.standby.is_some() && !has("setup") && !has("setup_inputs") {
            proposal.setup_inputs = BTreeSet::from_iter(inputs.into_iter().flatten())
                .into_iter()
                .map(str::to_owned)
                .collect();
        }

        let included = text(".worktreeinclude".as_ref());
        let names = files
            .iter()
            .filter_map(|file| file.file_name()?.to_str())
            .filter(|name| is_local(name));
        proposal.include.extend(
            names.filter(|name| !included.lines().any(|line| line == *name)).map(str::to_owned),
        );
        proposal.include.sort();
        proposal.include.dedup();
        proposal
    }

    /// Whether it proposes nothing.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The lines for `ao.toml`.
    pub fn to_toml(&self) -> String {
        let lists =
            [("setup", &self.setup), ("check", &self.check), ("setup_inputs", &self.setup_inputs)];
        let line = |(key, list)| {
            format!("{key} = {}\n", json!(list).to_string().replace("\",\"", "\", \""))
        };
        let standby = self.standby.map(|count| format!("standby = {count}\n"));
        lists.into_iter().filter(|(_, list)| !list.is_empty()).map(line).chain(standby).collect()
    }

    /// The content of `ao.toml` and of `.worktreeinclude` with this added, for those that change.
    /// Keys go before the file's own text, which may end in a table.
    #[doc(hidden)]
    pub fn added_to(&self, read: impl Fn(&Path) -> Vec<u8>) -> Vec<(&'static str, Option<String>)> {
        let text = |name: &str| toml_file::decode(&read(name.as_ref()));
        let (keys, mut files) = (self.to_toml(), Vec::new());
        if !keys.is_empty() {
            files.push(("ao.toml", text("ao.toml").map(|old| keys + &old)));
        }
        if !self.include.is_empty() {
            let new = |old: String| {
                old.lines()
                    .chain(self.include.iter().map(String::as_str))
                    .flat_map(|it| [it, "\n"])
                    .collect()
            };
            files.push((".worktreeinclude", text(".worktreeinclude").map(new)));
        }
        for (_, text) in files.iter_mut().filter(|(name, _)| read(name.as_ref()).contains(&b'\r')) {
            *text = text.take().map(|text| text.replace('\n', "\r\n"));
        }
        files
    }
}

/// Whether a file of this name usually holds a person's own settings, and is ignored.
fn is_local(name: &str) -> bool {
    let is_sample =
        [".example", ".sample", ".template", ".dist"].iter().any(|end| name.ends_with(end));
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    ([".env", ".envrc", ".npmrc"].contains(&name) || name.starts_with(".env."))
        && is_plain
        && !is_sample
}

impl Tool {
    /// Whether its commands also deal with a lock file of `other` in a folder below. Go's stop at another module.
    fn covers(self, other: Self) -> bool {
        !matches!(self, Self::Go) && std::mem::discriminant(&self) == std::mem::discriminant(&other)
    }

    /// The files that its set-up reads, unless that runs scripts of the repo's, which may read any.
    fn inputs(self, read: impl Fn(&str) -> String) -> Option<&'static [&'static str]> {
        let has_scripts = || {
            let package: Value = serde_json::from_str(&read("package.json")).unwrap_or_default();
            let scripts = ["preinstall", "install", "postinstall", "prepare"];
            scripts.iter().any(|name| package["scripts"][name].is_string())
                || package["workspaces"].is_array()
                || !read("pnpm-workspace.yaml").is_empty()
        };
        match self {
            Self::Cargo => Some(&["Cargo.*", "rust-toolchain*", ".cargo/"]),
            Self::Go => Some(&["go.*"]),
            // It builds the project itself if that names a way to.
            Self::Uv if read("pyproject.toml").contains("[build-system]") => None,
            Self::Uv => Some(&["pyproject.toml", "uv.*", ".python-version"]),
            Self::Node(..) if has_scripts() => None,
            Self::Node(..) => {
                Some(&["package*.json", "pnpm-*.yaml", ".npmrc", "*.patch", "*.prisma"])
            }
        }
    }

    /// Its set-up, and its checks. `read` gives a file beside the lock file.
    fn commands(self, read: impl Fn(&str) -> String) -> (&'static str, Vec<String>) {
        match self {
            Self::Cargo => ("cargo fetch --locked", vec!["cargo test --locked --workspace".into()]),
            Self::Go => ("go mod download", vec!["go test ./...".into()]),
            Self::Uv => {
                let has_pytest = read("uv.lock").contains("\"pytest\"")
                    || read("pyproject.toml").contains("pytest");
                (
                    "uv sync --locked",
                    has_pytest.then(|| "uv run pytest".into()).into_iter().collect(),
                )
            }
            Self::Node(tool, install) => {
                let package: Value =
                    serde_json::from_str(&read("package.json")).unwrap_or_default();
                // `npm init` writes a test script that only fails.
                let has = |name: &&str| {
                    package["scripts"][name]
                        .as_str()
                        .is_some_and(|it| !it.contains("no test specified"))
                };
                (
                    install,
                    ["build", "test"]
                        .into_iter()
                        .filter(has)
                        .map(|name| format!("{tool} run {name}"))
                        .collect(),
                )
            }
        }
    }
}
