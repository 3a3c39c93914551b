//! What an agent needs inside a sandbox.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::NetworkRule;

/// Inside, the agent has a home folder of its own. The paths here are from the user's home folder,
/// and each appears at the same place in the agent's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxNeeds {
    /// Files and folders that it reads.
    pub read: Vec<String>,
    /// Files of which it gets a copy, once, because it changes them.
    pub copy: Vec<String>,
    /// Files that it may change for the user too, so that a login can be renewed.
    pub login: Vec<String>,
    /// Variables with which a user moves those, each with the start of the paths that it replaces.
    pub moved_by: BTreeMap<String, String>,
    /// Its model's hosts.
    pub hosts: Vec<NetworkRule>,
    /// Variables that hold the URL of another such host.
    pub host_variables: Vec<String>,
    /// The spawner's variables that it gets. A trailing `*` matches any ending.
    pub variables: Vec<String>,
    /// A shell script to run before each launch, like the profile's own, in a sandbox or a pod.
    pub before_launch: Option<String>,
}
