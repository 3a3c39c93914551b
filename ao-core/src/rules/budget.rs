//! What `max_cost` does.

use super::record::{Phase, Record};
use crate::{Cause, Dollars, Error, ErrorCode, Result, Usage, agent::Profile};

/// The cause for suspending a session that has used this much. A pin does not spare it, because an
/// agent may pin itself.
pub fn reached(usage: Option<&Usage>, max_cost: Option<Dollars>) -> Option<Cause> {
    let (cost, max_cost) = (usage?.spent.cost_usd?, max_cost?);
    (cost >= max_cost).then_some(Cause::BudgetReached { cost, max_cost })
}

/// Refuses to start an agent that would be suspended at once. A terminated session may come back
/// all the same, for the sake of its work.
pub fn allow_start(
    record: &Record,
    usage: Option<&Usage>,
    max_cost: Option<Dollars>,
) -> Result<()> {
    let has_worktree = !matches!(record.phase, Phase::Terminating(_) | Phase::Terminated(_));
    let Some(cause) = reached(usage, max_cost).filter(|_| has_worktree) else { return Ok(()) };
    let id = record.id();
    Err(Error::new(ErrorCode::WrongState, format!("{id} was not started, because {cause}"))
        .hint("raise `max_cost` in your own config.toml, and try again"))
}

/// What to tell whoever starts an agent that the budget cannot hold.
pub fn warning(agent: &str, profile: &Profile, max_cost: Option<Dollars>) -> Option<String> {
    let max_cost = max_cost.filter(|_| !profile.usage.reports_cost())?;
    Some(format!("{agent} reports no cost, so max_cost ({max_cost}) cannot stop it"))
}
