//! Finds the session that a process belongs to.

use ao_core::{
    SessionId,
    ports::{Marker, Seat},
};

use crate::{
    process::{
        detach::DETACHED,
        inspect::{Variables, ancestry, last_argument},
    },
    state::paths::Paths,
};

/// The session of the outermost ancestor that names one. That is the subreaper if there is one, so
/// a process cannot change sessions by changing its own environment.
pub(crate) fn owner(pid: u32, seats: &[Seat], paths: &Paths) -> Option<SessionId> {
    let (me, mut owner) = (std::process::id(), None);
    for pid in ancestry(pid).map(|status| status.identity.pid).take_while(|pid| *pid != me) {
        let variables = Variables::of(pid);
        let seat = match variables.get(Marker::VARIABLE) {
            Some(marker) => seats.iter().find(|seat| seat.marker.as_str().as_bytes() == marker),
            // The environment may be hidden. An agent's parent also has its files as an argument.
            None => last_argument(pid).and_then(|stem| {
                let folder = stem.parent()?.strip_prefix(paths.seats()).ok()?;
                seats.iter().find(|seat| folder.as_os_str() == seat.session.as_str())
            }),
        };
        owner = seat.or(owner);
        if variables.get(DETACHED).is_some() {
            break;
        }
    }
    owner.map(|seat| seat.session.clone())
}
