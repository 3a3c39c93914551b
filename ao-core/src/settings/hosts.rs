//! The settings of a host.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};

/// What holds for the sessions of one host. All but `max_running` is for a Kubernetes cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct HostSettings {
    /// How many sessions may be starting or running there before spawns wait.
    pub max_running: Option<usize>,
    /// The image, in place of the one that the host was added with.
    pub image: Option<String>,
    /// The container's `requests` and `limits`. Each amount is a text or a number, which the cluster checks.
    pub resources: BTreeMap<String, BTreeMap<String, serde_json::Value>>,
    /// The size of each claim.
    pub storage: Option<String>,
    /// Its storage class, in place of the cluster's default.
    pub storage_class: Option<String>,
    /// The names of secrets whose keys become the agent's variables.
    pub secrets: Vec<String>,
    /// A YAML or JSON file that is merged into each pod: a full path, or one from `~`.
    pub pod_template: Option<PathBuf>,
}
