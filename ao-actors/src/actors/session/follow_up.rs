//! What follows from a session's finished work, or from its base's move, with nobody's order.

use std::time::Duration;

use ao_core::{
    Cause, Change, Goal, Kind, LandingOrder, Merge, NoticeKind, OpenPr, Result, Timestamp,
    ports::{PullRequest, PullState},
    rules::{
        activity::Activity,
        backlog::finishing,
        landing::pull_gate::{self, Gate},
    },
};

use super::{news::News, stored_session::StoredSession};
use crate::{
    actors::background_task::BackgroundTask,
    clock::now,
    mailbox::{LandingRequest, NewOrder},
    merging::{
        pull_request,
        source::{self, Source},
    },
};

/// How soon an order that could not be given is tried again.
const RETRY: Duration = Duration::from_secs(10);
/// How long a stop waits for a worktree that is being brought up to its base.
const TIME_TO_FINISH: Duration = Duration::from_secs(5);

pub(super) enum Outcome {
    Ordered(Result<()>),
    /// The change that a look at the branch calls for, if any.
    Looked(Option<Change>),
}

/// All that the result of a step depends on. A step is not repeated while this stays the same.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Step {
    Order {
        goal: Goal,
        finished_seq: u64,
        base_tip: Option<String>,
        pull: Option<Box<PullRequest>>,
    },
    /// The branch seems to have moved since the work was finished.
    Compare {
        finished_seq: u64,
        tip: String,
    },
    FollowBase {
        base_tip: String,
        ended_turns: u64,
    },
}

pub(super) struct FollowUp {
    task: BackgroundTask<Outcome>,
    last: Option<Step>,
    retry_at: Option<Timestamp>,
}

impl FollowUp {
    pub(super) fn new(task: BackgroundTask<Outcome>) -> Self {
        Self { task, last: None, retry_at: None }
    }

    /// Whether the worktree is being brought up to its base.
    pub(super) fn is_following_base(&self) -> bool {
        self.task.is_running() && matches!(self.last, Some(Step::FollowBase { .. }))
    }

    /// Returns the time at which to be called again.
    pub(super) async fn reconcile(
        &mut self,
        session: &mut StoredSession,
        activity: &Activity,
    ) -> Option<Timestamp> {
        let concluded = self.conclude(session).await;
        session.pause_on(concluded);
        if self.retry_at.take_if(|at| *at <= now()).is_some() {
            self.last = None;
        }
        if session.record().work.finish.is_none() || session.record().landing.pending.is_some() {
            session.update_facts(|facts| facts.land_problem = None);
        }
        let step = next_step(session, activity)
            .filter(|step| !self.task.is_running() && self.last.as_ref() != Some(step));
        if let Some(step) = step {
            self.last = Some(step.clone());
            self.task.start(&session.own_signal(), run(session.clone(), step));
        }
        self.retry_at
    }

    async fn conclude(&mut self, session: &mut StoredSession) -> Result<()> {
        match (self.task.take_result().await, &self.last) {
            (
                Some(Outcome::Looked(Some(Change::WorkResumed))),
                Some(Step::Compare { finished_seq, .. }),
            ) if session
                .record()
                .work
                .finish
                .as_ref()
                .is_none_or(|(_, seq)| seq != finished_seq) => {}
            (Some(Outcome::Looked(change)), _) => {
                let cause = Cause::Observed { source: "the repo".to_owned() };
                session.store_by(&cause, change).await.inspect_err(|_| self.last = None)?;
            }
            (Some(Outcome::Ordered(result)), _) => {
                session.refresh();
                let problem = result.err().filter(|_| session.record().work.finish.is_some());
                let is_new = session.context().records().facts(session.id()).land_problem.is_none();
                if let Some(error) =
                    problem.as_ref().filter(|_| is_new && session.record().work.attempts.is_empty())
                {
                    let message = format!("it cannot land: {error}");
                    News { kind: NoticeKind::Feedback, cause: session.own_signal(), message }
                        .announce(session);
                }
                self.retry_at = problem.as_ref().map(|_| now() + RETRY);
                session.update_facts(|facts| facts.land_problem = problem);
            }
            (None, _) => {}
        }
        Ok(())
    }

    pub(super) async fn stop(&mut self) {
        if self.is_following_base() {
            let _ = tokio::time::timeout(TIME_TO_FINISH, self.task.join()).await;
        }
        self.task.cancel().await;
    }
}

fn next_step(session: &StoredSession, activity: &Activity) -> Option<Step> {
    let record = session.record();
    if record.kind == Kind::Orchestrator {
        let base_tip = session
            .branch()?
            .base_tip
            .filter(|tip| session.is_running() && *tip != record.site.base_commit)?;
        return Some(Step::FollowBase { base_tip, ended_turns: activity.ended_turns });
    }
    let (finish, finished_seq) =
        record.work.finish.as_ref().filter(|_| record.phase.report().is_none())?;
    let (branch, finished_seq) = (session.branch()?, *finished_seq);
    if let Some(tip) = branch.tip.filter(|tip| *tip != finish.head) {
        return Some(Step::Compare { finished_seq, tip });
    }
    let goal = finishing::wanted_order(record, activity, branch.merged_into.is_some())?;
    let open = record
        .pulls
        .in_state(PullState::Open)
        .map(|tracked| &tracked.pull)
        .find(|it| it.head == finish.head);
    let mut order = LandingOrder::default();
    order.head.clone_from(&finish.head);
    let has_tried = record.landing.last.as_ref().is_some_and(|last| last.seq > finished_seq);
    let is_shut = has_tried
        && open.is_some_and(|pull| matches!(pull_gate::gate(&order, pull), Gate::Shut(_)));
    (!is_shut).then(|| Step::Order {
        goal,
        finished_seq,
        base_tip: branch.base_tip,
        pull: open.cloned().map(Box::new),
    })
}

async fn run(session: StoredSession, step: Step) -> Outcome {
    let (context, record) = (session.context(), session.record());
    match step {
        Step::Order { goal, pull, .. } => {
            Outcome::Ordered(order(&session, goal, pull.is_some()).await)
        }
        Step::Compare { .. } => {
            let tip = context.workspace.branch(&record.site).await.ok().and_then(|it| it.tip);
            let has_moved =
                tip.zip(record.work.finished()).is_some_and(|(tip, finish)| tip != finish.head);
            Outcome::Looked(has_moved.then_some(Change::WorkResumed))
        }
        Step::FollowBase { .. } => {
            let followed =
                async { session.machine()?.follow_base(&context.worktree(record)).await }.await;
            let commit = followed
                .inspect_err(|error| tracing::warn!("{}: {error}", record.id()))
                .ok()
                .flatten();
            Outcome::Looked(commit.map(|commit| Change::BaseFollowed { commit }))
        }
    }
}

/// The order is in the name of whoever asked for the work to land by itself.
async fn order(session: &StoredSession, goal: Goal, is_pushed: bool) -> Result<()> {
    let (context, id, record) = (session.context(), session.id(), session.record());
    let (checked_at, loaded) = (context.records().last_seq(), context.settings(id.project())?);
    let head = record.work.finished().map(|finish| finish.head.clone()).unwrap_or_default();
    let cause = record.work.land.clone().unwrap_or_else(|| session.own_signal());
    let mut order = LandingOrder::default();
    if goal == Goal::Check {
        if loaded.checks_for(id.project(), goal).is_err() {
            return Ok(());
        }
        (order.head, order.goal) = (head, goal);
    } else {
        if !is_pushed && pull_request::has_forge(context, &record.site.repo).await? {
            pull_request::push_and_open(context, id, &OpenPr::default(), cause.clone()).await?;
        }
        let mut terms = Merge::from(loaded.settings.land_method);
        terms.head = Some(head);
        match source::find(context, &context.records().record(id)?, &terms).await? {
            Source::Order(found) => order = *found,
            Source::Landed { .. } => return Ok(()),
        }
    }
    order.is_automatic = true;
    let orders = vec![NewOrder { session: id.clone(), order, checked_at }];
    context
        .ask_landing(id.project(), cause, |reply| LandingRequest::Admit(orders, reply))
        .await?
        .remove(0)
        .map(drop)
}
