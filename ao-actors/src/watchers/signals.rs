//! Watches the folder of signals, and has each session's actor read its own.

use std::{collections::BTreeSet, fs, sync::Arc, time::Duration};

use ao_core::Cause;
use notify::{RecursiveMode, Watcher};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::{
    context::Context,
    files::{blocking, signal_spool::entries},
    mailbox::SessionRequest,
};

/// The folder is also read this often, in case the file watch misses a change.
const SLOW_CHECK: Duration = Duration::from_secs(5);
/// A machine can run out of file watches.
const CHECK_WITHOUT_WATCH: Duration = Duration::from_millis(200);

pub(super) async fn watch(context: Arc<Context>) {
    let arrived = Arc::new(Notify::new());
    let wake = arrived.clone();
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // Reading and removing the files are events too.
        if !event.is_ok_and(|event| event.kind.is_access() || event.kind.is_remove()) {
            wake.notify_one();
        }
    });
    let watcher = watcher.and_then(|mut watcher| {
        watcher.watch(&context.home().signals(), RecursiveMode::NonRecursive).map(|()| watcher)
    });
    let pause = if watcher.is_ok() { SLOW_CHECK } else { CHECK_WITHOUT_WATCH };
    let asked = Arc::new(Mutex::new(BTreeSet::new()));
    loop {
        let home = context.home().clone();
        for id in blocking(move || entries(&home).map(|(id, _)| id).collect::<BTreeSet<_>>()).await
        {
            if context.records().active_record(&id).is_none() {
                let unwanted = entries(context.home()).filter(|(session, _)| *session == id);
                unwanted.for_each(|(_, entry)| drop(fs::remove_file(entry.path())));
            } else if asked.lock().insert(id.clone()) {
                // One request at a time for each session, however fast its signals come.
                let (context, asked, arrived) = (context.clone(), asked.clone(), arrived.clone());
                tokio::spawn(async move {
                    let answer = context
                        .ask(
                            &id,
                            Cause::AgentSignal { session_id: id.clone() },
                            SessionRequest::ReadSignals,
                        )
                        .await;
                    if asked.lock().remove(&id) && answer.is_ok() {
                        arrived.notify_one();
                    }
                });
            }
        }
        let _ = tokio::time::timeout(pause, arrived.notified()).await;
    }
}
