//! Runs the step that the record calls for, and stores its outcome: a worktree that is made, an agent
//! that is up, or one that has died.

use ao_core::{
    Change, NoticeKind, Result, TurnEnd,
    agent::Conversation,
    ports::Exit,
    rules::{
        NewEvent,
        activity::{Activity, Doing},
        backlog::finishing,
        recipe::Prepared,
        record::{Phase, Start},
        steps::{self, Step},
    },
};

use super::{
    done,
    endings::note_restart_policy,
    news::News,
    queueing, standby,
    startup_steps::{LaunchState, Outcome, StepRunner},
    status_tracker::StatusTracker,
    stored_session::StoredSession,
};
use crate::{actors::background_task::BackgroundTask, clock::now};

pub(super) struct Startup {
    task: BackgroundTask<Outcome>,
    /// The step that is under way.
    step: Option<Step>,
    launch: LaunchState,
}

impl Startup {
    pub(super) fn new(session: &StoredSession, task: BackgroundTask<Outcome>) -> Self {
        let mut just_spawned = session.context().just_spawned.lock();
        let is_first_actor = just_spawned.extract_if(.., |id| id == session.id()).count() > 0;
        let launch = match session.record().phase {
            Phase::Starting(Start { launched: false, .. }) if !is_first_actor => {
                LaunchState::MustClear
            }
            _ => LaunchState::Unknown,
        };
        Self { task, step: None, launch }
    }

    /// Whether the agent has been launched, and is not yet known to be up.
    pub(super) fn is_launched(&self) -> bool {
        matches!(self.launch, LaunchState::Launched)
    }

    /// Starts the step that the record calls for in place of any other, and returns it.
    pub(super) async fn run_next_step(&mut self, session: &StoredSession) -> Step {
        let step = match steps::next(session.record(), now()) {
            _ if session.paused_until().is_some() => Step::Nothing,
            Step::TakeStandby | Step::MakeWorktree | Step::SetUp | Step::Launch | Step::Verify
                if matches!(self.launch, LaunchState::MustClear) =>
            {
                Step::Clear
            }
            step => step,
        };
        let previous = self.step.replace(step);
        if previous == Some(step) {
            return step;
        }
        // The git or the set-up command of a cancelled step may go on running.
        if matches!(previous, Some(Step::TakeStandby | Step::MakeWorktree | Step::SetUp)) {
            self.launch = LaunchState::MustClear;
        }
        self.task.cancel().await;
        if !matches!(step, Step::StopActor | Step::Wait(_) | Step::Nothing) {
            let launch = match self.launch {
                LaunchState::Pending(_) => std::mem::take(&mut self.launch),
                LaunchState::Launched => LaunchState::Launched,
                _ => LaunchState::Unknown,
            };
            let runner = StepRunner { session: session.clone() };
            self.task.start(&session.record().cause, runner.run(step, launch));
        }
        step
    }

    pub(super) async fn take_outcome(&mut self) -> Option<Outcome> {
        self.task.take_result().await.inspect(|_| self.step = None)
    }

    pub(super) async fn cancel(&mut self) {
        self.task.cancel().await;
    }

    /// An agent that has signalled, or shows a screen that its profile knows, is up before the end
    /// of its settling time.
    pub(super) async fn finish_if_up(
        &mut self,
        session: &mut StoredSession,
        status: &StatusTracker,
    ) {
        let activity = status.activity();
        let is_up = activity.launch == session.record().launch
            && (activity.has_signalled || activity.doing != Doing::Unknown);
        if is_up && self.is_launched() {
            let started = self.store_started(session, activity).await;
            session.pause_on(started);
        }
    }

    pub(super) async fn conclude(
        &mut self,
        session: &mut StoredSession,
        status: &mut StatusTracker,
        outcome: Outcome,
    ) -> Result<()> {
        match outcome {
            Outcome::Done(change) => {
                if change == Change::LaunchCleared {
                    self.launch = LaunchState::Unknown;
                }
                session.store_results([change]).await?;
            }
            Outcome::Prepared(prepared) => self.store_launch(session, status, *prepared).await?,
            Outcome::Launched => self.launch = LaunchState::Launched,
            Outcome::NeverLaunched => self.launch = LaunchState::MustClear,
            Outcome::Settled => {
                if session.recipe().is_ok_and(|recipe| recipe.profile.shows_readiness()) {
                    status.update(session, |activity| activity.readiness_overdue(now()));
                }
                self.store_started(session, status.activity()).await?;
            }
            Outcome::Died(exit, conversation) => {
                self.launch = LaunchState::Unknown;
                store_death(session, status, exit, conversation).await?;
            }
            Outcome::Failed { error, is_worktree_missing } => {
                self.launch = LaunchState::Unknown;
                let (record, error) = (session.record(), session.folder().redact(error));
                if record.is_standby {
                    standby::report_failure(session, &error);
                }
                let news = steps::is_unattended(record).then(|| News {
                    kind: NoticeKind::Died,
                    cause: record.cause.clone(),
                    message: format!(
                        "its {}start failed: {error}",
                        if record.restarts > 0 { "re" } else { "" }
                    ),
                });
                let events = steps::start_failed(record, error, is_worktree_missing);
                store_end(session, status, events, news).await?;
            }
            Outcome::Trouble(error) => return Err(error),
            Outcome::CutOff(error) => {
                self.launch = LaunchState::MustClear;
                return Err(error);
            }
        }
        Ok(())
    }

    async fn store_launch(
        &mut self,
        session: &mut StoredSession,
        status: &mut StatusTracker,
        Prepared { launch, change, message, .. }: Prepared,
    ) -> Result<()> {
        status.update(session, |activity| {
            *activity = steps::first_activity(session.record(), activity, &change, now());
        });
        let queued = match message {
            Some((entry, text)) => Some(queueing::save_text(session, entry, text).await?),
            None => None,
        };
        session.store_results(std::iter::once(change).chain(queued)).await?;
        self.launch = LaunchState::Pending(launch);
        Ok(())
    }

    async fn store_started(
        &mut self,
        session: &mut StoredSession,
        activity: &Activity,
    ) -> Result<()> {
        if matches!(session.record().phase, Phase::Starting(Start { launched: true, .. })) {
            // Its orchestrator would otherwise wait for the end of a turn that nobody is working on.
            let news = activity.last_turn_was(TurnEnd::CutOff).then(|| News {
                kind: NoticeKind::Failed,
                cause: session.record().cause.clone(),
                message: "it was restored, and its last turn had been cut off".to_owned(),
            });
            news.iter().for_each(|news| news.leave_for_orchestrator(session));
            session.store_results([Change::SessionStarted]).await?;
            news.iter().for_each(|news| news.wake_orchestrator(session));
        }
        self.launch = LaunchState::Unknown;
        Ok(())
    }
}

async fn store_death(
    session: &mut StoredSession,
    status: &mut StatusTracker,
    exit: Exit,
    conversation: Conversation,
) -> Result<()> {
    status.update(session, Activity::accept_signalled_end);
    done::take_note(session).await?;
    let record = session.record();
    let notice = steps::death_notice(record, &exit);
    let is_job_done = !record.reports && exit == Exit::Code(0);
    let death = steps::died(record, exit, conversation, status.is_mid_turn(session));
    let finish = if is_job_done { done::of_command(session).await } else { None };
    let finish = finish.map(|change| NewEvent::session(session.id(), change, &death.cause));
    let news = notice.map(|(kind, message)| News { kind, cause: death.cause.clone(), message });
    note_restart_policy(session.context(), record);
    store_end(session, status, finish.into_iter().chain([death]).collect(), news).await
}

/// Stores the events that end an agent or its start, and announces `news` if they do end it.
async fn store_end(
    session: &mut StoredSession,
    status: &mut StatusTracker,
    events: Vec<NewEvent>,
    news: Option<News>,
) -> Result<()> {
    let mut after = (**session.record()).clone();
    events.iter().for_each(|event| after.apply(&event.clone().number(0, now())));
    let news = news.filter(|_| !after.phase.has_agent()).and_then(|news| {
        let message = finishing::notice(&after, None, news.kind, news.message)?;
        Some(News { message, ..news })
    });
    let Some(mut news) = news else { return session.store(events).await };
    if session.context().records().is_restarting(&after) {
        // The orchestrator is not told, because its own restore would renew the restart budget.
        news.message += ", and will be restarted";
    } else {
        news.leave_for_orchestrator(session);
    }
    if matches!(after.phase, Phase::Exited { .. }) {
        status.update(session, |activity| activity.unseen = true);
    }
    session.store(events).await?;
    news.publish(session);
    Ok(())
}
