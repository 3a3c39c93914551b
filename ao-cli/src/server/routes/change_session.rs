//! Routes that change one session.

use ao_actors::Session;
use ao_core::{Error, ErrorCode, Kill, Message, Restore, SessionInfo, State};
use axum::Json;

use crate::api::{
    Acknowledged, ClaimPr, Keys, KillTerms, OneSession, Ordered, ReasonOnly, Rename, RestoreTerms,
    SendMessage, Sent,
};
use crate::server::app::App;
use crate::server::caller::Attributed;
use crate::server::extract::{Body, SessionName};
use crate::server::failure::Reply;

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
        restore.here = terms.here;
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
    SessionName(name): SessionName,
    caller: Attributed,
    Body(send): Body<SendMessage>,
) -> Reply<Sent> {
    // An answer is only for whoever may read the session.
    let session = match &app.confined {
        Some(agent) if !send.wait => agent.recipient(&name)?,
        _ => app.session(&name)?,
    };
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
    let session =
        app.confined.as_ref().map_or_else(|| session.info(), |agent| agent.describe(&session))?;
    Ok(Json(Sent { receipt, session }))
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
