//! The routes that turn the port on and off.

use ao_core::{Cause, Error, ErrorCode, Result};
use axum::Json;

use crate::api::{Acknowledged, Board};
use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::failure::Reply;

pub(crate) async fn open(app: App, Attributed(cause): Attributed) -> Reply<Board> {
    check_caller(&app, "open the board", &cause).await?;
    let board = app.port.turn_on()?;
    tracing::info!("the board is at {}, because {cause}", board.url);
    Ok(Json(board))
}

pub(crate) async fn close(app: App, Attributed(cause): Attributed) -> Reply<Acknowledged> {
    check_caller(&app, "close the board", &cause).await?;
    app.port.turn_off()?;
    tracing::info!("the port is off, because {cause}");
    Ok(Json(Acknowledged::OK))
}

/// Whoever gets a link can pass for a person, which neither an agent nor an API client is.
async fn check_caller(app: &App, verb: &str, cause: &Cause) -> Result<()> {
    app.ao.forbid_agents(cause, verb).await?;
    if matches!(cause, Cause::Cli { .. }) {
        return Ok(());
    }
    Err(Error::new(ErrorCode::NotPermitted, format!("only the ao command may {verb}"))
        .hint("see `ao board --help`"))
}
