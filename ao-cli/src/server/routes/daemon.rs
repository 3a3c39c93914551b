//! Routes about the daemon and the whole data folder.

use ao_actors::Diagnosis;
use ao_core::{Environment, ErrorCode, State};
use axum::Json;

use crate::api::{
    Acknowledged, Agents, AgentsQuery, Disk, DiskQuery, Identity, Overview, ReasonOnly,
    ShuttingDown,
};
use crate::server::app::{App, shutting_down};
use crate::server::caller::Attributed;
use crate::server::extract::{Body, Params};
use crate::server::failure::Reply;

pub(crate) async fn identity(app: App) -> Json<Identity> {
    Json(app.identity)
}

pub(crate) async fn ready(app: App) -> Reply<Identity> {
    match app.ao.health().store_problem {
        _ if app.closing.is_cancelled() => Err(shutting_down().into()),
        Some(mut problem) => {
            problem.code = ErrorCode::Unavailable;
            Err(problem.into())
        }
        None => Ok(Json(app.identity)),
    }
}

pub(crate) async fn overview(app: App) -> Json<Overview> {
    Json(Overview {
        projects: app.ao.records().projects(),
        health: app.ao.health(),
        settings_problem: app.ao.settings().err(),
        url: app.port.url(),
        port_problem: app.port.problem(),
        standbys: app.ao.standbys(),
    })
}

pub(crate) async fn disk(app: App, Params(query): Params<DiskQuery>) -> Json<Disk> {
    let (disk, other_saved_bytes) =
        app.ao.largest_disk_use(query.largest.unwrap_or(usize::MAX)).await;
    Json(Disk { disk, other_saved_bytes })
}

pub(crate) async fn doctor(app: App) -> Json<Diagnosis> {
    let mut diagnosis = app.ao.doctor().await;
    diagnosis.findings.extend(crate::server::process::limit_problems());
    Json(diagnosis)
}

pub(crate) async fn accept_damage(
    app: App,
    caller: Attributed,
    Body(order): Body<ReasonOnly>,
) -> Reply<Acknowledged> {
    app.ao.accept_damage(caller.because(order.reason)).await?;
    Ok(Json(Acknowledged::OK))
}

pub(crate) async fn agents(app: App, Params(query): Params<AgentsQuery>) -> Reply<Agents> {
    let project = app.project_id(query.project.as_deref())?;
    let path = query.path.filter(|_| app.confined.is_none()).or_else(|| std::env::var("PATH").ok());
    let environment = Environment::from_iter(path.map(|path| ("PATH", path)));
    Ok(Json(Agents { agents: app.ao.agents(project.as_ref(), &environment)? }))
}

pub(crate) async fn shut_down(
    app: App,
    caller: Attributed,
    Body(order): Body<ReasonOnly>,
) -> Reply<ShuttingDown> {
    let cause = caller.because(order.reason);
    app.ao.forbid_agents(&cause, "stop the supervisor").await?;
    let sessions = app.ao.records().sessions(&Default::default())?;
    let [left_running, terminating] = [State::Running, State::Terminating].map(|state| {
        sessions.iter().filter(|it| it.state == state).map(|it| it.id.clone()).collect()
    });
    // If the channel is full or closed, someone else asked first.
    app.shutdown.try_send(cause).ok();
    Ok(Json(ShuttingDown { pid: app.identity.pid, left_running, terminating }))
}
