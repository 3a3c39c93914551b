//! What agents have used: tokens, money and context.

use std::{fmt, ops::Add};

use serde::{Deserialize, Serialize};

use crate::{Error, ErrorCode, ProjectId, Timestamp, UsageBy};

const NANOS: f64 = 1e9;

/// An amount of US dollars, which is exact under addition. In JSON and TOML it is a number.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "f64", into = "f64")]
pub struct Dollars(u64);

impl Dollars {
    pub(crate) fn from_nanos(nanos: u64) -> Self {
        Self(nanos)
    }

    pub(crate) fn as_nanos(self) -> u64 {
        self.0
    }
}

impl TryFrom<f64> for Dollars {
    type Error = Error;

    fn try_from(dollars: f64) -> Result<Self, Error> {
        if (0.0..=1e9).contains(&dollars) {
            return Ok(Self((dollars * NANOS).round() as u64));
        }
        Err(Error::new(ErrorCode::InvalidInput, format!("{dollars} is not an amount of dollars"))
            .hint("write a number from 0 up, such as 5 or 0.50"))
    }
}

impl From<Dollars> for f64 {
    fn from(amount: Dollars) -> Self {
        amount.0 as f64 / NANOS
    }
}

impl Add for Dollars {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

/// "$1.25", or "$0.0004" for less than a cent.
impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dollars = f64::from(*self);
        write!(f, "${dollars:.*}", if dollars > 0.0 && dollars < 0.01 { 4 } else { 2 })
    }
}

/// Tokens and their cost. What no agent has reported is `None`, and never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Spent {
    /// The tokens that were sent to the model, cached ones too.
    pub input_tokens: Option<u64>,
    /// The tokens that the model wrote, its reasoning too.
    pub output_tokens: Option<u64>,
    /// The cost, as the agent reckons it.
    pub cost_usd: Option<Dollars>,
    /// Whether some of the tokens were used by an agent that has reported no cost.
    pub has_unpriced_tokens: bool,
}

impl Add for Spent {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let tokens = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
        Self {
            input_tokens: tokens(self.input_tokens, other.input_tokens),
            output_tokens: tokens(self.output_tokens, other.output_tokens),
            cost_usd: self.cost_usd.into_iter().chain(other.cost_usd).reduce(Add::add),
            has_unpriced_tokens: self.has_unpriced_tokens || other.has_unpriced_tokens,
        }
    }
}

/// What a session has used in all its life, and how full its context is now.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Usage {
    /// Its totals, with its subagents and its earlier conversations.
    #[serde(flatten)]
    pub spent: Spent,
    /// The model that answered last.
    pub model: Option<String>,
    /// How many tokens its conversation takes up.
    pub context_tokens: Option<u64>,
    /// How many the model has room for.
    pub context_window: Option<u64>,
}

impl Usage {
    /// How full the context is, in percent.
    pub fn context_percent(&self) -> Option<u64> {
        self.context_tokens?.saturating_mul(100).checked_div(self.context_window?)
    }
}

/// Which usage to add up. The default is all of it, by session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct UsageFilter {
    /// Only this project's.
    pub project: Option<ProjectId>,
    /// Only from this instant on, to the minute.
    pub since: Option<Timestamp>,
    /// What each row is for.
    pub by: UsageBy,
    /// The IANA name of the time zone in which days begin. The default is the system's.
    pub time_zone: Option<String>,
    /// By session, only this many rows: the last by id.
    pub latest: Option<usize>,
    /// By session, only those whose ids come before this one.
    pub before: Option<crate::SessionId>,
}

/// Usage, added up.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UsageReport {
    /// What each row is for.
    pub by: UsageBy,
    /// Those that have any usage, in the order of their keys.
    pub rows: Vec<UsageRow>,
    /// The sum of those that [`latest`](UsageFilter::latest) has left out, if it has.
    #[serde(default)]
    pub earlier: Option<Spent>,
    /// The sum of the rows, and of `earlier`.
    pub total: Spent,
}

/// The usage of one session, project, day or model.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct UsageRow {
    /// The id, the date or the model's name. It is `None` for a model that was not reported.
    pub key: Option<String>,
    /// Its totals.
    #[serde(flatten)]
    pub spent: Spent,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dollars_add_up_exactly_and_never_show_as_nothing() {
        let dollars = |amount| Dollars::try_from(amount).unwrap();
        assert_eq!(dollars(0.1) + dollars(0.2), dollars(0.3));
        assert_eq!([0.0004, 1.5].map(|it| dollars(it).to_string()), ["$0.0004", "$1.50"]);
        assert!([-1.0, f64::NAN, f64::INFINITY].iter().all(|it| Dollars::try_from(*it).is_err()));
    }
}
