//! A forge's reply to one request.

use reqwest::{
    StatusCode, Url,
    header::{HeaderMap, LOCATION},
};
use serde_json::Value;

use crate::token::Token;

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
    pub(super) token: Token,
}

impl Reply {
    /// Text from the server, made safe for a one-line error message: no token, no control codes.
    pub(crate) fn quote(&self, words: &str) -> String {
        let words = self.token.hide_in(words);
        words.chars().map(|c| if c.is_control() { ' ' } else { c }).take(300).collect()
    }

    /// The status, with the server's reason if it gave one.
    pub(crate) fn reason(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        match body["message"].as_str().filter(|message| !message.is_empty()) {
            Some(message) => format!("{} ({})", self.status, self.quote(message)),
            None => self.status.to_string(),
        }
    }

    /// The value of a header that holds a whole number.
    pub(crate) fn number(&self, header: &str) -> Option<u64> {
        self.headers.get(header)?.to_str().ok()?.trim().parse().ok()
    }

    pub(super) fn redirect(&self, from: &Url) -> Option<Url> {
        let location = self.headers.get(LOCATION).filter(|_| self.status.is_redirection())?;
        from.join(location.to_str().ok()?).ok()
    }
}
