//! What a wait is for.

use std::fmt;
use std::str::FromStr;

use ao_core::text::nearest;
use ao_core::{Error, ErrorCode, SessionInfo, State, Status};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// States or statuses with commas between them, any one of which ends a wait. With none, the wait
/// ends when the agent has nothing more to do: it is idle, needs input, or has ended and
/// will not be restarted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Goal(Vec<Status>);

impl Goal {
    pub(crate) fn is_met(&self, session: &SessionInfo) -> bool {
        if self.0.is_empty() {
            return is_over(session) || session.is_idle || session.status == Status::NeedsInput;
        }
        self.0.iter().any(|&wanted| match wanted {
            // The status is still `idle` while a message that begins the next turn is on its way.
            Status::Idle => session.is_idle,
            _ => session.status == wanted || session.state.as_str() == wanted.as_str(),
        })
    }

    /// Whether it would take a restore to meet it, and a restore is not what it waits for.
    pub(crate) fn is_out_of_reach(&self, session: &SessionInfo) -> bool {
        let needs_the_agent =
            |wanted: &Status| matches!(wanted, Status::Idle | Status::Working | Status::NeedsInput);
        let is_a_restore = |wanted: &Status| matches!(wanted, Status::Starting | Status::Running);
        !self.is_met(session)
            && match session.state {
                State::Terminated => !self.0.iter().any(is_a_restore),
                _ => is_over(session) && self.0.iter().all(needs_the_agent),
            }
    }

    /// Completes "waited for it to be …".
    pub(crate) fn in_words(&self) -> String {
        if self.0.is_empty() {
            "finished".to_owned()
        } else {
            self.to_string().replace(',', " or ")
        }
    }
}

/// Whether it has no agent, and gets none unless somebody orders that.
fn is_over(session: &SessionInfo) -> bool {
    matches!(session.state, State::Exited | State::Stopped | State::Terminated)
        && session.restarts_at.is_none()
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

impl From<Goal> for String {
    fn from(goal: Goal) -> Self {
        goal.to_string()
    }
}
