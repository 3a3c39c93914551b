//! Routes that land, check or push a session's work, and show the landing queue.

use ao_actors::{ConfinedAgent, MergeTicket, Session};
use ao_core::{Error, ErrorCode, Queue, Result, Span};
use axum::Json;

use crate::api::{
    Check, Enqueue, Enqueued, Landed, Merge, OpenPr, Ordered, Output, Passed, PrPushed,
    QueueAnswer, QueueQuery, ReasonOnly, TakenOrder,
};
use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::extract::{Body, Params};
use crate::server::failure::{Reply, malformed};

pub(crate) async fn queue(app: App, Params(query): Params<QueueQuery>) -> Reply<Queue> {
    let mut queue = app.ao.records().queue(app.project_id(query.project.as_deref())?.as_ref());
    for entries in [&mut queue.checking, &mut queue.waiting, &mut queue.results] {
        entries.retain(|entry| app.may_see(&entry.session_id));
    }
    Ok(Json(queue))
}

pub(crate) async fn enqueue(
    app: App,
    caller: Attributed,
    Body(body): Body<Enqueue>,
) -> Reply<Enqueued> {
    let Enqueue { sessions: names, terms } = body;
    if terms.head.is_some() && names.len() > 1 {
        return Err(malformed("a head is for one session only").into());
    }
    let sessions: Vec<Result<Session>> = names.iter().map(|name| app.session(name)).collect();
    let ids: Vec<_> = sessions.iter().flatten().map(|session| session.id().clone()).collect();
    let tickets = app.ao.begin_merges(&ids, (&terms).into(), caller.because(terms.reason)).await?;
    let mut tickets = tickets.into_iter();
    let answers = sessions.into_iter().filter_map(|session| match session {
        Ok(session) => Some(
            tickets.next()?.and_then(|ticket| Ok(TakenOrder { ticket, session: session.info()? })),
        ),
        Err(error) => Some(Err(error)),
    });
    let answer = |it: Result<_>| {
        it.map_or_else(
            |error| QueueAnswer::Refused { error },
            |order| QueueAnswer::Taken(Box::new(order)),
        )
    };
    Ok(Json(Enqueued { orders: answers.map(answer).collect() }))
}

pub(crate) async fn merge(
    app: App,
    session: Session,
    caller: Attributed,
    Body(Merge { terms, timeout }): Body<Merge>,
) -> Reply<Landed> {
    let ticket = session.begin_merge((&terms).into(), caller.because(terms.reason)).await?;
    landed(&app, &session, ticket, timeout).await
}

pub(crate) async fn wait_for_merge(
    app: App,
    session: Session,
    Body(ticket): Body<MergeTicket>,
) -> Reply<Landed> {
    landed(&app, &session, ticket, None).await
}

async fn landed(
    app: &App,
    session: &Session,
    ticket: MergeTicket,
    timeout: Option<Span>,
) -> Reply<Landed> {
    let merged =
        app.wait(timeout, session.merged(ticket)).await?.ok_or_else(|| still_queued(session))?;
    Ok(Json(Landed {
        target: merged.target,
        commit: merged.commit,
        pull_request: merged.pull_request,
        was_merged: merged.was_merged,
        session: session.info()?,
    }))
}

pub(crate) async fn cancel(
    app: App,
    session: Session,
    caller: Attributed,
    Body(body): Body<ReasonOnly>,
) -> Reply<Ordered> {
    let cancelling = session.cancel_landing(caller.because(body.reason));
    let changed = app.wait(None, cancelling).await?.ok_or_else(|| still_queued(&session))?;
    Ok(Json(Ordered { session: session.info()?, changed }))
}

pub(crate) async fn check(
    app: App,
    session: Session,
    caller: Attributed,
    Body(Check { timeout, reason }): Body<Check>,
) -> Reply<Passed> {
    app.confined.iter().try_for_each(ConfinedAgent::allow_check)?;
    let checked = app
        .wait(timeout, session.check(caller.because(reason)))
        .await?
        .ok_or_else(|| still_queued(&session))?;
    Ok(Json(Passed { head: checked.head, commit: checked.commit, session: session.info()? }))
}

pub(crate) async fn check_log(session: Session) -> Reply<Output> {
    let (output, info) = (session.check_log().await, session.info()?);
    Ok(Json(Output { session_id: info.id, state: info.state, output }))
}

pub(crate) async fn open_pr(
    session: Session,
    caller: Attributed,
    Body(body): Body<OpenPr>,
) -> Reply<PrPushed> {
    let mut terms = ao_core::OpenPr::default();
    (terms.title, terms.draft) = (body.title, body.draft);
    let opened = session.open_pr(terms, caller.because(body.reason)).await?;
    Ok(Json(PrPushed {
        pull_request: opened.pull_request,
        is_new: opened.is_new,
        has_uncommitted_work: opened.has_uncommitted_work,
        session: session.info()?,
    }))
}

fn still_queued(session: &Session) -> Error {
    Error::new(ErrorCode::TimedOut, format!("{} has no result yet", session.id()))
        .hint("its order stays in the landing queue, and `ao queue` will show the result")
}
