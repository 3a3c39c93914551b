//! Stores what a forge shows of a session's pull requests and issue, and passes on feedback from
//! there and from the landing queue.

use ao_core::{
    Cause, Change, NoticeKind, Result,
    ports::Observation,
    rules::{
        activity::Activity,
        feedback::{self, Availability, Routing, Subject},
        pulls::Occasion,
        status,
    },
};

use super::{news::News, queueing, stored_session::StoredSession};

/// Returns whether anything had changed. `seen` holds only this session's pull requests and issue.
pub(super) async fn store_observation(
    session: &mut StoredSession,
    seen: &Observation,
    occasion: Occasion,
    cause: &Cause,
) -> Result<bool> {
    let changes = session.record().pulls.changes(seen, occasion);
    if changes.is_empty() || session.record().phase.report().is_some() {
        return Ok(false);
    }
    session.store_by(cause, changes).await.map(|()| true)
}

/// Sends the new feedback in `seen` to the agent or to a person.
pub(super) async fn pass_on(
    session: &mut StoredSession,
    activity: &Activity,
    seen: &Observation,
    cause: &Cause,
) -> Result<()> {
    let loaded = session.context().settings(session.id().project());
    let (Ok(loaded), None) = (loaded, session.record().phase.report()) else { return Ok(()) };
    let pulls = seen.pulls.iter().map(|(pull, feedback)| Subject::Pull(pull, feedback));
    let subjects: Vec<_> = pulls.chain(seen.issues.iter().map(Subject::Issue)).collect();
    for subject in subjects {
        let record = session.record();
        let agent = Availability::of(record, activity, queueing::takes_automatic_messages(session));
        let routing = feedback::route(record, subject, &loaded.settings.feedback, agent);
        deliver(session, routing, cause).await?;
    }
    Ok(())
}

/// Sends a failed check or a conflict to the agent or to a person, once.
pub(super) async fn pass_on_landing_failure(
    session: &mut StoredSession,
    activity: &Activity,
) -> Result<()> {
    let record = session.record();
    if record.phase.report().is_some() || feedback::untold_landing_failure(record, None).is_none() {
        return Ok(());
    }
    let facts = session.context().records().facts(session.id());
    let agent = Availability::of(record, activity, queueing::takes_automatic_messages(session));
    let (head, log) = (status::head(record, &facts), || session.folder().check_log());
    let routing =
        feedback::route_landing(record, head, log, &session.settings_or_default().feedback, agent);
    deliver(session, routing, &Cause::Observed { source: "the landing queue".to_owned() }).await
}

async fn deliver(session: &mut StoredSession, routing: Routing, cause: &Cause) -> Result<()> {
    if !routing.to_agent.is_empty() {
        let passed = Change::FeedbackPassed { items: routing.to_agent, to_agent: true };
        queueing::add_automatic(session, routing.message, cause, Some(passed)).await?;
    }
    if !routing.to_person.is_empty() {
        let passed = Change::FeedbackPassed { items: routing.to_person, to_agent: false };
        session.store_by(cause, [passed]).await?;
        News { kind: NoticeKind::Feedback, cause: cause.clone(), message: routing.notice }
            .announce(session);
    }
    Ok(())
}
