//! Watches the folder of signals, and has each session's actor read its own.

use std::{collections::BTreeSet, fs, sync::Arc};

use ao_core::Cause;
use parking_lot::Mutex;

use crate::{
    context::Context,
    files::{blocking, signal_spool::entries},
    mailbox::SessionRequest,
};

pub(super) async fn watch(context: Arc<Context>) {
    let mut arrivals = context.local.arrivals().subscribe();
    let asked = Arc::new(Mutex::new(BTreeSet::new()));
    loop {
        let home = context.home().clone();
        for id in blocking(move || entries(&home).map(|(id, _)| id).collect::<BTreeSet<_>>()).await
        {
            if context.records().active_record(&id).is_none_or(|it| it.site.is_remote()) {
                let unwanted = entries(context.home()).filter(|(session, _)| *session == id);
                unwanted.for_each(|(_, entry)| drop(fs::remove_file(entry.path())));
            } else if asked.lock().insert(id.clone()) {
                // One request at a time for each session, however fast its signals come.
                let (context, asked) = (context.clone(), asked.clone());
                tokio::spawn(async move {
                    let answer = context
                        .ask(
                            &id,
                            Cause::AgentSignal { session_id: id.clone() },
                            SessionRequest::ReadSignals,
                        )
                        .await;
                    if asked.lock().remove(&id) && answer.is_ok() {
                        context.local.arrivals().wake();
                    }
                });
            }
        }
        arrivals.next().await;
    }
}
