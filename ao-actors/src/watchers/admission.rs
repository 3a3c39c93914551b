//! Moves waiting sessions on: as those that they wait for land, and as places under `max_running`
//! come free, oldest first.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use ao_core::{
    Cause, HostInfo, ProjectId, SessionId,
    rules::{
        admission::{self, Room},
        backlog::dependencies,
        lifecycle::Order,
        record::{Phase, Record},
    },
    settings::Settings,
};

use crate::{context::Context, mailbox::SessionRequest};

pub(super) async fn watch(context: Arc<Context>) {
    let mut changes = context.records().changes();
    let mut seq = 0;
    loop {
        if std::mem::replace(&mut seq, context.records().last_seq()) != seq {
            admit(&context).await;
        }
        if !changes.changed().await {
            return;
        }
    }
}

/// One pass, whose time grows in proportion to the number of sessions.
pub(crate) async fn admit(context: &Context) {
    let mut blocked = context.admitting.lock().await;
    follow_others(context, &mut blocked).await;
    let is_free = |record: &Record| record.phase == Phase::Queued && record.work.unmet.is_empty();
    let mut queued = context.records().active_where(is_free);
    queued.retain(|record| context.records().held_until(record).is_none());
    if queued.is_empty() {
        return;
    }
    queued.sort_by_key(|record| record.created_at);
    let mut running: HashMap<ProjectId, usize> = HashMap::new();
    for record in context.records().active_where(admission::takes_a_place) {
        *running.entry(record.id().project().clone()).or_default() += 1;
    }
    // A broken settings file may be the one with the limit.
    let Ok(fleet) = context.settings_files.fleet() else { return };
    let mut settings = HashMap::new();
    let mut hosts = host_loads(context, &fleet);
    for record in queued {
        let project = record.id().project();
        let Ok(own) = settings.entry(project.clone()).or_insert_with(|| context.settings(project))
        else {
            continue;
        };
        let (in_fleet, in_project) =
            (running.values().sum(), running.entry(project.clone()).or_default());
        match admission::room(in_fleet, *in_project, &fleet, &own.settings) {
            Room::FleetFull => return,
            Room::ProjectFull => {}
            Room::Free => {
                let Some(order) = take_host(context, &record, &mut hosts) else { continue };
                *in_project += 1;
                let _ = context
                    .ask(record.id(), record.cause.clone(), SessionRequest::Order(order))
                    .await;
            }
        }
    }
}

/// The order that lets the session out of the queue, unless it has to wait for room on a host.
fn take_host(context: &Context, record: &Record, hosts: &mut [HostInfo]) -> Option<Order> {
    if !record.needs_host {
        if let Some(own) =
            hosts.iter_mut().find(|it| Some(&it.host.name) == record.site.host.as_ref())
        {
            own.has_room().then(|| own.running += 1)?;
        }
        return Some(Order::Admit(None));
    }
    let machines = context.machines.as_ref()?;
    hosts.iter_mut().for_each(|it| it.problem = machines.problem(&it.host));
    let chosen = admission::least_loaded(hosts, &record.harness)?;
    chosen.running += 1;
    let path = machines.worktree(Some(&chosen.host), record.id(), &record.site.path);
    Some(Order::Admit(Some((chosen.host.name.clone(), path))))
}

/// Each host with its sessions and its limit. None of them is asked anything.
pub(crate) fn host_loads(context: &Context, fleet: &Settings) -> Vec<HostInfo> {
    let mut hosts: Vec<_> = context.records().hosts().into_iter().map(HostInfo::new).collect();
    for info in &mut hosts {
        let own =
            context.records().active_where(|it| it.site.host.as_ref() == Some(&info.host.name));
        info.sessions = own.len();
        info.running = own.iter().filter(|it| admission::takes_a_place(it)).count();
        info.max_running = fleet.hosts.get(&info.host.name).and_then(|it| it.max_running);
    }
    hosts
}

/// Has each session that another's landing or ending concerns store what follows from that.
async fn follow_others(context: &Context, known_blocked: &mut HashSet<SessionId>) {
    let records = context.records();
    let mut concerned = records.active_where(dependencies::depends_on_others);
    // A terminated session can be merged, and may be stacked on one that lands first.
    let in_queues = records.project_records().into_iter().flat_map(|it| records.in_queue(&it.id));
    concerned
        .extend(in_queues.filter(|it| it.phase.report().is_some() && it.work.stacked_on.is_some()));
    let (find, mut blocked) = (|id: &SessionId| records.other(id), HashSet::new());
    for record in concerned {
        let id = record.id();
        let is_blocked = dependencies::blocked_by(&record, &find).is_some();
        let is_merged = records.observed(|seen| seen.facts.get(id).is_some_and(|it| it.is_merged));
        if (is_blocked && !known_blocked.contains(id))
            || !dependencies::changes(&record, is_merged, &find).is_empty()
        {
            let cause = Cause::Observed { source: "the journal".to_owned() };
            let _ = context.ask(id, cause, SessionRequest::FollowOthers).await;
        }
        blocked.extend(is_blocked.then(|| id.clone()));
    }
    *known_blocked = blocked;
}
