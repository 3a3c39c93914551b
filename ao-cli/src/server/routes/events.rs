//! The routes that read and follow the journal.

use std::time::Duration;

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, future, stream};

use crate::api::{Log, LogQuery, history};
use crate::server::app::App;
use crate::server::extract::Params;
use crate::server::failure::{Failure, Reply, malformed};

/// The least time between two `changed` ticks, however busy the agents are.
const TICK: Duration = Duration::from_millis(100);

/// The `seq` of the last event that a reader had before its connection broke.
pub(crate) struct LastEventId(Option<u64>);

impl FromRequestParts<App> for LastEventId {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Failure> {
        let Some(last) = parts.headers.get("last-event-id").filter(|last| !last.is_empty()) else {
            return Ok(Self(None));
        };
        let seq = last.to_str().ok().and_then(|seq| seq.parse().ok());
        Ok(Self(Some(seq.ok_or_else(|| malformed("Last-Event-ID is not an event's seq"))?)))
    }
}

/// A reply of server-sent events.
pub(crate) struct EventStream(Response);

impl IntoResponse for EventStream {
    fn into_response(self) -> Response {
        self.0
    }
}

pub(crate) async fn log(app: App, Params(query): Params<LogQuery>) -> Reply<Log> {
    Ok(Json(history::log(app.ao.records(), &query)?))
}

/// Each event of the journal has its `seq` as its id. Among them come `changed` ticks with no id:
/// one at once, and one after anything that a reader can see has changed.
///
/// The stream is pulled by its connection, so a slow reader holds up only itself.
pub(crate) async fn stream(
    app: App,
    LastEventId(last): LastEventId,
    Params(mut query): Params<LogQuery>,
) -> Result<EventStream, Failure> {
    let permit = app.limits.event_streams.take()?;
    query.after = last.or(query.after);
    let after = query.after.unwrap_or_else(|| app.ao.records().last_seq());
    let filter = history::filter(app.ao.records(), &query)?;

    let journal = app.ao.records().follow(filter.after(after)).into_stream().then(async |event| {
        // A reader that is far behind must not keep this thread from other requests.
        tokio::task::yield_now().await;
        let event = event.map_err(axum::Error::new)?;
        Event::default().id(event.seq.to_string()).json_data(event)
    });
    let changes = stream::unfold(app.ao.changes(), |mut changes| async {
        tokio::time::sleep(TICK).await;
        changes.changed().await.then_some(((), changes))
    });
    let ticks = stream::once(future::ready(())).chain(changes).map(move |()| {
        let _held_by_the_stream = &permit;
        Ok(Event::default().event("changed").data("{}"))
    });
    let ticks = ticks.take_until(app.closing.clone().cancelled_owned());
    // As the daemon exits, the journal's stream ends by itself, after the last event.
    let is_shut_out = async move {
        app.closing.cancelled().await;
        if app.exiting.is_cancelled() {
            future::pending::<()>().await;
        }
    };
    let both = stream::select(journal.take_until(is_shut_out), ticks);
    Ok(EventStream(Sse::new(both).keep_alive(KeepAlive::default()).into_response()))
}
