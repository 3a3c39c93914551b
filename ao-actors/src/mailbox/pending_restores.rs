//! The restores that have been ordered, and that no session actor has taken yet.
//!
//! A teardown runs in the actor's stop handler, which takes no messages. It watches this list
//! instead, and returns early when a restore waits, so that the next actor can take that order.

use ao_core::SessionId;
use tokio::sync::watch;

#[derive(Debug, Default)]
pub(crate) struct PendingRestores(watch::Sender<Vec<SessionId>>);

/// Keeps one restore on the list. It travels with the order, and is dropped with it.
#[derive(Debug)]
pub(crate) struct PendingRestore {
    list: watch::Sender<Vec<SessionId>>,
    session: SessionId,
}

impl PendingRestores {
    pub(crate) fn add(&self, session: &SessionId) -> PendingRestore {
        self.0.send_modify(|list| list.push(session.clone()));
        PendingRestore { list: self.0.clone(), session: session.clone() }
    }

    /// Returns once a restore of this session is pending.
    pub(crate) async fn wait_for(&self, session: &SessionId) {
        // It fails only if the sender has gone, and `self` holds that.
        let _ = self.0.subscribe().wait_for(|list| list.contains(session)).await;
    }
}

impl Drop for PendingRestore {
    fn drop(&mut self) {
        self.list.send_modify(|list| {
            if let Some(place) = list.iter().position(|session| *session == self.session) {
                list.swap_remove(place);
            }
        });
    }
}
