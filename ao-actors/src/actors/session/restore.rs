//! Stores the order to restore a session. [`startup`](super::startup) then carries it out.

use std::sync::Arc;

use ao_core::{
    Cause, Change, Error, ErrorCode, Restore, Result,
    agent::COMMAND,
    ports::BranchFate,
    rules::{budget, guard, lifecycle::Order, project::Claims, record::Phase},
};

use super::{orders::decide, stored_session::StoredSession, teardown};
use crate::{actors::port_blocks, files::blocking};

pub(super) async fn order(
    session: &mut StoredSession,
    restore: &Restore,
    cause: &Cause,
) -> Result<()> {
    let Restore { fresh, go_on, undo, .. } = *restore;
    let order =
        |port_base, merged_tip| Order::Restore { fresh, go_on, undo, port_base, merged_tip };
    let (context, record) = (session.context().clone(), session.record().clone());
    let Some(mut change) = decide(session, order(record.port_base, None), cause).await? else {
        return Ok(());
    };
    // A message has been accepted for one that is asleep. It is suspended again before that is typed.
    if !record.is_asleep() {
        budget::allow_start(
            &record,
            session.usage().as_ref(),
            session.settings_or_default().max_cost,
        )?;
    }
    let moved = move_here(session, restore, cause)?;
    renew(session, restore, cause).await?;
    let mut naming = None;
    let missing = teardown::call_off(session).await?;
    if matches!(record.phase, Phase::Terminating(_) | Phase::Terminated(_)) {
        let merged_tip = merged_tip(session).await;
        let mut port_base = record.port_base;
        if record.phase.report().is_some() {
            naming = Some(context.naming.lock().await);
            let project = context.records().project(record.id().project().as_str())?;
            context.records().check(Claims::of_restore(&record), &project.id, None)?;
            if port_base != 0 {
                port_base = port_blocks::choose(context.records(), Some(port_base))?;
            }
        }
        change = decide(session, order(port_base, merged_tip), cause).await?.unwrap_or(change);
    }
    session.store_by(cause, missing.into_iter().chain(moved).chain([change])).await?;
    drop(naming);
    session.resume();
    if session.record().pulls.catching_up {
        context.poll_soon.notify_one();
    }
    Ok(())
}

fn move_here(session: &StoredSession, restore: &Restore, cause: &Cause) -> Result<Option<Change>> {
    let (id, record) = (session.id(), session.record());
    let Some(host) = record.site.host.as_ref().filter(|_| restore.here) else { return Ok(None) };
    guard::not_an_agent(cause, "move a session")?;
    if record.phase.report().is_none() {
        return Err(Error::new(
            ErrorCode::WrongState,
            format!("the work of {id} is still on {host}"),
        )
        .hint(format!(
            "run `ao kill {id}` first, or `ao host rm {host} --force` if that has gone for good"
        )));
    }
    Ok(Some(Change::SessionMoved { host: None, path: session.context().home().worktree(id) }))
}

/// Brings the environment and the recipe up to date, so that a corrected profile or set-up command
/// takes effect. While the settings are broken or await approval, the old recipe is used.
async fn renew(session: &mut StoredSession, restore: &Restore, cause: &Cause) -> Result<()> {
    let (context, record, folder) = (session.context(), session.record(), session.folder().clone());
    let (project, old_recipe, old_variables) =
        (record.id().project(), session.recipe()?, folder.variables()?);
    let (mut recipe, mut variables) = ((*old_recipe).clone(), old_variables.clone());
    // The environment says what a sandbox holds, and is that of the git which runs here.
    if !record.site.is_remote() || guard::not_an_agent(cause, "").is_ok() {
        variables.renew(restore);
    }
    let has_expired = old_variables.inherited.is_empty();
    if variables.inherited.is_empty() {
        variables.inherited = context.environments.of(project).await;
    }
    if let Some(loaded) = context.settings(project).ok().filter(|it| it.unapproved.is_none()) {
        let named =
            loaded.settings.profile(&record.harness).ok().filter(|_| record.harness != COMMAND);
        recipe.follow(named.unwrap_or(&old_recipe.profile).clone(), &loaded.settings);
        if restore.refresh_env || has_expired {
            variables.settings = loaded.settings.env.clone();
        }
    }
    let recipe = Arc::new(recipe);
    session.set_recipe(recipe.clone());
    blocking(move || {
        if variables != old_variables {
            folder.save_variables(&variables)?;
        }
        if recipe == old_recipe { Ok(()) } else { folder.save_recipe(&recipe) }
    })
    .await
}

/// The branch's commit, if it is in its base already.
async fn merged_tip(session: &StoredSession) -> Option<String> {
    let record = session.record();
    let was_deleted = record.phase.report().is_some_and(|it| it.branch == BranchFate::Deleted);
    let saved_tip = record.saved.as_ref().and_then(|saved| saved.tip.clone());
    match session.context().branch(record).await {
        Ok(branch) if branch.merged_into.is_some() => branch.tip,
        _ => saved_tip.filter(|_| was_deleted || record.cause.is_merge()),
    }
}
