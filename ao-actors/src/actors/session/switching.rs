//! Stores the order to switch a session's agent or model, and makes the switch once no agent runs.

use std::sync::Arc;

use ao_core::{
    Cause, Change, Result, State, Switch,
    rules::{activity::Activity, budget, steps, switching},
};

use super::stored_session::StoredSession;
use crate::files::{blocking, programs};

/// `handover` is for the new agent, if there is one. Nothing is stopped unless that one is installed.
pub(super) async fn order(
    session: &mut StoredSession,
    switch: &Switch,
    handover: String,
    cause: &Cause,
) -> Result<()> {
    let (record, folder) = (session.record().clone(), session.folder().clone());
    let settings = session.context().settings(record.id().project())?.settings;
    let change = match switching::decide(&record, &*session.recipe()?, switch, &settings, cause) {
        Ok(change) => change,
        Err(error) => return Err(session.refuse(error, "switch", cause).await),
    };
    let Some(Change::SwitchOrdered { to, .. }) = &change else { return Ok(()) };
    budget::allow_start(&record, session.usage().as_ref(), settings.max_cost)?;
    let profile = settings.profile(&to.agent)?;
    programs::require(
        &profile.program(),
        profile,
        &folder.variables()?.merged(),
        &record.site.directory(),
    )?;
    blocking(move || folder.save_handover(&handover)).await?;
    session.store_by(cause, change).await
}

/// Writes the new agent's recipe, which can be repeated, and then stores the switch with the restore.
pub(super) async fn finish(session: &mut StoredSession, activity: &Activity) -> Result<()> {
    let (record, folder) = (session.record().clone(), session.folder().clone());
    let has_no_agent = matches!(record.phase.state(), State::Stopped | State::Starting)
        && !record.phase.is_launched();
    let Some([from, to]) = record.switch.as_deref().filter(|_| has_no_agent) else { return Ok(()) };
    let settings = session.context().settings(record.id().project())?.settings;
    let mut recipe = (*session.recipe()?).clone();
    recipe.follow(settings.profile(&to.agent)?.clone(), &settings);
    (recipe.model, recipe.permission) = (to.model.clone(), to.permission.clone());
    let is_new_agent = from.agent != to.agent;
    if is_new_agent && record.launch > 0 {
        recipe.handover = folder.handover().or(recipe.handover);
    }
    let recipe = Arc::new(recipe);
    let saved = recipe.clone();
    blocking(move || folder.save_recipe(&saved)).await?;
    session.set_recipe(recipe);

    let go_on = is_new_agent || activity.has_turn_left();
    let restore = Change::RestoreOrdered {
        fresh: false,
        go_on,
        port_base: record.port_base,
        merged_tip: None,
    };
    let restore = steps::is_switching(&record).then_some(restore);
    session.store_results([Change::AgentSwitched].into_iter().chain(restore)).await
}
