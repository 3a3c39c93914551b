//! Whether a queued session may start under `max_running`, and its agent's limit.

use super::record::{Phase, Record};
use crate::{HostInfo, settings::Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Room {
    Free,
    ProjectFull,
    FleetFull,
}

/// Whether the session counts against `max_running`.
pub fn takes_a_place(record: &Record) -> bool {
    record.phase.has_agent() && record.phase != Phase::Queued
}

/// Whether the session is to stay in the queue while its agent is at the limit of its plan.
pub fn heeds_limits(record: &Record) -> bool {
    record.phase == Phase::Queued && !record.work.is_waived
}

/// The counts are of the sessions that [take a place](takes_a_place).
pub fn room(in_fleet: usize, in_project: usize, fleet: &Settings, own: &Settings) -> Room {
    if fleet.max_running.is_some_and(|most| in_fleet >= most) {
        Room::FleetFull
    } else if own.max_running.is_some_and(|most| in_project >= most) {
        Room::ProjectFull
    } else {
        Room::Free
    }
}

/// The host for a session that may run on any: of those that answer, have room and have its agent,
/// the one with the fewest agents. An agent that none is known to have may have been installed since.
pub fn least_loaded<'a>(hosts: &'a mut [HostInfo], agent: &str) -> Option<&'a mut HostInfo> {
    let has_agent = |it: &HostInfo| {
        it.host.agents.as_ref().is_none_or(|all| all.iter().any(|name| name == agent))
    };
    let is_known = hosts.iter().any(|it| it.host.agents.is_some() && has_agent(it));
    hosts
        .iter_mut()
        .filter(|it| it.problem.is_none() && it.has_room() && (!is_known || has_agent(it)))
        .min_by_key(|it| it.running)
}
