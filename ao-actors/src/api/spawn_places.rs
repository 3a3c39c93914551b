//! Checks where the tasks of a spawn are to run: here, in a sandbox, or on a host.

use ao_core::{
    ANY_HOST, Cause, Error, ErrorCode, Host, Result, Task,
    rules::{
        NewEvent,
        backlog::{dependencies::has_landed, state::owner_of_branch},
        confinement,
        record::Record,
    },
    settings::Settings,
};
use futures_util::future::join_all;

use super::checked_spawn::{CheckedBacklog, CheckedTask, Link};
use crate::context::Context;

/// The host that the task names, if it names one.
pub(super) fn host_of(context: &Context, task: &Task) -> Result<Option<Host>> {
    match task.host.as_deref() {
        Some(_) if task.adopt.is_some() => Err(Error::new(
            ErrorCode::InvalidInput,
            "a worktree that is taken over stays on this machine",
        )
        .hint("give it no host")),
        Some(ANY_HOST) if context.records().hosts().is_empty() => {
            Err(Error::new(ErrorCode::HostNotFound, "there is no host")
                .hint("`ao host add` adds one"))
        }
        None | Some(ANY_HOST) => Ok(None),
        Some(name) => context.records().host(name).map(Some),
    }
}

/// Decides which tasks are sandboxed and which wait for room, and checks that each place can be used.
pub(super) async fn settle(
    context: &Context,
    settings: &Settings,
    backlog: &mut CheckedBacklog,
    cause: &Cause,
) -> Result<()> {
    if let Err(error) = choose(context, settings, backlog, cause) {
        return Err(context.refuse(error, "spawn", |change| NewEvent::global(change, cause)).await);
    }
    if backlog.new.iter().any(|it| it.is_sandboxed) {
        context.machines()?.check_sandbox().await?;
    }
    let takes_any = backlog.new.iter().any(|it| it.task.host.is_some() && it.host.is_none());
    let is_named = |host: &Host| backlog.new.iter().any(|it| it.host.as_ref() == Some(host));
    let mut hosts = context.records().hosts();
    // One that is known to be down is not waited for, while another may be up.
    let is_down =
        |host: &Host| context.machines.as_ref().is_some_and(|it| it.problem(host).is_some());
    let are_all_down = takes_any && hosts.iter().all(is_down);
    hosts.retain(|host| is_named(host) || (takes_any && (are_all_down || !is_down(host))));
    let answers =
        join_all(hosts.iter().map(async |host| context.machines()?.reach(host).await)).await;
    let is_none_up = answers.iter().all(Result::is_err);
    let mut needed = hosts.iter().zip(answers).filter(|(host, _)| is_none_up || is_named(host));
    needed.try_for_each(|(_, answer)| answer)
}

fn choose(
    context: &Context,
    settings: &Settings,
    backlog: &mut CheckedBacklog,
    cause: &Cause,
) -> Result<()> {
    let spawner = match cause {
        Cause::Agent { session_id, .. } => context.records().active_record(session_id),
        _ => None,
    };
    let spawner = spawner.filter(|it| it.site.is_remote());
    if let Some(spawner) = &spawner {
        backlog.new.iter().try_for_each(|task| allow_links(context, settings, spawner, task))?;
        let own = context.settings_files.users_own(spawner.id().project())?;
        backlog
            .new
            .iter()
            .try_for_each(|it| confinement::allow_agent(spawner, &it.harness, &own))?;
        if backlog.are_attempts {
            confinement::allow_check(
                spawner,
                "spawn attempts, which are checked on another machine",
            )?;
        }
    }
    let fleet = context.settings_files.fleet()?;
    for place in 0..backlog.new.len() {
        // What starts from a sandbox's work would run that work's files.
        let by_default = spawner.is_none()
            && (settings.sandbox.enabled || starts_from_sandbox(context, &backlog.new, place));
        let it = &mut backlog.new[place];
        it.is_sandboxed = confinement::is_sandboxed(&it.task, by_default, cause)?;
        let limit =
            it.host.as_ref().map(|host| fleet.hosts.get(&host.name).and_then(|it| it.max_running));
        it.is_queued |= it.task.host.is_some() && limit != Some(None);
    }
    Ok(())
}

/// Whether the task is stacked on sandboxed work, or names a branch or commit of some that has not landed.
fn starts_from_sandbox(context: &Context, tasks: &[CheckedTask], place: usize) -> bool {
    let (CheckedTask { task, origin, parent, .. }, records) = (&tasks[place], context.records());
    let owner = task.branch.as_deref().filter(|_| origin.branch_exists).and_then(owner_of_branch);
    let mut makers = origin.makers.iter().chain(&owner).filter_map(|id| records.record(id).ok());
    if makers.any(|it| it.site.sandboxed && !has_landed(&it, records.facts(it.id()).is_merged)) {
        return true;
    }
    match parent {
        Some(Link::Session(id)) => records.record(id).is_ok_and(|it| it.site.sandboxed),
        Some(Link::Task(parent)) => {
            tasks.iter().position(|it| it.place == *parent).is_some_and(|parent| {
                tasks[parent]
                    .task
                    .sandbox
                    .unwrap_or_else(|| starts_from_sandbox(context, tasks, parent))
            })
        }
        None => false,
    }
}

/// A confined agent gets no commit, and no news, of a session that it may not know of.
fn allow_links(
    context: &Context,
    settings: &Settings,
    spawner: &Record,
    it: &CheckedTask,
) -> Result<()> {
    let is_known = |link: &Link| match link {
        Link::Task(_) => true,
        Link::Session(id) => {
            context.records().record(id).is_ok_and(|other| confinement::may_see(spawner, &other))
        }
    };
    let base = it
        .task
        .base
        .as_ref()
        .filter(|base| **base != spawner.site.base && Some(*base) != settings.base.as_ref());
    let is_own_base = base.is_none() || it.parent.is_some() || it.origin.base == spawner.site.base;
    if is_own_base && it.after.iter().chain(&it.parent).all(is_known) {
        return Ok(());
    }
    Err(confinement::refusal(
        spawner,
        "start from or wait for anything but its base and the sessions that it leads",
    ))
}
