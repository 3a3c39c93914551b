//! Routes about projects.

use ao_actors::{Project, Unapproved};
use ao_core::ErrorCode;
use axum::{Json, extract::State};

use super::{
    App, Created, Reply,
    caller::Attributed,
    extract::{Body, Named, Params, absolute},
    failure::Failure,
};
use crate::api::{AddProject, Approval, LocateQuery, Location, OneProject, Order, Projects, Trust};

pub(super) async fn list(State(app): State<App>) -> Json<Projects> {
    Json(Projects { projects: app.ao.records().projects() })
}

pub(super) async fn get(Named(project): Named<Project>) -> Reply<OneProject> {
    Ok(Json(OneProject { project: project.info()? }))
}

pub(super) async fn add(
    State(app): State<App>,
    Attributed(cause): Attributed,
    Body(new): Body<AddProject>,
) -> Result<Created<OneProject>, Failure> {
    let path = absolute(&new.path)?;
    let project = match new.id {
        Some(id) => app.ao.add_project_as(path, id.parse()?, cause).await?,
        None => app.ao.add_project(path, cause).await?,
    };
    if let Some(environment) = new.environment {
        project.set_environment(environment);
    }
    Ok(Created(get(Named(project)).await?))
}

pub(super) async fn remove(
    Named(project): Named<Project>,
    caller: Attributed,
    Body(order): Body<Order>,
) -> Reply<OneProject> {
    let last = project.info()?;
    project.remove(caller.because(order.reason)).await?;
    Ok(Json(OneProject { project: last }))
}

pub(super) async fn unapproved(Named(project): Named<Project>) -> Reply<Approval> {
    Ok(approval(project.unapproved()?))
}

pub(super) async fn trust(
    Named(project): Named<Project>,
    Attributed(cause): Attributed,
    Body(trust): Body<Trust>,
) -> Reply<Approval> {
    Ok(approval(project.trust(trust.digest, cause).await?))
}

fn approval(content: Option<Unapproved>) -> Json<Approval> {
    let (digest, changes) = content.map(|content| (content.digest, content.changes)).unzip();
    Json(Approval { digest, changes })
}

pub(super) async fn reset_breaker(
    Named(project): Named<Project>,
    caller: Attributed,
    Body(order): Body<Order>,
) -> Reply<OneProject> {
    project.reset_breaker(caller.because(order.reason)).await?;
    get(Named(project)).await
}

pub(super) async fn locate(
    State(app): State<App>,
    Params(query): Params<LocateQuery>,
) -> Reply<Location> {
    let path = absolute(&query.path)?;
    if let Some(session) = app.ao.records().session_at(path) {
        let project_id = Some(session.project_id);
        return Ok(Json(Location { session_id: Some(session.id), project_id }));
    }
    let project = match app.ao.project_at(path).await {
        Err(error) if matches!(error.code, ErrorCode::NotARepo | ErrorCode::NoCommits) => None,
        found => found?,
    };
    Ok(Json(Location { session_id: None, project_id: project.map(|found| found.id().clone()) }))
}
