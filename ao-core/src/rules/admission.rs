//! Whether a queued session may start under `max_running`.

use super::record::{Phase, Record};
use crate::{ProjectId, settings::Settings};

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

/// `running` has the project of each session that [takes a place](takes_a_place).
pub fn room(project: &ProjectId, running: &[&ProjectId], fleet: &Settings, own: &Settings) -> Room {
    let in_project = running.iter().filter(|other| **other == project).count();
    if fleet.max_running.is_some_and(|most| running.len() >= most) {
        Room::FleetFull
    } else if own.max_running.is_some_and(|most| in_project >= most) {
        Room::ProjectFull
    } else {
        Room::Free
    }
}
