//! What a wait is for.

use std::fmt;
use std::str::FromStr;

use ao_core::text::nearest;
use ao_core::{Error, ErrorCode, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// States or statuses with commas between them, any one of which ends a wait. With none, the wait
/// ends when the agent has nothing more to do: it is idle, needs input, or has ended and
/// will not be restarted. A wait for an idle agent fails if its turn did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Goal(Vec<Status>);

impl Goal {
    pub(crate) fn statuses(&self) -> &[Status] {
        &self.0
    }
}

impl FromStr for Goal {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let known = || Status::ALL.iter().map(|status| status.as_str());
        let status = |word: &str| match word.trim().to_lowercase().replace('-', "_").as_str() {
            "done" => Ok(Status::Merged),
            word => word.parse().map_err(|_| {
                let hint = match nearest(word, known()) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => format!("use one of: {}", known().collect::<Vec<_>>().join(", ")),
                };
                Error::new(ErrorCode::InvalidInput, format!("{word:?} is no state or status"))
                    .hint(hint)
            }),
        };
        text.split_terminator(',').map(status).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Goal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|status| status.as_str()).collect::<Vec<_>>().join(","))
    }
}

impl TryFrom<String> for Goal {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Status> for Goal {
    fn from(status: Status) -> Self {
        Self(vec![status])
    }
}

impl From<Goal> for String {
    fn from(goal: Goal) -> Self {
        goal.to_string()
    }
}
