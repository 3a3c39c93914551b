//! Routes that read the journal: what it holds, and what is added to it.

use std::time::Duration;

use axum::{
    Json,
    extract::State,
    http::HeaderMap,
    response::sse::{Event, KeepAlive, Sse},
};
use futures_util::{Stream, StreamExt, future, stream};

use super::{
    App, Reply,
    extract::Params,
    failure::{Failure, malformed},
};
use crate::{
    api::{CHANGED, Log, LogQuery},
    history,
};

/// The least time between two `changed` ticks, however busy the agents are.
const TICK: Duration = Duration::from_millis(100);

pub(super) async fn log(State(app): State<App>, Params(query): Params<LogQuery>) -> Reply<Log> {
    Ok(Json(app.read(move |records| history::log(records, &query)).await?))
}

/// Each event of the journal has its `seq` as its id. Among them come `changed` ticks with no id:
/// one at once, and one after anything that a reader can see has changed.
///
/// The stream is pulled by its connection, so a slow reader holds up only itself.
pub(super) async fn stream(
    State(app): State<App>,
    headers: HeaderMap,
    Params(mut query): Params<LogQuery>,
) -> Result<Sse<impl Stream<Item = Result<Event, axum::Error>>>, Failure> {
    if let Some(last) = headers.get("last-event-id").filter(|last| !last.is_empty()) {
        let seq = last.to_str().ok().and_then(|seq| seq.parse().ok());
        query.after = Some(seq.ok_or_else(|| malformed("Last-Event-ID is not an event's seq"))?);
    }
    let after = query.after.unwrap_or_else(|| app.ao.records().last_seq());
    let filter = app.read(move |records| history::filter(records, &query)).await?;

    let journal = stream::unfold(app.ao.events(after), |mut events| async {
        Some((events.next().await?, events))
    })
    .filter(move |event| future::ready(event.as_ref().map_or(true, |event| filter.matches(event))))
    .map(|event| {
        let event = event.map_err(axum::Error::new)?;
        Event::default().id(event.seq.to_string()).json_data(event)
    });
    let changes = stream::unfold(app.ao.changes(), |mut changes| async {
        tokio::time::sleep(TICK).await;
        changes.changed().await.then_some(((), changes))
    });
    let ticks = stream::once(future::ready(()))
        .chain(changes)
        .map(|()| Ok(Event::default().event(CHANGED).data("{}")));
    let both = stream::select(journal, ticks).take_until(app.closing.cancelled_owned());
    Ok(Sse::new(both).keep_alive(KeepAlive::default()))
}
