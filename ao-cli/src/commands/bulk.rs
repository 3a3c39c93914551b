//! The steps of every bulk order: plan, confirm, carry out, and report what was left.

use std::io::IsTerminal;
use std::time::Duration;

use ao_core::text::counted;
use ao_core::{Error, ErrorCode, Opening, Plan, Result, SessionInfo, State, Status};
use clap::Args;
use serde::Serialize;

use super::context::Context;
use crate::api::{Bulk, BulkAction, SessionsQuery};
use crate::format::session::{joined, title};
use crate::format::{Outcome, PLAIN, Text, URGENT, lists};

#[derive(Clone, Copy, Debug, Default, Args)]
pub(super) struct Consent {
    /// Show what would be done, and do nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask; a script needs this for a bulk order
    #[arg(long, short)]
    pub yes: bool,
}

/// A plan, as `--json` prints it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BulkResult {
    #[serde(flatten)]
    pub plan: Plan,
    pub dry_run: bool,
}

/// What to do, what is being done, and what was done.
fn verbs(action: BulkAction) -> [&'static str; 3] {
    match action {
        BulkAction::Kill => ["end", "ending", "Terminated"],
        BulkAction::Cleanup => ["clean up", "cleaning up", "Cleaned up"],
        BulkAction::Stop => ["stop", "stopping", "Stopped"],
        BulkAction::Restore => ["restore", "restoring", "Restored"],
        BulkAction::Purge => ["purge", "purging", "Purged"],
    }
}

/// All the steps, for a command that does nothing else.
pub(super) fn run(context: &Context, bulk: &Bulk, consent: Consent) -> Result<Outcome> {
    let plan = context.daemon()?.plan(bulk)?;
    let Some(result) = confirm_and_run(context, bulk, plan, consent)? else {
        return Ok(declined(context));
    };
    context.console.print(&result, |result| report(bulk.action, result));
    Ok(report_failures(context, &result.plan))
}

/// A dry run for sessions that were named: their part of the plan for all.
pub(super) fn preview_of_some(context: &Context, bulk: &Bulk, names: &[String]) -> Result<Outcome> {
    let client = context.daemon()?;
    let id_of = |name: &String| Ok(client.session(&context.session(name)?)?.session.id);
    let named = names.iter().map(id_of).collect::<Result<Vec<_>>>()?;
    // A person needs no flag to end an orchestrator by name.
    let include_orchestrator = bulk.include_orchestrator || std::io::stdin().is_terminal();
    let mut plan = client.plan(&Bulk { include_orchestrator, ..bulk.clone() })?;
    plan.sessions.retain(|session| named.contains(&session.id));
    plan.skipped.retain(|left| named.contains(&left.session.id));
    context.finish(&BulkResult { plan, dry_run: true }, |result| report(bulk.action, result))
}

/// Carries out `plan` if there is consent. `None` means that a person said no.
pub(super) fn confirm_and_run(
    context: &Context,
    bulk: &Bulk,
    plan: Plan,
    consent: Consent,
) -> Result<Option<BulkResult>> {
    if consent.dry_run || (plan.sessions.is_empty() && plan.skipped.is_empty()) {
        return Ok(Some(BulkResult { plan, dry_run: consent.dry_run }));
    }
    let [verb, doing, _] = verbs(bulk.action);
    let is_harmless = matches!(bulk.action, BulkAction::Stop | BulkAction::Restore);
    let total = counted(plan.sessions.len(), "session");
    // If every session would be refused, the order is sent unasked, so that the refusals are stored.
    let has_consent = consent.yes || plan.sessions.is_empty();
    if !has_consent && context.console.can_ask() {
        let preview = report(bulk.action, &BulkResult { plan: plan.clone(), dry_run: true });
        if !context.console.confirm(preview, "Go ahead?", is_harmless) {
            return Ok(None);
        }
    } else if !has_consent && !is_harmless {
        let message = format!("this would {verb} {total}, and there is no terminal to ask on");
        return Err(Error::new(ErrorCode::NotConfirmed, message)
            .detail(joined(plan.sessions.iter().map(title), ", "))
            .hint("add --yes to go ahead, or --dry-run to see the plan"));
    }
    let progress = || match finished(context, &plan) {
        Ok(done) if bulk.action != BulkAction::Purge => format!("{doing}: {done} of {total} done"),
        _ => format!("{doing} {total}"),
    };
    let plan = context.console.with_progress(progress, || context.client.carry_out(bulk, &plan))?;
    Ok(Some(BulkResult { plan, dry_run: false }))
}

/// How many of the plan's sessions have reached their new state.
fn finished(context: &Context, plan: &Plan) -> Result<usize> {
    let client = context.client.with_timeout(Some(Duration::from_secs(1)));
    let listed = client.sessions(&SessionsQuery::default())?.sessions;
    let has_moved = |then: &&SessionInfo| match listed.iter().find(|now| now.id == then.id) {
        Some(now) => {
            now.state != then.state && !matches!(now.state, State::Starting | State::Terminating)
        }
        None => !then.is_terminated,
    };
    Ok(plan.sessions.iter().filter(has_moved).count())
}

pub(super) fn declined(context: &Context) -> Outcome {
    let error = Error::new(ErrorCode::NotConfirmed, "that was not confirmed, so nothing was done");
    context.console.fail(&error);
    Outcome::Failed
}

/// What was done, or would be, for each project; and those that the guard spares.
pub(super) fn report(action: BulkAction, BulkResult { plan, dry_run }: &BulkResult) -> Text {
    let [verb, _, done] = verbs(action);
    let total = counted(plan.sessions.len(), "session");
    let mut text = Text::from(match (plan.sessions.is_empty(), dry_run) {
        (true, _) if plan.failed.is_empty() => format!("There is no session to {verb}."),
        (true, _) => format!("{done} no session."),
        (false, true) => format!("This would {verb} {total}:"),
        (false, false) => format!("{done} {total}:"),
    });
    text.append(lists::by_project(&plan.sessions));

    let mut single_out = |what: &str, is_one: fn(&SessionInfo) -> bool| {
        let ids = joined(plan.sessions.iter().filter(|it| is_one(it)).map(|it| &it.id), ", ");
        if !ids.is_empty() {
            text.line(format!("{what}: {ids}"));
        }
    };
    match (action, dry_run) {
        (BulkAction::Stop, false) | (BulkAction::Restore, true) => {
            single_out("In mid-turn, which `ao start --continue` takes up", |it| it.is_mid_turn);
        }
        (BulkAction::Restore, false) => {
            single_out("Cut off in mid-turn, and idle until a message tells them to go on", |it| {
                it.is_mid_turn && it.state == State::Running
            });
            single_out("With a fresh conversation", |it| {
                let is_fresh = it.state == State::Running && it.opening == Some(Opening::Fresh);
                is_fresh && it.harness != "command"
            });
            single_out("Waiting for a place under max_running", |it| it.state == State::Starting);
            single_out("Exited, with no agent running", |it| it.state == State::Exited);
            single_out("Asleep, as before", |it| it.status == Status::Asleep);
            single_out("Stopped, as before", |it| {
                it.state == State::Stopped && it.status != Status::Asleep
            });
            for session in &plan.sessions {
                text.warnings(session.warnings.iter().map(|it| format!("{}: {it}", session.id)));
            }
        }
        _ => {}
    }
    for left in &plan.skipped {
        let label = if *dry_run { "Would leave" } else { "Left" };
        text.push(URGENT, format!("{label} {}", title(&left.session)));
        text.push(PLAIN, format!(" {}: ", left.session.state)).explain(&left.error);
    }
    text
}

/// Names the failures, after the report.
pub(super) fn report_failures(context: &Context, plan: &Plan) -> Outcome {
    for left in &plan.failed {
        let mut error = left.error.clone();
        error.message = format!("{} is {}: {error}", title(&left.session), left.session.state);
        context.console.note(Text::default().error(&error).clone());
    }
    // Sparing a pinned session is what was asked for. An agent's order is refused outright.
    match plan.skipped.iter().find(|left| left.error.code == ErrorCode::NotPermitted) {
        _ if !plan.failed.is_empty() => Outcome::Failed,
        Some(_) => Outcome::Refused,
        None => Outcome::Done,
    }
}
