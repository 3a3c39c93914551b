//! Routes that make or change one session.

use ao_actors::Session;
use ao_core::{Cause, Error, ErrorCode, Kill, Message, Restore, Result, SessionInfo, State, Task};
use axum::Json;
use axum::http::StatusCode;

use super::read_sessions;
use crate::api::{
    Acknowledged, ClaimPr, Keys, KillTerms, OneSession, Ordered, ReasonOnly, Rename, RestoreTerms,
    SendMessage, Sent, Spawn,
};
use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::extract::{Body, SessionName, absolute};
use crate::server::failure::{Created, Reply, malformed};

pub(crate) async fn spawn(
    app: App,
    caller: Attributed,
    Body(spawn): Body<Spawn>,
) -> Created<OneSession> {
    let (cause, no_wait) = (caller.because(spawn.reason.clone()), spawn.no_wait);
    // A task of its own, so that a caller who hangs up does not cut it in two.
    let begun = tokio::spawn(begin_and_remember(app.clone(), spawn, cause)).await;
    let session = begun.map_err(|error| {
        Error::new(ErrorCode::Internal, format!("the spawn failed midway: {error}"))
            .hint("`ao log` shows how far it got")
    })??;
    let reply = if no_wait {
        read_sessions::get(app, session).await?
    } else {
        read_sessions::started(app, session).await?
    };
    Ok((StatusCode::CREATED, reply))
}

/// Also makes the spawner's environment the project's, for spawns from the board, which have none.
async fn begin_and_remember(app: App, spawn: Spawn, cause: Cause) -> Result<Session> {
    let is_an_agents = matches!(cause, Cause::Agent { .. });
    let session = begin(&app, &spawn, cause).await?;
    if spawn.environment.is_some() && !is_an_agents {
        let project = app.ao.project(session.id().project());
        let _ = project.and_then(|project| project.use_environment_of(&session));
    }
    Ok(session)
}

/// The project is the one that is named, else that of the path, else that of the calling agent.
async fn begin(app: &App, spawn: &Spawn, cause: Cause) -> Result<Session> {
    let path = spawn.path.as_deref().map(absolute).transpose()?;
    // A repo nested in a worktree is part of that session's work, not a project.
    let of_worktree = || Some(app.ao.records().session_at(path?)?.project_id.to_string());
    let of_agent = match &cause {
        Cause::Agent { session_id, .. } => Some(session_id.project().to_string()),
        _ => None,
    };
    let project = match (spawn.project_id.clone().or_else(of_worktree), path, of_agent) {
        (Some(project), ..) | (None, None, Some(project)) => project,
        (None, Some(path), of_agent) => {
            match (app.ao.begin_spawn_in(path, task(spawn), cause.clone()).await, of_agent) {
                (Err(error), Some(project)) if error.code == ErrorCode::NotARepo => project,
                (begun, _) => return begun,
            }
        }
        (None, None, None) => return Err(malformed("a spawn needs a projectId or a path")),
    };
    app.ao.project(&project)?.begin_spawn(task(spawn), cause).await
}

fn task(spawn: &Spawn) -> Task {
    let spawn = spawn.clone();
    let mut task = Task::command(spawn.command).kind(spawn.kind);
    task.prompt = spawn.prompt;
    task.agent = spawn.harness;
    task.model = spawn.model;
    task.permission = spawn.permission;
    task.name = spawn.display_name;
    task.branch = spawn.branch;
    task.base = spawn.base;
    task.pinned = spawn.is_pinned;
    task.issue = spawn.issue;
    task.pull_request = spawn.pr;
    task.environment = spawn.environment;
    task.vars = spawn.env;
    task
}

impl From<&KillTerms> for Kill {
    fn from(terms: &KillTerms) -> Self {
        let mut kill = Self::default();
        kill.force = terms.force;
        kill.include_orchestrator = terms.include_orchestrator;
        kill.confirmed = terms.confirmed;
        kill
    }
}

impl From<&RestoreTerms> for Restore {
    fn from(terms: &RestoreTerms) -> Self {
        let mut restore = Self::default();
        restore.fresh = terms.fresh;
        restore.go_on = terms.go_on;
        restore.environment.clone_from(&terms.environment);
        restore.refresh_env = terms.refresh_env;
        restore
    }
}

pub(crate) async fn kill(
    session: Session,
    caller: Attributed,
    Body(terms): Body<KillTerms>,
) -> Reply<Ordered> {
    let changed = !session.info()?.is_terminated;
    session.terminate_with((&terms).into(), caller.because(terms.reason)).await?;
    Ok(Json(Ordered { session: session.info()?, changed }))
}

pub(crate) async fn restore(
    session: Session,
    caller: Attributed,
    Body(terms): Body<RestoreTerms>,
) -> Reply<Ordered> {
    let before = session.info()?;
    let cause = caller.because(terms.reason.clone());
    let after = session.restore_with((&terms).into(), cause.clone()).await?;
    // Of two restores that race, the session bears the cause of the one that started it.
    let by_another = after.state == State::Running && after.cause != cause;
    let changed = after.changed_at != before.changed_at && !by_another;
    Ok(Json(Ordered { session: after, changed }))
}

pub(crate) async fn purge(
    app: App,
    SessionName(name): SessionName,
    caller: Attributed,
    Body(terms): Body<KillTerms>,
) -> Reply<Ordered> {
    let session = match app.ao.session(&name) {
        Ok(session) => session,
        Err(unknown) => {
            let purged = name.parse().ok().and_then(|id| app.ao.records().purged(&id));
            return Ok(Json(Ordered { session: purged.ok_or(unknown)?, changed: false }));
        }
    };
    let last = session.info()?;
    session.purge_with((&terms).into(), caller.because(terms.reason)).await?;
    Ok(Json(Ordered { session: last, changed: true }))
}

pub(crate) async fn pin(
    session: Session,
    caller: Attributed,
    Body(order): Body<ReasonOnly>,
) -> Reply<Ordered> {
    let changed = !session.info()?.is_pinned;
    Ok(Json(Ordered { session: session.pin(caller.because(order.reason)).await?, changed }))
}

pub(crate) async fn unpin(
    session: Session,
    caller: Attributed,
    Body(order): Body<ReasonOnly>,
) -> Reply<Ordered> {
    let changed = session.info()?.is_pinned;
    Ok(Json(Ordered { session: session.unpin(caller.because(order.reason)).await?, changed }))
}

pub(crate) async fn rename(
    session: Session,
    Attributed(cause): Attributed,
    Body(rename): Body<Rename>,
) -> Reply<OneSession> {
    one(session.rename(rename.display_name, cause).await?)
}

pub(crate) async fn send(
    app: App,
    session: Session,
    caller: Attributed,
    Body(send): Body<SendMessage>,
) -> Reply<Sent> {
    let mut message = Message::from(send.message);
    message.raw = send.raw;
    message.terms = (&send.terms).into();
    let cause = caller.because(send.terms.reason);
    message.when_idle = send.when_idle;
    message.anyway = send.anyway;
    let receipt = if send.wait {
        app.wait(send.timeout, session.ask(message, cause)).await?.ok_or_else(|| {
            let id = session.id();
            Error::new(ErrorCode::TimedOut, format!("time is up, and {id} has not finished"))
                .hint(format!("the message was not taken back: `ao wait {id}` waits on"))
        })?
    } else {
        session.send(message, cause).await?
    };
    Ok(Json(Sent { receipt, session: session.info()? }))
}

pub(crate) async fn keys(
    session: Session,
    Attributed(cause): Attributed,
    Body(pressed): Body<Keys>,
) -> Reply<Acknowledged> {
    if pressed.paste {
        session.paste(pressed.keys, cause).await?;
    } else {
        session.press_keys(pressed.keys, cause).await?;
    }
    Ok(Json(Acknowledged::OK))
}

pub(crate) async fn seen(session: Session) -> Json<Acknowledged> {
    session.mark_seen();
    Json(Acknowledged::OK)
}

pub(crate) async fn claim_pr(
    session: Session,
    Attributed(cause): Attributed,
    Body(claim): Body<ClaimPr>,
) -> Reply<OneSession> {
    one(session.claim_pr(&claim.pr, cause).await?)
}

fn one(session: SessionInfo) -> Reply<OneSession> {
    Ok(Json(OneSession { session }))
}
