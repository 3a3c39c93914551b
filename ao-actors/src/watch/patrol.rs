//! The one slow check behind the events. Its cost does not grow with the number of sessions.

use std::{collections::HashSet, sync::Arc, time::Duration};

use ao_core::{Cause, SessionId, Span, rules::lifecycle::Order};

use crate::{clock::now, session::Request, shared::Shared};

const ROUND: Duration = Duration::from_secs(5);
/// While terminals cannot be reached, so that their return shows soon.
const ROUND_IN_TROUBLE: Duration = Duration::from_secs(1);

pub(super) async fn patrol(shared: Arc<Shared>) {
    let mut unexpirable = HashSet::new();
    loop {
        let problem = shared.runtime.patrol().await.err();
        let pause = if problem.is_some() { ROUND_IN_TROUBLE } else { ROUND };
        if shared.records().seen(|seen| seen.runtime_problem != problem) {
            problem.iter().for_each(|problem| tracing::warn!("{problem}"));
            shared.records().observe(|seen| seen.runtime_problem = problem);
            // Their status has changed, and each actor notes since when.
            let observed = Cause::Observed { source: "the runtime".to_owned() };
            for id in shared.records().seen(|seen| seen.facts.keys().cloned().collect::<Vec<_>>()) {
                if shared.records().live_record(&id).is_some() {
                    shared.tell(&id, observed.clone(), Request::Reconsider);
                }
            }
        }
        expire(&shared, &mut unexpirable).await;
        // The limit may have been raised.
        super::admit(&shared).await;
        tokio::time::sleep(pause).await;
    }
}

async fn expire(shared: &Shared, failed: &mut HashSet<SessionId>) {
    if !shared.records().damaged_lines().is_empty() {
        return;
    }
    for record in shared.records().due_to_expire(now()).unwrap_or_default() {
        let Some(report) = record.phase.report().filter(|_| !failed.contains(record.id())) else {
            continue;
        };
        let after =
            Span::seconds(report.keep_until.since(record.since).as_secs_f64().round() as u64);
        if let Err(error) = shared
            .ask(
                record.id(),
                Cause::Timeout { setting: "keep_for".to_owned(), after },
                Request::Order(Order::Expire(now())),
            )
            .await
        {
            tracing::warn!("{}: {error}", record.id());
            failed.insert(record.id().clone());
        }
    }
}
