//! The requests and replies about hosts.

use ao_core::{HostAddress, HostInfo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A host to check and add.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct AddHost {
    /// What to call it.
    pub name: String,
    /// How it is reached.
    pub address: HostAddress,
    /// First copy the daemon's own program there, by ssh.
    #[serde(default)]
    pub install: bool,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}

/// The terms on which a host is forgotten.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct RemoveHost {
    /// Terminate its sessions. If it does not answer, their processes and uncommitted work stay there.
    pub force: bool,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}

/// One host.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct OneHost {
    /// The host.
    pub host: HostInfo,
}

/// All hosts.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub(crate) struct Hosts {
    /// By name.
    pub hosts: Vec<HostInfo>,
}
