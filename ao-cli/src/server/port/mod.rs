//! The loopback port: the same routes as on the socket, and the board's page, behind access checks.
//!
//! It is off until `ao board` or the `port` setting turns it on.
//!
//! Whenever no daemon holds the port, another user can listen on it. That user is then sent the
//! tokens, and can serve a script of their own to the browser. So the tokens last only as long as
//! the listening socket, which `ao restart` hands from one daemon to the next. Any other daemon
//! makes new tokens, and takes a new number, which a browser treats as another site.

mod access;
mod credentials;
mod listener;

pub(crate) use listener::Port;
