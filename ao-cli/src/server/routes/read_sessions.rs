//! Routes that read sessions.

use ao_actors::{Session, SessionFilter};
use ao_core::rules::waiting;
use ao_core::text::last_lines;
use ao_core::{Error, ErrorCode, SessionId, SessionInfo, Timestamp, Transcript};
use axum::Json;

use crate::api::{
    Diff, DiffQuery, OneSession, Output, OutputQuery, Sessions, SessionsQuery, Terminal, Timeline,
    WaitQuery, Why, Workplace, history, urgency,
};
use crate::server::app::{App, shutting_down};
use crate::server::extract::Params;
use crate::server::failure::Reply;

pub(crate) async fn list(app: App, Params(query): Params<SessionsQuery>) -> Reply<Sessions> {
    let mut filter = SessionFilter::default();
    filter.project = app.project_id(query.project.as_deref())?;
    filter.include_terminated = query.include_terminated;
    filter.latest = query.latest;
    filter.before = query.before.as_deref().map(place_in_history).transpose()?;

    let mut projects = app.ao.records().projects();
    projects.retain(|project| filter.project.as_ref().is_none_or(|only| *only == project.id));
    let mut sessions = app.ao.records().sessions(&filter)?;
    let ended = sessions
        .iter()
        .filter(|it| it.is_terminated)
        .map(|it| (it.changed_at.as_millis(), it.id.as_str()));
    let is_full =
        query.latest.is_some_and(|most| ended.clone().count() >= most) && app.confined.is_none();
    let next = ended.min().filter(|_| is_full).map(|(time, id)| format!("{time}.{id}"));
    sessions.retain(|session| {
        query.kind.is_none_or(|only| only == session.kind) && app.may_see(&session.id)
    });
    for session in &mut sessions {
        notice_lost_worktree(&app, session).await;
    }
    app.ao.add_links(&mut sessions).await;
    sessions.sort_by_cached_key(urgency);
    let terminated = projects.iter().map(|project| project.terminated).sum();
    let health = if app.confined.is_none() { app.ao.health() } else { Default::default() };
    Ok(Json(Sessions { sessions, projects, terminated, next, health }))
}

fn place_in_history(text: &str) -> Result<(Timestamp, SessionId), Error> {
    let parts = text.split_once('.').and_then(|(time, id)| {
        Some((Timestamp::from_millis(time.parse().ok()?), id.parse().ok()?))
    });
    parts.ok_or_else(|| {
        Error::new(ErrorCode::InvalidInput, "`before` is no place in a list")
            .hint("give the `next` of an earlier answer")
    })
}

pub(crate) async fn get(app: App, session: Session) -> Reply<OneSession> {
    let mut session = session.info()?;
    notice_lost_worktree(&app, &mut session).await;
    app.ao.add_links(std::slice::from_mut(&mut session)).await;
    Ok(Json(OneSession { session }))
}

/// No event reports a worktree that was deleted by hand, so a missing folder is checked here.
async fn notice_lost_worktree(app: &App, info: &mut SessionInfo) {
    if !info.is_terminated
        && info.problem.is_none()
        && info.host.is_none()
        && !info.worktree.exists()
        && let Ok(session) = app.ao.session(&info.id)
    {
        info.problem = session.check_worktree().await.err();
    }
}

/// Waits for the outcome of a spawn that was made with `noWait`.
pub(crate) async fn started(app: App, session: Session) -> Reply<OneSession> {
    let session =
        app.closing.run_until_cancelled(session.started()).await.ok_or_else(shutting_down)??;
    Ok(Json(OneSession { session }))
}

pub(crate) async fn wait(
    app: App,
    session: Session,
    Params(WaitQuery { goal, timeout }): Params<WaitQuery>,
) -> Reply<OneSession> {
    let goal = goal.statuses();
    let is_over = |now: &SessionInfo| waiting::result(goal, now).is_some();
    let session = match app.wait(timeout, session.wait_until(is_over)).await? {
        Some(over) => over,
        None => session.info()?,
    };
    waiting::result(goal, &session).unwrap_or_else(|| Err(waiting::timed_out(goal, &session)))?;
    Ok(Json(OneSession { session }))
}

pub(crate) async fn why(app: App, session: Session) -> Reply<Why> {
    Ok(Json(history::why(app.ao.records(), session.id().as_str())?))
}

pub(crate) async fn timeline(app: App, session: Session) -> Reply<Timeline> {
    Ok(Json(history::timeline(app.ao.records(), session.id().as_str())?))
}

pub(crate) async fn output(session: Session, Params(query): Params<OutputQuery>) -> Reply<Output> {
    let state = session.info()?.state;
    let all = session.output().await?;
    let output = query.lines.map_or(all.trim_end(), |count| last_lines(&all, count)).to_owned();
    Ok(Json(Output { session_id: session.id().clone(), state, output }))
}

pub(crate) async fn transcript(session: Session) -> Reply<Transcript> {
    Ok(Json(session.transcript().await?))
}

pub(crate) async fn screen(session: Session) -> Reply<Terminal> {
    Ok(Json(Terminal { screen: session.screen().await? }))
}

pub(crate) async fn diff(session: Session, Params(query): Params<DiffQuery>) -> Reply<Diff> {
    let diff = if query.since_review {
        session.diff_since_review().await?
    } else {
        session.diff().await?
    };
    Ok(Json(Diff {
        files: ao_core::diff::files(&diff),
        diff,
        problem: session.check_worktree().await.err(),
    }))
}

pub(crate) async fn workplace(session: Session) -> Reply<Workplace> {
    let (entrance, there) = session.entrance().await?.unzip();
    let environment = there.map_or_else(|| session.environment(), Ok)?;
    Ok(Json(Workplace { worktree: session.info()?.worktree, environment, entrance }))
}
