//! The requests for usage, and for switching agents.

use ao_core::{Switch, Timestamp, UsageBy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Which usage to add up.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct UsageQuery {
    /// Only this project's.
    pub project: Option<String>,
    /// Only from this instant on.
    pub since: Option<Timestamp>,
    /// What each row is for.
    pub by: UsageBy,
    /// The IANA name of the time zone in which days begin. The default is the daemon's.
    pub time_zone: Option<String>,
    /// By session, only this many rows: the last by id.
    pub latest: Option<usize>,
    /// By session, only those whose ids come before this one.
    pub before: Option<ao_core::SessionId>,
}

/// Another agent or model for a session.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(crate) struct SwitchTerms {
    #[serde(flatten)]
    pub to: Switch,
    /// The caller's own words, for the record.
    pub reason: Option<String>,
}
