//! Looks for files that a teardown or a purge could not delete.

use std::{sync::Arc, time::Duration};

use crate::context::Context;

/// A look comes soon after each event, and otherwise this often, because deleting goes on in the
/// background and a person may remove what is left.
const ROUND: Duration = Duration::from_secs(60);
/// Most deletions are over by then, and a burst of events needs only one look.
const DELAY: Duration = Duration::from_secs(1);

pub(super) async fn watch(context: Arc<Context>) {
    let mut changes = context.records().changes();
    loop {
        let seq = context.records().last_seq();
        let leftovers = context.workspace.leftovers().await;
        if context.records().observed(|seen| seen.leftovers != leftovers) {
            context.records().observe(|seen| seen.leftovers = leftovers);
        }
        let journal_grows =
            async { while context.records().last_seq() == seq && changes.changed().await {} };
        let _ = tokio::time::timeout(ROUND, journal_grows).await;
        tokio::time::sleep(DELAY).await;
    }
}
