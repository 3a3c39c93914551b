//! Listing the standbys, and choosing those that a spawn takes.

use std::sync::Arc;

use ao_core::{
    Cause, StandbyInfo, StandbyState,
    rules::{
        admission::{self, Room},
        record::{Phase, Record},
        standby,
    },
    text::last_lines,
};

use super::{Supervisor, checked_spawn::CheckedTask};
use crate::{context::Context, standbys::Claim};

impl Supervisor {
    /// The worktrees that the setting `standby` keeps prepared. They are in no list of sessions.
    pub fn standbys(&self) -> Vec<StandbyInfo> {
        let describe = |record: &Record| {
            let bytes = self.context.standbys.get(record.id()).and_then(|it| it.bytes);
            let mut info = standby::describe(record, bytes);
            info.problem =
                info.problem.or(self.records().facts(record.id()).trouble).map(|problem| {
                    let output = self.records().saved_output(record.id());
                    if output.is_empty() {
                        problem
                    } else {
                        problem.detail(last_lines(&output, 10))
                    }
                });
            info
        };
        self.records().with_standbys(|it| it.is_standby).iter().map(|it| describe(it)).collect()
    }
}

/// Claims a standby for the task, if one that is ready was set up as this would be. `earlier` tasks of
/// its spawn go before it. Whether the standby's files will do is found out once the base is chosen.
pub(super) fn claim_for<'a>(
    context: &'a Context,
    standbys: &[Arc<Record>],
    it: &mut CheckedTask,
    earlier: usize,
    cause: &Cause,
) -> Option<Claim<'a>> {
    let task = &it.task;
    // A linked worktree of the user's may be a sparse one, which a new worktree would take after.
    let is_usual = it.origin.spawned_in.is_none() || matches!(cause, Cause::Agent { .. });
    let is_plain = is_usual && task.adopt.is_none() && task.branch.is_none() && task.host.is_none();
    if !is_plain || (it.is_queued && !starts_at_once(context, standbys.first()?, it, earlier)) {
        return None;
    }
    let mut difference = None;
    for record in standbys.iter().filter(|record| record.site.sandboxed == it.is_sandboxed) {
        let claim = context.standbys.claim(context.records(), record.id());
        let Some(claim) = claim.filter(|it| standby::state(&it.record) == StandbyState::Ready)
        else {
            continue;
        };
        let Some(prepared) = context.standbys.get(record.id()).filter(|it| !it.is_spoiled) else {
            continue;
        };
        let own = context.setup_inputs(
            &record.site.repo,
            &it.recipe,
            &it.variables,
            prepared.inputs.files.clone(),
        );
        difference = own.change_since(&prepared.inputs);
        if difference.is_none() {
            return Some(claim);
        }
    }
    it.origin.warnings.extend(difference.map(|why| format!("it takes no standby, as {why}")));
    None
}

/// One that waits would keep a standby from those that do not.
fn starts_at_once(context: &Context, standby: &Record, it: &CheckedTask, earlier: usize) -> bool {
    let project = standby.id().project();
    let is_ahead = |record: &Record| {
        admission::takes_a_place(record)
            || (record.phase == Phase::Queued && record.work.unmet.is_empty())
    };
    let ahead = context.records().active_where(is_ahead);
    let in_project = ahead.iter().filter(|record| record.id().project() == project).count();
    let (fleet, own) =
        (context.settings_files.fleet().unwrap_or_default(), context.settings_or_default(project));
    it.after.is_empty()
        && context.records().limited_until(&it.harness).is_none()
        && admission::room(ahead.len() + earlier, in_project + earlier, &fleet, &own) == Room::Free
}
