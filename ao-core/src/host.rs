//! The other machines on which sessions can run.

use std::{fmt, path::PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, ProjectId, Result};

/// In place of a host's name, the least loaded host that has room.
pub const ANY_HOST: &str = "any";

/// A host, as it was found when it was added.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Host {
    /// What the user calls it.
    pub name: String,
    /// How it is reached.
    pub address: HostAddress,
    /// What marks this data folder's sessions there: the name of their folder, or a label's value.
    pub owner: String,
    /// The folder there that holds this data folder's sessions.
    pub folder: PathBuf,
    /// The programs that `ao` needs there, with their versions.
    pub tools: Vec<String>,
    /// The agent profiles whose programs it has. Of a cluster that is not known.
    pub agents: Option<Vec<String>>,
}

impl Host {
    #[doc(hidden)]
    pub fn new(name: &str, address: HostAddress, owner: String, folder: PathBuf) -> Self {
        Self { name: name.to_owned(), address, owner, folder, tools: Vec::new(), agents: None }
    }

    /// A host's name is spelt like a project's id.
    #[doc(hidden)]
    pub fn check_name(name: &str) -> Result<()> {
        if name != ANY_HOST && name.parse::<ProjectId>().is_ok() {
            return Ok(());
        }
        Err(Error::new(ErrorCode::InvalidInput, format!("a host cannot be called {name:?}"))
            .hint("use a few lower-case letters, digits, `-` and `_`, such as `big`"))
    }
}

/// How a host is reached.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum HostAddress {
    /// A destination for the user's own `ssh`, such as `ssh://me@big.example.com`.
    Ssh(String),
    /// A cluster in which each session gets a pod and a volume claim.
    Kubernetes(Cluster),
}

/// A place in a Kubernetes cluster. What is left out is taken from `kubectl` when the host is added,
/// and then stays the same whichever context the user switches to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Cluster {
    /// The image of the pods, which has `ao`, git, tmux and the agents.
    pub image: String,
    /// The context.
    pub context: Option<String>,
    /// The namespace.
    pub namespace: Option<String>,
    /// The value of `KUBECONFIG`.
    pub kubeconfig: Option<String>,
}

impl Cluster {
    /// The present context and its namespace, with this image.
    pub fn with_image(image: impl Into<String>) -> Self {
        Self { image: image.into(), ..Self::default() }
    }
}

impl HostAddress {
    /// Whether this leads to where `known` does, as far as it says.
    #[doc(hidden)]
    pub fn may_be(&self, known: &Self) -> bool {
        let fits =
            |given: &Option<String>, known: &Option<String>| given.is_none() || given == known;
        match (self, known) {
            (Self::Kubernetes(given), Self::Kubernetes(known)) => {
                fits(&given.context, &known.context) && fits(&given.namespace, &known.namespace)
            }
            _ => self == known,
        }
    }
}

impl fmt::Display for HostAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ssh(destination) => f.write_str(destination),
            Self::Kubernetes(Cluster { context, namespace, .. }) => {
                let [context, namespace] =
                    [context, namespace].map(|it| it.as_deref().unwrap_or("-"));
                write!(f, "kubernetes {context}/{namespace}")
            }
        }
    }
}

/// A host as it is now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HostInfo {
    /// What was found when it was added.
    #[serde(flatten)]
    pub host: Host,
    /// How many of its sessions are not terminated.
    pub sessions: usize,
    /// How many of those are starting or running.
    pub running: usize,
    /// Its `max_running` setting.
    pub max_running: Option<usize>,
    /// Why it cannot be reached, if it cannot. For one that has been removed, why its folder stays there.
    pub problem: Option<Error>,
}

impl HostInfo {
    #[doc(hidden)]
    pub fn new(host: Host) -> Self {
        Self { host, sessions: 0, running: 0, max_running: None, problem: None }
    }

    /// Whether another session may start there.
    pub fn has_room(&self) -> bool {
        self.max_running.is_none_or(|most| self.running < most)
    }
}
