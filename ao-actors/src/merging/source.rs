//! Finding the commit that a merge or a check is for, and the pull request that it goes through.

use std::sync::Arc;

use ao_core::{
    Cause, Error, ErrorCode, Goal, LandingOrder, Merge, Result,
    ports::{PullRequest, PullState, QueueSite},
    rules::{
        landing::admit,
        record::{Checkout, Record},
    },
    text::counted,
};

use crate::{context::Context, mailbox::SessionRequest, watchers};

pub(crate) enum Source {
    /// There is nothing to do.
    Landed {
        target: String,
        commit: String,
        pull_request: Option<u64>,
    },
    Order(Box<LandingOrder>),
}

fn refused<T>(message: String, hint: impl Into<String>) -> Result<T> {
    Err(Error::new(ErrorCode::MergeRefused, message).hint(hint))
}

pub(crate) async fn find(context: &Context, record: &Arc<Record>, terms: &Merge) -> Result<Source> {
    let (id, site) = (record.id(), &record.site);
    require_committed(context, record).await?;
    let mut order = LandingOrder::default();
    order.goal = if terms.no_check { Goal::LandUnchecked } else { Goal::Land };
    order.method = terms.method;
    if let Some(pull) = pull_request_to_use(context, record, terms).await? {
        admit::require_head(id, terms, &pull.head)?;
        if pull.state == PullState::Merged {
            // A terminated session is not watched, so this is its only way to learn of the merge.
            let seen = record.phase.report().and_then(|_| record.pulls.change_for(pull.clone()));
            if let Some(seen) = seen {
                let cause = Cause::Observed { source: pull.repo.host.clone() };
                context.ask(id, cause, SessionRequest::Store(seen)).await?;
            }
            return Ok(Source::Landed {
                target: pull.base_branch,
                commit: pull.head,
                pull_request: Some(pull.number),
            });
        }
        if let Some(parent) = &record.work.stacked_on {
            return Err(admit::parent_has_not_landed(parent));
        }
        (order.head, order.pull) = (pull.head.clone(), Some(pull));
        return Ok(Source::Order(Box::new(order)));
    }

    let landed = |target: &str, commit: &str| {
        Ok(Source::Landed {
            target: target.to_owned(),
            commit: commit.to_owned(),
            pull_request: None,
        })
    };
    let no_commits = || {
        refused(
            format!("{} has no commits that {} lacks", site.branch, site.base),
            "commit the session's work first",
        )
    };
    let branch = context.branch(record).await?;
    let saved_tip = record.saved.as_ref().and_then(|saved| saved.tip.as_ref());
    order.head = match (branch.tip, branch.merged_into, saved_tip) {
        (Some(tip), Some(into), _) => return landed(&into, &tip),
        // Its teardown deleted the merged branch.
        (None, _, Some(tip)) if record.is_done() => return landed(&site.base, tip),
        (None, ..) => return no_commits(),
        (Some(tip), ..) => tip,
    };
    require_on_branch(context, record, &order.head).await?;
    admit::require_head(id, terms, &order.head)?;
    let mut queue = QueueSite::default();
    queue.base.clone_from(&site.base);
    if record.work.stacked_on.is_none()
        && context.workspace.base_contains(&site.repo, &queue, &order.head).await?
    {
        // Another order may have landed it since the branch was read.
        let was_ordered = context.records().record(id)?.landing.has_ordered(&order.head);
        return if was_ordered { landed(&site.base, &order.head) } else { no_commits() };
    }
    if !terms.no_check {
        context.settings(id.project())?.checks_for(id.project(), order.goal)?;
    }
    Ok(Source::Order(Box::new(order)))
}

/// The commit of the session's branch, if that holds all of its work.
pub(crate) async fn committed_head(context: &Context, record: &Record) -> Result<String> {
    require_committed(context, record).await?;
    let Some(tip) = context.workspace.branch(&record.site).await?.tip else {
        let (id, branch) = (record.id(), &record.site.branch);
        return Err(Error::new(ErrorCode::WrongState, format!("{id} has no branch {branch}"))
            .hint(format!("`ao why {id}` shows where it stands")));
    };
    require_on_branch(context, record, &tip).await.map(|()| tip)
}

/// The session's pull requests: those that it is known to have, brought up to date if none is open.
async fn pull_requests(context: &Context, record: &Arc<Record>) -> Result<Vec<PullRequest>> {
    let mut pulls = known_pull_requests(record);
    if record.pulls.in_state(PullState::Open).next().is_none() {
        let fresh = watchers::pulls_now(context, record).await?;
        pulls.retain(|known| !fresh.iter().any(|pull| pull.is(known)));
        pulls.extend(fresh);
    }
    Ok(pulls)
}

fn known_pull_requests(record: &Record) -> Vec<PullRequest> {
    record.pulls.tracked.iter().map(|tracked| tracked.pull.clone()).collect()
}

/// The pull request that the work is to go through, or has gone through.
async fn pull_request_to_use(
    context: &Context,
    record: &Arc<Record>,
    terms: &Merge,
) -> Result<Option<PullRequest>> {
    let id = record.id();
    let pulls = match terms.local {
        true => known_pull_requests(record),
        false => pull_requests(context, record).await.map_err(|mut error| {
            error.message =
                format!("{id} was not merged, because it may have a pull request: {error}");
            let mend = error.hint.take().map(|hint| hint + "; ").unwrap_or_default();
            error.hint(mend + "if you know that it has none, add --local")
        })?,
    };
    let Some(pull) = admit::pull_to_use(id, &pulls)? else { return Ok(None) };
    if terms.local && pull.state == PullState::Open {
        return refused(
            format!("{id} has the open pull request #{}", pull.number),
            "close it, or leave --local out",
        );
    }
    match context.workspace.compare(&record.site, &pull.head).await?.later {
        None | Some(0) => Ok(Some(pull.clone())),
        Some(_) if pull.state == PullState::Merged => Ok(None),
        Some(later) => refused(
            format!(
                "{id} has {} that pull request #{} did not have when it was last seen",
                counted(later, "commit"),
                pull.number
            ),
            format!("run `ao pr {id}` to push, then merge again"),
        ),
    }
}

pub(crate) async fn require_on_branch(context: &Context, record: &Record, tip: &str) -> Result<()> {
    let Some(stray @ 1..) = context.workspace.compare(&record.site, tip).await?.later else {
        return Ok(());
    };
    let (id, stray, name) = (record.id(), counted(stray, "commit"), &record.site.branch);
    // The agent may also have committed just now.
    if context.workspace.branch(&record.site).await?.tip.as_deref() != Some(tip) {
        return Ok(());
    }
    refused(
        format!("{id} has left its branch {name}, which lacks {stray} of its work"),
        format!("run `ao exec {id} -- git checkout -B {name}` to move the branch there"),
    )
}

async fn require_committed(context: &Context, record: &Record) -> Result<()> {
    let id = record.id();
    let (is_dirty, hint) = match &record.saved {
        Some(saved) => (
            saved.changed_files > 0,
            format!("run `ao restore {id}`, and have it committed or discarded"),
        ),
        None if record.checkout == Checkout::Unmade => return Ok(()),
        None => (
            context.is_dirty(record).await?,
            format!("ask its agent to commit, or do it with `ao exec {id}`"),
        ),
    };
    if is_dirty {
        Err(Error::new(ErrorCode::UncommittedWork, format!("{id} has uncommitted work")).hint(hint))
    } else {
        Ok(())
    }
}
