//! Letting queued spawns start, oldest first, as places under `max_running` come free.

use std::sync::Arc;

use ao_core::rules::{
    admission::{self, Room},
    lifecycle::Order,
    record::Phase,
};

use crate::{context::Context, mailbox::SessionRequest};

pub(super) async fn watch(context: Arc<Context>) {
    let mut changes = context.records().changes();
    let mut seq = 0;
    while changes.changed().await {
        if std::mem::replace(&mut seq, context.records().last_seq()) != seq {
            admit(&context).await;
        }
    }
}

pub(crate) async fn admit(context: &Context) {
    let _one_at_a_time = context.admitting.lock().await;
    let mut queued = context.records().active_where(|record| record.phase == Phase::Queued);
    queued.sort_by_key(|record| record.created_at);
    for record in queued {
        let project = record.id().project();
        // A broken settings file may be the one with the limit.
        let (Ok(fleet), Ok(own)) = (context.settings_files.fleet(), context.settings(project))
        else {
            continue;
        };
        let running = context.records().active_where(admission::takes_a_place);
        let running: Vec<_> = running.iter().map(|other| other.id().project()).collect();
        match admission::room(project, &running, &fleet, &own.settings) {
            Room::FleetFull => return,
            Room::ProjectFull => {}
            Room::Free => {
                let admit = SessionRequest::Order(Order::Admit);
                let _ = context.ask(record.id(), record.cause.clone(), admit).await;
            }
        }
    }
}
