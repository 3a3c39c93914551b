//! The WebSocket that carries a session's terminal to the board.
//!
//! Binary messages are the terminal's bytes, in both directions. The page's text messages are a
//! [`Control`], and the daemon's only one is an error, before it closes.

use ao_actors::Session;
use ao_core::ports::{Attachment, TerminalSize};
use ao_core::{Cause, Error, ErrorCode, Result};
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::HeaderMap;
use axum::http::header::ORIGIN;
use axum::response::Response;
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use tokio::sync::watch;

use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::extract::Params;
use crate::server::failure::{Failure, malformed};
use crate::server::limits::MAX_BUFFER;

/// The most bytes that the page may have been sent and not yet drawn. A browser takes a socket's
/// messages however far behind its page is.
const UNDRAWN: usize = 256 * 1024;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum Control {
    Resize(TerminalSize),
    /// The page has drawn this many more bytes.
    Drawn(usize),
}

/// The port has checked that an `Origin` is the page's own. Here there must be one.
pub(crate) async fn open(
    app: App,
    session: Session,
    Attributed(cause): Attributed,
    Params(size): Params<TerminalSize>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Failure> {
    if cause != Cause::board() || !headers.contains_key(ORIGIN) {
        let error =
            Error::new(ErrorCode::NotPermitted, "only the board's page may open a terminal");
        return Err(error.hint("use `ao attach`, or the routes `screen` and `keys`").into());
    }
    let upgrade = upgrade.protocols(["ao"]).max_message_size(MAX_BUFFER).max_frame_size(MAX_BUFFER);
    Ok(upgrade.read_buffer_size(4096).on_upgrade(async move |mut socket| {
        // A page cannot read why a handshake was refused, so these failures come through the socket.
        let shown = app.closing.run_until_cancelled(async {
            let _permit = app.limits.terminals.take()?;
            relay(&mut socket, &session.attach(size, cause).await?).await
        });
        if let Some(Err(error)) = shown.await {
            let told = socket.send(Message::text(serde_json::json!(error).to_string()));
            app.closing.run_until_cancelled(told).await;
        }
    }))
}

/// Returns when either end has gone. Neither direction waits for the other.
async fn relay(socket: &mut WebSocket, terminal: &impl Attachment) -> Result<()> {
    let ((mut to_page, mut from_page), (undrawn, mut backlog)) =
        (socket.split(), watch::channel(0));
    let output = async {
        while backlog.wait_for(|bytes| *bytes < UNDRAWN).await.is_ok()
            && let Some(bytes) = terminal.read().await
        {
            undrawn.send_modify(|count| *count += bytes.len());
            if to_page.send(Message::binary(bytes)).await.is_err() {
                break;
            }
        }
    };
    let input = async {
        while let Some(Ok(message)) = from_page.next().await {
            match message {
                Message::Binary(bytes) => terminal.write(&bytes).await?,
                Message::Text(text) => match serde_json::from_str(&text)
                    .map_err(|error| malformed(error.to_string()))?
                {
                    Control::Resize(size) => terminal.resize(size).await?,
                    Control::Drawn(bytes) => {
                        undrawn.send_modify(|count| *count = count.saturating_sub(bytes))
                    }
                },
                _ => {}
            }
        }
        Ok(())
    };
    tokio::select! {
        () = output => Ok(()),
        result = input => result,
    }
}
