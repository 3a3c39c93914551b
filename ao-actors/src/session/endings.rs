//! What happens to a session with nobody's order: restarts and automatic endings.

use std::{sync::Arc, time::Duration};

use ao_core::{
    Cause, Change, ErrorCode, NoticeKind, Restore, Result, Timestamp,
    ports::{Branch, Extent},
    rules::{
        activity::Activity,
        breaker, endings,
        guard::{self, Terms},
        recipe::Recipe,
        record::{Phase, Record},
        steps::{self, Restarts},
    },
    settings::{OnEnding, Settings},
    text::counted,
};

use super::{
    Request, Tending,
    chores::{Chore, Outcome},
};
use crate::{clock::now, shared::Shared};

/// How soon an ending is weighed again: while the pane is in use, while it lingers, and otherwise.
const SOON: Duration = Duration::from_secs(1);
const WHILE_LINGERING: Duration = Duration::from_secs(5);
const LATER: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Progress {
    not_before: Option<Timestamp>,
    /// The ending whose refusal is in the journal, so that it is not stored again and again.
    refused: Option<Cause>,
    /// Since when an ending has been due and the agent idle.
    first_due: Option<Timestamp>,
}

#[derive(Debug)]
pub(super) enum Verdict {
    /// Not just now.
    Wait,
    /// The screen shows activity that the agent's status may not have yet.
    InUse,
    /// It stays for a limited time, for this reason.
    Lingers(String),
    /// It stays, for this reason.
    Spared(String),
    Refused(Cause, String),
}

impl Progress {
    pub(super) fn reconsider(&mut self) {
        self.not_before = None;
    }
}

impl Tending {
    pub(super) async fn look_at_ending(&mut self) -> Option<Timestamp> {
        let evidence = endings::evidence(&self.record, self.branch().as_ref());
        if evidence.is_none() || endings::is_busy(&self.record, &self.activity) {
            self.ending.first_due = None;
        }
        if evidence.is_none() && !matches!(self.record.phase, Phase::Exited { .. }) {
            self.spare(None);
            return None;
        }
        if self.chores.is_running(Chore::Ending)
            || self.ending.not_before.is_some_and(|until| until > now())
        {
            return self.ending.not_before.filter(|until| *until > now());
        }
        let settings = self.shared.settings(self.id().project()).ok().map(|loaded| loaded.settings);
        let budget =
            note_budget(&self.shared, &self.record, settings.as_deref(), evidence.as_ref());
        // A broken settings file may be the one that says not to.
        let Some(settings) = settings else {
            self.spare(evidence.map(|_| "kept while the settings are broken".to_owned()));
            return Some(*self.ending.not_before.insert(now() + LATER));
        };
        let restart = steps::restart_at(&self.record, budget);
        if restart.is_some_and(|at| at <= now()) {
            let restarted = self.restore(&Restore::default(), &self.record.cause.clone()).await;
            self.spare(None);
            self.pause_on(restarted);
            return None;
        }
        let time_out = endings::time_out(&self.record, &settings);
        // The time-out goes first, since evidence that spares the session must not keep it for ever.
        let timed_out = time_out.clone().filter(|(at, _)| *at <= now()).map(|(_, cause)| cause);
        let Some(cause) = timed_out.or(evidence) else {
            self.spare(None);
            return restart.or(time_out.map(|(at, _)| at));
        };
        if endings::response(&cause, &settings) == OnEnding::Notify {
            let spent = self.store_by(&cause, [Change::EndingAnnounced]).await;
            spent
                .iter()
                .for_each(|()| self.announce(NoticeKind::Ending, &cause, &cause.to_string()));
            self.pause_on(spent);
            return Some(now());
        }
        if !self.shared.records().damaged_lines().is_empty() {
            self.spare(Some("kept while the journal is damaged".to_owned()));
        } else if !endings::is_busy(&self.record, &self.activity) {
            let was_refused = self.ending.refused.as_ref() == Some(&cause);
            let weighing = weigh(
                self.shared.clone(),
                self.record.clone(),
                self.activity.clone(),
                self.recipe.clone().unwrap_or_default(),
                *self.ending.first_due.get_or_insert(now()),
                cause.clone(),
                was_refused,
            );
            self.chores.start(
                Chore::Ending,
                &cause,
                async move { Outcome::Ending(weighing.await) },
            );
        }
        None
    }

    pub(super) fn conclude_ending(&mut self, verdict: Verdict) {
        let (pause, why) = match verdict {
            Verdict::Wait => (SOON, None),
            Verdict::InUse => {
                self.watch_screen();
                (SOON, None)
            }
            Verdict::Lingers(why) => (WHILE_LINGERING, Some(why)),
            Verdict::Spared(why) => (LATER, Some(why)),
            Verdict::Refused(cause, why) => {
                self.ending.refused = Some(cause);
                (LATER, Some(why))
            }
        };
        self.ending.not_before = Some(now() + pause);
        self.spare(why);
    }

    /// Whether the ending still holds, now that it has come back through the breaker.
    pub(super) fn is_due_to_end(&self, cause: &Cause) -> bool {
        let holds = match cause {
            Cause::Timeout { after, .. } => {
                endings::waiting_since(&self.record).is_some_and(|since| since + after.0 <= now())
            }
            _ => endings::evidence(&self.record, self.branch().as_ref()).as_ref() == Some(cause),
        };
        holds
            && !endings::is_busy(&self.record, &self.activity)
            && self.shared.records().damaged_lines().is_empty()
    }

    fn branch(&self) -> Option<Branch> {
        self.shared.records().seen(|seen| seen.branches.get(self.id()).cloned())
    }

    fn spare(&self, why: Option<String>) {
        self.shared.records().note(self.id(), |facts| facts.spared = why);
    }
}

/// Reads the restart policy, and lets readers know it. They need it before they see an exit, or they
/// would take a pause before a restart for the end.
pub(crate) fn note_restart_budget(shared: &Shared, record: &Record) {
    let id = record.id();
    let evidence = shared.records().seen(|seen| endings::evidence(record, seen.branches.get(id)));
    let settings = shared.settings(id.project()).ok().map(|loaded| loaded.settings);
    note_budget(shared, record, settings.as_deref(), evidence.as_ref());
}

/// Nothing is restarted while the settings are broken, or once there is evidence that it is finished.
fn note_budget(
    shared: &Shared,
    record: &Record,
    settings: Option<&Settings>,
    evidence: Option<&Cause>,
) -> Option<Restarts> {
    let budget =
        settings.filter(|_| evidence.is_none()).and_then(|it| Restarts::of(it, shared.started_at));
    shared.records().note(record.id(), |facts| facts.restarts = budget);
    budget
}

/// Checks what takes time to check, and then orders the ending like anyone else: past the breaker
/// and the guard. A check that fails ends nothing.
async fn weigh(
    shared: Arc<Shared>,
    record: Arc<Record>,
    activity: Activity,
    recipe: Arc<Recipe>,
    first_due: Timestamp,
    cause: Cause,
    was_refused: bool,
) -> Verdict {
    let what = match cause {
        Cause::PrMerged { .. } | Cause::BranchMerged { .. } => "merged",
        Cause::IssueClosed { .. } => "issue closed",
        Cause::Timeout { .. } => "past exited_ttl",
        _ => "closed",
    };
    match later_commits(&shared, &record, &cause).await {
        Ok(0) => {}
        Ok(later) => return Verdict::Spared(format!("{what}, {}", counted(later, "later commit"))),
        Err(error) => {
            return Verdict::Spared(format!("kept, as its commits cannot be read: {error}"));
        }
    }
    if let Cause::BranchMerged { head, .. } = &cause
        && !shared
            .workspace
            .branch(&record.site)
            .await
            .is_ok_and(|branch| branch.merged_into.is_some() && branch.tip.as_ref() == Some(head))
    {
        return Verdict::Wait;
    }
    let terms = Terms { locked: shared.is_locked(&record).await, ..Terms::default() };
    let open = shared
        .records()
        .project_record(record.id().project())
        .map(|project| project.open_breakers)
        .unwrap_or_default();
    let breaker =
        breaker::counting(&record, &cause, terms).filter(|breaker| open.contains(breaker));
    let refusal = guard::allow_ending(&record, &cause, terms)
        .err()
        .or(breaker.map(|breaker| breaker::refusal(record.id().project(), breaker)));
    if refusal.is_none() && record.phase == Phase::Running {
        let Ok(screen) = shared.screen(&record.seat(), Extent::Styled).await else {
            return Verdict::Wait;
        };
        if let Some(screen) = screen {
            let profile = &recipe.profile;
            if endings::is_in_use(&screen, &activity, profile, now()) {
                return Verdict::InUse;
            }
            if let Some(why) =
                endings::reason_to_linger(&screen, &activity, profile, first_due, now())
            {
                return Verdict::Lingers(format!("{what}, kept up to 10 minutes for {why}"));
            }
        }
    }
    let answer = match refusal {
        Some(refusal) if was_refused => Err(refusal),
        _ => shared.ask(record.id(), cause.clone(), Request::End).await,
    };
    match answer.map_err(|error| error.code) {
        Err(ErrorCode::SessionPinned) => Verdict::Refused(cause, format!("{what}, pinned")),
        Err(ErrorCode::OrchestratorProtected) => {
            Verdict::Refused(cause, format!("{what}, kept as the orchestrator"))
        }
        Err(ErrorCode::BreakerOpen) => {
            Verdict::Refused(cause, format!("{what}, kept by the breaker"))
        }
        _ => Verdict::Wait,
    }
}

/// How many of the session's commits its pull requests do not have.
async fn later_commits(shared: &Shared, record: &Record, cause: &Cause) -> Result<usize> {
    let mut fewest = None;
    for head in endings::last_heads(record, cause) {
        let later = shared.workspace.compare(&record.site, head).await?.later;
        fewest = fewest.into_iter().chain(later).min();
        if fewest == Some(0) {
            break;
        }
    }
    Ok(fewest.unwrap_or(0))
}
