//! Routes about projects.

use ao_actors::{Config, ConfinedAgent, Project, Unapproved};
use ao_core::ErrorCode;
use ao_core::settings::Proposal;
use axum::Json;
use axum::http::StatusCode;

use crate::api::{
    AddProject, Approval, ConfigQuery, Init, LocateQuery, Location, OneProject, Projects,
    ReasonOnly, Trust,
};
use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::extract::{Body, Params, absolute};
use crate::server::failure::{Created, Reply};

pub(crate) async fn list(app: App) -> Json<Projects> {
    Json(Projects { projects: app.ao.records().projects() })
}

pub(crate) async fn get(project: Project) -> Reply<OneProject> {
    Ok(Json(OneProject { project: project.info()? }))
}

pub(crate) async fn add(
    app: App,
    Attributed(cause): Attributed,
    Body(new): Body<AddProject>,
) -> Created<OneProject> {
    let path = absolute(&new.path)?;
    let project = match new.id {
        Some(id) => app.ao.add_project_as(path, id.parse()?, cause).await?,
        None => app.ao.add_project(path, cause).await?,
    };
    if let Some(environment) = new.environment {
        project.set_environment(environment);
    }
    Ok((StatusCode::CREATED, get(project).await?))
}

pub(crate) async fn remove(
    project: Project,
    caller: Attributed,
    Body(order): Body<ReasonOnly>,
) -> Reply<OneProject> {
    let last = project.info()?;
    project.remove(caller.because(order.reason)).await?;
    Ok(Json(OneProject { project: last }))
}

pub(crate) async fn unapproved(project: Project) -> Reply<Approval> {
    Ok(approval(project.unapproved()?))
}

pub(crate) async fn trust(
    project: Project,
    Attributed(cause): Attributed,
    Body(trust): Body<Trust>,
) -> Reply<Approval> {
    Ok(approval(project.trust(trust.digest, cause).await?))
}

fn approval(content: Option<Unapproved>) -> Json<Approval> {
    let (digest, changes) = content.map(|content| (content.digest, content.changes)).unzip();
    Json(Approval { digest, changes })
}

pub(crate) async fn reset_breaker(
    project: Project,
    caller: Attributed,
    Body(order): Body<ReasonOnly>,
) -> Reply<OneProject> {
    project.reset_breaker(caller.because(order.reason)).await?;
    get(project).await
}

pub(crate) async fn locate(app: App, Params(query): Params<LocateQuery>) -> Reply<Location> {
    if let Some(id) = app.confined.as_ref().map(ConfinedAgent::id) {
        return Ok(Json(Location {
            session_id: Some(id.clone()),
            project_id: Some(id.project().clone()),
        }));
    }
    let path = &absolute(&query.path)?;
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

pub(crate) async fn config(app: App, Params(query): Params<ConfigQuery>) -> Reply<Config> {
    if let Some(id) = query.project {
        return Ok(Json(app.ao.config(Some(&app.ao.project(id)?.info()?.path)).await?));
    }
    match app.ao.config(query.path.as_deref().map(absolute).transpose()?.as_deref()).await {
        Err(error) if matches!(error.code, ErrorCode::NotARepo | ErrorCode::NoCommits) => {
            Ok(Json(app.ao.config(None).await?))
        }
        config => Ok(Json(config?)),
    }
}

pub(crate) async fn propose(app: App, Params(query): Params<LocateQuery>) -> Reply<Proposal> {
    Ok(Json(app.ao.propose(absolute(&query.path)?).await?))
}

pub(crate) async fn init(
    app: App,
    Attributed(cause): Attributed,
    Body(init): Body<Init>,
) -> Reply<OneProject> {
    let project = app.ao.init(absolute(&init.path)?, &init.proposal, cause).await?;
    if let Some(environment) = init.environment {
        project.set_environment(environment);
    }
    get(project).await
}
