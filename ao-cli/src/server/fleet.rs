//! Routes about the daemon and the whole data folder.

use ao_actors::Diagnosis;
use ao_core::{Environment, State as Life};
use axum::{Json, extract::State};

use super::{
    App, Reply,
    caller::Attributed,
    extract::{Body, Params},
    shutting_down,
};
use crate::api::{
    Acknowledged, Agents, AgentsQuery, Disk, Identity, Order, Overview, ShuttingDown,
};

pub(super) async fn identity(State(app): State<App>) -> Json<Identity> {
    Json(app.identity)
}

pub(super) async fn ready(State(app): State<App>) -> Reply<Identity> {
    match app.ao.health().store_problem {
        _ if app.closing.is_cancelled() => Err(shutting_down().into()),
        Some(mut problem) => {
            problem.code = ao_core::ErrorCode::Unavailable;
            Err(problem.into())
        }
        None => Ok(Json(app.identity)),
    }
}

pub(super) async fn overview(State(app): State<App>) -> Json<Overview> {
    Json(Overview {
        projects: app.ao.records().projects(),
        health: app.ao.health(),
        settings_problem: app.ao.settings().err(),
        url: app.port.url(),
        port_problem: app.port.problem(),
    })
}

pub(super) async fn disk(State(app): State<App>) -> Json<Disk> {
    Json(Disk { disk: app.ao.disk_use().await })
}

pub(super) async fn doctor(State(app): State<App>) -> Json<Diagnosis> {
    let mut diagnosis = app.ao.doctor().await;
    diagnosis.findings.extend(crate::daemon::process::limit_problems());
    Json(diagnosis)
}

pub(super) async fn accept_damage(
    State(app): State<App>,
    caller: Attributed,
    Body(order): Body<Order>,
) -> Reply<Acknowledged> {
    app.ao.accept_damage(caller.because(order.reason)).await?;
    Ok(Json(Acknowledged::OK))
}

pub(super) async fn agents(
    State(app): State<App>,
    Params(query): Params<AgentsQuery>,
) -> Reply<Agents> {
    let project = app.project_id(query.project.as_deref())?;
    let path = query.path.or_else(|| std::env::var("PATH").ok());
    let environment = Environment::from_iter(path.map(|path| ("PATH", path)));
    Ok(Json(Agents { agents: app.ao.agents(project.as_ref(), &environment)? }))
}

pub(super) async fn shut_down(
    State(app): State<App>,
    caller: Attributed,
    Body(order): Body<Order>,
) -> Reply<ShuttingDown> {
    let cause = caller.because(order.reason);
    app.ao.forbid_agents(&cause, "stop the supervisor").await?;
    let sessions = app.ao.records().sessions(&Default::default())?;
    let [left_running, terminating] = [Life::Running, Life::Terminating].map(|state| {
        sessions.iter().filter(|it| it.state == state).map(|it| it.id.clone()).collect()
    });
    // If the channel is full or closed, someone else asked first.
    app.shutdown.try_send(cause).ok();
    Ok(Json(ShuttingDown { pid: app.identity.pid, left_running, terminating }))
}
