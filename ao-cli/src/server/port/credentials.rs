//! The port's secrets: a token for the page, a token for programs, and the tickets that a
//! page exchanges for its token.
//!
//! A link reaches the browser as an argument, which other users can see, and stays in its history.
//! So it holds a ticket that works once, and never the token.

use std::fs;
use std::io::Write;
use std::time::{Duration, SystemTime};

use ao_core::{Error, ErrorCode, Result};
use parking_lot::{Mutex, MutexGuard};
use subtle::ConstantTimeEq;

use crate::server::connections::Peer;
use crate::system::paths::Paths;

const BOARD: &str = "board-token";
const API: &str = "api-token";
const SECRET_BYTES: usize = 32;
const TICKET_LIFE: Duration = Duration::from_secs(10 * 60);

pub(super) struct Credentials {
    board: Secret,
    api: Secret,
    /// Each with its expiry, by the wall clock, which also runs while the machine sleeps.
    tickets: Mutex<Vec<(Secret, SystemTime)>>,
}

impl Credentials {
    /// The data folder's tokens, which are made if it has none.
    pub(super) fn of(paths: &Paths) -> Result<Self> {
        let (board, api) = (Secret::load(paths, BOARD)?, Secret::load(paths, API)?);
        Ok(Self { board, api, tickets: Mutex::default() })
    }

    pub(super) fn revoke(paths: &Paths) -> Result<()> {
        paths.remove(BOARD).and(paths.remove(API))
    }

    pub(super) fn for_programs(&self) -> String {
        self.api.0.clone()
    }

    pub(super) fn holder_of(&self, token: &str) -> Option<Peer> {
        let holders = [(&self.board, Peer::Board), (&self.api, Peer::Api)];
        holders.into_iter().find_map(|(secret, peer)| secret.is(token).then_some(peer))
    }

    pub(super) fn issue_ticket(&self) -> Result<String> {
        let ticket = Secret::new()?;
        self.tickets().push((ticket.clone(), SystemTime::now() + TICKET_LIFE));
        Ok(ticket.0)
    }

    /// The page's token, if the ticket is good. It is then spent.
    pub(super) fn redeem(&self, ticket: &str) -> Option<String> {
        self.tickets().extract_if(.., |(issued, _)| issued.is(ticket)).next()?;
        Some(self.board.0.clone())
    }

    fn tickets(&self) -> MutexGuard<'_, Vec<(Secret, SystemTime)>> {
        let mut tickets = self.tickets.lock();
        tickets.retain(|(_, end)| SystemTime::now() < *end);
        tickets
    }
}

/// Random bytes in hexadecimal. It has no `Debug`, and no `==`, whose timing would help a guesser.
#[derive(Clone)]
struct Secret(String);

impl Secret {
    fn new() -> Result<Self> {
        let mut bytes = [0; SECRET_BYTES];
        getrandom::fill(&mut bytes).map_err(|error| {
            Error::new(ErrorCode::Io, format!("the system gave no random bytes: {error}"))
                .hint("try again")
        })?;
        Ok(Self(bytes.map(|byte| format!("{byte:02x}")).concat()))
    }

    /// Reads a token. A missing or truncated file gets a new one, so an empty token is never valid.
    fn load(paths: &Paths, name: &str) -> Result<Self> {
        let path = paths.file(name);
        let kept = fs::read_to_string(&path).unwrap_or_default();
        if kept.trim().len() == 2 * SECRET_BYTES {
            return Ok(Self(kept.trim().to_owned()));
        }
        let (new, mut file) = (Self::new()?, paths.remove(name).and_then(|()| paths.open(name))?);
        writeln!(file, "{}", new.0).map(|()| new).map_err(|error| Error::io("write", &path, &error))
    }

    fn is(&self, guess: &str) -> bool {
        self.0.as_bytes().ct_eq(guess.as_bytes()).into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_works_once_and_not_after_its_time() {
        let [board, api] = [(); 2].map(|()| Secret::new().unwrap());
        let credentials = Credentials { board, api, tickets: Mutex::default() };
        let [old, new] = [(); 2].map(|()| credentials.issue_ticket().unwrap());
        credentials.tickets()[0].1 -= TICKET_LIFE;
        assert_eq!(credentials.redeem(&old), None);
        assert!(credentials.holder_of(&new).is_none(), "a ticket is no token");

        let token = credentials.redeem(&new).unwrap();
        assert!(matches!(credentials.holder_of(&token), Some(Peer::Board)));
        assert_eq!(credentials.redeem(&new), None);
    }
}
