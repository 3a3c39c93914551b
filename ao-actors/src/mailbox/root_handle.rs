//! The address of the root actor, which stays valid when that actor is restarted.

use std::collections::VecDeque;

use ao_core::Cause;
use parking_lot::Mutex;
use ractor::ActorRef;

use super::{
    envelope::{ActorMessage, Envelope, TakeOnce, send},
    requests::RootRequest,
};

/// It keeps each request until the root has taken it, so none is lost with a failed root's mailbox.
#[derive(Default)]
pub(crate) struct RootHandle(Mutex<Option<Connection>>);

struct Connection {
    root: ActorRef<Envelope<RootRequest>>,
    pending: VecDeque<(Cause, TakeOnce<RootRequest>)>,
}

impl RootHandle {
    /// Once the supervisor is stopping, the request is dropped, and so goes unanswered.
    pub(crate) fn send(&self, cause: Cause, request: RootRequest) {
        if let Some(Connection { root, pending }) = &mut *self.0.lock() {
            while pending.pop_front_if(|(_, request)| request.is_taken()).is_some() {}
            let request = TakeOnce::new(request);
            pending.push_back((cause.clone(), request.clone()));
            send(root, cause, ActorMessage::Request(request));
        }
    }

    /// Sends a new root the requests that the last one did not take, and all later ones.
    pub(crate) fn connect(&self, root: &ActorRef<Envelope<RootRequest>>) {
        let mut connection = self.0.lock();
        let pending = connection.take().map(|old| old.pending).unwrap_or_default();
        for (cause, request) in &pending {
            send(root, cause.clone(), ActorMessage::Request(request.clone()));
        }
        *connection = Some(Connection { root: root.clone(), pending });
    }

    pub(crate) fn disconnect(&self) {
        *self.0.lock() = None;
    }
}
