//! Puts an order to the guard and the lifecycle, and stores the intent or the refusal.

use ao_core::{
    Cause, Change, Message, Result,
    ports::PullState,
    rules::{
        guard::{self, Terms},
        lifecycle::{self, Order},
        messages,
        project::Claims,
        record::Phase,
    },
};

use super::stored_session::StoredSession;
use crate::{actors::port_blocks, files::blocking};

pub(super) async fn store(
    session: &mut StoredSession,
    mut order: Order,
    cause: &Cause,
) -> Result<()> {
    let (context, record) = (session.context(), session.record());
    if let Some(terms) = order.terms_mut() {
        terms.locked = context.is_locked(record).await;
    }
    if let Order::Suspend { is_restarting, .. } = &mut order {
        *is_restarting = context.records().is_restarting(record);
    }
    let placed = match &order {
        Order::Admit(Some((host, path))) => {
            Some(Change::SessionMoved { host: Some(host.clone()), path: path.clone() })
        }
        _ => None,
    };
    let change = decide(session, order, cause).await?;
    if change == Some(Change::SessionExpired) {
        // The teardown stored this date, and a crash before the event only repeats the deletion.
        expire(session).await?;
    }
    if change == Some(Change::SessionAdmitted) {
        let context = session.context().clone();
        let _naming = context.naming.lock().await;
        let port_base =
            (session.record().port_base == 0).then(|| port_blocks::choose(context.records(), None));
        let ports = port_base.transpose()?.map(|port_base| Change::PortsAssigned { port_base });
        return session.store_by(cause, [placed, ports, change].into_iter().flatten()).await;
    }
    let is_by_hand = matches!(change, Some(Change::TerminationOrdered { .. })) && !cause.is_merge();
    let found = found_merged(session).filter(|_| is_by_hand);
    session.store_by(cause, found.into_iter().chain(change)).await
}

/// The change that the order makes, if any. A refusal is stored.
pub(super) async fn decide(
    session: &StoredSession,
    order: Order,
    cause: &Cause,
) -> Result<Option<Change>> {
    let verb = order.verb();
    match lifecycle::decide(session.record(), order, cause) {
        Ok(change) => Ok(change),
        Err(error) => Err(session.refuse(error, verb, cause).await),
    }
}

/// Puts a message that could end the agent, or answer a dialog, to the guard.
pub(super) async fn allow_message(
    session: &StoredSession,
    message: &Message,
    cause: &Cause,
) -> Result<()> {
    if let (true, Err(refusal)) = (message.anyway, guard::not_an_agent(cause, "use --anyway")) {
        return Err(session.refuse(refusal, "message", cause).await);
    }
    let record = session.record();
    messages::accept(record, message)?;
    if message.raw {
        let locked = session.context().is_locked(record).await;
        let terms = Terms { kill: message.terms, locked, bulk: false };
        if let Err(refusal) = guard::allow_raw_input(record, cause, terms) {
            return Err(session.refuse(refusal, "raw input", cause).await);
        }
    }
    Ok(())
}

/// Lets a teardown that waits for a host go on here, with what this machine has of the work.
pub(super) async fn give_up_host(session: &mut StoredSession, cause: &Cause) -> Result<()> {
    if matches!(session.record().phase, Phase::Terminating(_)) {
        let path = session.context().home().worktree(session.id());
        session.store_by(cause, [Change::SessionMoved { host: None, path }]).await?;
        session.resume();
    }
    Ok(())
}

pub(super) async fn rename(session: &mut StoredSession, name: String, cause: &Cause) -> Result<()> {
    if let Err(refusal) = guard::not_an_agent(cause, "rename a session") {
        return Err(session.refuse(refusal, "rename", cause).await);
    }
    let context = session.context().clone();
    let _naming = context.naming.lock().await;
    let claims = Claims { name: Some(&name), ..Claims::default() };
    context.records().check(claims, session.id().project(), Some(session.id()))?;
    let is_new = session.record().name.as_ref() != Some(&name);
    session.store_by(cause, is_new.then_some(Change::SessionRenamed { name })).await
}

/// Nobody watches a terminated session's branch, so the merge that makes it "Done" must be stored.
fn found_merged(session: &StoredSession) -> Option<Change> {
    let into = session.branch()?.merged_into?;
    let has_open_pull = session.record().pulls.in_state(PullState::Open).next().is_some();
    (!has_open_pull).then_some(Change::FoundMerged { into })
}

async fn expire(session: &StoredSession) -> Result<()> {
    let (context, record) = (session.context(), session.record());
    if let Some(saved) = &record.saved {
        context.workspace.expire(&context.worktree(record), saved).await?;
    }
    let folder = session.folder().clone();
    blocking(move || folder.expire()).await
}
