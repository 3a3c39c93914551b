//! Routes that make sessions.

use ao_core::{Backlog, BacklogEntry, Cause, Error, ErrorCode, Result, SessionId, Task};
use axum::Json;
use axum::http::StatusCode;

use super::read_sessions;
use crate::api::{OneSession, Spawn, SpawnAll, SpawnedAll, TaskFile};
use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::extract::{Body, absolute};
use crate::server::failure::{Created, Reply, malformed};

pub(crate) async fn one(
    app: App,
    caller: Attributed,
    Body(mut spawn): Body<Spawn>,
) -> Created<OneSession> {
    spawn.path = spawn.path.as_deref().map(absolute).transpose()?;
    let (no_wait, backlog) = (spawn.no_wait, task(&spawn).into());
    let entries = begin(&app, spawn, backlog, caller).await?;
    let session = app.ao.session(new_ids(&entries).next().map_or("", SessionId::as_str))?;
    let reply = if no_wait {
        Json(OneSession { session: session.info()? })
    } else {
        read_sessions::started(app, session).await?
    };
    Ok((StatusCode::CREATED, reply))
}

pub(crate) async fn several(
    app: App,
    caller: Attributed,
    Body(mut all): Body<SpawnAll>,
) -> Reply<SpawnedAll> {
    all.each.path = all.each.path.as_deref().map(absolute).transpose()?;
    let mut backlog = backlog(&all)?;
    backlog.is_dry_run = all.dry_run;
    let tasks = begin(&app, all.each, backlog, caller).await?;
    let sessions = new_ids(&tasks).map(|id| app.ao.records().session(id)).collect::<Result<_>>()?;
    Ok(Json(SpawnedAll { sessions, tasks }))
}

fn new_ids(entries: &[BacklogEntry]) -> impl Iterator<Item = &SessionId> {
    entries.iter().filter(|entry| entry.is_new).filter_map(|entry| entry.session_id.as_ref())
}

/// Also makes the spawner's environment the project's, for spawns from the board, which have none.
async fn begin(
    app: &App,
    spawn: Spawn,
    backlog: Backlog,
    caller: Attributed,
) -> Result<Vec<BacklogEntry>> {
    let (app, cause) = (app.clone(), caller.because(spawn.reason.clone()));
    let remembers = spawn.environment.is_some() && !matches!(cause, Cause::Agent { .. });
    // A task of its own, so that a caller who hangs up does not cut it in two.
    let begun = tokio::spawn(async move {
        let entries = store(&app, &spawn, backlog, cause).await?;
        if let Some(id) = new_ids(&entries).last().filter(|_| remembers) {
            let _ = app
                .ao
                .project(id.project())
                .and_then(|it| it.use_environment_of(&app.ao.session(id)?));
        }
        Ok(entries)
    });
    begun.await.map_err(|error| {
        Error::new(ErrorCode::Internal, format!("the spawn failed midway: {error}"))
            .hint("`ao log` shows how far it got")
    })?
}

/// The project is the one that is named, else that of the path, else that of the calling agent.
async fn store(
    app: &App,
    spawn: &Spawn,
    backlog: Backlog,
    cause: Cause,
) -> Result<Vec<BacklogEntry>> {
    // The path of a confined agent is not of this machine, or may be a link to anywhere.
    let path = spawn.path.as_deref().filter(|_| app.confined.is_none());
    if spawn.adopt && path.is_none() {
        return Err(malformed("taking over a worktree needs its path"));
    }
    // A repo nested in a worktree is part of that session's work, not a project.
    let of_worktree = || Some(app.ao.records().session_at(path?)?.project_id.to_string());
    let of_agent = match &cause {
        Cause::Agent { session_id, .. } => Some(session_id.project().to_string()),
        _ => None,
    };
    let project = match (spawn.project_id.clone().or_else(of_worktree), path, of_agent) {
        (Some(project), ..) | (None, None, Some(project)) => project,
        (None, Some(path), of_agent) => {
            match (app.ao.spawn_all_in(path, backlog.clone(), cause.clone()).await, of_agent) {
                (Err(error), Some(project)) if error.code == ErrorCode::NotARepo => project,
                (begun, _) => return begun,
            }
        }
        (None, None, None) => return Err(malformed("a spawn needs a projectId or a path")),
    };
    app.ao.project(&project)?.spawn_all(backlog, cause).await
}

fn backlog(all: &SpawnAll) -> Result<Backlog> {
    let (each, are_attempts) =
        (task(&all.each), all.attempts.is_some() || !all.harnesses.is_empty());
    Ok(match (&all.task_file, &all.issues[..], &all.label, are_attempts) {
        (Some(TaskFile { name, text }), [], None, false) => {
            Backlog::from_toml(name, text.as_bytes(), &each)?
        }
        (None, [_, ..], None, false) => Backlog::of_issues(all.issues.iter().copied(), &each),
        (None, [], Some(label), false) => Backlog::of_label(label, each),
        (None, [], None, true) if all.attempts != Some(0) => {
            let by_agent: Vec<_> = match &all.harnesses[..] {
                [] => vec![each],
                agents => agents.iter().map(|agent| each.clone().agent(agent)).collect(),
            };
            let times = all.attempts.unwrap_or(1);
            Backlog::attempts(
                by_agent.into_iter().flat_map(|task| std::iter::repeat_n(task, times)),
            )
        }
        (None, [], None, false) => each.into(),
        _ => {
            return Err(malformed(
                "give one of a task file, several issues, a label, or some attempts",
            ));
        }
    })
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
    task.after = spawn.after;
    task.land = spawn.land;
    (task.sandbox, task.host) = (spawn.sandbox, spawn.host);
    task.cwd = spawn.cwd;
    task.adopt = spawn.adopt.then(|| spawn.path.clone().unwrap_or_default());
    task.from = spawn.path;
    task.conversation = spawn.conversation_id;
    task.pinned = spawn.is_pinned;
    task.issue = spawn.issue;
    task.pull_request = spawn.pr;
    task.environment = spawn.environment;
    task.vars = spawn.env;
    task
}
