//! What actors are sent. Every message is an envelope, and every envelope has a cause.

use std::sync::Arc;

use ao_core::{Cause, Result};
use parking_lot::Mutex;
use ractor::ActorRef;
use tokio::sync::oneshot;

/// The fields are private, so [`send`] is the only way to send one.
#[derive(Debug)]
pub(crate) struct Envelope<R> {
    cause: Cause,
    message: ActorMessage<R>,
}

// ractor makes every type a message, unless some crate in the program turns on its `cluster`
// feature. No `cfg` can see that, so the impl for that case hangs on a type that only the feature
// brings. `tests/package` builds both cases.
#[allow(dead_code, unused_imports)]
const _: () = {
    /// Not `Debug`. With the feature, the glob below hides it behind ractor's, which is.
    struct SerializedMessage;
    /// As a bound, this saves the compiler from choosing between ractor's impl and the one below.
    trait Sendable: ractor::Message {}
    impl<R: Send + 'static> Sendable for Envelope<R> {}
    {
        use ractor::message::*;
        impl<R: Send + 'static> Message for Envelope<R>
        where
            Self: Sendable,
            for<'any> SerializedMessage: std::fmt::Debug,
        {
        }
    }
};

impl<R> Envelope<R> {
    pub(crate) fn open(self) -> (Cause, ActorMessage<R>) {
        (self.cause, self.message)
    }
}

#[derive(Debug)]
pub(crate) enum ActorMessage<R> {
    Request(TakeOnce<R>),
    /// Read the present state, and do what it calls for.
    Reconcile,
}

/// A failure to send is ignored. A stopping actor drops its mailbox, so success is no proof either.
pub(crate) fn send<R: Send + 'static>(
    to: &ActorRef<Envelope<R>>,
    cause: Cause,
    message: ActorMessage<R>,
) {
    let _ = to.send_message(Envelope { cause, message });
}

/// A request that can be sent any number of times, and is taken once.
#[derive(Debug)]
pub(crate) struct TakeOnce<R>(Arc<Mutex<Option<R>>>);

impl<R> TakeOnce<R> {
    pub(crate) fn new(request: R) -> Self {
        Self(Arc::new(Mutex::new(Some(request))))
    }

    pub(crate) fn take(&self) -> Option<R> {
        self.0.lock().take()
    }

    pub(crate) fn is_taken(&self) -> bool {
        self.0.lock().is_none()
    }
}

impl<R> Clone for TakeOnce<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Where a request's answer goes. The request is carried out whether or not anyone still listens.
#[derive(Debug)]
pub(crate) struct Reply<T>(oneshot::Sender<Result<T>>);

impl<T> Reply<T> {
    pub(crate) fn channel() -> (Self, oneshot::Receiver<Result<T>>) {
        let (sender, receiver) = oneshot::channel();
        (Self(sender), receiver)
    }

    pub(crate) fn send(self, answer: Result<T>) {
        let _ = self.0.send(answer);
    }
}
