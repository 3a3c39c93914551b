//! `start`, `stop` and `restart`: the daemon and the whole fleet.

use ao_actors::{Records, SessionFilter};
use ao_core::text::counted;
use ao_core::{Error, ErrorCode, Left, Plan, Result, SessionId, SessionInfo, State, Status};
use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::bulk::{BulkResult, Consent};
use super::context::Context;
use super::{bulk, completion};
use crate::api::{Bulk, BulkAction, Identity, RestoreTerms};
use crate::format::session::joined;
use crate::format::{Outcome, Text, URGENT, lists};

#[derive(Debug, Args)]
pub(crate) struct Start {
    /// Restore without asking, as is done where there is no terminal
    #[arg(long, short = 'y', alias = "yes", conflicts_with = "no_restore")]
    restore: bool,
    /// Leave the stopped sessions stopped, and list them
    #[arg(long)]
    no_restore: bool,
    /// Show what would be restored, and restore nothing
    #[arg(long)]
    dry_run: bool,
    /// Tell the agents that were stopped in mid-turn to go on
    #[arg(long = "continue")]
    go_on: bool,
}

#[derive(Debug, Serialize)]
struct Started {
    running: bool,
    pid: u32,
    #[serde(flatten)]
    result: BulkResult,
}

impl Start {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let client = context.daemon_without_warning()?;
        let environment = Some(context.environment());
        let restore = RestoreTerms { go_on: self.go_on, environment, ..RestoreTerms::default() };
        let bulk = Bulk { restore, action: BulkAction::Restore, ..Bulk::default() };
        let plan = client.plan(&bulk)?;
        let consent = Consent { dry_run: self.dry_run, yes: self.restore };
        let run = || bulk::confirm_and_run(context, &bulk, plan.clone(), consent);
        let result = if self.no_restore && !plan.sessions.is_empty() { None } else { run()? };
        let was_declined = result.is_none();
        let result =
            result.unwrap_or_else(|| BulkResult { plan: unrestored(plan), dry_run: self.dry_run });

        let started = Started { running: true, pid: client.identity()?.pid, result };
        context.console.print(&started, |started| {
            let mut text = Text::from(format!("The daemon is running (pid {}).", started.pid));
            if !was_declined {
                text.append(bulk::report(bulk.action, &started.result));
            }
            text
        });
        let plan = &started.result.plan;
        let outcome = bulk::report_failures(context, plan);
        if !self.dry_run || was_declined {
            context.console.note(not_restored(plan, was_declined));
        }
        Ok(outcome)
    }
}

/// The plan, with every session marked as left stopped by choice.
fn unrestored(mut plan: Plan) -> Plan {
    plan.skipped.extend(plan.sessions.drain(..).map(|session| {
        let error = Error::new(ErrorCode::NotConfirmed, "it was left stopped by choice")
            .hint(format!("run `ao restore {}`", session.id));
        Left::new(session, error)
    }));
    plan
}

fn not_restored(plan: &Plan, was_declined: bool) -> Text {
    let left: Vec<_> = plan.skipped.iter().chain(&plan.failed).map(|left| &left.session).collect();
    let mut text = Text::default();
    if !left.is_empty() {
        let ids = joined(left.iter().map(|session| &session.id), " ");
        let (why, which) = if was_declined {
            ("left stopped, as you chose", "--all")
        } else {
            ("not restored", &*ids)
        };
        let command = format!("ao restore {which}");
        text.push(URGENT, format!("warning: {} {why}:", counted(left.len(), "session"))).line("");
        let them = if left.len() == 1 { "it" } else { "them" };
        text.append(lists::by_project(left)).line(format!("Run `{command}` to bring {them} back."));
    }
    text
}

#[derive(Debug, Args)]
pub(crate) struct Stop {
    /// Only this project's sessions; the daemon stays
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
    /// Pinned sessions too
    #[arg(long)]
    force: bool,
    /// Only stop the daemon; the next one takes over the running agents
    #[arg(long, conflicts_with_all = ["project", "force", "dry_run"])]
    keep_running: bool,
    /// Show what would be stopped, and stop nothing
    #[arg(long)]
    dry_run: bool,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Stopped {
    /// Whether the daemon is still running.
    running: bool,
    /// The sessions whose agents go on with no daemon.
    left_running: Vec<SessionId>,
    /// The sessions whose teardown the next daemon has to finish.
    left_terminating: Vec<SessionId>,
    #[serde(flatten)]
    result: BulkResult,
}

impl Stop {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let client = &context.client;
        let result = BulkResult { plan: Plan::default(), dry_run: self.dry_run };
        let (left_running, left_terminating) = Default::default();
        let mut stopped = Stopped { running: false, left_running, left_terminating, result };
        let has_work =
            || !self.keep_running && (self.project.is_some() || may_have_agents(context));
        if client.paths.daemon_pid().is_none() && !has_work() {
            return context.finish(&stopped, |_| "The daemon is not running.");
        }
        context.daemon_without_warning()?;
        if !self.keep_running {
            let Some(result) = self.suspend(context)? else { return Ok(bulk::declined(context)) };
            stopped.result = result;
        }
        // A daemon that has failed to stop an agent stays, and tries again.
        stopped.running =
            self.project.is_some() || self.dry_run || !stopped.result.plan.failed.is_empty();
        if !stopped.running {
            let stop = || client.stop_daemon("ao stop");
            let left = context.console.with_progress(|| "stopping the daemon".into(), stop)?;
            stopped.left_running = left.left_running;
            stopped.left_terminating = still_terminating(context, left.terminating);
        }
        context.console.print(&stopped, |stopped| self.report(stopped));
        Ok(bulk::report_failures(context, &stopped.result.plan))
    }

    fn suspend(&self, context: &Context) -> Result<Option<BulkResult>> {
        let client = &context.client;
        // A daemon of another release takes no order but a shutdown, so it is replaced first.
        if !self.dry_run && client.identity()?.version != crate::api::version() {
            client.restart_daemon()?;
        }
        let project_id = context.only_project(self.project.as_deref())?;
        let bulk =
            Bulk { project_id, force: self.force, action: BulkAction::Stop, ..Bulk::default() };
        let consent = Consent { dry_run: self.dry_run, yes: self.yes };
        bulk::confirm_and_run(context, &bulk, client.plan(&bulk)?, consent)
    }

    fn report(&self, stopped: &Stopped) -> Text {
        let mut text = Text::default();
        if !self.keep_running {
            text.append(bulk::report(BulkAction::Stop, &stopped.result));
        }
        match stopped.left_running.as_slice() {
            _ if stopped.running => text.line("The daemon is still running."),
            [] => text.line("The daemon has stopped."),
            left => text.line(format!(
                "The daemon has stopped. Still running, and unwatched until the next ao command: {}",
                joined(left, ", ")
            )),
        };
        if !stopped.left_terminating.is_empty() {
            let left = joined(&stopped.left_terminating, ", ");
            text.line(format!("Still terminating, which the next daemon finishes: {left}"));
        }
        if !self.dry_run && !stopped.result.plan.sessions.is_empty() {
            text.line("Run `ao start` to bring the stopped sessions back.");
        }
        text
    }
}

/// Those of `sessions` whose teardown the daemon did not finish before it stopped.
fn still_terminating(context: &Context, mut sessions: Vec<SessionId>) -> Vec<SessionId> {
    if !sessions.is_empty()
        && let Ok(records) = Records::read(&context.client.paths.home)
    {
        sessions.retain(|id| records.session(id).is_ok_and(|it| it.state == State::Terminating));
    }
    sessions
}

/// With no daemon, agents may still live: after a crash, or `--keep-running`. And the next daemon
/// may restart one that has failed, or wake one. If the journal cannot be read, a daemon will say why.
fn may_have_agents(context: &Context) -> bool {
    let paths = &context.client.paths;
    let sessions = || Records::read(&paths.home)?.sessions(&SessionFilter::default());
    let is_at_rest = |it: &SessionInfo| {
        (it.state == State::Stopped && it.status != Status::Asleep) || it.exit_code == Some(0)
    };
    paths.journal().exists() && !sessions().is_ok_and(|all| all.iter().all(is_at_rest))
}

pub(crate) fn restart(context: &Context) -> Result<Outcome> {
    let (client, console) = (&context.client, context.console);
    let was_running =
        console.with_progress(|| "restarting the daemon".into(), || client.restart_daemon())?;
    let Identity { pid, version, started_at } = client.identity()?;
    let verb = if was_running { "Restarted" } else { "Started" };
    let result = json!({"running": true, "pid": pid, "version": version, "startedAt": started_at});
    console.print(&result, |_| format!("{verb} the daemon (pid {pid}, ao {version})."));
    console.warn(lists::stopped_warning(&client.projects()?.projects));
    Ok(Outcome::Done)
}
