//! Orders to land or check a session's work. The landing actor carries them out.

use std::collections::BTreeMap;

use ao_core::{
    Cause, Change, Error, ErrorCode, Goal, LandingOrder, Merge, ProjectId, Result, SessionId,
    ports::MergeMethod,
    rules::landing::{admit, failures},
    text::last_lines,
};
use serde::{Deserialize, Serialize};

use super::{
    Session, Supervisor,
    handle::{ContextHandle, run_detached},
};
use crate::{
    files::blocking,
    mailbox::{Admitted, LandingRequest, NewOrder},
    merging::source::{self, Source},
};

/// How much of a failed check's log its error has.
const LAST_LINES: usize = 20;

/// Where a session's work has landed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Merged {
    /// The branch that it was merged into.
    pub target: String,
    /// The head that was merged, or the new commit of a local merge.
    pub commit: String,
    /// The pull request that it went through, if it did.
    pub pull_request: Option<u64>,
    /// Whether it had landed before, or landed on an earlier order, so that this one did nothing.
    pub was_merged: bool,
}

/// An order to merge that has been stored, or needed no storing. [`Session::merged`] waits for it,
/// also under a later supervisor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct MergeTicket {
    /// The order's result is in the events after this one.
    pub after: u64,
    /// Whether an earlier order does the same.
    pub is_repeat: bool,
    /// Where the work is, if it had landed already.
    pub merged: Option<Merged>,
}

/// A run of the checks that has passed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Checked {
    /// The session's commit.
    pub head: String,
    /// The commit that passed: the base with that one merged in.
    pub commit: String,
}

impl Supervisor {
    /// Puts several sessions into their landing queues at once, so that they can share one run of
    /// the checks. It returns once the orders are stored, with an answer for each session in turn.
    pub async fn begin_merges(
        &self,
        sessions: &[SessionId],
        terms: Merge,
        cause: Cause,
    ) -> Result<Vec<Result<MergeTicket>>> {
        run_detached(order_merges(self.context.clone(), sessions.to_vec(), terms, cause)).await
    }
}

async fn order_merges(
    context: ContextHandle,
    ids: Vec<SessionId>,
    terms: Merge,
    cause: Cause,
) -> Result<Vec<Result<MergeTicket>>> {
    let mut answers = BTreeMap::new();
    let mut orders: BTreeMap<ProjectId, Vec<NewOrder>> = BTreeMap::new();
    for id in &ids {
        if answers.contains_key(id) {
            continue;
        }
        let after = context.records().last_seq();
        let source =
            Session { context: context.clone(), id: id.clone() }.source(&terms, &cause).await;
        let answer = source.map(|source| MergeTicket {
            after,
            is_repeat: false,
            merged: match source {
                Source::Landed { target, commit, pull_request } => {
                    Some(Merged { target, commit, pull_request, was_merged: true })
                }
                Source::Order(order) => {
                    let new = NewOrder { session: id.clone(), order: *order, checked_at: after };
                    orders.entry(id.project().clone()).or_default().push(new);
                    None
                }
            },
        });
        answers.insert(id.clone(), answer);
    }
    for (project, orders) in orders {
        let ids: Vec<_> = orders.iter().map(|order| order.session.clone()).collect();
        let admitted = context
            .ask_landing(&project, cause.clone(), |reply| LandingRequest::Admit(orders, reply))
            .await;
        let admitted = admitted.unwrap_or_else(|error| vec![Err(error); ids.len()]);
        let ticket =
            |Admitted { seq, is_repeat }| MergeTicket { after: seq, is_repeat, merged: None };
        answers.extend(ids.into_iter().zip(admitted.into_iter().map(|it| it.map(ticket))));
    }
    Ok(ids.iter().map(|id| answers[id].clone()).collect())
}

impl Session {
    /// Lands the session's work, and returns once it has landed or been refused. The session then
    /// ends as after any merge. Work that has landed already is left as it is.
    ///
    /// With an open pull request, that is merged, at the head that was last seen. Otherwise the work
    /// goes through the project's landing queue, and lands on the local base if the `check` commands
    /// pass on the merged result.
    ///
    /// # Errors
    ///
    /// [`CheckFailed`](ErrorCode::CheckFailed), with the end of the log as its `detail`;
    /// [`MergeConflict`](ErrorCode::MergeConflict); or uncommitted or unpushed work. The base is
    /// then as it was.
    pub async fn merge(&self, method: MergeMethod, cause: Cause) -> Result<Merged> {
        self.merge_with(method.into(), cause).await
    }

    /// The same, on other terms.
    pub async fn merge_with(&self, terms: Merge, cause: Cause) -> Result<Merged> {
        self.merged(self.begin_merge(terms, cause).await?).await
    }

    /// Returns as soon as the order is stored. [`merged`](Self::merged) waits for the rest.
    pub async fn begin_merge(&self, terms: Merge, cause: Cause) -> Result<MergeTicket> {
        let ids = vec![self.id.clone()];
        run_detached(order_merges(self.context.clone(), ids, terms, cause)).await?.remove(0)
    }

    /// Waits for the result of an order to merge this session.
    pub async fn merged(&self, ticket: MergeTicket) -> Result<Merged> {
        if let Some(merged) = ticket.merged {
            return Ok(merged);
        }
        let wrong_ticket = || {
            Error::new(
                ErrorCode::InvalidInput,
                format!("that was not an order to merge {}", self.id),
            )
            .hint("give the ticket of its merge")
        };
        let landing = self.context.records().record(&self.id)?.landing.clone();
        let is_pending = landing.pending.is_some_and(|it| it.seq <= ticket.after)
            && ticket.after <= self.context.records().last_seq();
        if !is_pending && landing.last.is_none_or(|last| last.seq <= ticket.after) {
            return Err(wrong_ticket());
        }
        let Change::MergeMade { target, commit } = self.landing_result(ticket.after).await? else {
            return Err(wrong_ticket());
        };
        let last = self.context.records().record(&self.id)?.landing.last.clone();
        let pull = last.and_then(|last| last.order.pull).filter(|pull| pull.url == target);
        let pull_request = pull.as_ref().map(|pull| pull.number);
        let target = pull.map_or(target, |pull| pull.base_branch);
        Ok(Merged { target, commit, pull_request, was_merged: ticket.is_repeat })
    }

    /// Runs the `check` commands on the base with the session's commits merged in, and lands nothing.
    ///
    /// # Errors
    ///
    /// Those of [`merge`](Self::merge). A project with no `check` commands is an error too.
    pub async fn check(&self, cause: Cause) -> Result<Checked> {
        let this = self.clone();
        let (head, admitted) = run_detached(async move { this.order_check(cause).await }).await?;
        match self.landing_result(admitted.seq).await? {
            Change::CheckPassed { commit } | Change::MergeMade { commit, .. } => {
                Ok(Checked { head, commit })
            }
            other => Err(Error::new(ErrorCode::Internal, format!("a check ended with: {other}"))),
        }
    }

    async fn order_check(&self, cause: Cause) -> Result<(String, Admitted)> {
        let (context, project) = (&self.context, self.id.project());
        let (checked_at, record) =
            (context.records().last_seq(), context.records().record(&self.id)?);
        self.require(admit::allow_own(&record, "check", &cause), "check", &cause).await?;
        context.settings(project)?.checks_for(project, Goal::Check)?;
        let mut order = LandingOrder::default();
        (order.head, order.goal) = (source::committed_head(context, &record).await?, Goal::Check);
        let (head, orders) =
            (order.head.clone(), vec![NewOrder { session: self.id.clone(), order, checked_at }]);
        let mut admitted = context
            .ask_landing(project, cause, |reply| LandingRequest::Admit(orders, reply))
            .await?;
        Ok((head, admitted.remove(0)?))
    }

    /// The output of the session's latest check, unless its work landed after that. Of a longer one
    /// than [`LONGEST_CHECK_LOG`](crate::LONGEST_CHECK_LOG), it is the end.
    pub async fn check_log(&self) -> String {
        let folder = self.context.home().session(&self.id);
        blocking(move || folder.check_log()).await
    }

    /// Takes the session's order out of the landing queue, and returns whether it had one.
    ///
    /// # Errors
    ///
    /// [`WrongState`](ErrorCode::WrongState) if the work has landed first.
    pub async fn cancel_landing(&self, cause: Cause) -> Result<bool> {
        let (id, record) = (&self.id, self.context.records().record(&self.id)?);
        let settings = self.context.settings_or_default(id.project());
        self.require(admit::allow_cancel(&record, &settings, &cause), "cancel", &cause).await?;
        let Some(pending) = &record.landing.pending else { return Ok(false) };
        self.context
            .ask_landing(id.project(), cause, |reply| LandingRequest::Cancel(id.clone(), reply))
            .await?;
        match self.outcome(pending.seq).left_queue().await? {
            Change::MergeMade { target, .. } => Err(Error::new(
                ErrorCode::WrongState,
                format!("{id} had been merged through {target} by then"),
            )
            .hint("`git revert` undoes a merge")),
            _ => Ok(true),
        }
    }

    async fn source(&self, terms: &Merge, cause: &Cause) -> Result<Source> {
        let record = self.context.records().record(&self.id)?;
        let settings = self.context.settings_or_default(self.id.project());
        self.require(admit::allow_merge(&record, terms, &settings, cause), "merge", cause).await?;
        source::find(&self.context, &record, terms).await
    }

    async fn landing_result(&self, after: u64) -> Result<Change> {
        match self.outcome(after).left_queue().await? {
            Change::LandingFailed { error, .. } if failures::has_log(&error) => {
                Err(error.detail(last_lines(&self.check_log().await, LAST_LINES)))
            }
            Change::LandingFailed { error, .. } => Err(error),
            result => Ok(result),
        }
    }
}
