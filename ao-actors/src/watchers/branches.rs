//! Noticing, with no forge, where each session's branch is, what it conflicts with, and whether it
//! has been merged here or at the remote.

use std::{sync::Arc, time::Duration};

use ao_core::{
    Cause, Change, ChangeSize, Kind, ProjectId,
    ports::{Repo, Site},
};

use crate::{
    context::Context,
    mailbox::SessionRequest,
    store::{EventFilter, Events},
};

/// A rebase or a burst of spawns moves refs many times, and one look afterwards will do.
const SETTLE: Duration = Duration::from_millis(400);
/// The remote is fetched once in this many polls of the forge.
const POLLS_PER_FETCH: u32 = 4;
/// Conflicts are worked out among this many of the newest sessions, since the pairs grow as its square.
const MOST_COMPARED: usize = 50;

pub(super) async fn watch(context: Arc<Context>, project: ProjectId) {
    let Some(repo) = context.records().project_record(&project).map(|record| record.repo) else {
        return;
    };
    let look_on_change = async {
        let mut seen = 0;
        loop {
            let after = context.records().last_seq();
            let filter = EventFilter::default().project(project.clone()).after(after);
            let events = || context.records().follow(filter.clone());
            let has_looked = seen != 0;
            if has_looked {
                look(&context, &project).await;
                super::admit(&context).await;
                find_conflicts(&context, &project).await;
            }
            tokio::select! {
                moves = context.workspace.branches_moved(&repo, seen) => seen = moves,
                () = until(events(), changes_branch) => {}
            }
            if has_looked {
                // Finished work lands only after a look has seen its last commit.
                let is_finish = |change: &Change| matches!(change, Change::WorkFinished { .. });
                let _ = tokio::time::timeout(SETTLE, until(events(), is_finish)).await;
            }
        }
    };
    tokio::select! {
        () = look_on_change => {}
        () = fetch_now_and_then(&context, &project, &repo) => {}
    }
}

/// These change what is known of a branch, and may move none.
fn changes_branch(change: &Change) -> bool {
    change.is_restore()
        || matches!(
            change,
            Change::SessionTerminated { .. } | Change::Restacked { .. } | Change::MergeMade { .. }
        )
}

async fn until(mut events: Events, is_awaited: impl Fn(&Change) -> bool) {
    while let Some(Ok(event)) = events.next().await {
        if is_awaited(&event.change) {
            return;
        }
    }
    std::future::pending().await
}

async fn find_conflicts(context: &Context, project: &ProjectId) {
    let (records, active) = (context.records(), context.records().active_in(project));
    let has_own_commits = |site: &&Site| {
        let facts = records.facts(&site.session);
        !facts.is_merged && facts.head.is_some_and(|head| head != site.base_commit)
    };
    let sites = active.iter().rev().map(|record| &record.site).filter(has_own_commits);
    let mut sites: Vec<Site> = sites.take(MOST_COMPARED).cloned().collect();
    sites.reverse();
    let found = match sites.is_empty() {
        true => Vec::new(),
        false => context.workspace.conflicts(&sites).await.unwrap_or_default(),
    };
    for id in records.active_in(project).iter().map(|record| record.id()) {
        let own = sites.iter().zip(&found).find(|(site, _)| site.session == *id);
        records.update_facts(id, |facts| {
            facts.conflicts_with = own.map(|it| it.1.clone()).unwrap_or_default()
        });
    }
}

async fn look(context: &Context, project: &ProjectId) {
    let records = context.records();
    for record in records.active_in(project).into_iter().filter(|it| !it.work.needs_base) {
        let id = record.id();
        // A look that fails says nothing, and what was known is no longer evidence.
        let branch = context.branch(&record).await.ok();
        let before = records.observed(|seen| seen.branches.get(id).cloned());
        if before == branch {
            continue;
        }
        let (facts, head) = (records.facts(id), branch.as_ref().and_then(|it| it.tip.clone()));
        let changes = match &head {
            _ if head == facts.head && facts.changes.is_some() => facts.changes,
            Some(head) if *head == record.site.base_commit => Some(ChangeSize::default()),
            Some(_) => context.workspace.size(&record.site).await.ok(),
            None => None,
        };
        let Some(record) = records.active_record(id) else { continue };
        let is_merged = branch.as_ref().is_some_and(|branch| branch.merged_into.is_some());
        let matters = is_merged
            || facts.is_merged
            || !record.pulls.tracked.is_empty()
            || record.landing.last.is_some()
            || record.work.finish.is_some()
            || record.kind == Kind::Orchestrator;
        records.observe(|seen| {
            let facts = seen.facts.entry(id.clone()).or_default();
            (facts.is_merged, facts.head, facts.changes) = (is_merged, head, changes);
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
        tokio::time::sleep(super::forge::poll_interval(context).saturating_mul(POLLS_PER_FETCH))
            .await;
        let active = context.records().active_in(project);
        let is_awaited = context.records().observed(|seen| {
            active.iter().filter(|record| !record.work.needs_base).any(|record| {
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
