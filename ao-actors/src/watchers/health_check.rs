//! The periodic check of the runtime, of expiry, of the settings and of the queue. Its cost does not grow with the number of sessions.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use ao_core::{Cause, Dollars, NetworkRule, ProjectId, SessionId, Span, rules::lifecycle::Order};

use super::admission::admit;
use crate::{clock::now, context::Context, mailbox::SessionRequest};

const ROUND: Duration = Duration::from_secs(5);
/// While terminals cannot be reached, so that their return shows soon.
const ROUND_IN_TROUBLE: Duration = Duration::from_secs(1);

pub(super) async fn run(context: Arc<Context>) {
    let (mut unexpirable, mut limits) = (HashSet::new(), HashMap::new());
    loop {
        let problem = context.runtime.health_check().await.err();
        let pause = if problem.is_some() { ROUND_IN_TROUBLE } else { ROUND };
        if context.records().observed(|seen| seen.runtime_problem != problem) {
            problem.iter().for_each(|problem| tracing::warn!("{problem}"));
            context.records().observe(|seen| seen.runtime_problem = problem);
            // Their status has changed, and each actor notes since when.
            let observed = Cause::Observed { source: "the runtime".to_owned() };
            for id in
                context.records().observed(|seen| seen.facts.keys().cloned().collect::<Vec<_>>())
            {
                if context.records().active_record(&id).is_some() {
                    context.tell(&id, observed.clone(), SessionRequest::Reconsider);
                }
            }
        }
        expire(&context, &mut unexpirable).await;
        pass_on_new_limits(&context, &mut limits);
        // `max_running` may have been raised, or an agent's limit reset.
        admit(&context).await;
        tokio::time::sleep(pause).await;
    }
}

/// `max_cost`, `sleep_after` and `sandbox.network`.
type Limits = (Option<Dollars>, Option<Span>, Vec<NetworkRule>);

/// An idle session does not read the settings by itself.
fn pass_on_new_limits(context: &Context, known: &mut HashMap<ProjectId, Limits>) {
    for project in context.records().project_records().into_iter().filter(|it| !it.removed) {
        let Ok(loaded) = context.settings_files.project(&project) else { continue };
        let limits = (
            loaded.settings.max_cost,
            loaded.settings.sleep_after,
            loaded.settings.sandbox.network.clone(),
        );
        if known.insert(project.id.clone(), limits.clone()).unwrap_or_default() != limits {
            for record in context.records().active_in(&project.id) {
                let cause = Cause::Observed { source: "the settings".to_owned() };
                context.tell(record.id(), cause, SessionRequest::Reconsider);
            }
        }
    }
}

async fn expire(context: &Context, failed: &mut HashSet<SessionId>) {
    if !context.records().damaged_lines().is_empty() {
        return;
    }
    for record in context.records().due_to_expire(now()).unwrap_or_default() {
        let Some(report) = record.phase.report().filter(|_| !failed.contains(record.id())) else {
            continue;
        };
        let after =
            Span::seconds(report.keep_until.since(record.since).as_secs_f64().round() as u64);
        if let Err(error) = context
            .ask(
                record.id(),
                Cause::Timeout { setting: "keep_for".to_owned(), after },
                SessionRequest::Order(Order::Expire(now())),
            )
            .await
        {
            tracing::warn!("{}: {error}", record.id());
            failed.insert(record.id().clone());
        }
    }
}
