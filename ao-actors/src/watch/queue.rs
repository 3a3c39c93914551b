//! Letting queued spawns start, oldest first, as places under `max_running` come free.

use std::sync::Arc;

use ao_core::rules::{lifecycle::Order, record::Phase};

use crate::{session::Request, shared::Shared};

pub(super) async fn watch(shared: Arc<Shared>) {
    let mut changes = shared.records().changes();
    let mut seq = 0;
    while changes.changed().await {
        if std::mem::replace(&mut seq, shared.records().last_seq()) != seq {
            admit(&shared).await;
        }
    }
}

pub(crate) async fn admit(shared: &Shared) {
    let _one_at_a_time = shared.wiring.admitting.lock().await;
    let mut queued = shared.records().live_where(|record| record.phase == Phase::Queued);
    queued.sort_by_key(|record| record.created_at);
    for record in queued {
        let project = record.id().project();
        // A broken settings file may be the one with the limit.
        let (Ok(fleet), Ok(own)) = (shared.config.fleet(), shared.settings(project)) else {
            continue;
        };
        let running = shared
            .records()
            .live_where(|other| other.phase.is_live() && other.phase != Phase::Queued);
        let in_project = running.iter().filter(|other| other.id().project() == project).count();
        if fleet.max_running.is_some_and(|most| running.len() >= most) {
            return;
        }
        if own.settings.max_running.is_none_or(|most| in_project < most) {
            let _ =
                shared.ask(record.id(), record.cause.clone(), Request::Order(Order::Admit)).await;
        }
    }
}
