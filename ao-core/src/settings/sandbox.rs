//! The settings of the sandbox.

use std::path::{Component, Path};

use serde::{Deserialize, Deserializer, Serialize, de::Error};

use crate::NetworkRule;

/// Whether sessions are sandboxed, and what they may reach beside what their agent needs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SandboxSettings {
    /// Whether a spawn is sandboxed unless it says otherwise.
    pub enabled: bool,
    /// Hosts to reach.
    pub network: Vec<NetworkRule>,
    /// Files and folders to read, each a full path or one from `~`.
    #[serde(deserialize_with = "paths")]
    pub read: Vec<String>,
    /// Files and folders to change.
    #[serde(deserialize_with = "paths")]
    pub write: Vec<String>,
    /// Variables of the spawner's to pass in. A trailing `*` matches any ending.
    pub variables: Vec<String>,
    /// The agents that a sandboxed one may spawn, beside its own and the default.
    pub agents: Vec<String>,
}

fn paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let paths = Vec::<String>::deserialize(deserializer)?;
    let is_plain = |path: &Path| {
        (path.is_absolute() || path.starts_with("~"))
            && path.components().all(|it| it != Component::ParentDir)
    };
    match paths.iter().find(|path| !is_plain(path.as_ref())) {
        Some(path) => {
            Err(D::Error::custom(format!("{path:?} must start with / or ~/, and hold no ..")))
        }
        None => Ok(paths),
    }
}
