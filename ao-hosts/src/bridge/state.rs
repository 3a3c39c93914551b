//! What the calls of one bridge share.

use std::{collections::HashMap, sync::Arc};

use ao_core::{
    Environment, SessionId,
    ports::{Machine, Marker, QueueSite, Seat, Worktree},
    rules::guard::PermitIssuer,
};
use ao_workspace_git::Git;
use parking_lot::Mutex;

use crate::{
    layout::{KEPT, Layout},
    wire::Target,
};

#[derive(Debug)]
pub(super) struct State {
    pub(super) layout: Layout,
    pub(super) machine: Arc<dyn Machine>,
    pub(super) git: Arc<Git>,
    /// What a session inherits here.
    pub(super) env: Environment,
    pub(super) permits: PermitIssuer,
    /// The sessions that the supervisor has named, whose processes may call it.
    pub(super) seats: Mutex<HashMap<SessionId, Seat>>,
}

impl State {
    pub(super) fn note(&self, seat: &Seat) {
        self.seats.lock().insert(seat.session.clone(), seat.clone());
    }

    pub(super) fn worktree(&self, Target { site, seat }: &Target) -> Worktree {
        let mut env = self.env.clone();
        env.set(Marker::VARIABLE, seat.marker.as_str());
        Worktree::new(site.clone(), self.layout.session(&site.session).join(KEPT[0]), env)
    }

    pub(super) fn queue(&self, target: &Target) -> QueueSite {
        let (Worktree { site, env, .. }, mut queue) = (self.worktree(target), QueueSite::default());
        (queue.path, queue.base, queue.env) = (site.path, site.base, env);
        queue
    }
}
