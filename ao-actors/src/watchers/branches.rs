//! Noticing that a session's branch has been merged, here or at the remote, with no forge.

use std::{sync::Arc, time::Duration};

use ao_core::{Cause, ProjectId, ports::Repo};

use crate::{context::Context, mailbox::SessionRequest};

/// A rebase or a burst of spawns moves refs many times, and one look afterwards will do.
const SETTLE: Duration = Duration::from_millis(400);
/// The remote is fetched once in this many polls of the forge.
const POLLS_PER_FETCH: u32 = 4;

pub(super) async fn watch(context: Arc<Context>, project: ProjectId) {
    let Some(repo) = context.records().project_record(&project).map(|record| record.repo) else {
        return;
    };
    let look_on_change = async {
        let mut seen = 0;
        loop {
            seen = context.workspace.branches_moved(&repo, seen).await;
            tokio::time::sleep(SETTLE).await;
            look(&context, &project).await;
        }
    };
    tokio::select! {
        () = look_on_change => {}
        () = fetch_now_and_then(&context, &project, &repo) => {}
    }
}

async fn look(context: &Context, project: &ProjectId) {
    let records = context.records();
    for record in records.active_in(project) {
        let id = record.id();
        // A look that fails says nothing, and what was known is no longer evidence.
        let branch = context.workspace.branch(&record.site).await.ok();
        if records.observed(|seen| seen.branches.get(id) == branch.as_ref())
            || records.active_record(id).is_none()
        {
            continue;
        }
        let is_merged = branch.as_ref().is_some_and(|branch| branch.merged_into.is_some());
        let matters = is_merged || records.facts(id).is_merged || !record.pulls.tracked.is_empty();
        records.observe(|seen| {
            seen.facts.entry(id.clone()).or_default().is_merged = is_merged;
            seen.branches.remove(id);
            seen.branches.extend(branch.map(|branch| (id.clone(), branch)));
        });
        if matters {
            context.tell(
                id,
                Cause::Observed { source: "the repo".to_owned() },
                SessionRequest::Reconsider,
            );
        }
    }
}

/// Only while some session has commits that could have been merged at the remote.
async fn fetch_now_and_then(context: &Context, project: &ProjectId, repo: &Repo) {
    loop {
        tokio::time::sleep(super::forge::interval(context).saturating_mul(POLLS_PER_FETCH)).await;
        let active = context.records().active_in(project);
        let is_awaited = context.records().observed(|seen| {
            // A restore may move no ref, and then nothing is known of the session's branch.
            active.iter().any(|record| {
                seen.branches.get(record.id()).is_none_or(|branch| {
                    branch.merged_into.is_none()
                        && branch.tip.as_ref().is_some_and(|tip| *tip != record.site.base_commit)
                })
            })
        });
        if is_awaited
            && let Err(error) =
                context.workspace.fetch(repo, &context.environments.of(project).await).await
        {
            tracing::debug!("{project}: {error}");
        }
    }
}
