//! Which orders get into the landing queue.

use super::state::Stage;
use crate::{
    Cause, Change, Error, ErrorCode, Goal, LandingOrder, Merge, ProjectId, Result, SessionId,
    ports::{PullRequest, PullState},
    rules::{
        backlog::dependencies::has_landed,
        guard,
        record::{Phase, Record},
        who::Who,
    },
    settings::Settings,
    text::{one_line, short_commit},
};

/// The guard for a merge.
pub fn allow_merge(
    record: &Record,
    terms: &Merge,
    settings: &Settings,
    cause: &Cause,
) -> Result<()> {
    if terms.no_check || terms.local {
        guard::not_an_agent(cause, "merge with --no-check or --local")
    } else if settings.orchestrator_merges {
        guard::allow_leader(record, cause, "merge")
    } else {
        guard::not_an_agent(cause, "merge a session")
    }
}

/// The guard for a check or a push, which an agent may also order for itself.
pub fn allow_own(record: &Record, verb: &str, cause: &Cause) -> Result<()> {
    match Who::of(cause) {
        Who::Agent(agent, _) if agent == record.id() => Ok(()),
        _ => guard::allow_leader(record, cause, verb),
    }
}

/// Refuses an order that names another commit than `head`.
pub fn require_head(id: &SessionId, terms: &Merge, head: &str) -> Result<()> {
    let Some(seen) = terms.head.as_deref().map(str::to_ascii_lowercase) else { return Ok(()) };
    if seen.len() < 4 || !seen.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        let message = format!("{:?} is not the id of a commit", one_line(&seen, 80));
        return Err(Error::new(ErrorCode::InvalidInput, message)
            .hint(format!("give the head that `ao session get {id}` shows")));
    }
    if head.starts_with(&seen) {
        return Ok(());
    }
    let message = format!(
        "{id} was not merged: its head is {}, not {}",
        short_commit(head),
        short_commit(&seen)
    );
    Err(Error::new(ErrorCode::HeadMoved, message)
        .hint(format!("look at `ao diff {id}`, then merge again")))
}

/// The pull request that the work goes through, or went through, among all of the session's.
pub fn pull_to_use<'a>(
    id: &SessionId,
    pulls: &'a [PullRequest],
) -> Result<Option<&'a PullRequest>> {
    let in_state = |state| pulls.iter().filter(move |pull| pull.state == state);
    match in_state(PullState::Open).count() {
        0 => Ok(in_state(PullState::Merged).max_by_key(|pull| pull.number)),
        1 => Ok(in_state(PullState::Open).next()),
        open => {
            Err(Error::new(ErrorCode::MergeRefused, format!("{id} has {open} open pull requests"))
                .hint("merge them at the forge, in the order that they need"))
        }
    }
}

/// What becomes of a new order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    Store(Change),
    /// An earlier order does the same, so the caller waits for the events after this number.
    Join(u64),
}

/// `checked_at` is the number of the last event when the caller found that the work had not landed.
pub fn admit(record: &Record, order: LandingOrder, checked_at: u64) -> Result<Admission> {
    let id = record.id();
    let not_now = |why: &str| {
        Err(Error::new(ErrorCode::WrongState, format!("{id} {why}"))
            .hint(format!("`ao why {id}` shows where it stands")))
    };
    let is_same = |other: &LandingOrder| {
        (&other.head, other.goal, other.method) == (&order.head, order.goal, order.method)
    };
    let lands_it = |other: &LandingOrder| {
        other.head == order.head && other.goal != Goal::Check && order.goal != Goal::Check
    };
    match (&record.landing.pending, &record.landing.last) {
        _ if matches!(record.phase, Phase::Purging(_)) => not_now("is being purged"),
        _ if order.is_automatic
            && record.work.finished().is_none_or(|it| it.head != order.head) =>
        {
            not_now("is no longer finished")
        }
        (_, Some(last)) if last.seq > checked_at && last.has_landed() && lands_it(&last.order) => {
            Ok(Admission::Join(last.seq - 1))
        }
        (Some(it), _) if it.withdrawn_by().is_some() => not_now("is leaving the landing queue"),
        (Some(it), _) if it.stage != Stage::Waiting || it.order.pull.is_some() => {
            if lands_it(&it.order) {
                Ok(Admission::Join(it.seq))
            } else {
                not_now("is being merged")
            }
        }
        (Some(it), _) if it.is_ready() && is_same(&it.order) => Ok(Admission::Join(it.seq)),
        (Some(it), _)
            if it.is_ready() && it.order.goal != Goal::Check && order.goal == Goal::Check =>
        {
            not_now("is in the landing queue, which checks it")
        }
        _ => Ok(Admission::Store(Change::LandingOrdered { order: Box::new(order) })),
    }
}

/// The guard for calling an order off. It is that of the order itself.
pub fn allow_cancel(record: &Record, settings: &Settings, cause: &Cause) -> Result<()> {
    match record.landing.pending.as_ref().map(|pending| pending.order.goal) {
        Some(Goal::Check) => allow_own(record, "cancel a check of", cause),
        _ => allow_merge(record, &Merge::default(), settings, cause),
    }
}

/// The commands that an order with this goal must pass. `awaits_approval` says whether the project's
/// file has changed in a way that could change them.
pub fn checks_for<'a>(
    project: &ProjectId,
    goal: Goal,
    settings: &'a Settings,
    awaits_approval: bool,
) -> Result<&'a [String]> {
    match goal {
        Goal::LandUnchecked => Ok(&[]),
        _ if awaits_approval => Err(Error::new(
            ErrorCode::NotTrusted,
            "the commands in ao.toml have changed, so it is not known what to check with",
        )
        .hint(format!("read and approve them with `ao project trust {project}`"))),
        Goal::Check if settings.check.is_empty() => {
            Err(Error::new(ErrorCode::InvalidSettings, format!("{project} has no check commands"))
                .hint("put a line such as check = [\"cargo test\"] in its ao.toml"))
        }
        _ => Ok(&settings.check),
    }
}

/// Refuses to land an attempt beside another at the same task that is on its way, or has just landed.
pub fn allow_beside(
    record: &Record,
    order: &LandingOrder,
    other: &Record,
    is_ordered: bool,
) -> Result<()> {
    let is_landing =
        is_ordered || other.landing.pending.as_ref().is_some_and(|it| it.order.goal != Goal::Check);
    let has_won = record.work.winner.is_none() && has_landed(other, false);
    if order.goal == Goal::Check || !(is_landing || has_won) {
        return Ok(());
    }
    let (id, other) = (record.id(), other.id());
    let message = format!("{id} was not merged: {other}, another attempt at its task, is landing");
    Err(Error::new(ErrorCode::WrongState, message)
        .hint(format!("merge only one, or run `ao merge --cancel {other}` first")))
}

/// The error for an order that waits for a parent which is not in the queue.
pub fn parent_has_not_landed(parent: &SessionId) -> Error {
    Error::new(ErrorCode::MergeRefused, format!("it is stacked on {parent}, which has not landed"))
        .hint(format!("merge {parent} first, or name both in one `ao merge`"))
}
