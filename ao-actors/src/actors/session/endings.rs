//! Carries out the restarts and automatic endings that the rules decide on.

use ao_core::{
    Cause, Change, NoticeKind, Opening, Restore, Result, Timestamp,
    ports::{Branch, Extent},
    rules::{
        activity::Activity,
        breaker,
        endings::{self, Decision, Deferral, Situation},
        guard::{self, Terms},
        record::Record,
        steps::{self, Restarts},
    },
    settings::Settings,
};

use super::{news::News, restore, status_tracker::StatusTracker, stored_session::StoredSession};
use crate::{
    actors::background_task::BackgroundTask, clock::now, context::Context, mailbox::SessionRequest,
};

pub(super) struct Endings {
    /// The slow checks before an ending. They finish by ordering it.
    check: BackgroundTask<(Cause, Deferral)>,
    not_before: Option<Timestamp>,
    /// The ending whose refusal is in the journal, so that it is not stored again and again.
    refused: Option<Cause>,
    /// Since when an ending has been due and the agent idle.
    first_due: Option<Timestamp>,
}

impl Endings {
    pub(super) fn new(check: BackgroundTask<(Cause, Deferral)>) -> Self {
        Self { check, not_before: None, refused: None, first_due: None }
    }

    /// Something that an ending depends on has changed, so it need not wait for its next attempt.
    pub(super) fn reconsider(&mut self) {
        self.not_before = None;
    }

    /// Returns the time at which to be called again.
    pub(super) async fn reconcile(
        &mut self,
        session: &mut StoredSession,
        status: &StatusTracker,
    ) -> Option<Timestamp> {
        let branch = session.branch();
        let situation = situation(session, status, branch.as_ref());
        self.first_due =
            self.first_due.filter(|_| situation.needs_decision() && !situation.is_busy());
        if !situation.needs_decision() {
            show_why_kept(session, None);
            return None;
        }
        let not_before = self.not_before.filter(|until| *until > now());
        if self.check.is_running() || not_before.is_some() {
            return not_before;
        }
        let settings =
            session.context().settings(session.id().project()).ok().map(|it| it.settings);
        let restarts = note_restarts(
            session.context(),
            session.record(),
            branch.as_ref(),
            settings.as_deref(),
        );
        match situation.decide(settings.as_deref(), restarts) {
            Decision::Wait(until) => {
                show_why_kept(session, None);
                return until;
            }
            Decision::Keep(why) => {
                show_why_kept(session, Some(why.to_owned()));
                return Some(*self.not_before.insert(now() + endings::RECHECK));
            }
            Decision::Restart => {
                let cause = session.record().cause.clone();
                let mut terms = Restore::default();
                // Behind a start-up dialog, no conversation has begun.
                terms.fresh = steps::is_stopped_for_an_answer(session.record())
                    && session.record().opening != Some(Opening::Resumed);
                let restarted = restore::order(session, &terms, &cause).await;
                show_why_kept(session, None);
                session.pause_on(restarted);
            }
            Decision::Announce(cause) => {
                let stored = session.store_by(&cause, [Change::EndingAnnounced]).await;
                let news = News { kind: NoticeKind::Ending, message: cause.to_string(), cause };
                let announced = stored.map(|()| news.announce(session));
                session.pause_on(announced);
                return Some(now());
            }
            Decision::End(cause) => {
                let check = EndingCheck {
                    session: session.clone(),
                    activity: status.activity().clone(),
                    first_due: *self.first_due.get_or_insert(now()),
                    was_refused: self.refused.as_ref() == Some(&cause),
                    cause: cause.clone(),
                };
                self.check.start(&cause, async move { (check.cause.clone(), check.run().await) });
            }
            Decision::Busy => {}
        }
        None
    }

    /// Takes in the result of the checks, if they are done.
    pub(super) async fn conclude_check(
        &mut self,
        session: &StoredSession,
        status: &mut StatusTracker,
    ) {
        let Some((cause, deferral)) = self.check.take_result().await else { return };
        self.not_before = Some(now() + deferral.pause());
        show_why_kept(session, deferral.note(&cause));
        match deferral {
            Deferral::InUse => status.watch_screen(),
            Deferral::Refused(_) => self.refused = Some(cause),
            _ => {}
        }
    }

    /// Whether the ending is still due, now that its order has passed the project's breaker.
    pub(super) fn is_still_due(
        session: &StoredSession,
        status: &StatusTracker,
        cause: &Cause,
    ) -> bool {
        situation(session, status, session.branch().as_ref()).is_still_due(cause)
    }

    pub(super) async fn cancel(&mut self) {
        self.check.cancel().await;
    }
}

fn situation<'a>(
    session: &'a StoredSession,
    status: &'a StatusTracker,
    branch: Option<&'a Branch>,
) -> Situation<'a> {
    let is_journal_damaged = !session.context().records().damaged_lines().is_empty();
    Situation {
        record: session.record(),
        activity: status.activity(),
        branch,
        is_journal_damaged,
        now: now(),
    }
}

fn show_why_kept(session: &StoredSession, why: Option<String>) {
    session.update_facts(|facts| facts.spared = why);
}

/// Reads the restart policy, and shows it to readers. They need it before they see an exit, or they
/// would take the pause before a restart for the end of the session.
pub(crate) fn note_restart_policy(context: &Context, record: &Record) {
    let branch = context.records().observed(|seen| seen.branches.get(record.id()).cloned());
    let settings = context.settings(record.id().project()).ok().map(|loaded| loaded.settings);
    note_restarts(context, record, branch.as_ref(), settings.as_deref());
}

fn note_restarts(
    context: &Context,
    record: &Record,
    branch: Option<&Branch>,
    settings: Option<&Settings>,
) -> Option<Restarts> {
    let restarts = endings::restarts(record, branch, settings, context.started_at);
    context.records().update_facts(record.id(), |facts| facts.restarts = restarts);
    restarts
}

struct EndingCheck {
    session: StoredSession,
    activity: Activity,
    first_due: Timestamp,
    was_refused: bool,
    cause: Cause,
}

impl EndingCheck {
    /// Reads the commits and the screen, and then orders the ending as any other caller does,
    /// through the breaker and the guard. A check that fails ends nothing.
    async fn run(&self) -> Deferral {
        let (context, record, cause) = (self.session.context(), self.session.record(), &self.cause);
        match self.later_commits().await {
            Ok(0) => {}
            Ok(later) => return Deferral::LaterCommits(later),
            Err(error) => return Deferral::CommitsUnreadable(error.to_string()),
        }
        if let Cause::BranchMerged { head, .. } = cause {
            let branch = context.branch(record).await.unwrap_or_default();
            if branch.merged_into.is_none() || branch.tip.as_ref() != Some(head) {
                return Deferral::Undecided;
            }
        }
        let verdict = self.expected_verdict().await;
        if verdict.is_ok()
            && record.work.lost_to().is_none()
            && self.session.is_running()
            && let Some(deferral) = self.screen_objection().await
        {
            return deferral;
        }
        let answer = match verdict {
            Err(refusal) if self.was_refused => Err(refusal),
            _ => context.ask(record.id(), cause.clone(), SessionRequest::End).await.map(drop),
        };
        match answer {
            Err(error) if error.code.is_refusal() => Deferral::Refused(error.code),
            _ => Deferral::Undecided,
        }
    }

    /// How many of the session's commits its pull requests do not have.
    async fn later_commits(&self) -> Result<usize> {
        let (workspace, record) = (&self.session.context().workspace, self.session.record());
        let mut fewest = None;
        for head in endings::last_heads(record, &self.cause) {
            let later = workspace.compare(&record.site, head).await?.later;
            fewest = fewest.into_iter().chain(later).min();
            if fewest == Some(0) {
                break;
            }
        }
        Ok(fewest.unwrap_or(0))
    }

    /// What the guard and the breakers would say. Nothing is stored or counted.
    async fn expected_verdict(&self) -> Result<()> {
        let (context, record) = (self.session.context(), self.session.record());
        let terms = Terms { locked: context.is_locked(record).await, ..Terms::default() };
        guard::allow_ending(record, &self.cause, terms)?;
        let project = context.records().project_record(record.id().project());
        match breaker::counting(record, &self.cause, terms).zip(project) {
            Some((breaker, project)) if project.open_breakers.contains(&breaker) => {
                Err(breaker::refusal(&project.id, breaker))
            }
            _ => Ok(()),
        }
    }

    async fn screen_objection(&self) -> Option<Deferral> {
        let (record, recipe) = (self.session.record(), self.session.recipe().unwrap_or_default());
        let Ok(screen) = self.session.context().screen(record, Extent::Styled).await else {
            return Some(Deferral::Undecided);
        };
        endings::objection(&screen?, &self.activity, &recipe.profile, self.first_due, now())
    }
}
