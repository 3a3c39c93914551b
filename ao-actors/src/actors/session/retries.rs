//! Has the agent go on once its limit has been reset, or its model is no longer overloaded.

use std::time::Duration;

use ao_core::{
    Cause, Change, NoticeKind, Result, Timestamp,
    agent::Fault,
    ports::Extent,
    rules::{
        briefing,
        retries::{self, Next},
    },
};

use super::{
    meter::Reading, queueing, status_tracker::StatusTracker, stored_session::StoredSession,
};
use crate::{actors::background_task::BackgroundTask, clock::now};

/// An agent may log the time of the reset this long after its error.
const LOG_LAG: Duration = Duration::from_secs(1);
/// How soon an agent that says that it will continue by itself is looked at again.
const LOOK_AGAIN: Duration = Duration::from_secs(5);
/// An agent takes those words off its screen as it continues, and its hook may report that this much later.
const HOOK_LAG: Duration = Duration::from_secs(20);

pub(super) struct Retries {
    /// A look at the screen. Its result is whether the agent is going to continue by itself.
    look: BackgroundTask<bool>,
    /// This session's place in the fleet's row of retries.
    turn: Option<Timestamp>,
}

impl Retries {
    pub(super) fn new(look: BackgroundTask<bool>) -> Self {
        Self { look, turn: None }
    }

    /// Whether the look is done, so that the agent's waiting signals must be read first.
    pub(super) fn has_result(&self) -> bool {
        self.look.has_ended()
    }

    /// Returns the time at which to be called again.
    pub(super) async fn reconcile(
        &mut self,
        session: &mut StoredSession,
        status: &mut StatusTracker,
        reading: Reading,
    ) -> Result<Option<Timestamp>> {
        let is_continuing = self.look.take_result().await;
        let turn = self.turn.take();
        let next = retries::next(session.record(), status.activity());
        if !matches!(next, Next::GoOn(..)) {
            self.look.cancel().await;
        }
        match next {
            Next::Nothing => {}
            Next::GiveUp => status.update(session, |activity| activity.conclude_turn()),
            Next::NoteLifted => {
                let lifted = Change::LimitLifted { agent: session.record().harness.clone() };
                session.store_by(&session.own_signal(), [lifted]).await?;
            }
            // The meter calls for another round.
            Next::NoteLimit(retry)
                if session.is_running()
                    && session.has_usage()
                    && reading.at < retry.failed_at + LOG_LAG => {}
            Next::NoteLimit(_) => {
                note_limit(session, status, reading.resets_at).await?;
                return Ok(Some(now()));
            }
            Next::GoOn(due, _) if due > now() => return Ok(Some(due)),
            Next::GoOn(due, cause) => {
                match is_continuing {
                    Some(true) if now() < due + retries::TIME_TO_CONTINUE => {
                        self.turn = Some(now() + LOOK_AGAIN)
                    }
                    Some(_) => go_on(session, status, &cause).await?,
                    None => self.look_in_turn(session, status, turn, &cause),
                }
                return Ok(self.turn);
            }
        }
        Ok(None)
    }

    fn look_in_turn(
        &mut self,
        session: &StoredSession,
        status: &StatusTracker,
        turn: Option<Timestamp>,
        cause: &Cause,
    ) {
        if self.look.is_running() {
            return;
        }
        let turn = turn.unwrap_or_else(|| {
            let mut next = session.context().next_retry.lock();
            let turn = now().max(*next);
            *next = turn + retries::SPACING;
            turn
        });
        if turn > now() {
            self.turn = Some(turn);
            return;
        }
        let session = session.clone();
        let is_limit = status.activity().retry.is_some_and(|it| it.fault == Fault::Limit);
        self.look.start(cause, async move {
            let pattern = session.recipe().ok().and_then(|it| it.profile.errors.continuing.clone());
            let Some(pattern) = pattern.filter(|_| session.is_running()) else { return false };
            let screen = session.context().screen(session.record(), Extent::Visible).await;
            let says_so = screen
                .is_ok_and(|it| it.is_some_and(|screen| pattern.matches(screen.text.trim_end())));
            if is_limit && !says_so {
                tokio::time::sleep(HOOK_LAG).await;
            }
            says_so
        });
    }

    pub(super) async fn cancel(&mut self) {
        self.look.cancel().await;
    }
}

async fn note_limit(
    session: &mut StoredSession,
    status: &StatusTracker,
    resets_at: Option<Timestamp>,
) -> Result<()> {
    let (context, record) = (session.context().clone(), session.record().clone());
    let reached = retries::limit_reached(&record, status.activity(), resets_at);
    let _noting = context.noting_news.lock().await;
    // A retry that meets the same limit is no news either.
    let is_news = context.records().limited_until(&record.harness).is_none()
        && status.activity().retries == 0;
    session.store_by(&session.own_signal(), [reached]).await?;
    if is_news {
        let resets_at = session.record().limit.and_then(|limit| limit.resets_at);
        let message = retries::notice(&record.harness, resets_at, now());
        context.announce(
            NoticeKind::RateLimited,
            record.id().project(),
            Some(record.id()),
            &message,
        );
    }
    Ok(())
}

async fn go_on(
    session: &mut StoredSession,
    status: &mut StatusTracker,
    cause: &Cause,
) -> Result<()> {
    queueing::add_automatic(session, briefing::RETRY.to_owned(), cause, None).await?;
    status.update(session, |activity| activity.retries += 1);
    Ok(())
}
