//! Routes about hosts.

use axum::Json;
use axum::http::StatusCode;

use crate::api::{AddHost, Hosts, OneHost, RemoveHost};
use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::extract::{Body, HostName};
use crate::server::failure::{Created, Reply};

pub(crate) async fn list(app: App) -> Json<Hosts> {
    Json(Hosts { hosts: app.ao.hosts().await })
}

pub(crate) async fn add(
    app: App,
    caller: Attributed,
    Body(new): Body<AddHost>,
) -> Created<OneHost> {
    let host =
        app.ao.add_host(&new.name, new.address, new.install, caller.because(new.reason)).await?;
    Ok((StatusCode::CREATED, Json(OneHost { host })))
}

pub(crate) async fn remove(
    app: App,
    HostName(name): HostName,
    caller: Attributed,
    Body(order): Body<RemoveHost>,
) -> Reply<OneHost> {
    Ok(Json(OneHost {
        host: app.ao.remove_host(&name, order.force, caller.because(order.reason)).await?,
    }))
}
