//! Waiting for what comes of an order.
//!
//! The outcome is read from the journal, so it is right even if the actor that took the order failed
//! and another finished the work.

use std::time::Duration;

use ao_core::{
    Cause, Change, Delivery, Error, ErrorCode, Event, Receipt, Report, Result, SessionId,
    rules::{messages::receipt, status::Facts, waiting},
    text::last_lines,
};

use crate::{EventFilter, Events, context::Context, store::shut_down};

/// How long a sender waits for a message that nothing is known to hold up.
const WAIT_FOR_DELIVERY: Duration = Duration::from_secs(10);
const LAST_LINES: usize = 20;

/// One session's events from some point on.
pub(super) struct Outcome<'a> {
    context: &'a Context,
    id: &'a SessionId,
    events: Events,
}

impl<'a> Outcome<'a> {
    pub(super) fn after(context: &'a Context, id: &'a SessionId, seq: u64) -> Self {
        Self {
            context,
            id,
            events: context.records().follow(EventFilter::default().session(id.clone()).after(seq)),
        }
    }

    /// The first answer that an event gives, or else the facts. A failure that could not be stored ends the wait.
    async fn first<T>(
        &mut self,
        mut by_event: impl FnMut(Event) -> Option<Result<T>>,
        mut by_facts: impl FnMut(&Facts) -> Option<T>,
    ) -> Result<T> {
        let mut is_open = true;
        loop {
            let facts = self.context.records().facts(self.id);
            while let Some(event) = self.events.ready()? {
                if let Some(answer) = by_event(event) {
                    return answer;
                }
            }
            match (by_facts(&facts), facts.trouble) {
                (Some(answer), _) => return Ok(answer),
                (None, Some(trouble)) => return Err(trouble),
                (None, None) if is_open => is_open = self.events.changed().await,
                (None, None) => return Err(shut_down()),
            }
        }
    }

    pub(super) async fn started(mut self) -> Result<()> {
        let id = self.id;
        let by_event = |event: Event| match event.change {
            Change::SessionStarted
            | Change::SessionExited { error: None, .. }
            | Change::TerminationUndone => Some(Ok(None)),
            Change::SessionExited { error: Some(error), .. } | Change::RestoreFailed { error } => {
                Some(Ok(Some(error)))
            }
            Change::TerminationOrdered { .. }
            | Change::SuspendOrdered { .. }
            | Change::SessionStopped { .. } => Some(Err(superseded(id, "did not start", &event))),
            _ => None,
        };
        let Some(mut error) = self.first(by_event, |_| None).await? else { return Ok(()) };
        if matches!(error.code, ErrorCode::AgentExited | ErrorCode::SetupFailed) {
            error = error.detail(last_lines(&self.context.records().saved_output(id), LAST_LINES));
        }
        // A failed start that is torn down has left nothing behind by the time its caller hears of it.
        if let Some(Event {
            change: Change::TerminationOrdered { .. },
            cause: Cause::StartFailed { .. },
            ..
        }) = self.events.ready()?
        {
            let _ = self.terminated().await;
        }
        Err(error)
    }

    pub(super) async fn switched(mut self) -> Result<()> {
        let id = self.id;
        let by_event = |event: Event| match event.change {
            Change::AgentSwitched => Some(Ok(())),
            Change::TerminationOrdered { .. } => {
                Some(Err(superseded(id, "was not switched", &event)))
            }
            _ => None,
        };
        self.first(by_event, |_| None).await?;
        self.started().await
    }

    pub(super) async fn terminated(mut self) -> Result<Report> {
        let id = self.id;
        let by_event = |event: Event| match event.change {
            Change::SessionTerminated { report } => Some(Ok(*report)),
            Change::TeardownStuck { step, mut error } => {
                error.message = format!("the teardown of {id} is stuck {step}: {error}");
                let mend = error.hint.map(|hint| format!("{hint}. ")).unwrap_or_default();
                error.hint = Some(format!(
                    "{mend}No work is lost, and it is tried again by itself or with `ao kill {id}`"
                ));
                Some(Err(error))
            }
            ref change if change.is_restore() => {
                Some(Err(superseded(id, "was not terminated", &event)))
            }
            _ => None,
        };
        self.first(by_event, |_| None).await
    }

    pub(super) async fn stopped(mut self) -> Result<()> {
        let id = self.id;
        let by_event = |event: Event| match event.change {
            Change::SessionStopped { .. } | Change::SessionTerminated { .. } => Some(Ok(())),
            Change::RestoreOrdered { .. }
            | Change::UndoOrdered { .. }
            | Change::TeardownStuck { .. } => Some(Err(superseded(id, "was not stopped", &event))),
            _ => None,
        };
        self.first(by_event, |_| None).await
    }

    pub(super) async fn purged(mut self) -> Result<()> {
        self.first(|event| (event.change == Change::SessionPurged).then_some(Ok(())), |_| None)
            .await
    }

    /// The change with which an order leaves the landing queue. The queue has its own actor, so a
    /// failure of the session's actor does not end this wait.
    pub(super) async fn left_queue(mut self) -> Result<Change> {
        let (id, mut is_open) = (self.id, true);
        loop {
            let problem = self.context.records().queue_problem(id.project());
            let record = self.context.records().record(id);
            let is_paused =
                record.is_ok_and(|it| it.landing.pending.as_ref().is_some_and(|it| it.is_paused()));
            while let Some(event) = self.events.ready()? {
                match event.change {
                    Change::MergeMade { .. }
                    | Change::CheckPassed { .. }
                    | Change::LandingFailed { .. } => return Ok(event.change),
                    Change::LandingOrdered { .. } | Change::SessionPurged => {
                        let mut error = superseded(id, "has had another order since", &event);
                        error.code = ErrorCode::WrongState;
                        return Err(error);
                    }
                    _ => {}
                }
            }
            match problem {
                Some(mut problem) => {
                    problem.message =
                        format!("{id} is still in the landing queue, which is held up: {problem}");
                    return Err(problem);
                }
                None if is_paused => {
                    let message = format!("{id} was stopped, so its landing waits for a restore");
                    return Err(Error::new(ErrorCode::WrongState, message)
                        .hint(format!("run `ao restore {id}`, or `ao merge --cancel {id}`")));
                }
                None if is_open => is_open = self.events.changed().await,
                None => return Err(shut_down()),
            }
        }
    }

    /// Where the message stands, once it has arrived or is known to be held up.
    pub(super) async fn sent(mut self, message: u64) -> Result<Receipt> {
        let (id, mut delivery) = (self.id, Delivery::Queued);
        let held = |facts: &Facts| {
            facts.message_waits_for.map(|why| receipt(message, Delivery::Queued, Some(why)))
        };
        let receipt_now =
            self.first(|event| final_receipt(id, message, &event, &mut delivery), held);
        let receipt_now = tokio::time::timeout(WAIT_FOR_DELIVERY, receipt_now).await;
        receipt_now.unwrap_or_else(|_| {
            Ok(receipt(
                message,
                delivery,
                Some(if delivery == Delivery::Queued {
                    "earlier messages, or for its terminal to answer"
                } else {
                    "the agent to confirm it"
                }),
            ))
        })
    }

    /// Waits for the end of the turn that the message began.
    pub(super) async fn answered(mut self, message: u64) -> Result<Receipt> {
        let (id, mut delivery) = (self.id, Delivery::Queued);
        let receipt =
            self.first(|event| final_receipt(id, message, &event, &mut delivery), |_| None).await?;
        if receipt.delivery != Delivery::Uncertain {
            let result = |facts: &Facts| {
                let failure = facts.activity.failure_of(message);
                (facts.activity.answered >= message)
                    .then(|| failure.map_or(Ok(()), |error| Err(waiting::turn_failed(id, error))))
            };
            let by_event = |event: Event| {
                ends_agent(&event).then(|| Err(superseded(id, "did not finish that turn", &event)))
            };
            let ended = self.first(by_event, result).await;
            ended.or_else(|error| result(&self.context.records().facts(id)).ok_or(error))??;
        }
        Ok(receipt)
    }
}

fn final_receipt(
    id: &SessionId,
    message: u64,
    event: &Event,
    latest: &mut Delivery,
) -> Option<Result<Receipt>> {
    match event.change {
        Change::MessageMoved { message_id, delivery } if message_id == message => {
            *latest = delivery;
            (!matches!(delivery, Delivery::Queued | Delivery::Sending))
                .then(|| Ok(receipt(message, delivery, None)))
        }
        // One that is being typed gets its result next, whatever has become of the agent.
        _ if *latest == Delivery::Queued && ends_agent(event) => {
            Some(Err(superseded(id, "did not get the message", event)))
        }
        Change::SessionTerminated { .. } => Some(Ok(receipt(message, Delivery::Uncertain, None))),
        _ => None,
    }
}

fn ends_agent(event: &Event) -> bool {
    matches!(
        event.change,
        Change::SessionExited { .. }
            | Change::SessionStopped { .. }
            | Change::RestoreFailed { .. }
            | Change::TerminationOrdered { .. }
    )
}

fn superseded(id: &SessionId, what: &str, event: &Event) -> Error {
    let code =
        if event.change.is_restore() { ErrorCode::WrongState } else { ErrorCode::AgentExited };
    Error::new(code, format!("{id} {what} ({}), because {}", event.change, event.cause))
        .hint(format!("`ao why {id}` shows where it stands"))
}
