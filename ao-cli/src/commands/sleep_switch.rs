//! `session sleep` and `session switch`.

use ao_core::Result;
use clap::{ArgGroup, Args};

use super::completion;
use super::context::Context;
use super::for_each_session::{ForEachSession, ORDERS_AT_ONCE};
use crate::api::{KillTerms, SwitchTerms};
use crate::format::{Outcome, replies};

#[derive(Debug, Args)]
pub(crate) struct Sleep {
    /// The sessions
    #[arg(value_name = "SESSION", required = true, add = completion::unterminated_sessions())]
    sessions: Vec<String>,
    /// Though it is pinned
    #[arg(long)]
    force: bool,
    /// Your own words, for `ao why`
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

impl Sleep {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let terms = KillTerms { force: self.force, reason: self.reason, ..KillTerms::default() };
        ForEachSession { names: &self.sessions, doing: "suspending", at_once: ORDERS_AT_ONCE }.run(
            context,
            |name| context.client.sleep(name, &terms),
            |reply| &reply.session,
            replies::asleep,
        )
    }
}

#[derive(Debug, Args)]
#[command(group = ArgGroup::new("to").args(["agent", "model", "permission"]).multiple(true).required(true))]
pub(crate) struct Switch {
    /// The sessions
    #[arg(value_name = "SESSION", required = true, add = completion::unterminated_sessions())]
    sessions: Vec<String>,
    /// The agent to carry on with
    #[arg(long)]
    agent: Option<String>,
    /// The model [default: the one that the session last had with that agent]
    #[arg(long)]
    model: Option<String>,
    /// The permission mode [default: as it is]
    #[arg(long, value_name = "MODE")]
    permission: Option<String>,
    /// Your own words, for `ao why`
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

impl Switch {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let mut terms = SwitchTerms { reason: self.reason, ..SwitchTerms::default() };
        (terms.to.agent, terms.to.model, terms.to.permission) =
            (self.agent, self.model, self.permission);
        ForEachSession { names: &self.sessions, doing: "switching", at_once: ORDERS_AT_ONCE }.run(
            context,
            |name| context.client.switch(name, &terms),
            |reply| &reply.session,
            replies::switched,
        )
    }
}
