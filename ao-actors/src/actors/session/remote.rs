//! Stays in touch with the sandbox or the host of a remote session, while it has an agent.

use std::time::Duration;

use ao_core::{
    NetworkRule, Result,
    rules::record::{Checkout, Phase},
};

use super::stored_session::StoredSession;
use crate::actors::background_task::BackgroundTask;

/// How often a machine that does not answer is asked again.
const RETRY: Duration = Duration::from_millis(500);

pub(super) struct RemoteWatch {
    task: BackgroundTask<()>,
    /// The addresses that its sandbox was last given.
    network: Vec<NetworkRule>,
}

impl RemoteWatch {
    pub(super) fn new(task: BackgroundTask<()>) -> Self {
        Self { task, network: Vec::new() }
    }

    /// Whether the machine has signals, or is back after a break. Either way there is news to read.
    pub(super) async fn take_news(&mut self) -> bool {
        self.task.take_result().await.is_some()
    }

    pub(super) async fn reconcile(&mut self, session: &StoredSession) {
        let record = session.record();
        let is_wanted = match &record.phase {
            Phase::Starting(start) => {
                start.launched || (record.checkout == Checkout::Made && !record.occupied)
            }
            phase => *phase == Phase::Running,
        };
        if !record.site.is_remote() || !is_wanted {
            return self.cancel().await;
        }
        if record.site.sandboxed {
            let network = session.settings_or_default().sandbox.network.clone();
            if std::mem::replace(&mut self.network, network) != self.network {
                self.cancel().await;
            }
        }
        if !self.task.is_running() {
            self.task.start(&session.own_signal(), watch(session.clone()));
        }
    }

    pub(super) async fn cancel(&mut self) {
        self.task.cancel().await;
    }
}

/// Returns at once for a machine that answers after it did not, and else at its next signal.
async fn watch(session: StoredSession) {
    let note = |result: Result<()>| {
        let is_reached = result.is_ok();
        session.update_facts(|facts| facts.unreachable = result.err());
        is_reached
    };
    let Ok(machine) = session.machine().inspect_err(|error| _ = note(Err(error.clone()))) else {
        return std::future::pending().await;
    };
    if !session.is_unreachable() {
        if machine.wait_for_signals(&session.record().site).await.is_ok() {
            return;
        }
        // The actor is to show the new status, if this is more than a break in the link.
        if note(machine.reach().await) {
            tokio::time::sleep(RETRY).await;
        }
        return;
    }
    while !note(machine.reach().await) {
        tokio::time::sleep(RETRY).await;
    }
}
