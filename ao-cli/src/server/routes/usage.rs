//! Routes that show what agents use, and that put one to sleep or switch it.

use ao_actors::Session;
use ao_core::{UsageFilter, UsageReport};
use axum::Json;

use crate::api::{KillTerms, Ordered, SwitchTerms, UsageQuery, history};
use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::extract::{Body, Params};
use crate::server::failure::Reply;

pub(crate) async fn usage(app: App, Params(query): Params<UsageQuery>) -> Reply<UsageReport> {
    let (records, mut filter) = (app.ao.records(), UsageFilter::default());
    filter.project = query.project.map(|id| history::project_id(records, &id)).transpose()?;
    (filter.since, filter.by, filter.time_zone) = (query.since, query.by, query.time_zone);
    (filter.latest, filter.before) = (query.latest, query.before);
    Ok(Json(records.usage(&filter)?))
}

pub(crate) async fn sleep(
    session: Session,
    caller: Attributed,
    Body(terms): Body<KillTerms>,
) -> Reply<Ordered> {
    let before = session.info()?.changed_at;
    let after = session.sleep_with((&terms).into(), caller.because(terms.reason)).await?;
    Ok(Json(Ordered { changed: after.changed_at != before, session: after }))
}

pub(crate) async fn switch(
    session: Session,
    caller: Attributed,
    Body(terms): Body<SwitchTerms>,
) -> Reply<Ordered> {
    let before = session.info()?;
    let after = session.switch(terms.to, caller.because(terms.reason)).await?;
    let changed = after.changed_at != before.changed_at || after.state == ao_core::State::Starting;
    Ok(Json(Ordered { session: after, changed }))
}
