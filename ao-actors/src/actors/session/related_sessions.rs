//! Acts on what has happened to other sessions: those that this one waits for, is stacked on or
//! competes with, and those that were asked the same start-up question.

use ao_core::{
    Cause, Change, NoticeKind, Result,
    ports::QueueSite,
    rules::{activity::Activity, backlog::dependencies, briefing},
};

use super::{news::News, queueing, stored_session::StoredSession};

pub(super) async fn follow(session: &mut StoredSession, cause: &Cause) -> Result<()> {
    let (records, before) = (session.context().records().clone(), session.record().clone());
    let find = |id: &_| records.other(id);
    let changes = dependencies::changes(&before, records.facts(session.id()).is_merged, &find);
    let has_changes = !changes.is_empty();
    session.store_by(cause, changes).await?;
    if session.record().site.inherited != before.site.inherited {
        tell_of_new_base(session, cause).await?;
    }
    if let Some(other) = dependencies::blocked_by(session.record(), &find).filter(|_| !has_changes)
    {
        let message = format!("it is blocked, because {other} has ended without landing");
        News { kind: NoticeKind::Blocked, cause: cause.clone(), message }.announce(session);
    }
    Ok(())
}

/// `ao` never rewrites a branch under its agent. Finished work needs no rewriting unless it is
/// pushed, because the landing queue leaves the parent's commits out.
async fn tell_of_new_base(session: &mut StoredSession, cause: &Cause) -> Result<()> {
    let (context, record) = (session.context(), session.record());
    let Some(inherited) =
        record.site.inherited.as_ref().filter(|_| record.phase.is_launched() || record.is_asleep())
    else {
        return Ok(());
    };
    let mut queue = QueueSite::default();
    queue.base.clone_from(&record.site.base);
    let is_in_base = context
        .workspace
        .base_contains(&record.site.repo, &queue, inherited)
        .await
        .unwrap_or(false);
    let is_pushed = async || {
        crate::merging::pull_request::has_forge(context, &record.site.repo).await.unwrap_or(false)
    };
    if is_in_base || (record.work.finish.is_some() && !is_pushed().await) {
        return Ok(());
    }
    let text = briefing::restacked(&record.site, inherited);
    queueing::add_automatic(session, text, cause, None).await
}

/// An agent reads its settings as it starts. So one that still shows a dialog which was answered in
/// another session is stopped, and is then started again, once.
pub(super) async fn pass_answered_dialog(
    session: &mut StoredSession,
    activity: &Activity,
) -> Result<()> {
    let (records, record) = (session.context().records(), session.record());
    let is_asking = session.is_running()
        && session.recipe().is_ok_and(|it| activity.shows_shared_dialog(&it.profile));
    if !is_asking || matches!(record.cause, Cause::DialogAnswered { .. }) {
        return Ok(());
    }
    let others = records.active_in(record.id().project());
    let answered = others.iter().find(|other| {
        other.harness == record.harness
            && other.id() != record.id()
            && (other.site.host == record.site.host
                && !other.site.sandboxed
                && !record.site.sandboxed)
            && records.facts(other.id()).activity.has_passed_shared_dialog
    });
    let Some(other) = answered else { return Ok(()) };
    let cause = Cause::DialogAnswered { session_id: other.id().clone() };
    session.store_by(&cause, [Change::SuspendOrdered { mid_turn: false }]).await
}
