//! Routes that start, finish, review and compare work, and those for many sessions' work at once.

use ao_actors::Session;
use ao_core::rules::waiting;
use ao_core::{Message, Result, SessionId};
use axum::Json;

use crate::api::{
    Acknowledged, Comment, CommentQuery, Comments, CompareQuery, Compared, Done, Inbox, InboxQuery,
    NotSent, OneSession, ReasonOnly, Review, Reviewed, SendAll, Sent, SentAll, WaitForAny,
};
use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::extract::{Body, Params};
use crate::server::failure::Reply;

pub(crate) async fn start(
    session: Session,
    caller: Attributed,
    Body(order): Body<ReasonOnly>,
) -> Reply<OneSession> {
    Ok(Json(OneSession { session: session.start(caller.because(order.reason)).await? }))
}

pub(crate) async fn done(
    session: Session,
    Attributed(cause): Attributed,
    Body(done): Body<Done>,
) -> Reply<OneSession> {
    Ok(Json(OneSession { session: session.done(done.report, cause).await? }))
}

pub(crate) async fn comment(
    session: Session,
    Attributed(cause): Attributed,
    Body(Comment { path, line, text }): Body<Comment>,
) -> Reply<OneSession> {
    Ok(Json(OneSession { session: session.comment(&path, line, text, cause).await? }))
}

pub(crate) async fn comments(session: Session) -> Reply<Comments> {
    Ok(Json(Comments { comments: session.comments()? }))
}

pub(crate) async fn remove_comment(
    session: Session,
    Attributed(cause): Attributed,
    Params(query): Params<CommentQuery>,
) -> Reply<OneSession> {
    Ok(Json(OneSession { session: session.remove_comment(query.number, cause).await? }))
}

pub(crate) async fn review(
    session: Session,
    Attributed(cause): Attributed,
    Body(review): Body<Review>,
) -> Reply<Reviewed> {
    Ok(Json(Reviewed {
        receipt: session.review(review.text, cause).await?,
        session: session.info()?,
    }))
}

pub(crate) async fn inbox(app: App, Params(query): Params<InboxQuery>) -> Reply<Inbox> {
    let project = app.project_id(query.project.as_deref())?;
    let mut items = app.ao.records().inbox(project.as_ref(), query.all)?;
    items.retain(|item| app.may_see(&item.session_id));
    Ok(Json(Inbox { items }))
}

pub(crate) async fn clear_inbox(app: App, Attributed(cause): Attributed) -> Reply<Acknowledged> {
    app.ao.clear_inbox(cause).await?;
    Ok(Json(Acknowledged::OK))
}

pub(crate) async fn compare(app: App, Params(query): Params<CompareQuery>) -> Reply<Compared> {
    let ids = ids(&app, query.sessions.split(','))?;
    let mut sessions = app.ao.compare(&ids).await?;
    sessions.retain(|session| app.may_see(&session.id));
    Ok(Json(Compared { sessions }))
}

pub(crate) async fn wait_for_any(app: App, Body(wait): Body<WaitForAny>) -> Reply<OneSession> {
    let (ids, goal) = (ids(&app, &wait.sessions)?, wait.goal.statuses());
    let first = app.wait(wait.timeout, app.ao.wait_for_any(&ids, goal)).await?;
    Ok(Json(OneSession { session: first.ok_or_else(|| waiting::timed_out_for_all(goal, &ids))? }))
}

pub(crate) async fn send_all(
    app: App,
    Attributed(cause): Attributed,
    Body(send): Body<SendAll>,
) -> Reply<SentAll> {
    let (project, mut message) =
        (app.project_id(send.project_id.as_deref())?, Message::from(send.message));
    message.when_idle = send.when_idle;
    let mut all = SentAll::default();
    for (session_id, receipt) in app.ao.send_all(project.as_ref(), message, cause).await {
        match receipt.and_then(|receipt| {
            Ok(Sent { receipt, session: app.ao.records().session(&session_id)? })
        }) {
            Ok(sent) => all.sent.push(sent),
            Err(error) => all.failed.push(NotSent { session_id, error }),
        }
    }
    Ok(Json(all))
}

fn ids(app: &App, names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Vec<SessionId>> {
    names.into_iter().map(|name| Ok(app.session(name)?.id().clone())).collect()
}
