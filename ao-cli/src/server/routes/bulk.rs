//! Routes that order many sessions at once.

use ao_core::{Action, Error, ErrorCode, Plan, Result, Sweep};
use axum::Json;

use crate::api::{Bulk, BulkAction, Cleanup};
use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::extract::{Body, Params};
use crate::server::failure::{Reply, malformed};

pub(crate) async fn order(app: App, caller: Attributed, Body(bulk): Body<Bulk>) -> Reply<Plan> {
    let sweep = sweep(&app, &bulk)?;
    let cause = caller.because(bulk.reason);
    match bulk.confirmed {
        _ if bulk.dry_run => Ok(Json(app.ao.plan(&sweep, &cause).await?)),
        Some(confirmed) => Ok(Json(app.ao.carry_out(sweep, confirmed, cause).await?)),
        None => Err(Error::new(ErrorCode::NotConfirmed, "a bulk order needs a confirmed list")
            .hint("ask with dryRun, then give the plan's ids as `confirmed`")
            .into()),
    }
}

/// Options in the query count too. Ignoring a project or `dryRun` there would end more sessions.
pub(crate) async fn cleanup(
    app: App,
    caller: Attributed,
    Params(query): Params<Cleanup>,
    Body(body): Body<Cleanup>,
) -> Reply<Plan> {
    let mut sweep = Sweep::new(Action::Cleanup);
    sweep.project = app.project_id(body.project_id.or(query.project_id).as_deref())?;
    let cause = caller.because(body.reason.or(query.reason));
    let plan = app.ao.plan(&sweep, &cause).await?;
    if body.dry_run || query.dry_run {
        return Ok(Json(plan));
    }
    let listed = plan.sessions.into_iter().map(|session| session.id).collect();
    Ok(Json(app.ao.carry_out(sweep, listed, cause).await?))
}

fn sweep(app: &App, bulk: &Bulk) -> Result<Sweep> {
    let restore = || (&bulk.restore).into();
    let mut sweep = Sweep::new(match (bulk.action, bulk.since, bulk.before) {
        (BulkAction::Kill, None, None) => Action::Kill,
        (BulkAction::Cleanup, None, None) => Action::Cleanup,
        (BulkAction::Stop, None, None) => Action::Stop,
        (BulkAction::Restore, None, None) => Action::Restore(restore()),
        (BulkAction::Restore, Some(since), None) => Action::RestoreSince(since, restore()),
        (BulkAction::Purge, None, Some(before)) if bulk.merged => Action::PurgeMerged(before),
        (BulkAction::Purge, None, Some(before)) => Action::Purge(before),
        _ => return Err(malformed("only a restore takes `since`; a purge alone needs `before`")),
    });
    sweep.project = app.project_id(bulk.project_id.as_deref())?;
    sweep.force = bulk.force;
    sweep.include_orchestrator = bulk.include_orchestrator;
    Ok(sweep)
}
