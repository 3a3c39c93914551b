//! A session's order, as the list of the queue shows it.

use super::state::{Outcome, Stage};
use crate::{Queue, QueueEntry, rules::record::Record};

/// Adds the session's pending order. `step` is what the queue is doing with it.
pub fn add_pending(queue: &mut Queue, record: &Record, step: Option<&str>) {
    let Some(pending) = &record.landing.pending else { return };
    let entry = QueueEntry {
        session_id: record.id().clone(),
        display_name: record.name.clone(),
        base: record.site.base.clone(),
        head: pending.order.head.clone(),
        goal: pending.order.goal,
        cause: pending.cause.clone(),
        at: pending.at,
        message: pending.describe(step),
        error: None,
    };
    let is_waiting =
        step.is_none() && pending.stage == Stage::Waiting && pending.order.pull.is_none();
    if is_waiting { queue.waiting.push(entry) } else { queue.checking.push(entry) }
}

/// Adds the result of the session's latest order that has one.
pub fn add_result(queue: &mut Queue, record: &Record) {
    let Some(last) = &record.landing.last else { return };
    queue.results.push(QueueEntry {
        session_id: record.id().clone(),
        display_name: record.name.clone(),
        base: record.site.base.clone(),
        head: last.order.head.clone(),
        goal: last.order.goal,
        cause: last.cause.clone(),
        at: last.at,
        message: last.describe(),
        error: if let Outcome::Failed { error, .. } = &last.outcome {
            Some(error.clone())
        } else {
            None
        },
    });
}
