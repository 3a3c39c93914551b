//! What actors are sent. Every message is an envelope, and every envelope has a cause.

use std::sync::{Arc, Mutex, PoisonError};

use ao_core::{Cause, Result};
use ractor::ActorRef;
use tokio::sync::oneshot;

/// The fields are private, so [`post`] is the only way to send one.
#[derive(Debug)]
pub(crate) struct Envelope<O, N> {
    cause: Cause,
    mail: Mail<O, N>,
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
    impl<O: Send + 'static, N: Send + 'static> Sendable for Envelope<O, N> {}
    {
        use ractor::message::*;
        impl<O: Send + 'static, N: Send + 'static> Message for Envelope<O, N>
        where
            Self: Sendable,
            for<'any> SerializedMessage: std::fmt::Debug,
        {
        }
    }
};

impl<O, N> Envelope<O, N> {
    pub(crate) fn open(self) -> (Cause, Mail<O, N>) {
        (self.cause, self.mail)
    }
}

#[derive(Debug)]
pub(crate) enum Mail<O, N> {
    Order(Ticket<O>),
    /// Look at the present state, and do what it calls for.
    Look,
    /// From one of the actor's own tasks.
    Note(N),
}

/// A stopping actor drops its mailbox, so a failure to send tells nothing that success would not.
pub(crate) fn post<O: Send + 'static, N: Send + 'static>(
    to: &ActorRef<Envelope<O, N>>,
    cause: Cause,
    mail: Mail<O, N>,
) {
    let _ = to.send_message(Envelope { cause, mail });
}

/// An order that can be posted any number of times, and is taken once.
#[derive(Debug)]
pub(crate) struct Ticket<O>(Arc<Mutex<Option<O>>>);

impl<O> Ticket<O> {
    pub(crate) fn new(order: O) -> Self {
        Self(Arc::new(Mutex::new(Some(order))))
    }

    pub(crate) fn take(&self) -> Option<O> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).take()
    }

    pub(crate) fn is_taken(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_none()
    }
}

impl<O> Clone for Ticket<O> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

/// Where an order's answer goes. The order is carried out whether or not anyone still listens.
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
